// Keeps unsent text in the browser. Each tab writes under a key of its own, so that none overwrites another's.
"use strict";

const newKey = () => crypto.getRandomValues(new Uint32Array(3)).join("-");

/** The signed-in user's part of local storage. A name is `kind:user:place`, and a key is `name#id`. */
const stored = {
  name: (kind, place) => `${kind}:${document.body.dataset.user}:${place}`,
  get: (key) => JSON.parse(localStorage.getItem(key)),
  remove: (key) => localStorage.removeItem(key),
  /** Returns false if the storage is full, which must not keep anyone from typing or sending. */
  set(key, value) {
    try {
      localStorage.setItem(key, JSON.stringify(value));
      return true;
    } catch {
      return false;
    }
  },
  /** The [key, value] pairs whose keys pass `test`, oldest first. */
  find: (test) => Object.keys(localStorage).filter(test).map((key) => [key, stored.get(key)])
    .sort(([, a], [, b]) => (a.at ?? 0) - (b.at ?? 0)),
  named: (name) => stored.find((key) => key.split("#")[0] === name),
};

class Draft {
  #id = newKey();
  #key = null;

  /** `read` returns what there is to keep, or null. */
  constructor(place, read) {
    Object.assign(this, { place, read });
    // Another tab has taken this draft over, as it would a closed tab's.
    addEventListener("storage", ({ key, newValue }) => {
      if (key === this.#ownKey && !newValue) this.save();
    });
  }

  get #name() { return stored.name("draft", this.place); }
  get #ownKey() { return `${this.#name}#${this.#id}`; }

  /** Hands `fill` this tab's own draft, or else the newest of any tab's, which is taken over once it is edited. */
  restore(fill) {
    const own = sessionStorage.getItem(this.#name);
    const [key, value] = (stored.get(own) ? [own, stored.get(own)] : stored.named(this.#name).at(-1)) ?? [];
    if (!value) return;
    this.#key = key;
    fill(value);
    if (key === own) this.save();
  }

  save() {
    const value = this.read();
    if (!value) stored.remove(this.#ownKey);
    else if (!stored.set(this.#ownKey, { ...value, at: Date.now() })) return;
    if (this.#key !== this.#ownKey) stored.remove(this.#key);
    this.#key = this.#ownKey;
    sessionStorage.setItem(this.#name, this.#key);
  }

  /** Has the draft follow this tab, should its next page be that place. */
  offerTo(place) {
    this.save();
    sessionStorage.setItem(stored.name("draft", place), this.#key);
  }
}
