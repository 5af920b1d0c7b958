"""Exports of DeepSeek and Grok, and backups of Cherry Studio, LobeChat, NextChat and Chatbox."""

import base64
import gzip
import json
import logging
import sqlite3
from datetime import UTC, datetime

import pytest
from sqlalchemy import select

from database import db
from models import Attachment, Project, Turn
from parts import Thought
from tests.pictures import flag, saved
from tests.servers import files_holding
from tests.transfer.exports import deepseek, encoded, zipped
from transfer import archive, json_records

KEY = "sk-never-to-be-stored"
PNG = saved(flag(), "PNG")
PNG_URL = f"data:image/png;base64,{base64.b64encode(PNG).decode()}"
NOON = datetime(2025, 3, 4, 12, tzinfo=UTC)


def ms(minutes=0):
    return int(NOON.timestamp() + 60 * minutes) * 1000


def iso(minutes=0):
    return datetime.fromtimestamp(ms(minutes) / 1000, UTC).isoformat()


@pytest.fixture
def bring(bring, app, caplog):
    """Also checks that no API key is kept, and that the same file adds nothing the second time."""

    def checked(content, name="backup"):
        with caplog.at_level(logging.DEBUG):
            report, again = bring(content, name), bring(content, name)
        assert (again.new_chats, again.extended_chats, again.new_turns, again.attachments) == (0, 0, 0, 0)
        assert KEY not in caplog.text + str(report)
        assert not files_holding(app.config["SETTINGS"].data_dir, KEY)
        return report

    return checked


@pytest.fixture
def answer(app):
    """Gives what is stored about the turn that has this answer."""

    def answer(text):
        with app.app_context():
            turn = db.session.scalars(select(Turn).filter_by(answer=text)).one()
            files = db.session.scalars(select(Attachment).filter_by(turn_id=turn.id))
            project = turn.chat.project_id and db.session.get(Project, turn.chat.project_id)
            return {
                "model": turn.model,
                "time": turn.created_at,
                "status": turn.status,
                "thought": "".join(part.text for part in turn.parts if isinstance(part, Thought)),
                "files": [(file.name, file.generated, file.path.read_bytes()) for file in files],
                "instructions": turn.chat.instructions,
                "pinned": turn.chat.pinned,
                "project": project and (project.name, project.instructions),
            }.items()

    return answer


def test_deepseeks_file_for_each_chat_adds_to_its_older_export(bring, stored, answer):
    def message(number, parent, *fragments, status="FINISHED"):
        listed = [{"type": f[0], "content": f[1]} if type(f) is tuple else f for f in fragments]
        return {
            "id": number,
            "parent_id": parent,
            "status": status,
            "inserted_at": iso(),
            "fragments": listed,
        }

    asked, answered = ("REQUEST", "几度？"), (("THINK", "想一想"), ("RESPONSE", "八十"))
    path = "chat_sessions/茶_files/f_茶.png"
    files = [{"file_name": "茶.png", "export_path": path}, {"file_name": "茶.pdf", "export_path": None}]
    messages = [
        message(1, None, {"type": "FILE", "files": files}, asked),
        message(2, 1, *answered),
        message(3, 1, ("RESPONSE", "一百"), status="INCOMPLETE"),
        message(4, 1, ("TEMPLATE_RESPONSE", "服务器繁忙"), status="FAILED"),
    ]
    listed = {"id": "茶", "title": "茶", "inserted_at": iso()}
    export = {
        "manifest.json": {"export_format_version": 3},
        "chat_sessions/茶.json": listed | {"current_message_id": 2, "messages": messages},
        "chat_session_index.json": [listed | {"message_count": 4}],
        path: PNG,
    }

    report = bring(zipped(export))

    assert (report.apps, report.new_turns, report.skipped) == (["DeepSeek"], 2, {"hidden": 1, "media": 1})
    assert stored() == {"茶": [("几度？", "八十")]}
    assert answer("八十") >= {"thought": "想一想", "time": NOON}.items()
    assert answer("一百") >= {"status": "stopped", "files": [("茶.png", False, PNG)]}.items()
    older = bring([deepseek("茶", (None, asked), (1, *answered))])
    assert (older.known_turns, older.new_turns) == (1, 0)


