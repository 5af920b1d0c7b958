"""NextChat: plain lists of messages, dated by the browser's clock and in its language."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

from transfer.markdown import paragraphs, without_thinking
from transfer.readers.local_dates import read_date
from transfer.schema import ParsedChat, digest
from transfer.tree import FileReference, Message, Role, assemble, moment

APP = "NextChat"

_ROLES = {"user": Role.USER, "assistant": Role.ASSISTANT}
_UNTITLED = {"New Conversation", "新的聊天", "新的對話"}
#: An export of one chat opens with this and then its title.
_INTRODUCTION = re.compile(r"(?:You are an assistant that|你是一[个個]助手) (.*)")
_OWN_ERROR = re.compile(r'\{\n  "error": true,\n  "message": ".*"\n\}\n```\s*')
_PROVIDER_ERROR = re.compile(r'\[?\s*+\{\s*+(?:"type": "error",\s*+)?"error":')

_ZONE_STEP = timedelta(minutes=15)
_MOST_AHEAD = timedelta(hours=14, minutes=1)


def recognises(record: dict[str, Any]) -> bool:
    match record:
        case {"topic": _, "memoryPrompt": _, "messages": _}:
            return True
        case {"messages": [{"role": "system", "content": str(opening)}, *_]} if len(record) == 1:
            return bool(_INTRODUCTION.match(opening))
    return False


def read(record: dict[str, Any]) -> ParsedChat:
    rows, title = record["messages"], record.get("topic")
    if "topic" not in record:
        title, rows = _INTRODUCTION.sub(r"\1", rows[0]["content"]), rows[1:]
    updated = moment(record.get("lastUpdate"))
    messages: list[Message] = []
    for row, time in zip(rows, _times([str(row.get("date")) for row in rows], updated), strict=True):
        messages.append(_message(row, messages[-1].id if messages else None, time))
    context = (record.get("mask") or {}).get("context") or record.get("context") or []
    return assemble(
        "nextchat",
        record.get("id"),
        messages,
        title=None if title in _UNTITLED else title,
        updated=updated,
        instructions=paragraphs(_text(row) for row in context if row.get("role") == "system"),
    )


def _message(row: dict[str, Any], previous: str | None, time: datetime | None) -> Message:
    role = Role.HIDDEN if row.get("isMcpResponse") else _ROLES.get(row["role"], Role.HIDDEN)
    text, thought, has_error = _text(row), "", False
    if role is Role.ASSISTANT:
        answer = _without_error(text)
        has_error = answer != text
        text, thought = without_thinking(answer)
    images = (part["image_url"]["url"] for part in _parts(row) if part.get("type") == "image_url")
    return Message(
        # Old ids were times, which a question could share with its answer.
        digest(role.name, row["id"]) if row.get("id") else digest(previous, role.name, text),
        previous,
        role,
        text,
        time,
        row.get("model"),
        reasoning=thought,
        files=tuple(FileReference("image", image) for image in images),
        is_cut=bool(has_error or row.get("isError") or row.get("streaming")),
        hidden=has_error + len(row.get("tools") or []),
    )


def _without_error(answer: str) -> str:
    """A failed request leaves its error in the answer, as JSON that may quote the API key."""
    before, fence, block = answer.rpartition("```json\n")
    if fence and _OWN_ERROR.fullmatch(block):
        return before.rstrip()
    # A provider's error stands alone, or after a notice that links to NextChat's own settings.
    is_alone = not before.strip() or "](/#/" in before
    return "" if fence and is_alone and _PROVIDER_ERROR.match(block) else answer


def _parts(row: dict[str, Any]) -> list[dict[str, Any]]:
    content = row.get("content")
    return content if isinstance(content, list) else [{"text": content}]


def _text(row: dict[str, Any]) -> str:
    return paragraphs(part.get("text") for part in _parts(row))


def _times(dates: list[str], updated: datetime | None) -> list[datetime | None]:
    """The last answer was dated as the chat was `updated`, which gives the zone and the order of 1/2/2025."""
    # If that does not decide, the order goes by the clock: American English has 12 hours.
    is_american = any(date.endswith(("AM", "PM")) for date in dates)
    readings = [
        [read_date(date, UTC, month_first=month_first) for date in dates]
        for month_first in (is_american, not is_american)
    ]
    for times in readings:
        for time in reversed(times):
            if time and updated and abs(time - updated) <= _MOST_AHEAD:
                ahead = round((time - updated) / _ZONE_STEP) * _ZONE_STEP
                if abs(time - updated - ahead) < timedelta(seconds=5):
                    return [each and each - ahead for each in times]
    return readings[0]
