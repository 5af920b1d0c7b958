"""Chatbox: a session holds its open thread, its earlier ones, and the branches that are not shown."""

from typing import Any

from transfer.markdown import paragraphs, without_thinking
from transfer.schema import ParsedChat
from transfer.tree import FileReference, Message, Role, assemble, moment

APP = "Chatbox"

_ROLES = {"user": Role.USER, "assistant": Role.ASSISTANT}
#: The content of an answer that has not begun.
_LOADING = "..."


def recognises(record: dict[str, Any]) -> bool:
    return {"id", "name", "messages"} <= record.keys()


def threads(session: dict[str, Any]) -> list[Any]:
    """Each becomes a chat."""
    earlier = session.get("threads")
    return [*(earlier if isinstance(earlier, list) else []), session]


def read(session: dict[str, Any], thread: dict[str, Any]) -> ParsedChat:
    rows = thread["messages"]
    name = session.get("threadName") if thread is session else thread.get("name")
    titles = dict.fromkeys(title for title in (session["name"], name) if title and title != "Untitled")
    messages = _with_branches(rows, session.get("messageForksHash") or {})
    instructions = None
    if rows and rows[0]["role"] == "system":
        # Versions of the first question hang from it, so a blank answer takes its place.
        instructions, messages[0] = messages[0].text, Message(messages[0].id, None, Role.ASSISTANT)
    return assemble(
        "chatbox",
        # The open thread has no id until a new one is begun.
        rows and (session["id"], rows[0]["id"]),
        messages,
        title=" · ".join(titles),
        current=rows[-1]["id"] if rows else None,
        instructions=instructions,
        archived=session.get("hidden") or session.get("archivedAt"),
        pinned=thread is session and session.get("starred"),
    )


def _with_branches(rows: list[dict[str, Any]], forks: dict[str, Any]) -> list[Message]:
    """A fork lists what else has followed a message. The list at its `position` is the one in `rows`."""
    messages: dict[str, Message] = {}
    pending: list[tuple[str | None, list[dict[str, Any]], int]] = [(None, rows, 0)]
    while pending:
        parent, branch, place = pending.pop()
        if place == len(branch):
            continue
        message = _message(branch[place], parent)
        if message.id in messages:
            pending.append((message.id, branch, place + 1))
            continue
        messages[message.id] = message
        fork = forks.get(message.id) or {"lists": [], "position": 0}
        following = [(message.id, each["messages"], 0) for each in fork["lists"]]
        following.insert(int(fork["position"]), (message.id, branch, place + 1))
        pending += reversed(following)
    return list(messages.values())


def _message(row: dict[str, Any], parent: str | None) -> Message:
    role = Role.HIDDEN if row.get("isSummary") else _ROLES.get(row["role"], Role.HIDDEN)
    parts = row.get("contentParts") or [{"type": "text", "text": row.get("content")}]
    text, thought = paragraphs(part["text"] for part in parts if part["type"] == "text"), ""
    if role is Role.ASSISTANT:
        text, thought = without_thinking("" if text == _LOADING else text)
    thoughts = paragraphs(part["text"] for part in parts if part["type"] == "reasoning")
    images = [part for part in parts if part["type"] == "image"] or row.get("pictures") or []
    return Message(
        row["id"],
        parent,
        role,
        text,
        moment(row.get("timestamp")),
        row.get("model"),
        reasoning=thoughts or row.get("reasoningContent") or thought,
        files=tuple(
            FileReference(file.get("name") or "image", file.get("storageKey") or file.get("url") or "")
            for file in [*images, *(row.get("files") or [])]
        ),
        is_cut=bool(row.get("error") or row.get("generating")),
        hidden=sum(part["type"] not in {"text", "reasoning", "image"} for part in parts)
        + bool(row.get("error")),
        media=len(row.get("links") or []),
    )