def response(name, parent, sender, text, at, **more):
    time = {"$date": {"$numberLong": str(ms(at))}}
    fields = {"_id": name, "parent_response_id": parent, "sender": sender, "message": text}
    return {"response": fields | {"create_time": time} | more, "share_link": None}


def test_grok_keeps_branches_reasoning_and_files_and_loses_its_markup(bring, stored, answer):
    cited = '<grok:render card_id="1" type="x">\n<argument name="citation_id">6</argument>\n</grok:render>'
    artifact = (
        'Run:<xaiArtifact artifact_id="1" title="tea.py" contentType="text/python">\nbrew()\n</xaiArtifact>'
    )
    responses = [
        response("a1", "q", "ASSISTANT", f"Green.{cited}", 1, model="grok-4", thinking_trace="Hm"),
        response("q", None, "human", "Which?", 0, file_attachments=["gone", "list"]),
        response("q2", "a1", "human", "Draw it", 2),
        response("a2", "q2", "assistant", "", 3, generated_image_urls=["users/u/generated/cup/image.jpg"]),
        response("a3", "q", "assistant", artifact, 4, partial=True),
    ]
    chat = {"id": "c", "title": "Tea", "create_time": iso(), "leaf_response_id": "a2", "starred": True}
    folder = "ttl/30d/export_data/u/"
    export = {
        f"{folder}prod-grok-backend.json": {
            "conversations": [{"conversation": chat, "responses": responses}]
        },
        f"{folder}prod-mc-auth-mgmt-api.json": {"api_keys": [KEY]},
        f"{folder}prod-mc-asset-server/list/content": b"{ not JSON",
        f"{folder}prod-mc-asset-server//cup/content": PNG,
    }

    report = bring(zipped(export))

    assert (report.apps, report.problems, report.skipped) == (["Grok"], [], {"attachment": 2})
    assert stored() == {"Tea": [("Which?", "Green."), ("Draw it", "[Image]")]}
    assert answer("Green.") >= {"model": "grok-4", "time": NOON, "thought": "Hm", "pinned": True}.items()
    assert dict(answer("Green."))["files"] == [("file (2)", False, b"{ not JSON")]
    assert dict(answer("[Image]"))["files"] == [("image.jpg", True, PNG)]
    assert answer("Run:\n\n**tea.py**\n\n```python\nbrew()\n```") >= {"status": "stopped"}.items()


def test_groks_older_export_has_plain_times_and_other_names_for_its_ids(bring, stored, answer):
    asked = {"response_id": "q", "sender": "human", "message": "Which?", "create_time": iso()}
    answers = [
        asked | {"response_id": text, "parent_response_id": "q", "sender": "ASSISTANT", "message": text}
        for text in ("Green.", "Black.")
    ]
    responses = [{"response": each} for each in (asked, *answers)]

    bring({"conversations": [{"conversation": {"conversation_id": "c"}, "responses": responses}]})

    assert stored(every_version=True) == {"Which?": [("Which?", "Green."), ("Which?", "Black.")]}
    assert answer("Green.") >= {"time": NOON}.items()


def test_grok_in_an_archive_from_x_is_grouped_and_put_in_order(bring, stored):
    said = [("1", "Agent", "Black.", 1), ("1", "User", "Or?", 1), ("2", "User", "Hi", 0)]
    said += [("1", "Agent", "Green.", 0), ("1", "User", "Tea?", 0)]
    items = [
        {"grokChatItem": {"chatId": chat, "sender": {"name": sender}, "message": text, "createdAt": iso(at)}}
        for chat, sender, text, at in said
    ]
    script = b"window.YTD.grok_chat_item.part0 = " + encoded(items)

    bring(zipped({"data/grok-chat-item.js": script, "data/like.js": b"window.YTD.like.part0 = []"}))

    assert stored() == {"Tea?": [("Tea?", "Green."), ("Or?", "Black.")], "Hi": [("Hi", "")]}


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


def lobe(name, role, text, at, parent=None, **more):
    place = {"sessionId": "s", "topicId": "t", "parentId": parent}
    return {"id": name, "role": role, "content": text, "createdAt": iso(at)} | place | more


