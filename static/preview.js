// The page's half of a preview: opens the dialog, and hands the code to the frame in it.

/** Shows `code` in `dialog`, which is not yet in the page. `kind` is html, svg or mermaid. */
export async function show(dialog, kind, code) {
  const frame = dialog.querySelector("iframe");
  const closed = new AbortController();

  function say(name, detail = "") {
    for (const message of dialog.querySelectorAll("[data-message]")) message.hidden = message.dataset.message !== name;
    Object.assign(dialog.querySelector("pre"), { textContent: detail, hidden: !detail });
  }

  dialog.onclose = () => {
    closed.abort();
    dialog.remove();
  };
  // Esc closes the dialog, and must not also stop a reply.
  dialog.onkeydown = (event) => event.stopPropagation();
  dialog.onclick = ({ target }) => target.matches("dialog, button") && dialog.close();

  const styled = new Promise((resolve) => {
    const link = dialog.querySelector("link");
    link.onload = link.onerror = resolve;
  });
  document.body.append(dialog);
  await styled;
  dialog.showModal();

  let library;
  try {
    // A sandboxed frame has no HTTP cache, so it would download Mermaid for every diagram.
    if (kind === "mermaid") library = await download(dialog.dataset.mermaid);
  } catch {
    return say("unreachable");
  }

  const { backgroundColor: background } = getComputedStyle(dialog);
  const isDark = Number(background.match(/\d+/)) < 128;
  let hasAnswered = false;
  addEventListener("message", ({ source, data }) => {
    if (source !== frame.contentWindow) return;
    const { outcome, detail } = data;
    if (outcome === "escape") return dialog.close();
    hasAnswered = true;
    // The frame's origin has no name to address it by.
    if (outcome === "loading") source.postMessage({ kind, code, library, background, isDark }, "*");
    frame.classList.toggle("drawn", ["drawn", "partial"].includes(outcome));
    say(outcome, detail);
  }, { signal: closed.signal });

  // An error page in the frame's place loads too, but never answers.
  frame.onload = () => setTimeout(() => hasAnswered || say("unreachable"), 2000);
  frame.src = frame.dataset.src;
}

async function download(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(response.statusText);
  return response.text();
}
