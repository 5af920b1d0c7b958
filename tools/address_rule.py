"""Which addresses `read_page` may fetch.

A page can tell the model to put someone's memory in an address, so the model never composes one. It can
only choose among those that others wrote, and since choices can spell a message too, it gets few of them.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property

from sqlalchemy import select

import privacy
from background import off_loop
from database import db
from models import Turn
from parts import Part, ToolCall, ToolResult, from_json
from tools.base import CallContext, ToolError, ToolFault
from tools.web_tool import HAS_WEB_SOURCES
from web.addresses import as_written_in, comparable, host_of, is_usable

READ_PAGE, WEB_SEARCH = "read_page", "web_search"
#: In one reply, from the pages that were read.
MOST_LINKS_FOLLOWED = 3
#: The newest answers that used the web, whose results still count.
EARLIER_ANSWERS = 10


def permitted_address(url: str, context: CallContext) -> str:
    """The address as it was written for the model to find, which is the one to fetch. Raises `ToolError`."""
    if not is_usable(url):
        raise ToolError(
            "Give a whole http:// or https:// address, with no password in it.", ToolFault.BAD_ARGUMENTS
        )
    known = KnownAddresses(context)
    if address := known.given(url) or _among_sources(url, _results(context.parts, READ_PAGE)):
        return address
    if not (address := known.linked(url)):
        raise ToolError(
            "Not read. An address must stand, exactly, in the user's messages, in search results or in a "
            "page that you have read. Search for the page, or ask the user to paste its address.",
            ToolFault.UNKNOWN_ADDRESS,
        )
    followed = (url for url in _urls_tried_before(context) if not known.given(url) and known.linked(url))
    if sum(1 for _ in followed) >= MOST_LINKS_FOLLOWED:
        raise ToolError(
            f"Not read. Only {MOST_LINKS_FOLLOWED} links from pages are followed in one reply. "
            "Answer with what you have, and name the link so that the user can ask for it.",
            ToolFault.NOT_ALLOWED,
        )
    return address


class KnownAddresses:
    """Finds addresses in the turns that this chat's model may have."""

    def __init__(self, context: CallContext) -> None:
        self._context = context
        caller = context.caller
        self._in_force = (
            Turn.chat_id == caller.chat_id,
            Turn.id <= (caller.turn_id or 0),
            Turn.on_branch | (Turn.id == caller.turn_id),
            privacy.TURN_IN_FORCE,
        )

    def given(self, url: str) -> str | None:
        """By the user, or by the search service."""
        names_host = Turn.question.icontains(host_of(url), autoescape=True)
        typed = select(Turn.question).where(*self._in_force, names_host, privacy.ASKED_HERE)
        return off_loop(_first_written, url, db.session.scalars(typed).all(), True) or _among_sources(
            url, _results(self._parts, WEB_SEARCH)
        )

    def linked(self, url: str) -> str | None:
        """By a page. A search's excerpts do not count, because they may echo the model's query."""
        pages = list(_results(self._parts, READ_PAGE))
        return _among_sources(url, pages) or off_loop(
            _first_written, url, [page.text for page in pages], False
        )

    @cached_property
    def _parts(self) -> list[Part]:
        earlier = (
            select(Turn.stored_parts)
            .where(*self._in_force, Turn.id != self._context.caller.turn_id, ~Turn.withheld)
            .where(HAS_WEB_SOURCES)
            .order_by(Turn.id.desc())
            .limit(EARLIER_ANSWERS)
        )
        stored = db.session.scalars(earlier)
        return [*self._context.parts, *(part for parts in stored for part in from_json(parts, ""))]


def _results(parts: Iterable[Part], tool: str) -> Iterator[ToolResult]:
    """An error may repeat what the model asked for."""
    results = (part for part in parts if isinstance(part, ToolResult) and part.name == tool)
    return (result for result in results if not (result.is_error or result.imported))


def _among_sources(url: str, results: Iterable[ToolResult]) -> str | None:
    wanted = comparable(url)
    found = (source.url for result in results for source in result.sources)
    return next((address for address in found if comparable(address) == wanted), None)


def _first_written(url: str, texts: Iterable[str], scheme_optional: bool) -> str | None:
    return next(
        filter(None, (as_written_in(text, url, scheme_optional=scheme_optional) for text in texts)), None
    )


def _urls_tried_before(context: CallContext) -> Iterator[str]:
    """Those of the reply's earlier calls, but for more of a page that it had read.

    A call that failed counts, since its server saw it. Going by the calls' order, and not by their results,
    gives calls that run side by side the same count.
    """
    read: list[ToolResult] = []
    for part in context.parts:
        read += _results([part], READ_PAGE)
        if isinstance(part, ToolCall) and part.name == READ_PAGE:
            if part.id == context.call.id:
                return
            with suppress(ValueError, LookupError, TypeError, AttributeError):
                url = json.loads(part.arguments)["url"].strip()
                if is_usable(url) and not _among_sources(url, read):
                    yield url
