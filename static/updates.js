// Keeps the turns in step with the server: the page's half of views/updates.py.
"use strict";

(() => {
  const IDLE_MS = 3000;
  const RECONNECT_MS = 500;
  // The server sends a heartbeat every 3 seconds.
  const SILENT_MS = 12000;
  const LATE_MS = 5000;
  const UNFINISHED = ".turn:is([data-status=waiting], [data-status=streaming])";
  const BLOCK = /^(P|UL|OL|LI|BLOCKQUOTE|DIV|PRE|TABLE|THEAD|TBODY|TR|TD|TH|H[1-6])$/;

  const source = $("#updates");
  const turns = $("#turns");
  const heardAt = new Map();
  let revision = source.dataset.revision;
  let askedAt = $(UNFINISHED) ? 0 : Date.now();
  let awaited = $(UNFINISHED);
  let failed = false;
  let near = null;
  let writtenTitle = null;
  let api;

  const idOf = (turn) => Number(turn?.id.slice("turn-".length)) || "";
  const shown = () => [...turns.querySelectorAll(":scope > .turn")];
  const isDetached = () => Boolean($(".newer, .other-branch"));

  /** Tells the server what the page shows. Leaving out the revision asks for the turns afresh. */
  function describe(body) {
    body.set("since", idOf($(UNFINISHED) ?? shown().at(-1)));
    if (revision && !isDetached()) body.set("revision", revision);
  }

  delegate("htmx:config:request", "#composer", (_, { detail: { ctx } }) => {
    describe(ctx.request.body);
    ctx.request.body.set("after", idOf(shown().at(-1)));
  });

  delegate("htmx:config:request", "#updates", (_, { detail: { ctx } }) => {
    describe(ctx.request.body);
    ctx.request.timeout = SILENT_MS;
    if ($(UNFINISHED)) ctx.request.body.set("unfinished", 1);
    if (near) ctx.request.body.set("near", near);
    near = null;
  });

  function hangUp(connection) {
    connection.abortController.abort();
    heardAt.delete(connection);
  }

  function catchUp() {
    askedAt = Date.now();
    htmx.trigger(source, "catch-up");
  }

  function showConnection() {
    const since = heardAt.size ? Math.max(...heardAt.values()) : $("#updates.htmx-request") ? askedAt : Date.now();
    failed ||= Date.now() - since > LATE_MS;
    $("#reconnecting").hidden = !failed;
  }

  // Giving up one request for a newer one is no failure.
  delegate("htmx:error", "#updates", (_, { detail: { error } }) => { failed ||= error?.name !== "AbortError"; });
  delegate("htmx:after:request", "#updates", (_, { detail: { ctx } }) => { failed = ctx.response.status >= 500; });
  addEventListener("offline", () => { failed = Boolean(revision) && !isDetached(); });

  /** A model has written the title. The header is not redrawn while someone may be typing in its menu. */
  function showTitle() {
    if (writtenTitle === null || $("#chat-header [open]")) return;
    if (writtenTitle !== $("#chat-header h1").textContent) htmx.trigger("#frame", "refresh");
    writtenTitle = null;
  }

  function tick() {
    showConnection();
    showTitle();
    for (const [connection, at] of heardAt) {
      if (!connection.reader || Date.now() - at > SILENT_MS) hangUp(connection);
    }
    const busy = heardAt.size || $("#updates.htmx-request, #composer.htmx-request");
    if (busy || !revision || document.hidden || isDetached()) return;
    if (Date.now() - askedAt >= ($(UNFINISHED) ? RECONNECT_MS : IDLE_MS)) catchUp();
  }

  setInterval(tick, RECONNECT_MS);
  on("visibilitychange", tick);
  on("DOMContentLoaded", () => setTimeout(tick, 10));

  on("htmx:sse:after:connection", ({ detail: { connection } }) => {
    heardAt.set(connection, Date.now());
    revision ??= "0";
  });

  on("htmx:sse:after:message", ({ detail: { connection, message } }) => {
    heardAt.set(connection, Date.now());
    failed = false;
    if (message.id) revision = message.id;
    if (message.event === "title") writtenTitle = JSON.parse(message.data);
    if (message.event === "following") {
      for (const other of heardAt.keys()) if (other !== connection) hangUp(other);
    }
    if (awaited?.isConnected && !awaited.matches(UNFINISHED)) announce(awaited);
    awaited = $(UNFINISHED);
  });

  // An action changed the chat. Whatever form it came from has done its job.
  on("changed", ({ detail }) => {
    near = detail.near;
    for (const connection of heardAt.keys()) hangUp(connection);
    catchUp();
  });

  delegate("htmx:after:request", ".panel, .turn .menu", (place, { detail: { ctx } }) => {
    const panel = place.closest(".turn").querySelector(".panel");
    const done = ctx.response.status === 204;
    if (place !== panel && (done || ctx.target === panel)) place.open = false;
    if (!done) return;
    setTimeout(() => panel.replaceChildren());
    // Deleting the first turn changes the title.
    htmx.trigger("#frame", "refresh");
  });

  // A turn's menu is fetched each time that it opens, unless it holds a half-written note.
  delegate("htmx:before:request", ".turn .menu", (menu, event) => {
    const note = menu.querySelector("textarea");
    if (event.target === menu && (!menu.open || note?.value !== note?.defaultValue)) event.preventDefault();
  });

  delegate("htmx:response:error", "#updates", (_, { detail: { ctx } }) => {
    if (ctx.response.status !== 404) return;
    revision = null;
    showFailure(ctx.text);
  });

  function announce(turn) {
    const announcer = $("#announcer");
    announcer.textContent = turn.querySelector(".outcome p")?.textContent ?? announcer.dataset.done;
    setTimeout(() => announcer.replaceChildren(), 3000);
  }

  /** Puts each turn in its place by id. Morphing one that is there keeps the reader's selection. */
  function upsert(fragment, { keep }) {
    return [...fragment.children].map((turn) => {
      const present = document.getElementById(turn.id);
      if (!present) {
        turns.insertBefore(turn, shown().find((other) => idOf(other) > idOf(turn)) ?? null);
      } else if (!keep) {
        const alone = new DocumentFragment();
        alone.append(turn);
        api.morph(present, alone, false);
      }
      return present ?? turn;
    });
  }

  /** Adds plain text where the tail of a streaming answer ends. */
  function type(tail, fragment) {
    let place = tail;
    for (;;) {
      const inCode = place.closest("pre");
      const last = [...place.childNodes].findLast((node) => inCode || !/^\s*\n\s*$/.test(node.data ?? ""));
      if (!last || !(BLOCK.test(last.nodeName) || (inCode && last.nodeName === "CODE"))) break;
      place = last;
    }
    place.append(fragment.textContent);
    return [];
  }

  htmx.registerExtension("turns", {
    init: (internals) => { api = internals; },
    handle_swap: (style, target, fragment, options) =>
      (style === "upsert" && upsert(fragment, options)) || (style === "typed" && type(target, fragment)),
  });

  delegate("click", ".turn .panel [data-closes]", (button) => button.closest(".panel").replaceChildren());

  delegate("htmx:before:request", "[data-toggles]", (link, event) => {
    const panel = $(link.getAttribute("hx-target"));
    if (panel.hasChildNodes()) event.preventDefault();
    panel.replaceChildren();
  });
})();
