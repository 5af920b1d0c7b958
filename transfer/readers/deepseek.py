"""DeepSeek: a tree of messages that are made of typed fragments.

Since version 3 of its export, each chat is a file with a list of them. Before, it was a `mapping` like
ChatGPT's. Both number their messages alike, so one adds to the other.
"""

from typing import Any

from transfer.markdown import PatternOutsideCode, paragraphs
from transfer.schema import ParsedChat
from transfer.tree import FileReference, Message, Role, assemble, in_listed_order, moment

APP = "DeepSeek"

_ASKED = {"REQUEST", "FILE"}
# The rest are tools, notices, and errors that stand in for an answer.
_KEPT = {*_ASKED, "RESPONSE", "THINK"}
_CITATION = PatternOutsideCode(r"\[(?:citation|reference):\d+\]")


def recognises(record: dict[str, Any]) -> bool:
    return "inserted_at" in record and ("mapping" in record or "messages" in record)


def read(record: dict[str, Any]) -> ParsedChat:
    if "mapping" in record:
        nodes = {name: node for name, node in (record["mapping"] or {}).items() if node}
        messages = [
            _message(name, node.get("parent"), node.get("message") or {}) for name, node in nodes.items()
        ]
        messages = in_listed_order(messages, {name: node.get("children") for name, node in nodes.items()})
    else:
        rows = sorted(record["messages"], key=lambda row: row["id"])
        messages = [_message(str(row["id"]), str(row.get("parent_id")), row) for row in rows]
    return assemble(
        "deepseek",
        record.get("id"),
        messages,
        title=record.get("title"),
        current=str(record.get("current_message_id") or record.get("current_node")),
        created=record["inserted_at"],
        updated=record.get("updated_at"),
        pinned=record.get("pinned"),
    )


def _message(name: str, parent: str | None, message: dict[str, Any]) -> Message:
    fragments = message.get("fragments") or []

    def written(kind: str) -> str:
        return paragraphs(fragment.get("content") for fragment in fragments if fragment["type"] == kind)

    is_asked = message.get("role") == "USER" or any(fragment["type"] in _ASKED for fragment in fragments)
    # The first exports list files on the message, and later ones in a fragment. Only images are packed.
    files = [file for holder in [message, *fragments] for file in holder.get("files") or []]
    packed = tuple(
        FileReference(file["file_name"], file["export_path"]) for file in files if file.get("export_path")
    )
    return Message(
        name,
        parent,
        Role.USER if is_asked else Role.ASSISTANT,
        written("REQUEST") if is_asked else _CITATION.replace(written("RESPONSE")),
        moment(message.get("inserted_at")),
        message.get("model"),
        files=packed,
        reasoning=written("THINK"),
        is_cut=message.get("status", "FINISHED") != "FINISHED",
        hidden=sum(fragment["type"] not in _KEPT for fragment in fragments),
        media=len(files) - len(packed),
    )
