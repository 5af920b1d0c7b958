"""Editing, regenerating, moving between versions and deleting a turn."""

from pathlib import Path
from threading import Event

import pytest


@pytest.fixture
def app(start_app):
    return start_app(recall_tokens=0)


def edit(visitor, turn, text):
    visitor.open(f"{turn.url}/edit").form("Send as a new version").submit(question=text)
    return visitor.settled()


def asked(request):
    return [text for role, text in request.messages if role == "user"]


@pytest.mark.both_databases
def test_an_edit_keeps_the_old_branch_and_the_window_follows_the_one_shown(ada, stand_in):
    turns = [ada.ask(text) for text in ("a", "b", "c")]

    page = edit(ada, turns[1], "B")
    assert page.questions == ["a", "B"]
    assert "2/2" in page.turns[1].text
    assert asked(stand_in.last) == ["a", "B"]

    page.turns[1].press("Previous version")
    ada.ask("d")
    assert asked(stand_in.last) == ["a", "b", "c", "d"]

    ada.open().turns[1].press("Next version")
    assert ada.open().questions == ["a", "B"]


def test_regenerate_can_use_another_model_and_a_double_click_makes_one_version(ada, stand_in):
    turn = ada.ask("a")
    form = ada.open(turn.url).form("Regenerate with this model")

    form.submit(model="gemini:gemini-pro-latest")
    form.submit(model="gemini:gemini-pro-latest")

    (turn,) = ada.settled().turns
    assert "2/2" in turn.text
    assert stand_in.last.model == "gemini-pro-latest"
    assert "gemini-pro-latest" in ada.open(turn.url).text


@pytest.mark.both_databases
def test_an_edit_first_stops_what_is_running_and_waiting_and_keeps_their_text(ada, stand_in):
    stand_in.will("half", Event())
    ada.send("a")
    ada.send("b")
    first = ada.until(lambda page: page.turns[0].answer == "half").turns[0]

    edit(ada, first, "A").turns[0].press("Previous version")

    assert [(turn.question, turn.status, turn.answer) for turn in ada.open().turns] == [
        ("a", "stopped", "half"),
        ("b", "stopped", ""),
    ]


def test_finishing_does_not_move_the_branch(ada, stand_in):
    turn = ada.ask("a")
    stand_in.will(go_on := Event(), "second")
    turn.press("Regenerate")
    ada.open().turns[0].press("Previous version")

    go_on.set()
    ada.ask("b")

    assert stand_in.last.messages == [("user", "a"), ("model", "Answer to: a"), ("user", "b")]


@pytest.mark.both_databases
def test_a_tab_that_shows_another_branch_adds_to_that_branch(ada, stand_in):
    turn = ada.ask("a")
    stale = ada.open().composer
    edit(ada, turn, "A")

    stale.submit(message="b")

    assert ada.settled().questions == ["a", "b"]
    assert asked(stand_in.last) == ["a", "b"]


def test_a_link_to_another_version_shows_it_without_switching(ada):
    old = ada.ask("a")
    ada.ask("b")
    edit(ada, old, "A")

    assert ada.open(f"{ada.chat_url}?turn={old.id}").questions == ["a", "b"]
    assert ada.open().questions == ["A"]


@pytest.mark.both_databases
def test_a_deleted_turn_leaves_the_page_the_window_the_title_and_the_search(ada, stand_in):
    secret = ada.ask("password hunter2")
    ada.ask("b")

    ada.open(secret.url).form("Delete message and answer").submit()
    page = ada.ask("c").page

    assert page.questions == ["b", "c"]
    assert "hunter2" not in page.response.text + stand_in.last.text
    assert not ada.open("/search?q=hunter2").html.select("main a[href^='/c/']")


@pytest.mark.both_databases
def test_deleting_takes_every_wording_says_how_many_and_leaves_later_turns_later(ada, stand_in):
    stand_in.default = lambda _: ["Noted."]
    newer = edit(ada, ada.ask("My salary is 85000"), "My salary is 86000").turns[0]
    ada.ask("Is it raining?")
    details = ada.open(newer.url)
    assert "all 2 versions" in details.text

    details.form("Delete message and answer").submit()

    page = ada.open()
    assert page.questions == ["Is it raining?"]
    assert not page.html.select(".pager")
    assert "salary" not in page.response.text
    ada.new_chat()
    ada.ask("What is my salary?")
    assert "000" not in stand_in.last.text


@pytest.mark.both_databases
def test_what_followed_an_earlier_wording_carries_the_chat_on(ada):
    first = ada.ask("a")
    ada.ask("b")
    newer = edit(ada, first, "A").turns[0]

    ada.post(f"{newer.url}/delete")
    (later,) = ada.open().turns
    ada.post(f"{later.url}/delete")

    assert later.question == "b"
    assert ada.ask("anew").page.questions == ["anew"]


def test_a_deleted_turn_leaves_no_copy_in_the_data_folder(ada, environment):
    secret = ada.ask("password hunter2")
    ada.ask("b")

    ada.post(f"{secret.url}/delete")

    files = Path(environment["FORGETMENOT_DATA_DIR"]).glob("*.*")
    assert [file.name for file in files if b"hunter2" in file.read_bytes()] == []


def test_deleting_a_turn_takes_its_regenerations_too(ada, stand_in):
    url = ada.ask("password hunter2").url
    for _ in range(2):
        ada.post(f"{url}/regenerate")
        turn = ada.settled().turns[0]
    assert "3/3" in turn.text

    ada.post(f"{turn.url}/delete")
    ada.ask("next")

    assert stand_in.last.messages == [("user", "next")]


def test_a_version_that_is_refused_stops_nothing(ada, start_app, stand_in):
    ada = ada.on(start_app(messages_per_minute=2))
    first = ada.ask("a")
    stand_in.will(go_on := Event(), "done")
    ada.send("b")

    assert first.form("Regenerate").submit().status_code == 429
    go_on.set()

    assert [turn.status for turn in ada.settled().turns] == ["done", "done"]
