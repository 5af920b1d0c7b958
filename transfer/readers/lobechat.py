"""LobeChat: assistants have topics, whose messages are all in one table. A topic may also come alone."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from transfer.artifacts import tagged_artifact
from transfer.backup_tables import BackupTables, Row
from transfer.markdown import PatternOutsideCode, paragraphs, without_thinking
from transfer.readers import timeline
from transfer.schema import ParsedChat
from transfer.tree import Message, Role, assemble, by_time, moment, project_of

APP = "LobeChat"

# Exports from the browser's storage have `state`, and those from its database `data`.
JSON_TABLES = {
    (holder, table): table
    for holder in ("state", "data")
    for table in ("messages", "topics", "threads", "sessions", "inbox", "agents", "agentsToSessions")
}

_ROLES = {"user": Role.USER, "assistant": Role.ASSISTANT}
#: The content of an answer that has not begun.
_LOADING = "..."
_MARKUP = PatternOutsideCode(
    r"<lobeThinking>(?s:.*?)(?:</lobeThinking>\s*|\Z)"
    r"|<lobeArtifact\s(?P<attributes>[^<>]*+)>(?P<text>(?s:.*?))(?:</lobeArtifact>|\Z)"
)


def recognises(record: dict[str, Any]) -> bool:
    return record.get("version") == "2.0" and {"messages", "exportedAt"} <= record.keys()


def read(record: dict[str, Any]) -> ParsedChat:
    prompts = [row["content"] for row in record["messages"] if row.get("id") == "system-role"]
    rows = [row for row in record["messages"] if row.get("id") != "system-role"]
    return _chat(rows, {}, title=record.get("title"), instructions=paragraphs(prompts))


def keep(tables: BackupTables, table: str, row: Row) -> None:
    match table:
        case "messages" if "role" in row:
            owner = row.get("sessionId") or row.get("agentId") or row.get("groupId")
            tables.add(table, row.get("topicId") or f"default of {owner}", row)
        case "agentsToSessions":
            tables.add(table, row["sessionId"], row)
        case "threads":
            tables.add(table, row["topicId"], row)
        case "sessions" if "id" not in row:
            # The first version maps ids to sessions, which hold their own messages and topics.
            for session in row.values():
                keep(tables, "inbox", session)
        case "inbox":
            for message in (row.get("chats") or {}).values():
                keep(tables, "messages", message | {"sessionId": row["id"]})
            for topic in (row.get("topics") or {}).values():
                keep(tables, "topics", topic)
            keep(tables, "sessions", row)
        case "sessions" | "agents":
            # The rest of an assistant's settings may hold API keys.
            fields = row | (row.get("meta") or {}) | (row.get("config") or {})
            tables.add(
                table, row["id"], {key: fields.get(key) for key in ("id", "slug", "title", "systemRole")}
            )
        case "topics":
            tables.add(table, row["id"], row)


def chat_keys(tables: BackupTables) -> Iterator[str]:
    return tables.keys("messages")


def join(tables: BackupTables, topic_id: str) -> ParsedChat:
    rows, topic = tables.rows("messages", topic_id), tables.row("topics", topic_id)
    session_id = topic.get("sessionId") or rows[0].get("sessionId")
    session = tables.row("sessions", session_id)
    agent_id = tables.row("agentsToSessions", session_id).get("agentId")
    agent = tables.row("agents", agent_id or topic.get("agentId") or rows[0].get("agentId")) or session
    name = agent.get("title") or session.get("title")
    is_project = name and "inbox" not in {session_id, session.get("slug"), agent.get("slug")}
    return _chat(
        rows,
        {str(thread["id"]): thread.get("sourceMessageId") for thread in tables.rows("threads", topic_id)},
        title=topic.get("title"),
        pinned=topic.get("favorite"),
        instructions=None if is_project else agent.get("systemRole"),
        project=project_of("lobechat", agent["id"], name, agent["systemRole"]) if is_project else None,
    )


def _chat(rows: list[Row], thread_starts: dict[str | None, str | None], **details: Any) -> ParsedChat:
    """A thread, which LobeChat shows beside its topic, becomes a branch."""
    by_id = {row["id"]: row for row in rows}
    messages = by_time([_message(row) for row in by_id.values()])
    threads = defaultdict(list)
    for message in messages:
        threads[by_id[message.id].get("threadId")].append(message)
    ends = {name: timeline.link(each, start=thread_starts.get(name)) for name, each in threads.items()}
    picks = {name: (row.get("metadata") or {}).get("activeBranchIndex") for name, row in by_id.items()}
    current = _picked_end(threads[None], picks, ends.get(None))
    # Unlike the topic's id, this is in an export of one topic too, and is there before a topic is saved.
    source = messages[0].id if messages else None
    return assemble("lobechat", source, messages, current=current, **details)


def _picked_end(messages: list[Message], picks: dict[str, Any], newest: str | None) -> str | None:
    """The end of the branch that is open: a message may pick one of its children by number."""
    parents = {message.id: message.parent for message in messages}
    children = defaultdict(list)
    for message in messages:
        children[message.parent].append(message.id)
    towards_newest: dict[str | None, str] = {}
    while newest in parents:
        towards_newest[parents[newest]] = newest
        newest = parents[newest]
    at = None
    while below := children[at]:
        pick = picks.get(at or "", -1)
        at = below[int(pick)] if pick in range(len(below)) else towards_newest.get(at, below[-1])
    return at


def _message(row: Row) -> Message:
    role, text = _ROLES.get(row["role"], Role.HIDDEN), row.get("content") or ""
    thought = ""
    if role is Role.ASSISTANT:
        text, thought = without_thinking("" if text == _LOADING else _MARKUP.replace(text, tagged_artifact))
    return Message(
        row["id"],
        row.get("parentId"),
        role,
        text.strip() if role is Role.ASSISTANT else text,
        moment(row.get("createdAt") or row.get("createAt")),
        row.get("model") or row.get("fromModel") or (row.get("extra") or {}).get("fromModel"),
        reasoning=(row.get("reasoning") or {}).get("content") or thought,
        is_cut=bool(row.get("error")),
        hidden=bool(row.get("error")),
        media=len(row.get("files") or []),
    )
