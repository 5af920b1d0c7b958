"""Cherry Studio: assistants have topics, which version 1 backs up as JSON and version 2 as SQLite."""

from collections.abc import Iterator
from pathlib import PureWindowsPath
from typing import Any

from flask_babel import gettext as _

from errors import UserError
from transfer.backup_tables import BackupTables, Row
from transfer.json_records import inner_json
from transfer.markdown import fenced, paragraphs, without_thinking
from transfer.readers import timeline
from transfer.schema import ParsedChat
from transfer.tree import FileReference, Message, Role, assemble, by_time, moment, project_of

APP = "Cherry Studio"

JSON_TABLES = {
    ("localStorage", "persist:cherry-studio"): "store",
    ("indexedDB",): "entries",
    ("indexedDB", "topics"): "topics",
    ("indexedDB", "message_blocks"): "blocks",
}
SQLITE_TABLES = ("assistant", "topic", "message", "pin")

_ROLES = {"user": Role.USER, "assistant": Role.ASSISTANT}
_DEFAULT_ASSISTANTS = {"Default Assistant", "默认助手", "預設助手"}


def recognises(record: dict[str, Any]) -> bool:
    return record.get("kind") == "cherry-studio.topic"


def read(record: dict[str, Any]) -> ParsedChat:
    """One topic from version 2, which comes with no id or dates."""
    return assemble(
        "cherry-studio",
        None,
        [
            _of_parts(row["sourceId"], row.get("parentSourceId"), row, row["parts"])
            for row in record["messages"]
        ],
        title=record["topic"]["name"],
        current=record.get("activeSourceId"),
        updated=record.get("exportedAt"),
    )


def refuse_if_unreadable(record: dict[str, Any]) -> None:
    """The last releases of version 1 back up by copying Chromium's own storage."""
    if record.get("appName") == APP and record.get("version") == 6:
        raise UserError(
            _(
                "This kind of Cherry Studio backup cannot be read. In Cherry Studio, choose Settings, Data, "
                "Export to phone, or update it and make a new backup."
            )
        )


def keep(tables: BackupTables, table: str, row: Any) -> None:
    match table:
        case "store":
            _keep_assistants(tables, inner_json(inner_json(row)["assistants"])["assistants"])
        case "entries" if row["key"].startswith("topic:"):
            keep(tables, "topics", row["value"])
        case "topics":
            tables.add("topic", row["id"], row)
        case "topic" | "blocks" | "assistant" if not row.get("deleted_at"):
            tables.add(table, row["id"], row)
        case "message":
            tables.add(table, row["topic_id"], row)
        case "pin" if row["entity_type"] == "topic":
            tables.add(table, row["entity_id"], row)


def _keep_assistants(tables: BackupTables, assistants: list[Row]) -> None:
    """The store also holds API keys, so only the fields that are needed go to disk."""
    for assistant in assistants:
        tables.add(
            "assistant", assistant["id"], {key: assistant.get(key) for key in ("id", "name", "prompt")}
        )
        for topic in assistant.get("topics") or []:
            tables.add("listed", topic["id"], topic | {"messages": None, "assistant_id": assistant["id"]})


def chat_keys(tables: BackupTables) -> Iterator[str]:
    return tables.keys("topic")


def join(tables: BackupTables, topic_id: str) -> ParsedChat:
    topic = tables.row("listed", topic_id) | tables.row("topic", topic_id)
    if "messages" in topic:
        listed = topic["messages"] or []
        messages = [_listed_message(tables, row) for row in listed]
        chosen = {row["id"] for row in listed if row.get("useful") or row.get("foldSelected")}
        current = timeline.link(messages, chosen=chosen)
    else:
        messages = by_time([_stored_message(row) for row in tables.rows("message", topic_id)])
        current = topic.get("active_node_id")
    assistant = tables.row("assistant", topic.get("assistant_id"))
    is_default = assistant.get("name") in _DEFAULT_ASSISTANTS
    return assemble(
        "cherry-studio",
        topic_id,
        messages,
        title=topic.get("name"),
        current=current,
        created=topic.get("createdAt") or topic.get("created_at"),
        instructions=paragraphs([assistant.get("prompt") if is_default else "", topic.get("prompt")]),
        # The app no longer shows a topic that no assistant lists.
        archived="assistant_id" not in topic,
        pinned=topic.get("pinned") or tables.row("pin", topic_id),
        project=None
        if is_default
        else project_of("cherry-studio", assistant.get("id"), assistant.get("name"), assistant.get("prompt")),
    )


