"""Claude: a list of messages, which in newer exports name their parents."""

from typing import Any

from transfer.schema import ParsedChat
from transfer.tree import Message, Role, assemble, moment, paragraphs

APP = "Claude"

_ROLES = {"human": Role.USER, "user": Role.USER, "assistant": Role.ASSISTANT}
# What `text` says in place of a tool call.
_PLACEHOLDER = "```\nThis block is not supported on your current device yet.\n```"


def recognises(record: dict[str, Any]) -> bool:
    return "chat_messages" in record


def read(record: dict[str, Any]) -> ParsedChat:
    messages: list[Message] = []
    for place, message in enumerate(record.get("chat_messages") or []):
        messages.append(
            Message(
                id=message.get("uuid") or str(place),
                parent=message.get("parent_message_uuid") or (messages[-1].id if messages else None),
                role=_ROLES.get(message.get("sender"), Role.HIDDEN),
                text=_text(message),
                time=moment(message.get("created_at")),
                documents=tuple(
                    (attachment.get("file_name") or "pasted.txt", attachment["extracted_content"])
                    for attachment in message.get("attachments") or []
                    if attachment.get("extracted_content")
                ),
            )
        )
    return assemble(
        "claude",
        record.get("uuid"),
        messages,
        title=record.get("name"),
        current=record.get("current_leaf_message_uuid"),
        created=record.get("created_at"),
        updated=record.get("updated_at"),
        pinned=record.get("is_starred"),
    )


def _text(message: dict[str, Any]) -> str:
    blocks = message.get("content") or []
    if isinstance(blocks, str):
        return blocks
    text = paragraphs(block.get("text") for block in blocks if block.get("type") in {"text", "voice_note"})
    # Beside reasoning or tool blocks, `text` repeats them.
    if text or any(block.get("type") in {"thinking", "tool_use", "tool_result"} for block in blocks):
        return text
    return paragraphs([message.get("text")]).replace(_PLACEHOLDER, "")
