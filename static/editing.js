// Keeps the edit of a question, until it is sent or cancelled, and opens it again after a reload.
"use strict";

(() => {
  const prefix = stored.name("draft", "editor-");
  const toReopen = new Set(stored.find((key) => key.startsWith(prefix)).map(([key]) => key.split(/[:#]/)[2]));

  function keep(editor, form) {
    const ticks = [...form.querySelectorAll("[type=checkbox]")];
    const box = form.elements.question;
    let open = true;
    const draft = new Draft(editor.id, () => open && { text: box.value, ticks: ticks.map((tick) => tick.checked) });
    const discard = () => {
      open = false;
      draft.save();
    };
    draft.restore((kept) => {
      box.value = kept.text;
      ticks.forEach((tick, place) => { tick.checked = kept.ticks[place] ?? tick.checked; });
    });
    form.addEventListener("input", () => draft.save());
    form.addEventListener("htmx:after:request", ({ detail: { ctx } }) => ctx.response.status === 204 && discard());
    form.querySelector("[data-closes]").addEventListener("click", (event) => {
      event.preventDefault();
      discard();
      editor.replaceChildren();
    });
  }

  function reopen() {
    for (const id of toReopen) {
      const link = $(`[hx-target="#${id}"]`);
      if (!link) continue;
      toReopen.delete(id);
      htmx.ajax("GET", link.href, { source: link, target: `#${id}` });
    }
  }

  delegate("htmx:after:settle", ".editor", (editor, { target }) => {
    if (target === editor && editor.querySelector("form")) keep(editor, editor.querySelector("form"));
  });
  on("htmx:finally:swap", reopen);
  reopen();
})();
