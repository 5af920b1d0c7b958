"""ChatGPT: `mapping` is a tree of nodes, most of them not dialogue."""

import json
import re
from typing import Any

from transfer.schema import ParsedChat
from transfer.tree import Message, Role, assemble, in_listed_order, moment, paragraphs

APP = "ChatGPT"

_ROLES = {"user": Role.USER, "assistant": Role.ASSISTANT}
# The dagger tells a citation from Chinese text in the same brackets.
_CITATION = re.compile(r"【[^【】†\n]{1,40}†[^【】\n]*】")
_SPAN = re.compile("\ue200([^\ue200\ue201]*)\ue201")
_MARKER = re.compile("\ue200[a-z_]*(?:\ue202[a-z0-9]*)*|[\ue201-\ue206]")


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
    )


def _message(name: str, node: dict[str, Any]) -> Message:
    message = node.get("message")
    if not message:
        return Message(name, node.get("parent"), Role.ASSISTANT)
    content, metadata = message.get("content") or {}, message.get("metadata") or {}
    role = _ROLES.get((message.get("author") or {}).get("role", ""))
    if (
        role is None
        or content.get("content_type", "text") not in {"text", "multimodal_text"}
        or metadata.get("is_visually_hidden_from_conversation")
        or message.get("recipient") not in {None, "all"}
        or message.get("channel") == "analysis"
    ):
        return Message(name, node.get("parent"), Role.HIDDEN)
    parts = content.get("parts") or [content.get("text")]
    text = paragraphs(part.get("text") if isinstance(part, dict) else part for part in parts)
    if role is Role.ASSISTANT:
        text = without_citations(text)
    time = moment(message.get("create_time"))
    return Message(name, node.get("parent"), role, text, time, metadata.get("model_slug"))


def without_citations(text: str) -> str:
    return _MARKER.sub("", _SPAN.sub(_words_of, _CITATION.sub("", text)))


def _words_of(span: re.Match[str]) -> str:
    """What a marked span adds to its sentence: a name or a link's label, but nothing for a citation."""
    kind, _, rest = str(span[1]).partition("\ue202")
    label, _, address = rest.partition("\ue202")
    if kind.endswith("entity"):
        try:
            return str(json.loads(label)[1])
        except (ValueError, LookupError, TypeError, RecursionError):
            return label
    if kind in {"url", "link", "link_title", "video"}:
        return f"[{label}]({address})" if address.startswith(("https://", "http://")) else label
    return ""
