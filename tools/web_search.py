"""Searches the web."""

from typing import get_args

from flask_babel import lazy_gettext as _

from database import release_connection
from providers.base import ToolDeclaration
from tools import leak_check
from tools.base import ApprovalNeeded, Arguments, CallContext, Caller, ToolError, ToolFault, ToolOutput
from tools.web_tool import WebTool, one_line
from web import search_setup
from web.search_services import Recency

#: Brave and Tavily take no more.
QUERY_CHARACTERS = 400
EXCERPT_CHARACTERS = 400
MOST_DIRECT_ANSWERS = 2


class WebSearch(WebTool):
    declaration = ToolDeclaration(
        "web_search",
        "Search the web. Cite the results that you use by their numbers, like [1].",
        {
            "type": "object",
            "properties": {
                "query": {"type": "string"},
                "within": {"type": "string", "enum": list(get_args(Recency))},
            },
            "required": ["query"],
        },
    )
    doing, done = _("Searching the web"), _("Searched the web")
    shown_argument = "query"

    @classmethod
    def is_offered(cls, caller: Caller) -> bool:
        return super().is_offered(caller) and search_setup.is_set_up()

    def needs_approval(self, arguments: Arguments, context: CallContext) -> ApprovalNeeded | None:
        return leak_check.approval_for({"query": arguments["query"]}, self.declaration, context)

    def look_up(self, arguments: Arguments, context: CallContext) -> ToolOutput:
        query = arguments["query"].strip()
        if not 0 < len(query) <= QUERY_CHARACTERS:
            raise ToolError(f"Give a query of 1 to {QUERY_CHARACTERS} characters.", ToolFault.BAD_ARGUMENTS)
        service = search_setup.current_service()
        release_connection()
        results, direct_answers = service.search(query, arguments.get("within"), context.cancellation)
        if not (results or direct_answers):
            raise ToolError("The search found nothing. Try other words.", ToolFault.EMPTY)
        entries = [
            f"The search service says: {one_line(answer, EXCERPT_CHARACTERS)}"
            for answer in direct_answers[:MOST_DIRECT_ANSWERS]
        ]
        sources = tuple(context.numbers.source(result.url, one_line(result.title)) for result in results)
        for source, result in zip(sources, results, strict=True):
            excerpt = f"{one_line(result.date[:10])} {one_line(result.excerpt, EXCERPT_CHARACTERS)}".strip()
            entries.append(f"[{source.number}] {source.title}\n{source.url}\n{excerpt}".strip())
        return ToolOutput("\n\n".join(entries), sources)
