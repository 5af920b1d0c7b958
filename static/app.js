// What every page does: reports errors, copies, uploads, and answers to shortcuts.
"use strict";

const $ = (selector) => document.querySelector(selector);
const on = (type, handler, options) => document.addEventListener(type, handler, options);

/** Calls `handler(element, event)` when the event happens inside something that matches `selector`. */
function delegate(type, selector, handler, options) {
  on(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handler(element, event);
  }, options);
}

function toast(text) {
  const box = $("#toast");
  if (!box) return;
  // Shown afresh, it goes above an open drawer or menu.
  box.hidePopover();
  box.showPopover();
  box.textContent = text;
  clearTimeout(box.timer);
  box.timer = setTimeout(() => box.replaceChildren(), 12000);
}

/** Shows our own error message if the response holds one. A proxy's error page never reaches the chat. */
function showFailure(html = "") {
  const error = new DOMParser().parseFromString(html, "text/html").querySelector(".notice.error");
  toast(error?.textContent ?? $("#toast")?.dataset.failed);
}

// Hidden elements make background requests, which try again by themselves.
on("htmx:response:error", ({ detail: { ctx } }) => {
  if (!ctx.sourceElement.hidden && !ctx.hx.redirect) showFailure(ctx.text);
});
on("htmx:error", ({ detail: { ctx } }) => {
  if (ctx && !ctx.sourceElement.hidden) showFailure();
});
delegate("click", "#toast", (box) => box.replaceChildren());

/** Posts a form's data with progress, which `fetch` cannot report. */
function upload(url, data, progress, headers = {}) {
  return new Promise((resolve) => {
    const request = new XMLHttpRequest();
    request.upload.onprogress = ({ loaded, total }) => Object.assign(progress, { max: total, value: loaded });
    request.onloadend = () => {
      const ok = request.status >= 200 && request.status < 300;
      if (!ok) showFailure(request.responseText);
      resolve(ok && request);
    };
    request.open("POST", url);
    for (const [name, value] of Object.entries(headers)) request.setRequestHeader(name, value);
    request.send(data);
  });
}

delegate("submit", "form[data-upload]", async (form, event) => {
  event.preventDefault();
  const progress = form.querySelector("progress");
  progress.hidden = false;
  form.inert = true;
  const check = await upload(`${form.action}?check`, null, progress);
  const done = check.status === 204 ? await upload(form.action, new FormData(form), progress) : check;
  if (done) location.assign(done.responseURL);
  progress.hidden = true;
  form.inert = false;
});

