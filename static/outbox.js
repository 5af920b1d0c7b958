// Messages between Enter and the server. They go one at a time, as they stood, and outlive a reload.
"use strict";

const outbox = (() => {
  // By then the tab that was sending a message has ended it one way or the other, or has gone.
  const SENDING_MS = 70_000;
  const UPLOADING_MS = 600_000;
  const FIRST_EVENT_MS = 3000;

  const form = $("#composer");
  const list = $("#outbox");
  // Oldest first. Each is {key, at, text, fields, files, failed}, with its `element` and its `storageKey`.
  const queue = [];
  let sending = null;
  let left = false;

  const tell = (name, detail) => form.dispatchEvent(new CustomEvent(`outbox:${name}`, { detail }));
  const next = (name) => new Promise((resolve) => {
    form.addEventListener(name, resolve, { once: true });
  });

  function save(message) {
    if (!queue.includes(message)) return;
    const { key, at, text, fields, failed } = message;
    stored.set(message.storageKey, { key, at, text, fields, failed, left, ids: message.files.map((file) => file.id) });
    message.element.toggleAttribute("data-failed", Boolean(failed));
  }

  function insert(message) {
    message.element = $("#pending-message").content.firstElementChild.cloneNode(true);
    message.element.querySelector(".text").textContent = message.text;
    message.element.querySelector(".files").append(...message.files.map((file) => file.chip));
    queue.push(message);
    queue.sort((a, b) => a.at - b.at);
    list.insertBefore(message.element, queue[queue.indexOf(message) + 1]?.element ?? null);
    save(message);
    for (const file of message.files) file.ready?.then(() => save(message));
    // Scrolling now would lay out the page before the request has left.
    requestAnimationFrame(scrolling.toEnd);
  }

  function remove(message) {
    queue.splice(queue.indexOf(message), 1);
    stored.remove(message.storageKey);
  }

  function takeBack(message) {
    tell("returned", message);
    remove(message);
    message.element.remove();
  }

  function setFailed(failed) {
    for (const message of queue) save(Object.assign(message, { failed }));
  }

  form.addEventListener("htmx:config:request", ({ detail: { ctx: { request: { body } } } }) => {
    for (const name of [...body.keys()]) body.delete(name);
    for (const [name, value] of sending.fields) body.append(name, value);
    for (const file of sending.files) body.append("attachment", file.id);
    body.set("key", sending.key);
    body.set("message", sending.text);
  });

  // The server opens the stream only after it has committed the question.
  form.addEventListener("htmx:sse:after:connection", () => {
    const message = sending;
    remove(message);
    tell("accepted", message);
    const late = new Promise((resolve) => setTimeout(resolve, FIRST_EVENT_MS));
    message.shown = Promise.race([next("htmx:sse:after:message"), late]).then(() => message.element.remove());
  });

  /** Returns whether the server has stored it. */
  async function send(message) {
    await Promise.all(message.files.map((file) => file.ready));
    if (message.files.some((file) => file.failed)) return false;
    const ended = next("htmx:finally:request");
    htmx.trigger(form, "send");
    await ended;
    // The next message must follow a turn that the page shows, and a request that htmx has done with.
    await message.shown;
    await new Promise((resolve) => setTimeout(resolve));
    return Boolean(message.shown);
  }

  async function sendAll() {
    if (sending) return;
    while ((sending = queue[0]) && !sending.failed) {
      if (await send(sending)) continue;
      if (left) break;
      // What follows a failed message waits with it, and the box is never overwritten.
      if (queue.length === 1 && !form.elements.message.value) takeBack(queue[0]);
      else setFailed(true);
    }
    sending = null;
  }

  function resend() {
    const lacking = queue.find((message) => message.failed && message.files.some((file) => file.failed));
    if (lacking) toast(form.dataset.uploadLost);
    setFailed(false);
    sendAll();
  }

  /** Takes up what an earlier page left unsent in that chat. */
  function restore(chat) {
    for (const [storageKey, { ids, ...message }] of stored.named(stored.name("outbox", chat))) {
      const uploading = ids.includes(null);
      if (uploading && !message.left && Date.now() - message.at < UPLOADING_MS) break;
      if (uploading) toast(form.dataset.uploadLost);
      const files = ids.map((id) => (id ? uploads.uploaded(id) : { id, failed: true, chip: "" }));
      insert({ ...message, storageKey, files, failed: message.failed || chat !== form.dataset.chat });
    }
    setTimeout(sendAll);
  }

  /** The chat that a closed tab was starting when it left a message unsent. */
  function abandonedChat(isSameKind) {
    const [key] = stored.find((key) => key.startsWith(stored.name("outbox", ""))).find(([, message]) => {
      const fields = new Map(message.fields);
      return fields.has("new") && isSameKind(fields) && Date.now() - message.at > SENDING_MS;
    }) ?? [];
    return key?.split(/[:#]/)[2];
  }

  delegate("click", "[data-resend]", resend);
  delegate("click", "[data-take-back]", (button) => {
    takeBack(queue.find((message) => message.element.contains(button)));
    form.elements.message.focus();
  });
  addEventListener("pagehide", () => {
    left = true;
    queue.filter((message) => stored.get(message.storageKey)).forEach(save);
  });
  addEventListener("pageshow", () => { left = false; });

  return {
    restore,
    resend,
    abandonedChat,
    add: (message) => insert({ ...message, storageKey: `${stored.name("outbox", form.dataset.chat)}#${message.key}` }),
  };
})();