def test_lobechat_keeps_the_picked_branch_and_threads_and_the_chat_outside_any_topic(bring, stored, answer):
    drawing = "<lobeThinking>Hm</lobeThinking>\n"
    drawing += '<lobeArtifact type="image/svg+xml" title="Cup"><svg/></lobeArtifact>'
    messages = [
        lobe("a1", "assistant", "Green.", 0, "q", model="gpt-5", reasoning={"content": "Hm"}),
        lobe("q", "user", "Which?", 0, metadata={"activeBranchIndex": 0}),
        lobe("q2", "user", "Draw it", 1, "a1"),
        lobe("call", "assistant", "", 2, "q2", tools=[{"id": "1"}]),
        lobe("result", "tool", "found", 3, "call"),
        lobe("a2", "assistant", drawing, 4, "result"),
        lobe("a3", "assistant", "Black.", 5, "q"),
        lobe("q3", "user", "Sure?", 6, "a3"),
        lobe("a4", "assistant", "...", 7, "q3", error={"body": KEY}),
        lobe("aside", "user", "Why?", 8, threadId="th"),
        lobe("a5", "assistant", "Lighter.", 9, "aside", threadId="th"),
        lobe("hi", "user", "Hello", 9, sessionId=None, topicId=None),
    ]
    tables = {
        "aiProviders": [{"keyVaults": KEY}],
        "agents": [{"id": "agent", "title": "Tea master", "systemRole": "Know tea."}],
        "messages": messages,
        "sessions": [{"id": "s", "slug": "green-hill"}],
        "threads": [{"id": th, "topicId": "t", "sourceMessageId": "a1"} for th in ("th", None)],
        "topics": [{"id": "t", "title": "Tea", "sessionId": "s", "favorite": True}],
        "agentsToSessions": [{"agentId": "agent", "sessionId": "s"}],
    }

    report = bring({"data": tables, "mode": "postgres", "schemaHash": "0"})

    assert (report.apps, report.new_turns, report.skipped) == (["LobeChat"], 6, {"hidden": 2})
    drawn = "**Cup**\n\n```svg\n<svg/>\n```"
    assert stored() == {"Tea": [("Which?", "Green."), ("Draw it", drawn)], "Hello": [("Hello", "")]}
    assert answer("Green.") >= {"model": "gpt-5", "time": NOON, "thought": "Hm", "pinned": True}.items()
    assert answer("Green.") >= {"project": ("Tea master", "Know tea."), "instructions": ""}.items()
    assert report.projects == 1
    alone = [lobe("system-role", "system", "Know tea.", 99), *messages[:-3]]
    assert bring({"version": "2.0", "title": "Tea", "messages": alone, "exportedAt": iso()}).known_turns == 4


@pytest.mark.parametrize("version", [1, 7])
def test_older_lobechat_exports_go_on_past_an_answer_that_was_regenerated_later(bring, stored, version):
    messages = [
        lobe("q", "user", "Which?", 0),
        lobe("a1", "assistant", "Green.", 1, "q"),
        lobe("q2", "user", "Why?", 2),
        lobe("a2", "assistant", "Lighter.", 3, "q2"),
        lobe("late", "assistant", "Black.", 4, "q"),
        lobe("q3", "user", "Thanks", 5),
    ]
    session, topic = {"id": "s", "meta": {"title": "Tea master"}, "config": {}}, {"id": "t", "title": "Tea"}
    state = {"sessions": [session], "topics": [topic], "messages": messages}
    if version == 1:
        state = {
            "sessions": {"s": session | {"chats": {m["id"]: m for m in messages}, "topics": {"t": topic}}}
        }

    report = bring({"exportType": "all", "state": state | {"settings": {"apiKey": KEY}}, "version": version})

    assert stored() == {"Tea": [("Which?", "Green."), ("Why?", "Lighter."), ("Thanks", "")]}
    assert (report.new_turns, report.skipped) == (4, {})


