"""A separate project gives nothing out and takes nothing in."""

import re

import pytest

from tests.projects.steps import say, sent_with, set_separate
from tests.stand_in import Call

BOAT, ASK = "My boat is called Heron.", "What is my boat called?"


@pytest.fixture
def work(ada):
    return ada.new_project("Work", separate="1")


@pytest.fixture(params=["out", "in", "across"])
def sides(request, ada, work):
    """The projects of two chats that must know nothing of each other."""
    if request.param == "across":
        return work, ada.new_project("Club", separate="1")
    return (work, None) if request.param == "out" else (None, work)


@pytest.mark.parametrize(
    ("said", "asked"),
    [
        ("The harbour master wrote about the Heron mooring.", "Who wrote about the mooring?"),
        ("I am allergic to Heron feathers.", "Suggest a pillow"),
        ("Remember that the gate code is Heron.", "Hello"),
        ("Draft a letter about Heron.", "Where were we?"),
    ],
    ids=["recall", "about-you", "note", "recap"],
)
def test_memory_stays_on_its_side(ada, stand_in, sides, said, asked):
    own, other = sides
    say(ada, said, own)

    assert "Heron" not in sent_with(ada, stand_in, asked, other)
    assert "Heron" in sent_with(ada, stand_in, asked, own)


def test_an_ordinary_project_shares_memory_both_ways(ada, stand_in):
    project = ada.new_project()
    say(ada, BOAT, project)
    say(ada, "My horse is called Biscuit.")

    assert "Heron" in sent_with(ada, stand_in, ASK)
    assert "Biscuit" in sent_with(ada, stand_in, "What is my horse called?", project)


def test_standing_instructions_stay_out(ada, stand_in, work):
    ada.post("/settings", data={"instructions": "Call me Captain."})

    assert "Captain" not in sent_with(ada, stand_in, "Hello", work)
    assert "Captain" in sent_with(ada, stand_in, "Hello", ada.new_project("Home"))


def test_memory_tools_stay_on_their_side(ada, stand_in, sides):
    own, other = sides
    chat_id = say(ada, "The harbour master wrote about the Heron mooring.", own).removeprefix("/c/")

    for project, found in ((other, 0), (own, 3)):
        searches = Call("search_memory", {"query": "mooring"}), Call("search_memory", {"since": "2000-01-01"})
        stand_in.will(*searches, Call("read_chat", {"chat_id": chat_id}))
        stand_in.will("Done.")
        say(ada, "Look it up", project)
        assert sum("Heron" in text for _name, text, _is_error in stand_in.last.results) == found


def test_a_request_to_forget_finds_only_its_own_side(ada, sides):
    own, other = sides
    say(ada, BOAT, own)
    say(ada, f"Remember that {BOAT}", own)

    for project, is_listed in ((other, False), (own, True)):
        say(ada, "Forget that my boat is called Heron", project)
        assert bool(ada.open().html.select("form.forget [type=checkbox]")) is is_listed
        unsearched = "Only this project was searched" if project else "separate memory were not searched"
        assert unsearched in ada.open().html.select_one("form.forget").text


@pytest.mark.both_databases
def test_a_move_or_the_switch_takes_effect_at_once_on_every_worker(ada, start_app, stand_in, work):
    elsewhere = ada.on(start_app())
    url = say(ada, BOAT)

    def knows(project):
        return "Heron" in sent_with(elsewhere, stand_in, ASK, project)

    assert (knows(None), knows(work)) == (True, False)
    ada.move_chat(url, work)
    assert (knows(None), knows(work)) == (False, True)
    set_separate(ada, work, False)
    assert (knows(None), knows(work)) == (True, True)
    set_separate(ada, work, True)
    assert (knows(None), knows(work)) == (False, True)
    ada.move_chat(url, None)
    assert (knows(None), knows(work)) == (True, False)


