"""What the tools that read the user's chats have in common: their results are references."""

from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import Any

import privacy
from parts import Part, ToolResult
from recall.quotes import Quote, Reference, with_chat_ids
from tools.base import Caller, Tool, ToolOutput

NO_LONGER_AVAILABLE = "What this call returned is no longer available."


class MemoryTool(Tool):
    has_side_effects = False

    @classmethod
    def is_offered(cls, caller: Caller) -> bool:
        chat = caller.chat
        return privacy.uses_memory(chat) if chat else privacy.has_memory(caller.user)

    def text_for_model(self, result: ToolResult, caller: Caller) -> str:
        from recall import tool_lookups

        if not (result.references and self.is_offered(caller)):
            return NO_LONGER_AVAILABLE
        references = (Reference(*stored) for stored in result.references["quotes"])
        quotes = [
            # Forgetting follows only the titles that are on record as shown.
            quote
            if quote.title and quote.title.turn_id in result.references["titles"]
            else quote._replace(title=None)
            for quote in tool_lookups.read_again(caller.user, caller.scope, caller.recipient, references)
        ]
        return result.text + (with_chat_ids(quotes, caller.user.zone) or NO_LONGER_AVAILABLE)


def references_in(parts: Iterable[Part]) -> list[Reference]:
    """All that an answer's calls returned from the user's chats, once each, with each call's best first."""
    ranked: list[Reference] = []
    for part in parts:
        quotes, ranks = stored_references([part], "quotes"), stored_references([part], "ranks")
        pairs = sorted(zip(ranks or range(len(quotes)), quotes, strict=True), key=itemgetter(0))
        ranked += [Reference(*stored) for _, stored in pairs]
    return list(dict.fromkeys(ranked))


def turns_shown_in(parts: Sequence[Part]) -> list[int]:
    """The turns that those came from, and those behind their chats' titles."""
    return sorted({*(each.turn_id for each in references_in(parts)), *stored_references(parts, "titles")})


def stored_references(parts: Iterable[Part], key: str) -> list[Any]:
    results = (part for part in parts if isinstance(part, ToolResult))
    return [each for result in results for each in (result.references or {}).get(key, ())]


def output_of(quotes: Sequence[Quote], preface: str = "") -> ToolOutput:
    references = {
        "quotes": [list(quote.reference) for quote in quotes],
        "ranks": [quote.rank for quote in quotes],
        "titles": sorted({quote.title.turn_id for quote in quotes if quote.title}),
    }
    return ToolOutput(preface, references=references)
