"""Reads a web page or a document on the web, a portion at a time."""

from threading import Lock
from typing import TYPE_CHECKING

from cachetools import TTLCache
from flask_babel import lazy_gettext as _

from background import off_loop
from database import release_connection
from providers.base import ToolDeclaration
from tools.address_rule import READ_PAGE, permitted_address
from tools.base import Arguments, CallContext, Caller, ToolError, ToolFault, ToolOutput
from tools.web_tool import WebTool, one_line

if TYPE_CHECKING:
    from web.pages import WebPage

PORTION_BYTES = 20_000
CACHE_CHARACTERS = 8_000_000
CACHE_SECONDS = 600

#: A reply's portions come from one fetch, so that they fit together and tell the site nothing more.
_fetched: TTLCache[tuple[Caller, str], "WebPage"] = TTLCache(
    CACHE_CHARACTERS,
    CACHE_SECONDS,
    getsizeof=lambda page: min(len(page.main) + len(page.whole), CACHE_CHARACTERS),
)
_fetched_lock = Lock()


class ReadPage(WebTool):
    declaration = ToolDeclaration(
        READ_PAGE,
        "Read a web page or PDF, at an address copied exactly from the user, a search result or a page. "
        "Cite it by its number, like [1]. Set whole_page if the main text lacks what you need.",
        {
            "type": "object",
            "properties": {
                "url": {"type": "string"},
                "portion": {"type": "integer", "minimum": 1},
                "whole_page": {"type": "boolean"},
            },
            "required": ["url"],
        },
    )
    doing, done = _("Reading a web page"), _("Read a web page")
    shown_argument = "url"
    seconds = 45

    def look_up(self, arguments: Arguments, context: CallContext) -> ToolOutput:
        address = permitted_address(arguments["url"].strip(), context)
        release_connection()
        page = _page_at(address, context)
        portions = off_loop(portions_of, page.whole if arguments.get("whole_page") else page.main)
        if (number := int(arguments.get("portion", 1))) > len(portions):
            raise ToolError(f"The page's last portion is {len(portions)}.", ToolFault.BAD_ARGUMENTS)
        source = context.numbers.source(address, one_line(page.title))
        lines = [f"[{source.number}] {source.title}", address]
        if page.redirected_to:
            lines.append(f"It redirected to {page.redirected_to}.")
        if page.is_cut:
            lines.append("The page was too large or too slow, so it is cut off. This is only its beginning.")
        if len(portions) > 1:
            more = f" For more, call again with portion={number + 1}." if number < len(portions) else ""
            lines.append(f"Portion {number} of {len(portions)}.{more}")
        return ToolOutput("\n".join([*lines, "", portions[number - 1]]), (source,))


def _page_at(address: str, context: CallContext) -> "WebPage":
    from web import pages

    key = context.caller, address
    with _fetched_lock:
        page = _fetched.get(key)
    if page is None:
        page = pages.read(address, context.caller.user_id, context.cancellation)
        with _fetched_lock:
            _fetched[key] = page
    return page


def portions_of(text: str) -> list[str]:
    """Each ends at a line break or a space if it can, so that no address is cut in two."""
    portions, start = [], 0
    while start < len(text):
        portion = text[start : start + PORTION_BYTES].encode()[:PORTION_BYTES].decode(errors="ignore")
        if start + len(portion) < len(text):
            breaks = (portion.rfind(mark, len(portion) // 2) + 1 for mark in "\n 。")
            portion = portion[: next(filter(None, breaks), None)]
        portions.append(portion)
        start += len(portion)
    return portions
