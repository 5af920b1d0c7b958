// In a chat opened from search: marks the words that were found, and brings the best of them into view.
"use strict";

(() => {
  const address = new URLSearchParams(location.search);
  const turn = document.getElementById(`turn-${address.get("turn")}`);
  const MOST_MARKS = 200;

  function textNodes(element) {
    const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    const nodes = [];
    while (walker.nextNode()) {
      if (!walker.currentNode.parentElement.closest("math, mark")) nodes.push(walker.currentNode);
    }
    return nodes;
  }

  /** A match may run over several nodes, as when part of it is bold. Returns the marks in order. */
  function mark(element, spelling) {
    const nodes = textNodes(element);
    // As in search itself, "cat" is not found in the middle of "concatenate".
    const wordStart = /^[a-z]/.test(spelling) ? "(?<![A-Za-z])" : "";
    const literal = spelling.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "\\s*");
    const text = nodes.map((node) => node.data).join("");
    const matches = [...text.matchAll(new RegExp(wordStart + literal, "g"))].slice(0, MOST_MARKS);
    const marks = [];
    // From the end, so that splitting a node moves nothing that is still to be marked.
    let offset = text.length;
    for (const node of nodes.reverse()) {
      offset -= node.length;
      for (const { 0: { length }, index } of matches.toReversed()) {
        const [start, end] = [Math.max(index - offset, 0), Math.min(index + length - offset, node.length)];
        if (start >= end) continue;
        const range = new Range();
        range.setStart(node, start);
        range.setEnd(node, end);
        marks.unshift(document.createElement("mark"));
        range.surroundContents(marks[0]);
      }
    }
    return marks;
  }

  const texts = [...turn?.querySelectorAll(".question, .answer") ?? []];
  const spellings = address.getAll("mark").filter((spelling) => spelling.trim());
  const [best] = spellings.flatMap((spelling) => texts.flatMap((text) => mark(text, spelling)));
  if (!best) return;
  for (const fold of turn.querySelectorAll("details:has(mark)")) fold.open = true;
  const show = () => best.scrollIntoView({ block: "center" });
  show();
  // Until the page has loaded, the browser may still jump to the turn that the address names.
  addEventListener("load", show);
})();
