// The list of saved prompts above the message box. composer.js loads this when a slash is first typed.

const form = $("#composer");
const box = form.elements.message;
const status = Object.assign(document.createElement("p"), { className: "unseen", role: "status" });
// It is fetched anew for each slash, so it has whatever another tab has saved since.
let menu = null;
export let loading = null;
let isDismissed = false;
let stylesheet = null;
let shownQuery = null;
let active = null;

const fold = (text) => text.normalize("NFKC").toLowerCase();
const isOpen = () => Boolean(menu && !menu.hidden);
const shownOptions = () => [...menu.querySelectorAll("[role=option]:not([hidden])")];

/** What stands between the opening slash and the caret, or null if that is not one line. */
function query() {
  const typed = box.value.slice(0, box.selectionEnd);
  return PROMPT_SLASH.test(typed) && !typed.includes("\n") ? fold(typed.slice(1)) : null;
}

function loadStylesheet(href) {
  return new Promise((resolve) => {
    document.head.append(Object.assign(document.createElement("link"), { rel: "stylesheet", href, onload: resolve, onerror: resolve }));
  });
}

async function load() {
  try {
    const response = await fetch(form.dataset.promptsUrl, { redirect: "error" });
    const loaded = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("#prompt-menu");
    await (stylesheet ??= loadStylesheet(loaded.dataset.stylesheet));
    box.after(menu = loaded);
  } catch {
    // The slash may be the start of a message, which needs no list and no complaint.
    isDismissed = true;
  }
  loading = null;
  if (document.activeElement === box) update();
}

function activate(option) {
  active?.removeAttribute("aria-selected");
  active = option;
  active?.setAttribute("aria-selected", "true");
  active?.scrollIntoView({ block: "nearest" });
  for (const owner of [box, $("#prompt-options")]) {
    if (active) owner.setAttribute("aria-activedescendant", active.id);
    else owner.removeAttribute("aria-activedescendant");
  }
}

function close() {
  if (!isOpen()) return;
  activate(null);
  menu.hidden = true;
  status.textContent = "";
  for (const name of ["aria-controls", "aria-autocomplete"]) box.removeAttribute(name);
}

function reset() {
  close();
  menu?.remove();
  menu = null;
  isDismissed = false;
}

function update(event) {
  if (!PROMPT_SLASH.test(box.value)) return reset();
  const wanted = query();
  if (event?.data && wanted === "") isDismissed = false;
  if (isDismissed || wanted === null) return close();
  if (!menu) return loading ??= load();

  const options = [...menu.querySelectorAll("[role=option]")];
  const named = options.filter(({ dataset }) => fold(dataset.name).includes(wanted));
  const found = options.filter((option) => named.includes(option) || fold(option.dataset.text).includes(wanted));
  // Pinyin matches nothing until it has become characters, so the list waits as it is.
  if (wanted && !found.length) return event?.isComposing || close();

  for (const option of options) option.hidden = !found.includes(option);
  $("#prompt-options").hidden = !found.length;
  menu.hidden = false;
  shownQuery = wanted;
  box.setAttribute("aria-controls", "prompt-options");
  box.setAttribute("aria-autocomplete", "list");
  // Only a name takes Enter. A message such as "/etc/hosts" is sent, even if some prompt mentions it.
  activate(named.find(({ dataset }) => fold(dataset.name).startsWith(wanted)) ?? named[0]);
  status.textContent = found.length ? menu.dataset.found.replace("{count}", found.length) : menu.querySelector("a").textContent;
}

function dismiss() {
  isDismissed = true;
  close();
  box.focus();
}

/** Puts the prompt where the slash and the query were, before anything else that the box holds. */
function choose({ dataset: { text } }) {
  const rest = box.value.slice(box.selectionEnd);
  // Leaving the box ends a composition, which a phone's keyboard would otherwise type again.
  box.blur();
  box.value = rest && !/\s$/.test(text) ? `${text}\n\n${rest}` : text + rest;
  dismiss();
  box.setSelectionRange(text.length, text.length);
  box.dispatchEvent(new Event("input", { bubbles: true }));
}

/** Says whether there was a prompt to choose. */
export function chooseActive() {
  if (!active) return false;
  choose(active);
  return true;
}

function move(step) {
  const options = shownOptions();
  activate(options.at(active ? (options.indexOf(active) + step) % options.length : Math.min(step, 0)));
}

// On the form, this comes before the document's listeners that send on Enter and stop a reply on Esc.
form.addEventListener("keydown", (event) => {
  const { key, target, shiftKey, ctrlKey, metaKey, altKey } = event;
  if (!isOpen() || isComposing(event) || shiftKey || ctrlKey || metaKey || altKey) return;
  if (key === "Escape") dismiss();
  else if (target.matches("a")) return;
  // The caret has been moved out of the query.
  else if (query() !== shownQuery) return close();
  else if (key === "Enter" && active) choose(active);
  else if (["ArrowDown", "ArrowUp"].includes(key) && shownOptions().length) move(key === "ArrowDown" ? 1 : -1);
  else return;
  event.preventDefault();
  event.stopPropagation();
});

form.addEventListener("focusout", ({ relatedTarget }) => relatedTarget === box || menu?.contains(relatedTarget) || close());
form.addEventListener("submit", reset);
box.addEventListener("input", update);
box.addEventListener("compositionend", () => update());
// The box keeps the focus, and a phone its keyboard.
delegate("mousedown", "#prompt-menu", (_, event) => event.preventDefault());
delegate("click", "#prompt-options [role=option]", choose);

form.append(status);
update();
