// The sidebar: where its list is scrolled to, and its menus. The page's half of views/sidebar.py.
"use strict";

(() => {
  const MARGIN = 8;
  const NOTICE_MS = 20000;
  // The next page may list a few more chats above these.
  const SPARE_ROWS = 5;

  const lists = $("#sidebar-lists");
  const menu = $("#row-menu");
  const storageKey = `sidebar:${document.body.dataset.user}`;
  const openLink = () => [...lists.querySelectorAll("[aria-current]")].findLast((link) => link.offsetHeight);
  const offsetOf = (element) => element.getBoundingClientRect().top - lists.getBoundingClientRect().top;
  const rowLinks = () => [...lists.querySelectorAll("#chat-list > .chat-row > a")];
  let place = JSON.parse(sessionStorage.getItem(storageKey)) ?? { top: 0, rows: 0 };

  /** Has the server list enough chats to fill the view, which then needs no further request. */
  function askForRows() {
    document.cookie = `sidebar_rows=${place.rows}; path=/; samesite=lax`;
  }

  /** A place is kept as a row and its offset, which outlasts a change to the rows above it. */
  function savePlace() {
    if (!lists.offsetHeight) return;
    lists.classList.toggle("scrolled", lists.scrollTop > 0);
    const links = rowLinks();
    const first = lists.scrollTop ? links.find((link) => offsetOf(link) >= 0) : null;
    place = {
      top: lists.scrollTop,
      row: first?.pathname,
      offset: first && offsetOf(first),
      rows: links.findLastIndex((link) => offsetOf(link) < lists.clientHeight) + SPARE_ROWS,
      open: openLink()?.pathname,
    };
    sessionStorage.setItem(storageKey, JSON.stringify(place));
    askForRows();
  }

  function restorePlace() {
    if (!lists.offsetHeight) return;
    const row = rowLinks().find((link) => link.pathname === place.row);
    lists.scrollTop = row ? lists.scrollTop + offsetOf(row) - place.offset : place.top;
    showNewlyOpened();
  }

  function showNewlyOpened() {
    const open = openLink();
    if (open && open.pathname !== place.open) {
      const isInView = offsetOf(open) > -open.offsetHeight && offsetOf(open) < lists.clientHeight;
      if (!isInView) lists.scrollTop += offsetOf(open) - lists.clientHeight / 2;
    }
    savePlace();
  }

  lists.addEventListener("scroll", savePlace, { passive: true });
  // The cookie is shared with other tabs.
  addEventListener("focus", askForRows);
  delegate("click", "#sidebar a", savePlace);
  delegate("htmx:after:settle", "#chat-list", showNewlyOpened);
  $("#sidebar").addEventListener("toggle", restorePlace);
  delegate("submit", "#sidebar-top form", (form) => {
    restorePlace();
    form.querySelector(`[value]:not([type=hidden], [value=${document.documentElement.dataset.sidebar}])`).focus();
  });
  delegate("mouseover", ".chat-row span", (title) => {
    title.title = title.scrollWidth > title.clientWidth ? title.textContent : "";
  });
  restorePlace();

  // The list may be drawn again while a menu is open, so its button is found by its address.
  let menuUrl = null;
  let wasOpenAtPress = false;
  let usesKeyboard = false;
  let buttonBox;
  const menuButton = () => [...lists.querySelectorAll("[formaction]")].findLast((button) => button.formAction === menuUrl);
  const itemsOf = (popover) => [...popover.querySelectorAll("a, summary, button:enabled")].filter((item) => item.checkVisibility());

  /** Puts the menu as near to this height as the screen allows. */
  function moveMenu(top) {
    const { width, height } = menu.getBoundingClientRect();
    menu.style.top = `${Math.max(MARGIN, Math.min(top, innerHeight - height - MARGIN))}px`;
    menu.style.left = `${Math.max(MARGIN, Math.min(buttonBox.left, innerWidth - width - MARGIN))}px`;
  }

  /** Below its button, or above it where there is no room. */
  function placeMenu() {
    const fitsBelow = buttonBox.bottom + menu.offsetHeight + MARGIN < innerHeight;
    moveMenu(fitsBelow ? buttonBox.bottom : buttonBox.top - menu.offsetHeight);
  }

  // A press outside a popover closes it, and the click that follows must not open it again.
  delegate("pointerdown", ".chat-row > button", (button) => { wasOpenAtPress = button.ariaExpanded === "true"; });

  delegate("click", ".chat-row > button", async (button, event) => {
    event.preventDefault();
    usesKeyboard = !event.detail;
    if (wasOpenAtPress && !usesKeyboard) return;
    menu.hidePopover();
    menu.replaceChildren();
    const url = menuUrl = button.formAction;
    const values = Object.fromEntries(new FormData(button.form));
    if (!window.htmx) await new Promise((resolve) => on("DOMContentLoaded", resolve));
    await htmx.ajax("GET", url, { source: button, target: menu, values });
    if (url !== menuUrl || !menu.children.length || !menuButton()?.offsetHeight) return;
    buttonBox = menuButton().getBoundingClientRect();
    menu.ariaLabel = button.ariaLabel;
    menu.showPopover();
    menuButton().ariaExpanded = true;
    placeMenu();
    itemsOf(menu)[0].focus();
  });

  menu.addEventListener("beforetoggle", ({ newState }) => {
    if (newState === "closed") lists.querySelector("[aria-expanded]")?.removeAttribute("aria-expanded");
  });

  delegate("toggle", "#row-menu details", (details) => {
    const title = details.querySelector("[name=title]");
    // The list of projects unfolds where it is, and does not send the menu to the other side of its button.
    if (!title) return moveMenu(menu.offsetTop);
    placeMenu();
    if (details.open) title.select();
  }, { capture: true });

  // A phone's keyboard takes half of the screen.
  addEventListener("resize", () => menu.matches(":popover-open") && moveMenu(menu.offsetTop));

  delegate("htmx:finally:request", "#row-menu form", (_, { detail: { ctx } }) => {
    if (ctx.response?.status !== 200) return;
    menu.hidePopover();
    if (usesKeyboard) menuButton()?.focus({ preventScroll: true });
    const notices = $("#sidebar-notices > *");
    setTimeout(() => notices.matches(":hover, :focus-within") || notices.remove(), NOTICE_MS);
  });

  delegate("keydown", ".menu-items[popover], #open-account-menu", (_, event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const popover = $(".menu-items:popover-open");
    if (!step || !popover || event.target.matches("input")) return;
    event.preventDefault();
    const items = itemsOf(popover);
    const at = items.indexOf(document.activeElement);
    items.at(at < 0 ? Math.min(step, 0) : (at + step) % items.length).focus();
  });
})();
