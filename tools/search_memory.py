"""Searches the user's chats, for what recall did not bring with the message."""

from datetime import date

from flask_babel import lazy_gettext as _

from providers.base import ToolDeclaration
from recall.dates import Period
from tools.base import Arguments, CallContext, ToolError, ToolFault, ToolOutput
from tools.memory_tool import MemoryTool, output_of

RESULT_BYTES = 6000
#: No turn is dated outside these, and every time zone can show both.
EARLIEST, LATEST = date(1969, 1, 1), date(9001, 1, 1)


class SearchMemory(MemoryTool):
    declaration = ToolDeclaration(
        "search_memory",
        "Search the user's past chats, if you need more than you were given. "
        "Dates are YYYY-MM-DD, inclusive. With dates alone, lists that period's chats.",
        {
            "type": "object",
            "properties": {
                "query": {"type": "string"},
                "since": {"type": "string"},
                "until": {"type": "string"},
            },
        },
    )
    doing, done = _("Searching your chats"), _("Searched your chats")
    shown_argument = "query"

    def run(self, arguments: Arguments, context: CallContext) -> ToolOutput:
        from recall import tool_lookups

        query, period = arguments.get("query", "").strip(), _period(arguments)
        if not (query or period):
            raise ToolError("Give a query, or dates, or both.", ToolFault.BAD_ARGUMENTS)
        caller = context.caller
        quotes = tool_lookups.search(caller.user, caller.scope, caller.recipient, query, period, RESULT_BYTES)
        if not quotes:
            raise ToolError("Nothing in the user's chats matches. Try other words or dates.", ToolFault.EMPTY)
        return output_of(quotes)


def _period(arguments: Arguments) -> Period | None:
    since, until = arguments.get("since"), arguments.get("until")
    if not (since or until):
        return None
    period = Period(_day(since) if since else EARLIEST, _day(until) if until else LATEST)
    if period.first > period.last:
        raise ToolError("`since` is later than `until`.", ToolFault.BAD_ARGUMENTS)
    return period


def _day(text: str) -> date:
    try:
        # Models often add a time of day.
        return min(max(date.fromisoformat(text.strip()[:10]), EARLIEST), LATEST)
    except ValueError:
        raise ToolError("Write each date as YYYY-MM-DD.", ToolFault.BAD_ARGUMENTS) from None
