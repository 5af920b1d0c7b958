"""DeepSeek: a tree like ChatGPT's, whose messages have no role and are made of typed fragments."""

from typing import Any

from transfer.markdown import Markup, paragraphs
from transfer.schema import ParsedChat
from transfer.tree import Message, Role, assemble, in_listed_order, moment

APP = "DeepSeek"

_ASKED = {"REQUEST", "FILE"}
_SPOKEN = {"REQUEST", "RESPONSE", "TEMPLATE_RESPONSE"}
_CITATION = Markup(r"\[(?:citation|reference):\d+\]")


def recognises(record: dict[str, Any]) -> bool:
    return "mapping" in record and "inserted_at" in record


def read(record: dict[str, Any]) -> ParsedChat:
    nodes = {name: node for name, node in (record["mapping"] or {}).items() if node}
    messages = [_message(name, node) for name, node in nodes.items()]
    return assemble(
        "deepseek",
        record.get("id"),
        in_listed_order(messages, {name: node.get("children") for name, node in nodes.items()}),
        title=record.get("title"),
        created=record["inserted_at"],
        updated=record.get("updated_at"),
    )


def _message(name: str, node: dict[str, Any]) -> Message:
    message = node.get("message") or {}
    fragments = message.get("fragments") or []
    role = Role.USER if any(fragment["type"] in _ASKED for fragment in fragments) else Role.ASSISTANT
    text = paragraphs(fragment.get("content") for fragment in fragments if fragment["type"] in _SPOKEN)
    return Message(
        name,
        node.get("parent"),
        role,
        text if role is Role.USER else _CITATION.replace(text),
        moment(message.get("inserted_at")),
        message.get("model"),
        reasoning=paragraphs(
            fragment.get("content") for fragment in fragments if fragment["type"] == "THINK"
        ),
        hidden=sum(fragment["type"] not in {*_ASKED, *_SPOKEN, "THINK"} for fragment in fragments),
        # Older exports list files on the message, and newer ones in a fragment.
        media=sum(len(holder.get("files") or []) for holder in [message, *fragments]),
    )
