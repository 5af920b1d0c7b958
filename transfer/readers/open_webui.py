"""Open WebUI: `history` is a tree of messages, whose text may have reasoning and tool calls embedded."""

import re
from typing import Any

from transfer.markdown import paragraphs
from transfer.schema import ParsedChat
from transfer.tree import Message, Role, assemble, first_tag, in_listed_order, moment, project_of

APP = "Open WebUI"

_ROLES = {"user": Role.USER, "assistant": Role.ASSISTANT}
_EMBEDDED = re.compile(
    r'<details\s+type="(?:reasoning|tool_calls|code_interpreter)".*?(?:</details>\s*|\Z)'
    r"|\A\s*<think>.*?</think>\s*",
    re.DOTALL,
)


def recognises(record: dict[str, Any]) -> bool:
    chat = record.get("chat", record)
    if not isinstance(chat, dict):
        return False
    history = chat.get("history")
    return (isinstance(history, dict) and "messages" in history) or (
        "messages" in chat and ("models" in chat or ("chat" in record and "user_id" in record))
    )


def read(record: dict[str, Any]) -> ParsedChat:
    chat = record.get("chat", record)
    history = chat.get("history") or {}
    nodes = history.get("messages") or chat.get("messages") or {}
    if isinstance(nodes, list):
        nodes = {node.get("id") or str(place): node for place, node in enumerate(nodes)}
    messages = [_message(name, node) for name, node in nodes.items()]
    tag = first_tag((record.get("meta") or {}).get("tags") or chat.get("tags"))
    return assemble(
        "open-webui",
        record.get("id") or chat.get("id"),
        in_listed_order(messages, {name: node.get("childrenIds") for name, node in nodes.items()}),
        title=record.get("title") or chat.get("title"),
        current=history.get("currentId"),
        created=record.get("created_at") or chat.get("timestamp"),
        updated=record.get("updated_at"),
        instructions=(chat.get("params") or {}).get("system") or chat.get("system"),
        archived=record.get("archived"),
        pinned=record.get("pinned"),
        project=project_of("open-webui", record.get("folder_id")) or project_of("open-webui-tag", tag, tag),
    )


def _message(name: str, node: dict[str, Any]) -> Message:
    role = _ROLES.get(node.get("role", ""), Role.HIDDEN)
    text = _text(node.get("content"))
    if role is Role.ASSISTANT:
        spoken = (item for item in node.get("output") or [] if item.get("type") == "message")
        text = _EMBEDDED.sub("", text) or paragraphs(_text(item.get("content")) for item in spoken)
    time, files = moment(node.get("timestamp")), len(node.get("files") or [])
    return Message(name, node.get("parentId"), role, text, time, node.get("model"), media=files)


def _text(content: str | list[Any] | None) -> str:
    parts = content if isinstance(content, list) else [content]
    return paragraphs(part.get("text") if isinstance(part, dict) else part for part in parts)
