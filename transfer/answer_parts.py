"""Carries an answer's thoughts, and their places in its text, through an export.

Signatures stay behind in both directions: a file must not be able to put reasoning into a model's request.
"""

from collections.abc import Iterable
from typing import Any

from database import whole_characters
from parts import Part, Text, Thought, thoughts_of, to_json
from replies.answer import REASONING_CHARACTERS
from transfer.schema import TURN_BYTES, PartRecord, TurnRecord

MOST_PARTS = 1000
#: The most bytes that a character takes in stored JSON.
ESCAPED_BYTES = 12


def records(parts: Iterable[Part]) -> tuple[PartRecord, ...]:
    """Nothing for an answer that is only text."""
    written = [part for part in parts if isinstance(part, Text | Thought) and part.text]
    return tuple(map(_record, written)) if thoughts_of(written) else ()


def _record(part: Text | Thought) -> PartRecord:
    if isinstance(part, Text):
        return PartRecord(kind=part.kind, length=len(part.text))
    return PartRecord(kind=part.kind, text=part.text)


def stored(turn: TurnRecord) -> list[dict[str, Any]] | None:
    """The turn's `Turn.stored_parts`. Thoughts are cut as a reply's are, and unknown kinds are left out."""
    if not turn.parts:
        return None
    parts: list[Part] = []
    start, room = 0, min(REASONING_CHARACTERS, (TURN_BYTES - turn.size) // ESCAPED_BYTES)
    for record in turn.parts[:MOST_PARTS]:
        if record.kind == "text" and (text := turn.answer[start : start + record.length]):
            parts.append(Text(text))
            start += len(text)
        elif record.kind == "thought" and (text := whole_characters(record.text)[:room]):
            parts.append(Thought(text))
            room -= len(text)
    return to_json(parts)
