"""Google AI Studio: one chat to a file, as a list of chunks with no ids."""

from itertools import groupby
from typing import Any

from transfer.markdown import paragraphs
from transfer.schema import ParsedChat, digest
from transfer.tree import Message, Role, assemble, moment

APP = "Google AI Studio"

_ROLES = {"user": Role.USER, "model": Role.ASSISTANT}
_MEDIA = {
    "driveDocument",
    "driveImage",
    "driveAudio",
    "driveVideo",
    "youtubeVideo",
    "inlineImage",
    "inlineFile",
}


def recognises(record: dict[str, Any]) -> bool:
    return "chunkedPrompt" in record


def read(record: dict[str, Any]) -> ParsedChat:
    model = ((record.get("runSettings") or {}).get("model") or "").removeprefix("models/")
    chunks = record["chunkedPrompt"].get("chunks") or []
    dialogue = [chunk for chunk in chunks if not _is_hidden(chunk)]
    messages: list[Message] = []
    name = ""
    for role, neighbours in groupby(dialogue, key=lambda chunk: _ROLES[chunk["role"]]):
        run = list(neighbours)
        text = paragraphs(map(_text, run))
        # Named after all that led to it, a message edited since the last import becomes a new version.
        name = digest(name, text)
        messages.append(Message(name, None, role, text, moment(run[0].get("createTime")), model))

    title = record.get("title") or record.get("displayName")
    parsed = assemble(
        "ai-studio",
        record.get("id") or _opening(messages),
        messages,
        title=title,
        created=record.get("createTime"),
        updated=record.get("updateTime"),
        instructions=_text(record.get("systemInstruction") or {}),
    )
    parsed.hidden = len(chunks) - len(dialogue)
    parsed.media = sum(not _MEDIA.isdisjoint(chunk) for chunk in chunks)
    parsed.titled_by_file = not title
    return parsed


def _opening(messages: list[Message]) -> str | None:
    """What tells this chat from others however its file is named: its start, by time or by first answer."""
    if messages and messages[0].time:
        return f"{messages[0].id} {messages[0].time}"
    return messages[:2][-1].id if messages else None


def _is_hidden(chunk: dict[str, Any]) -> bool:
    is_tool = "executableCode" in chunk or "codeExecutionResult" in chunk
    return chunk.get("role") not in _ROLES or bool(chunk.get("isThought")) or (is_tool and not _text(chunk))


def _text(chunk: dict[str, Any]) -> str:
    """`parts` repeats `text` in the pieces that it was streamed in, and alone says which were thoughts."""
    parts = chunk.get("parts") or []
    if chunk.get("text") and not any(part.get("thought") for part in parts):
        return paragraphs([chunk["text"]])
    spoken = "".join(part.get("text") or "" for part in parts if not part.get("thought"))
    thought = "".join(part.get("text") or "" for part in parts if part.get("thought"))
    return spoken or paragraphs([chunk.get("text")]).removeprefix(thought)
