"""LobeChat's exports."""

import pytest

from tests.transfer.chat_clients.samples import KEY, NOON, iso, lobe
from tests.transfer.exports import encoded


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


def test_a_cut_backup_of_tables_brings_no_half_chats(bring, stored):
    messages = [lobe("q", "user", "Which?", 0), lobe("a", "assistant", "Green.", 1, "q")]

    report = bring(encoded({"data": {"messages": messages}})[:-30])

    assert ("cut short" in report.problems[0], stored()) == (True, {})


def test_a_question_keeps_the_indentation_of_its_first_line(bring, stored):
    code = "    brew()\n    pour()"

    bring({"data": {"messages": [lobe("q", "user", code, 0)]}})

    assert list(stored().values()) == [[(code, "")]]
