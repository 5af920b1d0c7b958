"""Claude: a list of messages, which in newer exports name their parents."""

import hashlib
import re
from pathlib import PurePosixPath
from typing import Any

from transfer.artifacts import Artifact, ArtifactEdit, ArtifactWrite, Part
from transfer.markdown import PatternOutsideCode, as_block, attributes, paragraphs
from transfer.schema import AttachmentRecord, ParsedChat, ProjectRecord
from transfer.tree import Message, Role, assemble, moment, project_of

APP = "Claude"

_ROLES = {"human": Role.USER, "user": Role.USER, "assistant": Role.ASSISTANT}
_SPOKEN = {"text", "voice_note"}
_NOT_SPOKEN = {"thinking", "tool_use", "tool_result"}
_LANGUAGES = {
    "application/vnd.ant.code": "",
    "application/vnd.ant.mermaid": "mermaid",
    "application/vnd.ant.react": "jsx",
    "image/svg+xml": "svg",
    "text/html": "html",
}
_MARKUP = PatternOutsideCode(
    # What stands in for a tool call on a device that cannot show it.
    r"\n?```\s*(?:This block is not supported on your current device yet"
    r"|Viewing artifacts created via the Analysis Tool[^`\n]*supported on mobile)\.\s*```"
    r"|<ant[Tt]hinking>(?s:.*?)(?:</ant[Tt]hinking>\s*|\Z)"
    r"|<ant[Aa]rtifact\b(?P<attributes>(?>\"[^\"\n]*+\"|[^<>\"])*+)>(?P<text>(?s:.*?))(?:</ant[Aa]rtifact>|\Z)"
    # A citation's tags go, and the words between them stay.
    r"|</?antml:cite\b[^<>]*>"
)


def recognises(record: dict[str, Any]) -> bool:
    return "chat_messages" in record


def read(record: dict[str, Any]) -> ParsedChat:
    messages: list[Message] = []
    for place, message in enumerate(record.get("chat_messages") or []):
        messages.append(_message(message, place, messages[-1].id if messages else None))
    named = record["project"] if isinstance(record.get("project"), dict) else {}
    return assemble(
        "claude",
        record.get("uuid"),
        messages,
        title=record.get("name"),
        current=record.get("current_leaf_message_uuid"),
        created=record.get("created_at"),
        updated=record.get("updated_at"),
        pinned=record.get("is_starred"),
        project=project_of("claude", record.get("project_uuid") or named.get("uuid"), named.get("name")),
    )


def is_project(record: dict[str, Any]) -> bool:
    return "uuid" in record and not record.keys().isdisjoint(
        {"prompt_template", "is_starter_project", "docs"}
    )


def read_project(record: dict[str, Any]) -> tuple[ProjectRecord | None, dict[str, bytes]]:
    """With its documents by their SHA-256. None for the guide that Claude puts in every account."""
    project = project_of("claude", record["uuid"], record.get("name"), record.get("prompt_template"))
    if project is None or record.get("is_starter_project"):
        return None, {}
    project.created_at, contents = moment(record.get("created_at")), {}
    for document in record.get("docs") or []:
        data = (document.get("content") or "").encode(errors="replace")
        contents[sha256 := hashlib.sha256(data).hexdigest()] = data
        project.files += (
            AttachmentRecord(name=str(document.get("filename") or "document.txt"), sha256=sha256),
        )
    return project, contents


def _message(record: dict[str, Any], place: int, previous: str | None) -> Message:
    documents = tuple(
        (attachment.get("file_name") or "pasted.txt", attachment["extracted_content"])
        for attachment in record.get("attachments") or []
        if attachment.get("extracted_content")
    )
    kept = {name for name, _ in documents}
    message = Message(
        id=record.get("uuid") or str(place),
        parent=record.get("parent_message_uuid") or previous,
        role=_ROLES.get(record.get("sender", ""), Role.HIDDEN),
        time=moment(record.get("created_at")),
        documents=documents,
        media=sum(file.get("file_name") not in kept for file in record.get("files") or []),
    )
    parts: list[Part] = []
    for block in _blocks(record):
        if block.get("type") in _SPOKEN:
            text = block.get("text") or ""
            parts.append(text if message.role is Role.USER else _clean(text))
        elif block.get("type") == "tool_use" and (written := _written(block)):
            parts += written
        else:
            message.hidden += 1
    message.parts = tuple(parts)
    return message


def _blocks(record: dict[str, Any]) -> list[dict[str, Any]]:
    blocks = record.get("content") or []
    if isinstance(blocks, str):
        return [{"type": "text", "text": blocks}]
    # Beside reasoning or tool blocks, `text` repeats them.
    if any(b.get("type") in _NOT_SPOKEN or (b.get("type") in _SPOKEN and b.get("text")) for b in blocks):
        return list(blocks)
    return [*blocks, {"type": "text", "text": record.get("text")}]


def _clean(text: str) -> str:
    def replacement(found: re.Match[str]) -> str:
        if found["text"] is None:
            return ""
        return as_block(_artifact(attributes(found["attributes"]), found["text"]).markdown(), found)

    cleaned = _MARKUP.replace(text, replacement)
    return cleaned if cleaned == text else cleaned.strip()


def _written(call: dict[str, Any]) -> list[Part]:
    """What a tool call wrote for the user to read, if anything."""
    given: Any = call.get("input")
    match call.get("name"), call.get("input"):
        case "artifacts", {"command": "update", "new_str": str(new)}:
            return [ArtifactEdit(str(given.get("id")), given.get("old_str") or "", new)]
        case "artifacts", {"content": str(text)}:
            return [ArtifactWrite(str(given.get("id")), _artifact(given, text))]
        case "create_file", {"path": str(path), "file_text": str(text)}:
            file = PurePosixPath(path)
            return [
                ArtifactWrite(
                    path, Artifact(text, file.name, None if file.suffix == ".md" else file.suffix[1:])
                )
            ]
        case "str_replace", {"path": str(path), "old_str": str(old)}:
            return [ArtifactEdit(path, old, given.get("new_str") or "")]
        case "message_compose_v1", {"variants": list(drafts)}:
            return [paragraphs(map(_draft, drafts))]
    return []


def _artifact(described: dict[str, Any], text: str) -> Artifact:
    language = _LANGUAGES.get(described.get("type", ""))
    if described.get("type") != "text/markdown":
        language = described.get("language") or language
    return Artifact(text, described.get("title"), language)


def _draft(draft: object) -> str:
    if not isinstance(draft, dict):
        return str(draft)
    return Artifact(draft.get("body") or "", draft.get("subject") or draft.get("label")).markdown()
