"""An imported chat is a chat like any other, and importing again adds only what is new."""

import pytest

from tests.transfer.exports import activity, ai_studio, chatgpt, chatgpt_tree, node


@pytest.mark.parametrize(
    "roles",
    [
        ("user", "user", "assistant"),
        ("assistant", "user", "assistant"),
        ("user", "assistant", "user"),
        ("user",),
    ],
)
def test_whatever_its_shape_an_imported_chat_can_be_continued(ada, bring, stand_in, roles):
    bring(chatgpt("Odd", "plum", "pear", "fig", roles=roles))
    ada.chat_url = "/"
    assert stand_in.requests == []

    assert ada.ask("And now?").status == "done"

    said = " ".join(text for _, text in stand_in.last.messages)
    assert said.index("plum") < said.index("pear") < said.index("fig") < said.index("And now?")


def test_imported_chats_are_found_and_recalled(ada, bring, stand_in):
    assert "Heron" not in ada.open("/search?q=sailboat").text
    bring([chatgpt("Boats", "My sailboat is called Heron", "A fine name.")])

    ada.new_chat()
    ada.ask("What is my sailboat called?")

    assert "Heron" in stand_in.last.text
    assert "Heron" in ada.open("/search?q=sailboat").text


@pytest.mark.both_databases
def test_the_same_file_again_adds_nothing_and_a_later_one_only_what_is_new(bring, stored):
    first = [chatgpt("Same", "a", "b"), chatgpt("Longer", "c", "d"), chatgpt("Waiting", "e")]
    later = [
        first[0],
        chatgpt("Longer", "c", "d", "f", "g"),
        chatgpt("Waiting", "e", "h"),
        chatgpt("New", "i"),
    ]
    bring(first)

    again, then, older = bring(first), bring(later), bring(first)

    for report in (again, older):
        assert (report.new_chats, report.known_chats, report.new_turns, report.known_turns) == (0, 3, 0, 3)
    assert (then.new_chats, then.extended_chats, then.known_chats) == (1, 2, 1)
    assert (then.new_turns, then.extended_turns, then.known_turns) == (2, 1, 2)
    assert stored() == stored(every_version=True)
    assert stored() == {
        "Same": [("a", "b")],
        "Longer": [("c", "d"), ("f", "g")],
        "Waiting": [("e", "h")],
        "New": [("i", "")],
    }


def test_two_people_can_import_the_same_file(bo, bring, stored):
    for name in ("ada", "bo"):
        assert bring(chatgpt("Tea", "a", "b"), user=name).new_chats == 1

    assert stored("ada") == stored("bo") == {"Tea": [("a", "b")]}


def test_a_chat_listed_twice_is_one_chat(bring, stored):
    bring([chatgpt("Tea", "a", "b"), chatgpt("Tea", "a", "b", "c", "d")])

    assert stored() == {"Tea": [("a", "b"), ("c", "d")]}


def test_a_later_export_leaves_the_branch_that_the_user_carried_on_and_reaches_its_window(
    ada, bring, stored, stand_in
):
    bring(chatgpt("Tea", "Green?"))
    ada.chat_url = "/"
    ada.ask("Hello?")

    bring(chatgpt("Tea", "Green?", "Sencha.", "Elsewhere", "Indeed."))
    ada.ask("Still there?")

    assert [question for question, _ in stored()["Tea"]] == ["Green?", "Hello?", "Still there?"]
    assert ("Elsewhere", "Indeed.") in stored(every_version=True)["Tea"]
    assert stand_in.last.messages[:2] == [("user", "Green?"), ("model", "Sencha.")]


def test_an_answer_got_here_is_not_replaced_by_one_that_arrived_there(ada, bring, stored):
    bring(chatgpt("Tea", "Green?"))
    ada.open("/").turns[0].press("Retry")
    ada.settled()

    bring(chatgpt("Tea", "Green?", "Yes."))

    assert stored(every_version=True) == {"Tea": [("Green?", "Answer to: Green?"), ("Green?", "Yes.")]}
    assert bring(chatgpt("Tea", "Green?", "Yes.")).known_chats == 1


def test_a_later_regeneration_becomes_the_current_version(bring, stored):
    question, answer = node("q", "root", "user", "Green?"), node("a", "q", "assistant", "Yes.")
    bring(chatgpt_tree("Tea", question, answer))

    bring(chatgpt_tree("Tea", question, answer, node("b", "q", "assistant", "No."), current="b"))

    assert stored() == {"Tea": [("Green?", "No.")]}
    assert len(stored(every_version=True)["Tea"]) == 2


def test_a_message_edited_in_ai_studio_becomes_a_version(bring, stored):
    bring(ai_studio("a", "b", "c", "d"), name="Notes")

    report = bring(ai_studio("a", "b", "C", "D"), name="Notes")

    assert stored() == {"Notes": [("a", "b"), ("C", "D")]}
    assert (report.known_turns, report.new_turns) == (1, 1)


def test_a_takeout_whose_old_prompts_have_expired_carries_the_chat_on(bring, stored):
    bring([activity("Prompted Go on", "01T10:00:00", "<p>One</p>", chat="ab12")])

    bring([activity("Prompted Go on", "20T10:00:07", "<p>Two</p>", chat="ab12")])

    assert stored() == {"Go on": [("Go on", "One"), ("Go on", "Two")]}


@pytest.mark.both_databases
def test_half_a_surrogate_pair_is_marked_and_the_chat_opens_exports_and_continues(ada, bring):
    bring(chatgpt("𠮷野家 🦊" + "长" * 600, "cut \ud83e", "长" * 22_000))
    ada.chat_url = ada.open("/").url

    ada.ask("Go on")

    first = ada.open().turns[0]
    assert (first.question, first.answer) == ("cut \ufffd", "长" * 22_000)
    chat_url = ada.open().composer.action.removesuffix("/turns")
    assert ada.get(f"{chat_url}/export?format=json").json["turns"][0]["question"] == "cut \ufffd"
