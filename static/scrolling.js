// Follows a growing answer while the reader is at the end, and otherwise holds their place.
"use strict";

const scrolling = (() => {
  const scroller = $("#scroller");
  const turns = $("#turns");
  let following = false;
  let lastTop = 0;
  let anchors = [];

  function toEnd() {
    following = true;
    scroller.scrollTop = scroller.scrollHeight;
    look();
  }

  /** Only the reader's own move upwards ends following; growth below them does not. */
  function look() {
    const { scrollTop, scrollHeight, clientHeight } = scroller;
    const gap = scrollHeight - scrollTop - clientHeight;
    const moreBelow = Boolean($(".newer"));
    if (moreBelow || (gap > 4 && scrollTop < lastTop)) following = false;
    else if (gap < 40 && scrollTop > lastTop) following = true;
    lastTop = scrollTop;
    $("#to-latest").hidden = !moreBelow && (following || gap < 120);
  }

  /** The first turn in view, and the one before it in case that is replaced by another version. */
  function findAnchors() {
    const all = [...turns.querySelectorAll(":scope > .turn")];
    const top = scroller.getBoundingClientRect().top;
    const first = all.findIndex((turn) => turn.getBoundingClientRect().bottom > top);
    return [all[first], all[first - 1]].filter(Boolean).map((turn) => [turn, turn.getBoundingClientRect().top]);
  }

  on("htmx:before:swap", () => {
    look();
    anchors = following ? [] : findAnchors();
  });

  on("htmx:finally:swap", () => {
    if (following && !$(".newer")) return toEnd();
    const [turn, top] = anchors.find(([turn]) => turn.isConnected) ?? [];
    const moved = turn ? turn.getBoundingClientRect().top - top : 0;
    if (Math.abs(moved) > 1) lastTop = scroller.scrollTop += moved;
    anchors = [];
    look();
  });

  // Opening something is a wish to look at it.
  delegate("click", "#turns :is(summary, a[hx-target], .pager)", () => { following = false; });
  // An edited message becomes the last, and its answer is followed like any new one.
  delegate("htmx:after:request", ".editor", (_, { detail: { ctx } }) => { following ||= ctx.response.status === 204; });
  delegate("htmx:after:settle", ".panel, .turn .menu > div", (panel) => {
    requestAnimationFrame(() => panel.scrollIntoView({ block: "nearest" }));
  });

  delegate("click", "#to-latest", (_, event) => {
    if ($(".newer")) return;
    event.preventDefault();
    toEnd();
  });

  scroller.addEventListener("scroll", look, { passive: true });
  const resizes = new ResizeObserver(() => following && toEnd());
  resizes.observe(scroller);
  resizes.observe(turns);

  const linked = document.getElementById(`turn-${new URLSearchParams(location.search).get("turn")}`);
  if (linked) {
    linked.scrollIntoView();
    look();
  } else {
    toEnd();
  }

  return { toEnd };
})();
