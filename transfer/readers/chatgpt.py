"""ChatGPT: `mapping` is a tree of nodes, most of them not dialogue."""

import json
import re
from typing import Any

from transfer.artifacts import Artifact, ArtifactEdit, ArtifactWrite, Part
from transfer.markdown import paragraphs
from transfer.readers import chatgpt_markup
from transfer.schema import ParsedChat
from transfer.tree import Message, Role, assemble, in_listed_order, moment, project_of

APP = "ChatGPT"

_ROLES = {"user": Role.USER, "assistant": Role.ASSISTANT}
_SPOKEN = {"text", "multimodal_text"}
# An update can only name the canvas that was written last.
_CANVAS = "canvas"
_WHOLE_TEXT = re.compile(r"(?:\(\?[ms]+\))?\^?(?:\.|\[\\s\\S\])[*+]\$?")
_PLAIN_TEXT = re.compile(r"(?>[^\\^$*+?{}\[\]|()]|\\[\Wn])++")
_ESCAPE = re.compile(r"\\([\Wn])")


def recognises(record: dict[str, Any]) -> bool:
    nodes = record.get("mapping")
    return "mapping" in record and (
        not record.keys().isdisjoint({"current_node", "conversation_id", "create_time"})
        or (isinstance(nodes, dict) and any(isinstance(n, dict) and "message" in n for n in nodes.values()))
    )


def read(record: dict[str, Any]) -> ParsedChat:
    nodes = {name: node for name, node in (record["mapping"] or {}).items() if node}
    messages = [_message(name, node) for name, node in nodes.items()]
    return assemble(
        "chatgpt",
        record.get("conversation_id") or record.get("id"),
        in_listed_order(messages, {name: node.get("children") for name, node in nodes.items()}),
        title=record.get("title"),
        current=record.get("current_node"),
        created=record.get("create_time"),
        updated=record.get("update_time"),
        archived=record.get("is_archived"),
        pinned=record.get("pinned_time"),
        project=project_of("chatgpt", _project_id(record)),
    )


def _project_id(record: dict[str, Any]) -> str | None:
    """The same fields name a custom GPT, whose id has no `p`. The export does not name the project."""
    ids = (str(record.get(field)) for field in ("gizmo_id", "conversation_template_id"))
    return next((each for each in ids if each.startswith("g-p-")), None)


def _message(name: str, node: dict[str, Any]) -> Message:
    record = node.get("message")
    if not record:
        return Message(name, node.get("parent"), Role.ASSISTANT)
    content, metadata = record.get("content") or {}, record.get("metadata") or {}
    role = _ROLES.get((record.get("author") or {}).get("role", ""))
    time = moment(record.get("create_time"))
    message = Message(name, node.get("parent"), Role.ASSISTANT, time=time, model=metadata.get("model_slug"))
    message.media = _media(content, metadata)

    if report := _research_report(metadata):
        role, content = Role.ASSISTANT, report
    elif canvas := _canvas(record.get("recipient"), content):
        message.parts = canvas
        return message
    elif (
        role is None
        or content.get("content_type", "text") not in _SPOKEN
        or metadata.get("is_visually_hidden_from_conversation")
        or record.get("recipient") not in {None, "all"}
        or record.get("channel") == "analysis"
    ):
        return Message(name, node.get("parent"), Role.HIDDEN, media=message.media)

    message.role, message.text = role, _text(content)
    if role is Role.ASSISTANT:
        message.media += chatgpt_markup.widgets_left_out(message.text)
        message.text = chatgpt_markup.clean(message.text)
    return message


def _text(content: dict[str, Any]) -> str:
    parts = content.get("parts") or [content.get("text")]
    return paragraphs(part.get("text") if isinstance(part, dict) else part for part in parts)


def _media(content: dict[str, Any], metadata: dict[str, Any]) -> int:
    """How many pictures and files a message has. An uploaded picture is listed in both places."""
    pictures = sum(isinstance(part, dict) and "asset_pointer" in part for part in content.get("parts") or [])
    return max(pictures, len(metadata.get("attachments") or []))


def _research_report(metadata: dict[str, Any]) -> dict[str, Any] | None:
    """Deep research keeps its report in the state of a tool's widget."""
    match _parsed((metadata.get("chatgpt_sdk") or {}).get("widget_state")):
        case {"report_message": {"content": dict(content)}}:
            return content
    return None


def _canvas(recipient: object, content: dict[str, Any]) -> tuple[Part, ...]:
    """What a message wrote on the canvas, if it is a call to that tool."""
    if not str(recipient).startswith("canmore."):
        return ()
    match _parsed(_text(content)):
        case {"content": str(text)} as made:
            family, _, language = str(made.get("type")).partition("/")
            canvas = Artifact(text, made.get("name"), language if family == "code" else None)
            return (ArtifactWrite(_CANVAS, canvas, is_new=True),)
        case {"updates": list(updates)}:
            return tuple(
                _update(each.get("pattern") or "", each.get("replacement") or "") for each in updates
            )
    return ()


def _update(pattern: str, replacement: str) -> Part:
    """A file's pattern is never run, since it could take for ever. Most match all, or plain text."""
    if _WHOLE_TEXT.fullmatch(pattern):
        return ArtifactWrite(_CANVAS, Artifact(replacement))
    if _PLAIN_TEXT.fullmatch(pattern):
        return ArtifactEdit(
            _CANVAS, _ESCAPE.sub(lambda found: found[1].replace("n", "\n"), pattern), replacement
        )
    return ArtifactEdit(_CANVAS, None, replacement)


def _parsed(value: object) -> Any:
    """JSON that may be held as text. A tool call that was cut short gives None."""
    try:
        return json.loads(value, strict=False) if isinstance(value, str) else value
    except ValueError:
        return None
