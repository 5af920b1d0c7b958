"""Grok: on its own site a tree of responses, and in an archive from X a log of messages."""

import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import PurePosixPath
from typing import Any

from transfer.artifacts import tagged_artifact
from transfer.backup_tables import BackupTables, Row
from transfer.markdown import PatternOutsideCode, paragraphs
from transfer.readers import timeline
from transfer.schema import ParsedChat
from transfer.tree import FileReference, Message, Role, assemble, by_time, moment

APP = "Grok"

#: What makes a script of the JSON in an archive from X.
X_OPENING = re.compile(r"window\.YTD\.grok_chat_item\.part\d+\s*=")
X_ITEM = "grokChatItem"

_ROLES = {"human": Role.USER, "user": Role.USER, "assistant": Role.ASSISTANT, "agent": Role.ASSISTANT}
_MARKUP = PatternOutsideCode(
    r"<grok:render\b[^<>]*+>(?>\s*+<argument\b[^<>]*+>[^<]*+</argument>)*+\s*+</grok:render>"
    r"|<xaiArtifact\s(?P<attributes>[^<>]*+)>(?P<text>(?s:.*?))(?:</xaiArtifact>|\Z)"
)
_GENERATED = re.compile(r"/generated/([^/]+)/")


def recognises(record: dict[str, Any]) -> bool:
    return "responses" in record and isinstance(record.get("conversation"), dict)


def read(record: dict[str, Any]) -> ParsedChat:
    chat = record["conversation"]
    responses = (wrapper.get("response", wrapper) for wrapper in record["responses"] or [])
    messages = by_time([_message(response, place) for place, response in enumerate(responses)])
    # No answer opens a chat, so one without a parent shows that this part was stored as a list.
    if any(message.role is Role.ASSISTANT and not message.parent for message in messages):
        timeline.link(messages)
    return assemble(
        "grok",
        chat.get("id") or chat.get("conversation_id"),
        messages,
        title=chat.get("title"),
        current=chat.get("leaf_response_id"),
        created=_time(chat.get("create_time")),
        updated=_time(chat.get("modify_time")),
        pinned=chat.get("starred"),
    )


def _message(response: dict[str, Any], place: int) -> Message:
    role = Role.HIDDEN if response.get("is_control") else _role(response.get("sender"))
    asked_model = (response.get("metadata") or {}).get("requestModelDetails") or {}
    thinkers = [response, *(response.get("agent_thinking_traces") or [])]
    images = response.get("generated_image_urls") or []
    uploads = [file for file in response.get("file_attachments") or [] if isinstance(file, str)]
    made = [(PurePosixPath(url).name, found[1]) for url in images if (found := _GENERATED.search(url))]
    return Message(
        response.get("_id") or response.get("response_id") or str(place),
        response.get("parent_response_id"),
        role,
        _text(response.get("message"), role),
        _time(response.get("create_time")),
        response.get("model") or asked_model.get("modelId"),
        reasoning=paragraphs(thinker.get("thinking_trace") for thinker in thinkers),
        # The export does not keep the names of uploads.
        files=tuple(FileReference(*file) for file in [*(("file", file) for file in uploads), *made]),
        is_cut=bool(response.get("partial") or response.get("error")),
        hidden=len(response.get("steps") or []) + bool(response.get("error")),
        media=len(images) - len(made) + len(response.get("image_attachments") or []),
    )


def _role(sender: object) -> Role:
    return _ROLES.get(str(sender).lower(), Role.HIDDEN)


def _text(text: str | None, role: Role) -> str:
    return _MARKUP.replace(text or "", tagged_artifact) if role is Role.ASSISTANT else text or ""


def _time(value: Any) -> datetime | None:
    """Newer exports write times as MongoDB does."""
    for wrapper in ("$date", "$numberLong"):
        value = value.get(wrapper) if isinstance(value, dict) else value
    return moment(value)


def keep(tables: BackupTables, table: str, row: Row) -> None:
    tables.add(table, row["chatId"], row)


def chat_keys(tables: BackupTables) -> Iterator[str]:
    return tables.keys(X_ITEM)


def join(tables: BackupTables, chat_id: str) -> ParsedChat:
    """A chat from X, which has no title, models or branches."""
    return assemble("grok", chat_id, by_time([_item(row) for row in tables.rows(X_ITEM, chat_id)]))


def _item(row: Row) -> Message:
    sender = row["sender"]
    role = _role(sender.get("name") if isinstance(sender, dict) else sender)
    return Message(
        f"{role.name} {row['createdAt']}",
        None,
        role,
        _text(row.get("message"), role),
        moment(row["createdAt"]),
        media=len(row.get("attachments") or []),
    )
