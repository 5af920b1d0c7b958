"""Nothing is doubled when the same chats come again under other names, or with more of their text."""

import json

import pytest

from tests.transfer.exports import activity, chatgpt_tree, claude, node, tool_use


def log(*numbers, title="Prompted {}", **more):
    return [
        activity(title.format(f"q{at}"), f"01T10:0{at}:00", f"<p>a{at}</p>", **more) for at in numbers[::-1]
    ]


def turns(*numbers):
    return [(f"q{at}", f"a{at}") for at in numbers]


@pytest.mark.both_databases
def test_a_later_takeout_without_links_whose_first_prompt_has_gone_carries_the_chat_on(bring, stored):
    bring(log(1, 2, 3))

    later, latest = bring(log(2, 3, 4)), bring(log(4, 5))

    assert stored() == stored(every_version=True) == {"q1": turns(1, 2, 3, 4, 5)}
    assert [(each.new_chats, each.new_turns, each.known_turns) for each in (later, latest)] == [
        (0, 1, 2),
        (0, 1, 1),
    ]


def test_an_older_takeout_adds_only_the_prompt_that_the_later_had_lost(bring, stored):
    bring(log(2, 3))

    bring(log(1, 2, 3))

    assert stored(every_version=True) == {"q2": turns(2, 3, 1)}


def test_prompts_stay_in_their_chats_when_takeout_gains_or_loses_its_links(bring, stored):
    bring(log(1, 2))
    bring(log(3, 4, chat="b") + log(1, 2, chat="a"))

    report = bring(log(1, 2, 3, 4, 5))

    assert stored() == stored(every_version=True) == {"q1": turns(1, 2), "q3": turns(3, 4, 5)}
    assert (report.new_chats, report.new_turns) == (0, 1)


@pytest.mark.parametrize("chat", ["a", None])
def test_a_prompt_once_stored_with_googles_words_is_still_that_prompt(bring, stored, chat):
    first = [
        activity("Prompted q2 kysytty", "01T10:02:00", chat=chat),
        *log(1, title="{} kysytty", chat=chat),
    ]
    first[1]["safeHtmlItem"].insert(0, {"html": "<p>draft</p>"})
    bring(first)
    later = log(1, 2, 3, chat=chat)
    later[2]["safeHtmlItem"] = first[1]["safeHtmlItem"]

    bring(later)

    assert list(stored().values()) == [[("q1 kysytty", "a1"), ("q2 kysytty", "a2"), ("q3", "a3")]]
    assert (bring(later).known_turns, len(stored(every_version=True)["q1 kysytty"])) == (4, 4)


def test_other_words_at_the_same_time_and_other_peoples_prompts_are_not_taken_for_known(bo, bring, stored):
    bring(log(1))

    bring([activity("Prompted Other", "01T10:01:00")])
    bring(log(1, 2), user="bo")

    assert stored() == {"q1": turns(1), "Other": [("Other", "")]}
    assert stored("bo") == {"q1": turns(1, 2)}


def test_an_answer_gains_a_canvas_that_came_before_its_text(bring, stored):
    def chat(call):
        wrote = node("c", "q", "assistant", call, recipient="canmore.create_textdoc")
        return chatgpt_tree(
            "Mail", node("q", "root", "user", "Go"), wrote, node("a", "c", "assistant", "Done.")
        )

    bring(chat("{unreadable"))
    whole = chat(json.dumps({"name": "Letter", "type": "document", "content": "Dear Sam"}))

    assert (bring(whole).extended_turns, bring(whole).known_turns) == (1, 1)
    assert stored(every_version=True) == {"Mail": [("Go", "**Letter**\n\nDear Sam\n\nDone.")]}


def test_an_answer_gains_an_artifact_in_its_middle_but_never_loses_one(bring, stored):
    first, last = ({"type": "text", "text": text} for text in ("Here.", "Enjoy."))
    without = claude("Poem", {"text": "Go"}, {"content": [first, last]})
    bring(without)

    bring(claude("Poem", {"text": "Go"}, {"content": [first, tool_use("artifacts", content="Rain"), last]}))
    bring(without)

    assert stored(every_version=True) == {"Poem": [("Go", "Here.\n\nRain\n\nEnjoy.")]}
