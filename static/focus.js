// Brings the focus back to the message box, so that the next message can simply be typed.
"use strict";

(() => {
  // On a touch screen, focus would raise the keyboard over the answer.
  if (matchMedia("(pointer: coarse)").matches) return;

  const box = $("#composer").elements.message;
  // Even where the focus already is, focus() lays out the page.
  const focusBox = () => document.activeElement === box || box.focus({ preventScroll: true });
  let lastUsed = null;
  let usesPointer = false;

  /** Takes the focus if the control that had it has gone, such as Stop, an edit or a menu's item. */
  function recover() {
    if (!lastUsed || lastUsed.checkVisibility()) return;
    const isAdrift = [lastUsed, document.body, $("#scroller")].includes(document.activeElement);
    // Someone who is stepping through versions by keyboard is not done with them.
    const isBrowsing = !usesPointer && lastUsed.closest(".pager");
    lastUsed = null;
    if (isAdrift && !isBrowsing && !$(":popover-open:not(#toast)")) focusBox();
  }

  on("focusin", ({ target }) => { lastUsed = target; });
  // Safari does not focus a button that is clicked.
  delegate("click", "a, button", (control) => {
    if (document.activeElement.matches("body, #scroller")) lastUsed = control;
  }, { capture: true });
  on("pointerdown", () => {
    usesPointer = true;
    lastUsed = null;
  });
  // A request may end after its form has left the page, and a panel closes just after its request.
  for (const type of ["htmx:finally:swap", "htmx:finally:request", "click"]) on(type, () => setTimeout(recover));

  delegate("submit", "#composer", focusBox);
  // The arrow keys change a list at every step, so only a choice by pointer is known to be final.
  delegate("change", "#composer :is(select, [type=file])", ({ type }) => (usesPointer || type === "file") && focusBox());

  on("keydown", ({ key, target, ctrlKey, metaKey, altKey }) => {
    usesPointer = false;
    const isText = /^\S$/u.test(key) && !(ctrlKey || metaKey || altKey);
    if (isText && !target.closest("input, select, textarea, dialog, :popover-open, .menu[open]")) focusBox();
  });
})();
