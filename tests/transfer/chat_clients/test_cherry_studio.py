"""Cherry Studio's backups, as JSON and as SQLite."""

import gzip
import json
import sqlite3

import pytest

from tests.transfer.chat_clients.samples import KEY, NOON, PNG, PNG_URL, iso, ms
from tests.transfer.exports import encoded, zipped


def cherry_json(indexed_db, version=5):
    # JavaScript cuts a title between the halves of an emoji.
    topics = [{"id": "t", "name": "泡茶\ud83c", "createdAt": iso(), "pinned": True, "prompt": "简短"}]
    assistant = {
        "id": "a",
        "name": "茶艺师",
        "prompt": "懂茶",
        "topics": topics,
        "mcpServers": [{"env": KEY}],
    }
    store = {"assistants": json.dumps({"assistants": [assistant]}), "llm": json.dumps({"apiKey": KEY})}
    local_storage = {"language": "zh-CN", "persist:cherry-studio": json.dumps(store)}
    return {"time": ms(), "version": version, "localStorage": local_storage, "indexedDB": indexed_db}


def cherry_with_blocks():
    messages, blocks = [], []

    def say(name, role, *parts, **more):
        ids = [f"{name}-{place}" for place in range(len(parts))]
        blocks.extend({"id": each, "messageId": name} | part for each, part in zip(ids, parts, strict=True))
        time = iso(len(messages))
        messages.append(
            {"id": name, "role": role, "createdAt": time, "status": "success", "blocks": ids} | more
        )

    def text(content):
        return {"type": "main_text", "content": content}

    say("q", "user", text("几度？"), {"type": "image", "file": {"id": "f1", "origin_name": "茶.png"}})
    thinking = {"type": "thinking", "content": "想一想"}
    say("a1", "assistant", thinking, text("八十"), askId="q", foldSelected=True, model={"id": "glm-4"})
    say("a2", "assistant", text("一百"), askId="q")
    say("a3", "assistant", {"type": "error", "error": {"message": KEY}}, askId="q", status="error")
    say("clear", "user", type="clear")
    say("q2", "user", text("画出来"))
    drawn = {"type": "image", "metadata": {"generateImageResponse": {"type": "base64", "images": [PNG_URL]}}}
    say("a4", "assistant", text("好"), drawn, askId="q2")
    tables = {
        "message_blocks": blocks,
        "settings": [{"value": KEY}],
        "topics": [{"id": "t", "messages": messages}],
    }
    return cherry_json(tables)


def test_cherry_studio_1_joins_its_tables_and_follows_the_chosen_answer(bring, stored, answer):
    files = {"Data/Files/f1.png": PNG, "Data/Files/f2.json": b"{", "Data/KnowledgeBase/k": b""}

    report = bring(zipped({"data.json": cherry_with_blocks()} | files))

    assert (report.apps, report.problems, report.skipped) == (["Cherry Studio"], [], {"hidden": 2})
    assert stored() == {"泡茶\ufffd": [("几度？", "八十"), ("画出来", "好")]}
    kept = {"model": "glm-4", "time": NOON, "thought": "想一想", "instructions": "简短", "pinned": True}
    assert answer("八十") >= kept.items()
    assert dict(answer("一百"))["files"] == [("茶.png", False, PNG)]
    assert answer("好") >= {"project": ("茶艺师", "懂茶")}.items()
    assert dict(answer("好"))["files"] == [("image", True, PNG)]


@pytest.mark.parametrize("version", [1, 3])
def test_older_cherry_studio_backups_have_their_text_in_the_messages(bring, stored, answer, version):
    messages = [
        {"id": "q", "role": "user", "content": "几度？"},
        {"id": "a", "role": "assistant", "content": "八十", "reasoning_content": "想", "status": "paused"},
    ]
    topic = {"id": "t", "messages": messages}
    tables = (
        {"topics": [topic]} if version > 1 else [{"key": "topic:t", "value": topic}, {"key": "image://a"}]
    )

    report = bring(gzip.compress(encoded(cherry_json(tables, version))), "cherry-studio.bak")

    assert (stored(), report.skipped) == ({"泡茶\ufffd": [("几度？", "八十")]}, {})
    assert answer("八十") >= {"thought": "想", "status": "stopped"}.items()


