"""Carries an answer's thoughts and steps, and their places in its text, through an export.

A file must not be able to act, or to point at anything here. So signatures, waits for a click, approvals and
references to memory stay behind in both directions, and every imported call has a result.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal

from database import whole_characters
from parts import (
    Code,
    CodeOutput,
    Part,
    Text,
    Thought,
    ToolCall,
    ToolResult,
    WebSource,
    to_json,
)
from replies import steps
from replies.answer import REASONING_CHARACTERS
from tools.base import ToolFault
from transfer.schema import TURN_BYTES, PartRecord, SourceRecord, TurnRecord

MOST_PARTS, MOST_SOURCES = 1000, 200
#: The most bytes that a character takes in stored JSON, and that a part takes besides its texts.
ESCAPED_BYTES, PART_BYTES = 12, 800
MEMORY_LEFT_OUT = "What this call returned from the user's chats was not exported."
NO_RESULT = "This call had no result when the chat was exported."

_OUTCOMES: dict[str, Literal["failed", "timed_out"]] = {"failed": "failed", "timed_out": "timed_out"}
_IDENTIFIER = re.compile(r"[\w.:|/+=-]{1,200}", re.ASCII)
_WEB_ADDRESS = re.compile(r"https?://[^\s<>]{1,4000}", re.IGNORECASE)


def records(parts: Sequence[Part]) -> tuple[PartRecord, ...]:
    """Nothing for an answer that is only text."""
    return _unless_only_text(tuple(filter(None, map(_record, steps.closed(parts)))))


def _record(part: Part) -> PartRecord | None:
    match part:
        case Text(text) if text:
            return PartRecord(kind=part.kind, length=len(text))
        case Thought(text) | Code(text) if text:
            return PartRecord(kind=part.kind, text=text)
        case CodeOutput(text, outcome):
            return PartRecord(kind=part.kind, text=text, fault=_OUTCOMES.get(outcome, ""))
        case ToolCall(call_id, name, arguments):
            return PartRecord(kind=part.kind, id=call_id, name=name, text=arguments)
        case ToolResult(call_id, name, text):
            return PartRecord(
                kind=part.kind,
                id=call_id,
                name=name,
                text=MEMORY_LEFT_OUT if "quotes" in (part.references or {}) else text,
                fault=part.fault or (ToolFault.FAILED if part.is_error else ""),
                sources=tuple(SourceRecord(number=s.number, url=s.url, title=s.title) for s in part.sources),
            )
    return None


def _unless_only_text(parts: tuple[PartRecord, ...]) -> tuple[PartRecord, ...]:
    return () if all(part.kind == "text" for part in parts) else parts


def checked(turn: TurnRecord) -> tuple[PartRecord, ...]:
    """Those of an imported turn's parts that make sense, cut so that its row fits in the database."""
    if not turn.parts:
        return ()
    parts = list(_with_every_call_answered(turn.parts[:MOST_PARTS]))
    room = _ByteBudget(TURN_BYTES - replace(turn, parts=()).size - PART_BYTES * len(parts))
    kept, unplaced, reasoning = [], len(turn.answer), REASONING_CHARACTERS
    for part in parts if room.left > 0 else ():
        match part.kind:
            case "text" if length := min(part.length, unplaced):
                kept.append(PartRecord(kind=part.kind, length=length))
                unplaced -= length
            case "thought" if text := room.take(part.text[:reasoning]):
                kept.append(PartRecord(kind=part.kind, text=text))
                reasoning -= len(text)
            case "code" | "code_output":
                kept.append(PartRecord(kind=part.kind, text=room.take(part.text), fault=part.fault[:16]))
            case "tool_call" | "tool_result":
                sources = tuple(_checked_sources(part.sources, room)) if part.kind == "tool_result" else ()
                kept.append(replace(part, text=room.take(part.text), sources=sources))
    return _unless_only_text(tuple(kept))


class _ByteBudget:
    """The bytes of stored JSON that are left for a turn's parts."""

    def __init__(self, left: int) -> None:
        self.left = left

    def take(self, text: str) -> str:
        text = whole_characters(text)
        if len(json.dumps(text)) > self.left:
            text = text[: max(self.left, 0) // ESCAPED_BYTES]
        self.left -= len(json.dumps(text))
        return text


def _with_every_call_answered(parts: Sequence[PartRecord]) -> Iterator[PartRecord]:
    """Each round's calls, and then one result for each. Repeated calls and stray results are left out."""
    seen: set[str] = set()
    unanswered: dict[str, str] = {}
    last_kind = ""
    for part in parts:
        if part.kind == "tool_result":
            if name := unanswered.pop(part.id, None):
                yield replace(part, name=name)
        else:
            if not part.kind == last_kind == "tool_call":
                yield from _closed(unanswered)
            if part.kind != "tool_call":
                yield part
            elif part.id not in seen and _IDENTIFIER.fullmatch(part.id):
                seen.add(part.id)
                unanswered[part.id] = part.name if _IDENTIFIER.fullmatch(part.name) else "unknown"
                yield replace(part, name=unanswered[part.id])
        last_kind = part.kind
    yield from _closed(unanswered)


def _closed(unanswered: dict[str, str]) -> list[PartRecord]:
    calls = [(call_id, unanswered.pop(call_id)) for call_id in list(unanswered)]
    return [
        PartRecord(kind="tool_result", id=call_id, name=name, text=NO_RESULT, fault=ToolFault.CUT_OFF)
        for call_id, name in calls
    ]


def _checked_sources(sources: Sequence[SourceRecord], room: _ByteBudget) -> Iterator[SourceRecord]:
    for source in sources[:MOST_SOURCES]:
        room.left -= PART_BYTES // 10
        if _WEB_ADDRESS.fullmatch(source.url) and room.take(source.url) == source.url:
            yield replace(source, title=room.take(source.title[:500]))


def stored(turn: TurnRecord) -> list[dict[str, Any]] | None:
    """The `Turn.stored_parts` of a turn whose parts are `checked`."""
    parts, start = [], 0
    for record in turn.parts:
        length = record.length if record.kind == "text" else 0
        parts.append(_part(record, turn.answer[start : start + length]))
        start += length
    return to_json(parts)


def _part(record: PartRecord, of_answer: str) -> Part:
    match record.kind:
        case "thought":
            return Thought(record.text)
        case "code":
            return Code(record.text)
        case "code_output":
            return CodeOutput(record.text, _OUTCOMES.get(record.fault, "ok"))
        case "tool_call":
            return ToolCall(record.id, record.name, record.text)
        case "tool_result":
            fault = record.fault and (record.fault if record.fault in list(ToolFault) else ToolFault.FAILED)
            sources = tuple(WebSource(each.number, each.url, each.title) for each in record.sources)
            return ToolResult(
                record.id, record.name, record.text, bool(fault), sources, fault=fault or None, imported=True
            )
    return Text(of_answer)
