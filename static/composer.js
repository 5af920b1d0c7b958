// The message box: Enter, its draft, and the choice of model and tools. What is sent goes to outbox.js.
"use strict";

(() => {
  const CHOICES = ["model", "thinking"];
  // The outbox adds these itself. The form's other fields go as they stood at Enter.
  const OWN_FIELDS = ["key", "message", "attachment", "files"];

  const form = $("#composer");
  const box = form.elements.message;
  const { chat } = form.dataset;
  const takenBack = new Set();
  // A failed message that is back in the box. It may have been stored all the same, so it keeps its key.
  let returned = null;

  const isNew = () => Boolean(form.elements.new);
  // A draft that was begun in a project must not turn up in a new chat outside it.
  const newKind = (isPrivate, project) => ["new", project, isPrivate && "private"].filter(Boolean).join("-");
  const kind = newKind(form.elements.private, form.elements.project?.value);
  const shown = (name) => form.elements[`shown_${name}`];
  const switches = [...form.querySelectorAll("#tool-switches label input")];

  /** A new chat's settings, such as its instructions, that are not as the page first had them. */
  function changedSettings() {
    const fields = [...form.elements].filter((field) => field.matches("select, textarea, [type=checkbox]:not([hidden])"));
    return fields.filter((field) => field !== box).flatMap((field) => {
      if (field.type === "checkbox") return field.checked === field.defaultChecked ? [] : [[field.name, field.checked]];
      return field.value === (shown(field.name)?.value ?? field.defaultValue) ? [] : [[field.name, field.value]];
    });
  }

  const draft = new Draft(isNew() ? kind : chat, () => {
    const kept = { text: box.value, files: uploads.ids(), settings: isNew() ? changedSettings() : [], returned };
    return kept.text || kept.files.length || kept.settings.length ? kept : null;
  });

  function fill(kept) {
    // The box may hold what was typed while the page loaded, or the browser's own copy of the draft.
    if (!box.value.startsWith(kept.text)) box.value = [kept.text, box.value].filter(Boolean).join("\n\n");
    returned = kept.returned;
    uploads.putBack(kept.files.map(uploads.uploaded));
    for (const [name, value] of (isNew() && kept.settings) || []) {
      const field = form.elements[name];
      if (field?.type === "checkbox") field.checked = value;
      else if (field && (!field.options || [...field.options].some((option) => option.value === value))) field.value = value;
    }
  }

  function grow() {
    if (CSS.supports("field-sizing", "content")) return;
    box.style.height = "auto";
    box.style.height = `${box.scrollHeight}px`;
  }

  function edited() {
    draft.save();
    grow();
  }

  function putBack(text, files) {
    box.value = [text, box.value].filter(Boolean).join("\n\n");
    uploads.putBack(files);
    edited();
  }

  /** Moves into the box the messages that were stopped while they waited. */
  function takeWithdrawn() {
    const offer = $("#withdrawn > *");
    if (!offer) return;
    offer.remove();
    const body = new URLSearchParams();
    for (const { turn, text, files } of JSON.parse(offer.dataset.messages).reverse()) {
      if (!takenBack.has(turn)) putBack(text, files.map(uploads.uploaded));
      takenBack.add(turn);
      body.append("withdrawn", turn);
    }
    fetch(offer.dataset.url, { method: "POST", body, keepalive: true }).catch(() => {});
  }

  /** This page's address, asking for the same new chat again. */
  function addressOf(id) {
    const address = new URL(location);
    address.searchParams.set("chat", id);
    return address;
  }

  const loadPrompts = () => import(form.dataset.promptsScript).catch(() => null);

  delegate("keydown", "textarea[data-enter-sends]", async (textarea, event) => {
    if (!isSendKey(event)) return;
    event.preventDefault();
    // A saved prompt's name may be typed faster than its list arrives.
    if (textarea === box && PROMPT_SLASH.test(box.value) && !event.ctrlKey && !event.metaKey) {
      const typed = box.value;
      const prompts = await loadPrompts();
      await prompts?.loading;
      if (box.value !== typed || prompts?.chooseActive()) return;
    }
    textarea.form.requestSubmit();
  });

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const files = uploads.take();
    if (box.value.trim() || files.length) {
      const fields = [...new FormData(form)].filter(([name]) => !OWN_FIELDS.includes(name));
      outbox.add({ key: returned?.key ?? newKey(), at: returned?.at ?? Date.now(), text: box.value, fields, files });
      box.value = "";
      returned = null;
      edited();
      if (isNew()) {
        history.replaceState(null, "", addressOf(chat));
        draft.offerTo(chat);
      }
    }
    outbox.resend();
  });

  form.addEventListener("outbox:accepted", ({ detail: { fields } }) => {
    const sent = new Map(fields);
    for (const name of CHOICES) {
      if (sent.has(name) && sent.get(`shown_${name}`) === shown(name).value) shown(name).value = sent.get(name);
    }
    for (const { name, checked } of switches) {
      if (sent.has(name) === checked && sent.has(`shown_${name}`) !== checked) shown(name).checked = checked;
    }
    form.elements.new?.remove();
    draft.place = chat;
    draft.save();
    // Even to the same address, it is a navigation, which would keep the browser busy as the first word arrives.
    if (location.href !== location.origin + form.dataset.chatUrl) history.replaceState(null, "", form.dataset.chatUrl);
    if (!$("#chat-list > h2 + .chat-row [aria-current]")?.isSameNode($("#chat-list a"))) htmx.trigger("#frame", "refresh");
    $("#toast").replaceChildren();
  });

  form.addEventListener("outbox:returned", ({ detail: { key, at, text, files } }) => {
    returned = { key, at, chat };
    putBack(text, files);
  });

  // A choice is saved at once, so that Retry and Regenerate use it too. Until it is, each message carries it.
  async function saveChoice(name, value) {
    if (isNew()) return false;
    const body = new URLSearchParams({ [name]: value });
    const request = { method: "POST", body, headers: { "HX-Request": "true" } };
    const response = await fetch(form.dataset.settingsUrl, request).catch(() => null);
    if (!response?.ok) showFailure(await response?.text());
    return response?.ok;
  }

  delegate("change", "#composer select", async ({ name, value }) => {
    if (await saveChoice(name, value)) shown(name).value = value;
  });

  delegate("change", "#tool-switches input", async (input) => {
    const { name, checked } = input;
    shown(name).checked = !checked;
    if (await saveChoice(name, Number(checked)) && input.checked === checked) shown(name).checked = checked;
  });

  on("choices", ({ detail }) => {
    const chosen = JSON.parse(detail.data);
    for (const name of CHOICES) {
      const select = form.elements[name];
      if (!select || !chosen[name] || select.value !== shown(name).value) continue;
      if (![...select.options].some(({ value }) => value === chosen[name])) select.add(new Option(chosen.label, chosen[name]));
      select.value = shown(name).value = chosen[name];
    }
    for (const input of switches) {
      if (input.checked === shown(input.name).checked) input.checked = shown(input.name).checked = chosen.tools.includes(input.name);
    }
  });

  on("input", ({ target }) => (target === form || target.form === form) && edited(), { capture: true });
  box.addEventListener("input", () => PROMPT_SLASH.test(box.value) && loadPrompts());
  on("htmx:finally:swap", takeWithdrawn);
  delegate("click", "[data-takes-draft]", (link) => draft.offerTo(link.dataset.takesDraft));

  // The server puts withdrawn text in the box for pages without scripts.
  if (box.value.startsWith(box.defaultValue)) box.value = box.value.slice(box.defaultValue.length);
  const typedEarly = box.value;
  draft.restore(fill);
  if (typedEarly) draft.save();
  takeWithdrawn();
  grow();

  // A first message that may not have arrived goes on in the chat that it was starting, or it could make two.
  const asked = isNew() && new URLSearchParams(location.search).get("chat");
  const begun = isNew() && !asked && (returned?.chat ?? outbox.abandonedChat((fields) => newKind(fields.has("private"), fields.get("project")) === kind));
  if (asked || begun) draft.offerTo(asked || begun);
  if (begun) location.replace(addressOf(begun));
  else outbox.restore(asked || chat);
})();