def _listed_message(tables: BackupTables, row: Row) -> Message:
    """Of version 1. Since 1.3 its content is in blocks, which have a table of their own."""
    is_spoken = row.get("type") != "clear" and not row.get("isPreset")
    message = Message(
        row["id"],
        row.get("askId"),
        _ROLES.get(row["role"], Role.HIDDEN) if is_spoken else Role.HIDDEN,
        time=moment(row.get("createdAt")),
        model=(row.get("model") or {}).get("id") or row.get("modelId"),
        is_cut=row.get("status", "success") != "success",
    )
    if "blocks" in row:
        return _filled(message, [tables.row("blocks", block_id) for block_id in row["blocks"]])
    generated = (row.get("metadata") or {}).get("generateImage")
    blocks: list[Row] = [
        {"type": "thinking", "content": row.get("reasoning_content")},
        {"type": "main_text", "content": row.get("content")},
        {"type": "image", "metadata": {"generateImageResponse": generated}},
        *({"type": "file", "file": file} for file in row.get("files") or []),
    ]
    return _filled(message, blocks + [{"type": "error"}] * bool(row.get("error")))


def _stored_message(row: Row) -> Message:
    return _of_parts(row["id"], row["parent_id"], row, inner_json(row["data"]).get("parts") or [])


def _of_parts(name: str, parent: str | None, row: Row, parts: list[Row]) -> Message:
    """Of version 2, whose parts are those of Vercel's AI SDK."""
    # A root has no parts, so as an answer it is neither shown nor counted as skipped.
    role = Role.ASSISTANT if row["role"] == "root" else _ROLES.get(row["role"], Role.HIDDEN)
    model = row.get("model_id") or ((row.get("messageSnapshot") or {}).get("model") or {}).get("id") or ""
    message = Message(
        name,
        parent,
        Role.HIDDEN if row.get("deleted_at") else role,
        time=moment(row.get("created_at")),
        model=model.rpartition("::")[2],
        is_cut=row.get("status", "success") != "success",
    )
    return _filled(message, parts)


def _filled(message: Message, blocks: list[Row]) -> Message:
    texts, thoughts = [], []
    for block in blocks:
        match block.get("type"):
            case "main_text" | "text":
                texts.append(block.get("content") or block.get("text"))
            case "thinking" | "reasoning":
                thoughts.append(block.get("content") or block.get("text"))
            case "code" | "data-code":
                code = block.get("data", block)
                texts.append(fenced(code["content"], code.get("language") or ""))
            case "image" | "file":
                message.files += tuple(_files(block))
            case "step-start" | "unknown":
                pass
            case _:
                message.hidden += 1
    message.text = paragraphs(texts)
    if message.role is Role.ASSISTANT:
        message.text, thought = without_thinking(message.text)
        message.reasoning = paragraphs([*thoughts, thought])
    return message


def _files(block: Row) -> Iterator[FileReference]:
    metadata = block.get("metadata") or {}
    if file := block.get("file"):
        yield FileReference(file.get("origin_name") or file["id"], file["id"])
    elif images := (metadata.get("generateImageResponse") or {}).get("images"):
        yield from (FileReference("image", image) for image in images)
    elif url := block.get("url"):
        # A stored file is named after its id, in a folder on the user's own computer.
        file_id = ((block.get("providerMetadata") or {}).get("cherry") or {}).get("fileEntryId")
        reference = url if url.startswith("data:") else file_id or PureWindowsPath(url).name.partition(".")[0]
        yield FileReference(block.get("filename") or "image", reference)