def test_statements_that_must_be_ranked_follow_their_chat(start_app, ada, stand_in, work):
    ada = ada.on(start_app(about_tokens=40))
    url = say(
        ada,
        "I am allergic to peanuts. I live in Tromsø. I work as a nurse. I have two daughters. I am a vegan.",
    )

    def about(project):
        return "".join(
            re.findall(r"<about_user>\n.*", sent_with(ada, stand_in, "Any peanuts?", project), re.DOTALL)
        )

    say(ada, "I hate coriander. I love jazz. I own a red bicycle. I play the cello. I drink only tea.", work)
    assert "I am allergic" not in about(work)
    ada.move_chat(url, work)
    assert "I am allergic" in about(work).partition("</about_user>")[0]


def test_a_tab_left_open_does_not_undo_the_switch(ada, stand_in):
    project = ada.new_project()
    say(ada, BOAT, project)
    stale = ada.open(f"/p/{project}").form("Save")
    set_separate(ada, project, True)

    stale.submit(name="Renamed")

    assert "Heron" not in sent_with(ada, stand_in, ASK)


@pytest.mark.parametrize("moved", ["source", "repeat"])
def test_an_answer_that_repeats_the_other_side_is_withheld_until_they_meet_again(ada, stand_in, work, moved):
    chats = {"source": say(ada, BOAT)}
    stand_in.will("Your boat is called Heron.")
    chats["repeat"] = say(ada, ASK)

    ada.move_chat(chats[moved], work)
    assert "1 later answer repeats it" in ada.open().text
    ada.ask("Go on")
    assert "Heron" not in stand_in.last.text

    ada.move_chat(chats[moved], None)
    ada.ask("Go on")
    assert "Your boat is called Heron." in stand_in.last.text


def test_a_rewritten_note_stays_in_its_project_and_the_memory_page_names_it(ada, stand_in, work):
    say(ada, "Remember that the gate code is Heron.", work)
    say(ada, "I am allergic to peanuts.", work)
    field = ada.open("/memory").html.select_one("textarea[name^=note-]")["name"]

    ada.post("/memory/notes", data={field: "The gate code is Egret."})
    # A second tab, which still shows the first wording.
    ada.post("/memory/notes", data={field: "The gate code is Stork."})

    assert not re.search("Egret|Stork", sent_with(ada, stand_in, "Hello"))
    assert re.search("Egret.*Stork", sent_with(ada, stand_in, "Hello", work), re.DOTALL)
    assert [badge.text for badge in ada.open("/memory").html.select("main li .project")] == [
        "Work · Separate"
    ] * 3


def test_the_same_note_can_be_on_both_sides(ada, stand_in, work):
    for project in (None, work):
        say(ada, "Remember that the gate code is Heron.", project)

    assert all("Heron" in sent_with(ada, stand_in, "Hello", project) for project in (None, work))


def test_correcting_a_statement_leaves_its_twin_on_the_other_side(ada, stand_in, work):
    say(ada, "I am allergic to peanuts.")
    say(ada, "I am allergic to peanuts.", work)
    field = ada.open("/memory").html.select_one(f"textarea[name^=statement-][name$='{work}']")["name"]

    ada.post("/memory/notes", data={field: "I am allergic to latex."})
    say(ada, "I am allergic to peanuts.")

    assert "latex" not in sent_with(ada, stand_in, "Suggest a snack")
    assert "latex" in sent_with(ada, stand_in, "Suggest a snack", work)


def test_a_chat_that_moves_during_a_reply_loses_what_it_had_looked_up(ada, stand_in, work):
    say(ada, BOAT)
    mover = ada.on(ada.app)
    url = ada.new_chat()

    def move_and_search(_received):
        stand_in.default = lambda _: ["Done."]
        mover.move_chat(url, work)
        return [Call("search_memory", {"query": "my boat"})]

    stand_in.will(Call("search_memory", {"query": "boat"}))
    stand_in.default = move_and_search
    ada.ask("Look it up")

    assert ["Heron" in request.text for request in stand_in.requests[-2:]] == [True, False]
