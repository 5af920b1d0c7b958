"""Chatbox's backups."""

from tests.transfer.chat_clients.samples import KEY, NOON, PNG, chatbox
from tests.transfer.exports import zipped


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


def test_a_chat_with_a_null_id_among_its_messages_is_skipped_alone(bring, stored):
    damaged = {
        "id": "s1",
        "name": "",
        "messages": [chatbox("q", "user", "Tea?"), chatbox(None, "user", "Or?")],
    }
    sound = {"id": "s2", "name": "", "messages": [chatbox("q", "user", "Cups?")]}

    report = bring({"chat-sessions": [damaged, sound]})

    assert (stored(), report.skipped) == ({"Cups?": [("Cups?", "")]}, {"damaged": 1})