def cherry_sqlite(path, *statements):
    def message(name, parent, role, *parts, topic="t"):
        data = json.dumps(
            {"parts": [{"type": "text", "text": p} if isinstance(p, str) else p for p in parts]}
        )
        return name, parent, topic, role, data, "success", "zhipu::glm-4", ms()

    image = {"type": "file", "url": "file://C:\\Users\\ada\\Data\\Files\\f1.png", "filename": "茶.png"}
    database = sqlite3.connect(path)
    database.executescript(f"""
        PRAGMA journal_mode = WAL;
        CREATE TABLE user_provider AS SELECT '{KEY}' api_keys;
        CREATE TABLE assistant AS SELECT 'a' id, '茶艺师' name, '懂茶' prompt;
        CREATE TABLE pin AS SELECT 'topic' entity_type, 't' entity_id;
        CREATE TABLE topic (id, name, assistant_id, active_node_id, deleted_at);
        INSERT INTO topic VALUES ('t', '泡茶', 'a', 'a1', NULL), ('binned', '旧', 'a', NULL, 1);
        CREATE TABLE message (id, parent_id, topic_id, role, data, status, model_id, created_at);
    """)
    messages = [
        message("root", None, "root"),
        message("q", "root", "user", "几度？", image),
        message(
            "a1", "q", "assistant", {"type": "step-start"}, {"type": "reasoning", "text": "想一想"}, "八十"
        ),
        message("a2", "q", "assistant", {"type": "tool-search"}, "一百"),
        message("old", None, "user", "旧", topic="binned"),
    ]
    with database:
        database.executemany("INSERT INTO message VALUES (?, ?, ?, ?, ?, ?, ?, ?)", messages)
    database.executescript(";".join(statements))
    database.close()
    data = path.read_bytes()
    path.unlink()
    return data


def test_cherry_studio_2_is_read_from_its_database_and_adds_to_a_backup_of_version_1(
    bring, stored, answer, tmp_path
):
    backup = {
        "metadata.json": {"appName": "Cherry Studio", "version": 7},
        "Data/cherrystudio.sqlite": cherry_sqlite(tmp_path / "db"),
        "Data/Files/f1.png": PNG,
        "Local Storage/leveldb/LOCK": b"",
    }

    report = bring(zipped(backup))

    assert (report.apps, report.problems, report.skipped) == (["Cherry Studio"], [], {"hidden": 1})
    assert stored() == {"泡茶": [("几度？", "八十")]}
    assert answer("八十") >= {"model": "glm-4", "time": NOON, "thought": "想一想", "pinned": True}.items()
    assert dict(answer("一百"))["files"] == [("茶.png", False, PNG)]
    assert answer("一百") >= {"project": ("茶艺师", "懂茶")}.items()
    older = bring(cherry_with_blocks())
    assert (older.new_chats, older.known_turns, older.new_turns) == (0, 2, 1)


@pytest.mark.parametrize(
    "statements",
    [
        ["ALTER TABLE message ADD COLUMN huge AS (zeroblob(9000000))"],
        [f"ALTER TABLE message ADD COLUMN huge DEFAULT '{'x' * 90_000}'"],
    ],
    ids=["computed", "default"],
)
def test_a_database_that_grows_as_it_is_read_is_refused(bring, stored, tmp_path, statements):
    more = "INSERT INTO message SELECT * FROM message"
    report = bring(cherry_sqlite(tmp_path / "db", more, more, *statements))

    assert report.problems == ["backup: Its database is cut short or damaged. Make the backup again."]
    assert stored() == {}


def test_one_cherry_studio_topic_keeps_its_open_branch(bring, stored):
    said = [("q", None, "user", "几度？"), ("a1", "q", "assistant", "八十"), ("a2", "q", "assistant", "一百")]
    messages = [
        {"sourceId": name, "parentSourceId": parent, "role": role, "parts": [{"type": "text", "text": text}]}
        for name, parent, role, text in said
    ]

    bring(
        {"kind": "cherry-studio.topic", "topic": {"name": "茶"}, "messages": messages, "activeSourceId": "a1"}
    )

    assert stored() == {"茶": [("几度？", "八十")]}


def test_a_cherry_studio_backup_of_browser_storage_says_what_to_bring_instead(bring):
    report = bring(
        zipped({"metadata.json": {"appName": "Cherry Studio", "version": 6}, "IndexedDB/x/LOCK": b""})
    )

    assert len(report.problems) == 1
    assert "Export to phone" in report.problems[0]


def test_a_chat_whose_rows_are_too_large_together_is_skipped_alone(bring, stored, monkeypatch):
    monkeypatch.setattr("transfer.backup_tables.CHAT_BYTES", 5000)
    block = {"id": "b", "type": "main_text", "content": "茶" * 300}
    topics = [
        {"id": name, "messages": [{"id": "q", "role": "user", "blocks": ["b"] * repeats}]}
        for name, repeats in [("large", 9), ("t", 1)]
    ]

    report = bring(cherry_json({"topics": topics, "message_blocks": [block]}))

    assert (list(stored()), report.skipped) == (["泡茶\ufffd"], {"too_large": 1})