def nextchat(*messages, **more):
    mask = {"context": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Example"}]}
    rows = [{"id": f"m{place}"} | message for place, message in enumerate(messages)]
    session = {"id": "s", "topic": "Tea", "memoryPrompt": "", "messages": rows, "mask": mask} | more
    return {"chat-next-web-store": {"sessions": [session]}, "access-control": {"openaiApiKey": KEY}}


def test_nextchat_keeps_images_and_drops_errors(bring, stored, answer):
    asked = [{"type": "text", "text": "Which?"}, {"type": "image_url", "image_url": {"url": PNG_URL}}]

    def failure(**error):
        return f"\n\n```json\n{json.dumps(error, indent=2)}\n```"

    report = bring(
        nextchat(
            {"role": "user", "content": asked},
            {"role": "assistant", "content": "<think>Hm</think>\nGreen.", "model": "qwq"},
            {"role": "user", "content": "Why?"},
            {"role": "assistant", "content": "It is" + failure(error=True, message=KEY), "isError": True},
            {"role": "user", "content": "Well?"},
            {"role": "assistant", "content": failure(error={"message": f"Incorrect API key: {KEY}"})},
        )
    )

    assert (report.apps, report.skipped) == (["NextChat"], {"hidden": 2})
    assert stored() == {"Tea": [("Which?", "Green."), ("Why?", "It is"), ("Well?", "")]}
    assert answer("Green.") >= {"model": "qwq", "thought": "Hm", "instructions": "Be brief."}.items()
    assert dict(answer("Green."))["files"] == [("image", False, PNG)]
    assert answer("It is") >= {"status": "stopped"}.items()


def test_a_nextchat_answer_that_shows_an_error_as_an_example_is_kept(bring, stored):
    example = 'Like this:\n\n```json\n{\n  "error": {\n    "code": 404\n  }\n}\n```'

    bring(nextchat({"role": "user", "content": "How?"}, {"role": "assistant", "content": example}))

    assert stored() == {"Tea": [("How?", example)]}


@pytest.mark.parametrize(
    "date",
    [
        "3/4/2025, 4:00:00\u202fAM",
        "04/03/2025, 12:00:00",
        "4/3/2025, 5:30:00 PM",
        "2025/3/4 下午8:00:00",
        "4.3.2025, 13:00:00",
    ],
)
def test_nextchats_local_dates_are_read_in_the_browsers_zone_and_order(bring, answer, date):
    said = [{"role": "user", "content": "Which?"}, {"role": "assistant", "content": "Green."}]

    bring(nextchat(*(message | {"date": date} for message in said), lastUpdate=ms() + 400))

    assert answer("Green.") >= {"time": NOON}.items()


def test_nextchats_export_of_one_chat_is_told_from_other_lists_of_messages(bring, stored):
    said = [{"role": "user", "content": "几度？"}, {"role": "assistant", "content": "八十"}]

    bring({"messages": [{"role": "system", "content": "你是一个助手 泡茶"}, *said]})

    assert stored() == {"泡茶": [("几度？", "八十")]}
    assert bring({"messages": [{"role": "system", "content": "Training data"}, *said]}).problems


def chatbox(name, role, text, *parts, **more):
    parts = [*parts, {"type": "text", "text": text}]
    return {"id": name, "role": role, "contentParts": parts, "timestamp": ms()} | more


def test_chatbox_keeps_forks_threads_and_the_files_in_its_zip(bring, stored, answer):
    shown = [
        chatbox("s", "system", "Be brief."),
        chatbox("q", "user", "Which?", {"type": "image", "storageKey": "picture:1"}),
        chatbox("a2", "assistant", "Black.", {"type": "reasoning", "text": "Hm"}, model="gpt-5"),
    ]
    first = [chatbox("a1", "assistant", "Green."), chatbox("q2", "user", "Why?")]
    failed = [chatbox("a3", "assistant", "", error=KEY)]
    session = {
        "id": "s1",
        "name": "Tea",
        "starred": True,
        "messages": shown,
        "threads": [{"id": "t", "name": "Cups", "messages": [chatbox("old", "user", "Clay?")]}],
        "messageForksHash": {
            "q": {"position": 1, "lists": [{"messages": first}, {"messages": []}, {"messages": failed}]},
            "q2": {
                "position": 0,
                "lists": [{"messages": []}, {"messages": [chatbox("a4", "assistant", "So.")]}],
            },
        },
    }
    path = "sessions/s1/resources/resource-000001.png"
    backup = {
        "settings.json": {"providers": {"openai": {"apiKey": KEY}}},
        "sessions/s1/session.json": session,
        path: PNG,
        "manifest.json": {"resources": [{"path": path, "originalStorageKeys": ["picture:1"]}]},
    }

    report = bring(zipped(backup))

    assert (report.apps, report.problems, report.skipped) == (["Chatbox"], [], {"hidden": 1})
    assert stored() == {"Tea · Cups": [("Clay?", "")], "Tea": [("Which?", "Black.")]}
    assert stored(every_version=True)["Tea"] == [("Which?", "Green."), ("Why?", "So."), ("Which?", "Black.")]
    kept = {"model": "gpt-5", "time": NOON, "thought": "Hm", "instructions": "Be brief.", "pinned": True}
    assert answer("Black.") >= kept.items()
    assert dict(answer("Black."))["files"] == [("image", False, PNG)]


def test_a_chatbox_thread_is_the_same_chat_in_each_shape_of_backup_and_once_it_is_closed(bring, stored):
    said = [
        {"id": "q", "role": "user", "content": "Which?"},
        {"id": "a", "role": "assistant", "content": "Green."},
    ]
    session = {"id": "s1", "name": "Untitled", "messages": said}
    closed = session | {
        "messages": [chatbox("new", "user", "Cups?")],
        "threads": [{"id": "t", "messages": said}],
    }

    bring({"settings": {"openaiKey": KEY}, "chat-sessions": [session], "configVersion": 5})
    later = bring(
        {"chat-sessions-list": [{"id": "s1"}], "session:s1": closed, "settings": {"openaiKey": KEY}}
    )

    assert (later.new_chats, later.known_chats, later.skipped) == (1, 1, {})
    assert stored() == {"Which?": [("Which?", "Green.")], "Cups?": [("Cups?", "")]}


@pytest.mark.parametrize("app_name", ["lobechat", "chatbox"])
def test_a_backup_may_be_far_larger_than_one_record(bring, monkeypatch, app_name):
    monkeypatch.setattr(archive, "PIECE", 500)
    monkeypatch.setattr(json_records, "CHAT_BYTES", 2000)
    rows = [lobe(f"q{n}", "user", "Which? " * 20, n, topicId=f"t{n}") for n in range(30)]
    sessions = {f"session:{row['id']}": {"id": row["id"], "name": "", "messages": [row]} for row in rows}
    backup = {"data": {"aiModels": rows, "messages": rows}} if app_name == "lobechat" else sessions

    report = bring(backup)

    assert (report.new_chats, report.problems) == (30, [])


def test_a_cut_backup_of_tables_brings_no_half_chats(bring, stored):
    messages = [lobe("q", "user", "Which?", 0), lobe("a", "assistant", "Green.", 1, "q")]

    report = bring(encoded({"data": {"messages": messages}})[:-30])

    assert ("cut short" in report.problems[0], stored()) == (True, {})


def test_a_chat_whose_rows_are_too_large_together_is_skipped_alone(bring, stored, monkeypatch):
    monkeypatch.setattr("transfer.backup_tables.CHAT_BYTES", 5000)
    block = {"id": "b", "type": "main_text", "content": "茶" * 300}
    topics = [
        {"id": name, "messages": [{"id": "q", "role": "user", "blocks": ["b"] * repeats}]}
        for name, repeats in [("large", 9), ("t", 1)]
    ]

    report = bring(cherry_json({"topics": topics, "message_blocks": [block]}))

    assert (list(stored()), report.skipped) == (["泡茶\ufffd"], {"too_large": 1})


def test_a_chat_with_a_null_id_among_its_messages_is_skipped_alone(bring, stored):
    damaged = {
        "id": "s1",
        "name": "",
        "messages": [chatbox("q", "user", "Tea?"), chatbox(None, "user", "Or?")],
    }
    sound = {"id": "s2", "name": "", "messages": [chatbox("q", "user", "Cups?")]}

    report = bring({"chat-sessions": [damaged, sound]})

    assert (stored(), report.skipped) == ({"Cups?": [("Cups?", "")]}, {"damaged": 1})
