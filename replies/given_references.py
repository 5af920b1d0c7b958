"""What `Turn.given` keeps of a request: references, never copies. `what_was_given` reads them."""

from collections.abc import Sequence
from typing import Any

from database import now
from models import Note, Turn
from parts import Part
from repeats.tracing import GivenContext
from replies.memory_context import MemoryContext
from replies.project_files import GivenFiles
from replies.window_fitting import FittedWindow
from tools.memory_tool import turns_shown_in


def of_memory(notes: Sequence[Note], memory: MemoryContext) -> dict[str, Any]:
    quotes = memory.quotes
    return {
        "notes": [note.id for note in notes],
        "statements": [said.id for said in memory.statements],
        "quotes": [[each.turn_id, each.source, each.attachment_id, each.start, each.end] for each in quotes],
        "quote_ranks": [quote.rank for quote in quotes],
        "titles": sorted({quote.title.turn_id for quote in quotes if quote.title}),
        "at": now().isoformat(),
    }


def of_request(
    turn: Turn,
    written: Sequence[Part],
    fitted: FittedWindow,
    notes: Sequence[Note],
    memory: MemoryContext,
    of_project: GivenFiles,
) -> dict[str, Any]:
    """`written` is the part of the answer that the request goes on from."""
    given: dict[str, Any] = {"window": fitted.turn_ids, "files": [file.id for file in fitted.files]}
    given |= of_memory(notes, memory)
    if memory.earlier.references:
        given["earlier"] = memory.earlier.references
    # The text so far may have been written from a file that has since been removed.
    if references := of_project.references or (written and (turn.given or {}).get("project_files")):
        given["project_files"] = references
    if looked_up := turns_shown_in(written):
        given["looked_up"] = looked_up
    if written and turn.given:
        # The text so far may repeat what only the earlier request held.
        before = GivenContext.of(turn.id, turn.chat_id, turn.created_at, turn.given)
        given = with_earlier_request(given, before)
        if before.chats or before.is_imported or before.had_files:
            # These name no turns, so anything in the chat counts as shown.
            given["chats"] = sorted({*before.chats, turn.chat.origin})
    return given


def with_earlier_request(given: dict[str, Any], before: GivenContext) -> dict[str, Any]:
    return given | {
        "notes": list(dict.fromkeys([*before.note_ids, *given["notes"]])),
        "before_continuing": sorted(set(before.turn_ids)),
        "statements_before_continuing": sorted(set(before.statement_ids)),
        "earlier_before_continuing": sorted(set(before.earlier_runs)),
    }
