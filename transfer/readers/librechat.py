"""LibreChat: one chat to a file, its messages flat or nested through `children`."""

import re
from collections.abc import Iterator
from typing import Any

from transfer.artifacts import Artifact
from transfer.markdown import attributes, paragraphs
from transfer.schema import ParsedChat
from transfer.tree import Message, Role, assemble, first_tag, moment, project_of

APP = "LibreChat"

_THINKING = re.compile(r"\A\s*:::thinking.*?:::\s*", re.DOTALL)
# Models write these marks as characters, or spell out their escapes.
_CITATION = re.compile(r"(?:\ue202|\\ue202)turn\d+[a-z]+\d+|[\ue200-\ue206]|\\ue20[0-6]")
# What an artifact holds is fenced already.
_ARTIFACT = re.compile(r"^:::artifact(\{.*\})[ \t]*\n((?s:.*?))(?:\n:::[ \t]*$|\Z)", re.MULTILINE)


def recognises(record: dict[str, Any]) -> bool:
    return "conversationId" in record and ("messages" in record or "messagesTree" in record)


def read(record: dict[str, Any]) -> ParsedChat:
    messages = list(_flatten(record.get("messagesTree") or record.get("messages") or []))
    tag = first_tag((record.get("options") or {}).get("tags"))
    return assemble(
        "librechat",
        record["conversationId"],
        messages,
        title=record.get("title"),
        current=_last_of_last(messages),
        instructions=(record.get("options") or {}).get("promptPrefix"),
        project=project_of("librechat-tag", tag, tag),
    )


def _flatten(roots: list[dict[str, Any]]) -> Iterator[Message]:
    pending: list[tuple[dict[str, Any], str | None]] = [(root, None) for root in reversed(roots)]
    place = 0
    while pending:
        node, above = pending.pop()
        place += 1
        name = node.get("messageId") or str(place)
        role = Role.USER if node.get("isCreatedByUser") else Role.ASSISTANT
        text = _text(node)
        if role is Role.ASSISTANT:
            # A failed reply's text is the error, not something that the model said.
            role = Role.HIDDEN if node.get("error") else role
            text = _ARTIFACT.sub(_artifact, _CITATION.sub("", _THINKING.sub("", text)))
        parent = above or node.get("parentMessageId")
        time, files = moment(node.get("createdAt")), len(node.get("files") or [])
        yield Message(name, parent, role, text, time, node.get("model"), media=files)
        pending += [(child, name) for child in reversed(node.get("children") or [])]


def _text(node: dict[str, Any]) -> str:
    texts = (part.get("text") for part in node.get("content") or [] if part and part.get("type") == "text")
    spoken = paragraphs(text.get("value") if isinstance(text, dict) else text for text in texts)
    return spoken or paragraphs([node.get("text")])


def _artifact(found: re.Match[str]) -> str:
    return Artifact(found[2], attributes(found[1]).get("title")).markdown()


def _last_of_last(messages: list[Message]) -> str | None:
    """The leaf that LibreChat shows: the last sibling at every level."""
    names = {message.id for message in messages}
    last_child = {message.parent if message.parent in names else None: message.id for message in messages}
    leaf = None
    while leaf in last_child:
        leaf = last_child.pop(leaf)
    return leaf