delegate("submit", "form", (form, event) => {
  const question = event.submitter?.dataset.confirm ?? form.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// By a double click's second half, another button may be in the first one's place: the next row's Remove, or Undo.
// Versions are meant to be clicked through quickly.
delegate("click", "button:not(.pager *)", (button, event) => {
  if (event.detail < 2 || !button.form) return;
  event.preventDefault();
  event.stopImmediatePropagation();
}, { capture: true });

delegate("change", "[data-selects]", ({ form, dataset, checked }) => {
  for (const box of form.elements) if (box.name === dataset.selects) box.checked = checked;
});

// Drafts end with their writer's sign-in. Open tabs save a draft again if it is removed, but not after `clear`.
const signedOut = document.cookie.match(/\bsigned_out=(\d+)/)?.[1];
if (signedOut) {
  document.cookie = "signed_out=; max-age=0; path=/";
  const others = Object.entries(localStorage).filter(([key]) => key.split(":")[1] !== signedOut);
  localStorage.clear();
  for (const [key, value] of others) localStorage.setItem(key, value);
}

const COPY_SOURCES = {
  code: (button) => button.parentElement.querySelector("code").textContent,
  previous: ({ previousElementSibling: element }) => element.value ?? element.textContent,
  link: async (link) => {
    const response = await fetch(link.href, { redirect: "error" });
    if (!response.ok) throw new Error(response.statusText);
    return response.text();
  },
};

async function copy(pendingText) {
  if (navigator.clipboard) {
    // Safari allows a copy only if it begins during the click, so the text is handed over as a promise.
    const blob = Promise.resolve(pendingText).then((text) => new Blob([text], { type: "text/plain" }));
    return navigator.clipboard.write([new ClipboardItem({ "text/plain": blob })]);
  }
  // Over plain HTTP there is no clipboard API.
  const text = await pendingText;
  on("copy", (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  }, { once: true });
  document.execCommand("copy");
}

delegate("click", "[data-copy]", async (button, event) => {
  event.preventDefault();
  try {
    await copy(COPY_SOURCES[button.dataset.copy](button));
  } catch {
    return showFailure();
  }
  button.dataset.copied = "";
  setTimeout(() => delete button.dataset.copied, 1500);
});

// Answers are rendered once for both languages, so their buttons are named here. Preview is hidden until then.
const { previewUrl, previewLabel, copyLabel } = document.documentElement.dataset;
for (const type of ["DOMContentLoaded", "htmx:finally:swap"]) {
  on(type, () => {
    for (const button of document.querySelectorAll("[data-preview]:not([title])")) button.title = previewLabel;
    for (const button of document.querySelectorAll(".copy:not([title])")) button.title = copyLabel;
  });
}

delegate("click", "[data-preview]", async (button) => {
  try {
    const html = await (await fetch(previewUrl)).text();
    const dialog = new DOMParser().parseFromString(html, "text/html").querySelector("#preview");
    const { show } = await import(dialog.dataset.script);
    if (!$("#preview")) show(dialog, button.dataset.preview, COPY_SOURCES.code(button));
  } catch {
    showFailure();
  }
});

on("click", ({ target }) => {
  const menu = $(".menu[open]");
  if (menu && !menu.contains(target)) menu.open = false;
});

// Safari ends the composition first, and then marks its Enter only by this key code.
const isComposing = (event) => event.isComposing || event.keyCode === 229;

/** Closes the one thing that Esc should: a menu, or else an edit or a panel. Says whether there was one. */
function closeInnermost() {
  const menu = $(".menu[open]");
  if (menu) {
    if (menu.contains(document.activeElement)) menu.querySelector("summary").focus();
    menu.open = false;
    return true;
  }
  const open = [...document.querySelectorAll(".turn > :is(.editor, .panel):not(:empty)")];
  // An edit goes last unless it has the focus, because closing one discards its text.
  const chosen = open.find((part) => part.matches(":focus-within")) ?? open.findLast((part) => part.matches(".panel")) ?? open.at(-1);
  const closer = (chosen ?? document).querySelector("[data-closes]");
  closer?.click();
  chosen?.replaceChildren();
  return Boolean(chosen ?? closer);
}

on("keydown", (event) => {
  const key = event.key?.toLowerCase();
  if (isComposing(event)) {
    if (key === "enter" && !event.isComposing) event.preventDefault();
    return;
  }
  const command = event.ctrlKey || event.metaKey;
  let control;
  if (command && key === "k") control = $("#search-chats");
  else if (command && event.shiftKey && key === "o") control = $("#new-chat");
  else if (key === "escape" && !event.repeat && !event.defaultPrevented) {
    // The browser closes popovers and dialogs itself.
    if ($(":popover-open:not(#toast), dialog[open]")) return;
    if (!closeInnermost()) control = $("[data-status=streaming] .stop");
  }
  if (control) {
    event.preventDefault();
    control.click();
  }
});

function showTheme(theme) {
  $("meta[name=color-scheme]").content = theme === "system" ? "light dark" : theme;
  for (const meta of document.querySelectorAll("meta[name=theme-color]")) {
    const { scheme } = meta.dataset;
    meta.media = theme === "system" ? `(prefers-color-scheme: ${scheme})` : theme === scheme ? "all" : "not all";
  }
  for (const button of document.querySelectorAll("[name=theme]")) button.ariaPressed = button.value === theme;
}

// The page's half of views/appearance.py.
delegate("submit", "[data-appearance]", (form, event) => {
  event.preventDefault();
  const { name, value } = event.submitter;
  document.documentElement.dataset[name] = value;
  if (name === "theme") showTheme(value);
  // This cookie serves a page that is opened before the answer comes. Safari keeps only the server's for long.
  document.cookie = `${name}=${value}; path=/; samesite=lax`;
  const body = new URLSearchParams({ [name]: value });
  fetch(form.action, { method: "POST", body, headers: { "HX-Request": "true" }, keepalive: true }).catch(() => {});
});

on("DOMContentLoaded", () => {
  const savedZone = $("#timezone")?.dataset;
  const timezone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  // Once per tab, in case the server does not know the zone.
  if (!savedZone || savedZone.saved === timezone || sessionStorage.timezone === document.body.dataset.user + timezone) return;
  sessionStorage.timezone = document.body.dataset.user + timezone;
  const values = { timezone, chat: $("#composer")?.dataset.chat ?? "" };
  htmx.ajax("POST", savedZone.url, { source: "#timezone", swap: "swapEmpty:false", values });
});
