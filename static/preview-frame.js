// The sandboxed half of a preview: draws the code that the page hands over. Its policy is in views/previews.py.
// No policy covers WebRTC or opening a connection in advance, so the code's scripts never run,
// and whatever makes a browser connect in advance is taken out.
"use strict";

(() => {
  const { nonce } = document.currentScript;
  const CONNECTING = "script, link, meta, base, iframe, frame, fencedframe, object, embed";
  const ADDRESSES = ["href", "action", "formaction", "ping", "target"];
  // A diagram that is wider than the frame shrinks this far, and then scrolls.
  const SMALLEST_SCALE = 0.7;

  const tell = (outcome, detail) => parent.postMessage({ outcome, detail }, "*");

  addEventListener("message", async ({ source, data }) => {
    if (source !== parent) return;
    try {
      await DRAW[data.kind](data);
    } catch (error) {
      tell("invalid", error.message);
    }
  });
  addEventListener("keydown", ({ key }) => key === "Escape" && tell("escape"));
  addEventListener("securitypolicyviolation", () => tell("partial"));
  // Not at once: the parser may still be adding to the document that `display` replaces.
  addEventListener("load", () => tell("loading"));

  const DRAW = {
    html({ code }) {
      // Pages and drawings are written for white paper, whatever the app's theme.
      display(parse(code), ":where(html) { background: Canvas; }");
    },

    svg({ code }) {
      const root = parse(code);
      const picture = root.querySelector("svg");
      if (!picture) throw new Error();
      const { width, height } = picture.attributes;
      const size = [width?.value, height?.value].map((length) => Number(length?.replace(/px$/, "")));
      if (!picture.hasAttribute("viewBox") && size.every(Boolean)) picture.setAttribute("viewBox", `0 0 ${size.join(" ")}`);
      display(root, `${centred("#fff")} body > svg { max-width: 100%; max-height: calc(100vh - 2rem); }`);
    },

    async mermaid({ code, library, background, isDark }) {
      document.head.append(Object.assign(document.createElement("script"), { nonce, textContent: library }));
      mermaid.initialize({ startOnLoad: false, securityLevel: "strict", theme: isDark ? "dark" : "default" });
      const root = parse((await mermaid.render("diagram", code)).svg);
      const width = root.querySelector("svg").viewBox.baseVal?.width ?? 0;
      display(root, `${centred(background)} body > svg { min-width: ${width * SMALLEST_SCALE}px; }`);
    },
  };

  function centred(background) {
    return `html { background: ${background}; }
      body { display: flex; box-sizing: border-box; min-height: 100vh; margin: 0; padding: 1rem; }
      body > svg { flex: none; margin: auto; }`;
  }

  /** A parsed document is inert: it runs and loads nothing until its nodes are moved into this one. */
  function parse(code) {
    const parsed = new DOMParser().parseFromString(`<!doctype html>${code}`, "text/html");
    // A named element hides its document's or its form's property of that name, but not the prototype's.
    return Reflect.get(Document.prototype, "documentElement", parsed);
  }

  /** The cleaned nodes are moved, never written out and parsed again, which could give other nodes. */
  function display(root, css) {
    const isPartial = root.querySelector("script, iframe, object, embed, link[rel~=stylesheet]") || hasHandlers(root);
    for (const element of root.querySelectorAll(CONNECTING)) element.remove();
    for (const element of root.querySelectorAll("a, area, form, button, input, math, math *")) unlink(element);
    for (const animation of root.querySelectorAll("set, animate")) {
      if (/href/i.test(animation.getAttribute("attributeName"))) animation.remove();
    }
    root.prepend(Object.assign(document.createElement("style"), { textContent: css }));
    document.documentElement.replaceWith(root);
    tell(isPartial ? "partial" : "drawn");
  }

  const attributeNames = (element) => Element.prototype.getAttributeNames.call(element);
  const hasHandlers = (root) => [...root.querySelectorAll("*")].flatMap(attributeNames).some((name) => name.startsWith("on"));

  /** Leaves only links to places within the preview. */
  function unlink(element) {
    const { getAttribute, setAttribute, removeAttribute } = Element.prototype;
    for (const name of attributeNames(element)) {
      if (!ADDRESSES.includes(name.replace("xlink:", ""))) continue;
      if (!name.endsWith("href")) removeAttribute.call(element, name);
      else if (!getAttribute.call(element, name).startsWith("#")) setAttribute.call(element, name, "#!");
    }
  }
})();
