// The message box: Enter, drafts and attachments. Text leaves it only once the server has stored it.
"use strict";

(() => {
  const LARGEST_FILE = 20 * 1024 * 1024;

  const form = $("#composer");
  const box = form.elements.message;
  const files = $("#unsent-files");
  const hasKeyboard = !matchMedia("(pointer: coarse)").matches;
  let sent = null;
  // A send with no response. Its key stays with the draft, so that sending again makes no second turn.
  let unconfirmed = null;
  let sendWhenFree = false;

  const isNew = () => Boolean(form.elements.new);
  const place = () => (isNew() ? (form.elements.private ? "new-private" : "new") : form.dataset.chat);
  const draftName = (chat = place()) => `draft:${document.body.dataset.user}:${chat}`;
  const fileIds = () => new FormData(form).getAll("attachment");
  const isBusy = () => Boolean(sent || files.querySelector("progress"));

  function saveDraft() {
    const draft = { text: box.value, files: fileIds(), unconfirmed };
    if (draft.text || draft.files.length) localStorage.setItem(draftName(), JSON.stringify(draft));
    else localStorage.removeItem(draftName());
    grow();
  }

  /** A first message whose response was lost may have made its chat all the same. */
  async function goToChatIfStored({ chatUrl }) {
    if (!(await fetch(chatUrl, { method: "HEAD" })).ok) return;
    localStorage.setItem(draftName(chatUrl.split("/").pop()), localStorage.getItem(draftName()));
    localStorage.removeItem(draftName());
    location.replace(chatUrl);
  }

  function restoreDraft() {
    const draft = JSON.parse(localStorage.getItem(draftName()));
    if (!draft) return;
    box.value ||= draft.text;
    unconfirmed = draft.unconfirmed;
    if (unconfirmed) form.elements.key.value = unconfirmed.key;
    if (unconfirmed && isNew()) goToChatIfStored(unconfirmed);
    for (const id of draft.files) {
      const source = placeholder("");
      htmx.ajax("GET", `${form.dataset.filesUrl}/${id}`, { source, swap: "outerHTML" }).finally(() => source.remove());
    }
    grow();
  }

  function grow() {
    if (CSS.supports("field-sizing", "content")) return;
    box.style.height = "auto";
    box.style.height = `${box.scrollHeight}px`;
  }

  delegate("keydown", "textarea[data-enter-sends]", (textarea, event) => {
    const sends = (hasKeyboard && !event.shiftKey) || event.ctrlKey || event.metaKey;
    if (event.key !== "Enter" || isComposing(event) || !sends) return;
    event.preventDefault();
    textarea.form.requestSubmit();
  });

  // A send waits for uploads, and for the send before it to be accepted.
  form.addEventListener("submit", (event) => {
    if (!isBusy()) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    sendWhenFree = !sent || box.value !== sent.text;
  }, { capture: true });

  function sendIfWaiting() {
    if (!sendWhenFree || isBusy()) return;
    sendWhenFree = false;
    form.requestSubmit();
  }

  form.addEventListener("htmx:before:request", ({ target }) => {
    if (target !== form) return;
    sent = { text: box.value, files: [...files.children] };
    unconfirmed = { key: form.elements.key.value, chatUrl: form.dataset.chatUrl };
    saveDraft();
  });

  // The server opens the stream only after it has committed the question.
  form.addEventListener("htmx:sse:after:connection", () => {
    localStorage.removeItem(draftName());
    unconfirmed = null;
    if (box.value.startsWith(sent.text)) box.value = box.value.slice(sent.text.length);
    for (const file of sent.files) file.remove();
    form.elements.key.value = crypto.getRandomValues(new Uint32Array(3)).join("-");
    form.elements.new?.remove();
    history.replaceState(null, "", form.dataset.chatUrl);
    if (!$("#chat-list h2 + [aria-current]")?.isSameNode($("#chat-list a"))) htmx.trigger("#frame", "refresh");
    $("#toast").replaceChildren();
    saveDraft();
    scrolling.toEnd();
  });

  form.addEventListener("htmx:finally:request", ({ target, detail: { ctx } }) => {
    if (target !== form) return;
    sent = null;
    if (unconfirmed && ctx.response?.status < 500) {
      unconfirmed = null;
      saveDraft();
    }
    sendWhenFree &&= ctx.response?.status === 200;
    setTimeout(sendIfWaiting);
  });

  function placeholder(name) {
    const chip = Object.assign(document.createElement("span"), { className: "file", hidden: !name });
    chip.append(Object.assign(document.createElement("span"), { textContent: name }));
    files.append(chip);
    return chip;
  }

  async function attach(file) {
    if (file.size > LARGEST_FILE) return toast(form.dataset.tooLarge);
    const chip = placeholder(file.name);
    const progress = chip.appendChild(document.createElement("progress"));
    const data = new FormData();
    data.set("file", file);
    const done = await upload(form.dataset.filesUrl, data, progress, { "HX-Request": "true" });
    chip.outerHTML = done ? done.responseText.trim() : "";
    sendWhenFree &&= Boolean(done);
    saveDraft();
    sendIfWaiting();
  }

  function attachAll(list, event) {
    if (!list.length) return;
    event.preventDefault();
    [...list].forEach(attach);
  }

  form.addEventListener("change", (event) => {
    const field = event.target;
    if (field.type === "file") {
      attachAll(field.files, event);
      field.value = "";
    } else if (field.matches("select") && !isNew()) {
      // Saved at once, so that Retry and Regenerate use it too.
      const values = { [field.name]: field.value };
      htmx.ajax("POST", form.dataset.settingsUrl, { source: "#frame", swap: "none", values });
    }
  });

  // Word processors put a picture of copied text beside the text itself.
  box.addEventListener("paste", (event) => {
    const { files, types } = event.clipboardData;
    if (!(types.includes("text/plain") && types.includes("text/html"))) attachAll(files, event);
  });
  on("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    form.classList.add("dropping");
  });
  on("dragleave", () => form.classList.remove("dropping"));
  on("drop", (event) => {
    form.classList.remove("dropping");
    attachAll(event.dataTransfer.files, event);
  });

  delegate("click", "[data-discard]", (button) => {
    fetch(button.dataset.discard, { method: "POST" });
    button.closest(".file").remove();
    saveDraft();
  });

  box.addEventListener("input", saveDraft);
  // Another tab on this chat has sent its own text, which must not cost this tab its draft.
  addEventListener("storage", ({ key, newValue, oldValue }) => {
    if (key === draftName() && !newValue && box.value && JSON.parse(oldValue).text !== box.value) saveDraft();
  });
  restoreDraft();
  if (hasKeyboard) box.focus({ preventScroll: true });
})();
