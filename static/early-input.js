// Lets the message box be used from the first frame. What is sent before composer.js has come waits for it.
"use strict";

// With a Chinese input method, the slash key types one of the other two.
const PROMPT_SLASH = /^[/／、]/;
const hasKeyboard = !matchMedia("(pointer: coarse)").matches;

function isSendKey(event) {
  const sends = (hasKeyboard && !event.shiftKey) || event.ctrlKey || event.metaKey;
  return event.key === "Enter" && !isComposing(event) && sends;
}

(() => {
  const form = $("#composer");
  const box = form.elements.message;
  const loading = new AbortController();
  // All that the box held, each time that it was sent.
  const held = [];
  let typed = box.value;

  function hold(event) {
    event.preventDefault();
    // composer.js starts to listen a moment before the page has loaded.
    event.stopImmediatePropagation();
    typed = box.value;
    // It may be a saved prompt's name.
    if (event.type === "submit" || !PROMPT_SLASH.test(typed)) held.push(typed);
  }

  form.addEventListener("submit", hold, { signal: loading.signal });
  box.addEventListener("keydown", (event) => isSendKey(event) && hold(event), { signal: loading.signal });
  box.addEventListener("input", () => { typed = box.value; }, { signal: loading.signal });
  // composer.js expects what is typed to follow any text that the server put in the box.
  if (box.value === box.defaultValue) box.setSelectionRange(box.value.length, box.value.length);
  if (hasKeyboard) box.focus({ preventScroll: true });

  /** Text that was edited since, or that a draft has joined, is left for its writer to look at. */
  function sendHeld() {
    loading.abort();
    if (box.value !== typed) return;
    let sent = "";
    for (const text of held) {
      if (!text.startsWith(sent) || !typed.startsWith(text)) return;
      box.value = text.slice(sent.length);
      form.requestSubmit();
      box.value = typed.slice(text.length);
      form.dispatchEvent(new Event("input"));
      sent = text;
    }
  }

  // htmx starts on a timer, which this one follows. If it failed to come, the form is posted as without scripts.
  on("DOMContentLoaded", () => setTimeout(sendHeld));
})();
