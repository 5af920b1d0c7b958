"""Forgetting reaches what tools returned, and what the model wrote in its calls and code."""

from datetime import timedelta
from threading import Event

import pytest
from sqlalchemy import update

from database import now, rows_changed, writing
from models import Chat
from parts import ToolCall
from repeats.step_texts import written_in
from tests.scripted_tools import call
from tests.servers import eventually
from tests.stand_in import Call, Finish, RunCode

FACT = "The spare key is under the geranium"
SEARCH = Call("search_memory", {"since": "2020-01-01"})


@pytest.fixture
def app(start_app):
    """Without "About you", which could bring the fact by itself."""
    return start_app(about_tokens=0)


@pytest.fixture
def fact(ada):
    """A turn in another chat that only a tool brings, since "Hello" recalls nothing."""
    turn = ada.ask(FACT)
    ada.new_chat()
    return turn


def test_an_answer_that_repeats_what_a_tool_showed_it_is_withheld_until_that_returns(ada, fact, stand_in):
    stand_in.will(SEARCH)
    stand_in.will("Look under the geranium.")
    turn = ada.ask("Hello")
    assert "geranium" not in stand_in.requests[-2].text

    ada.post(f"{fact.url}/forget")
    ada.ask("Thanks")

    assert "geranium" not in stand_in.last.text
    listed = ada.open(turn.url).html.select_one(".given").text
    assert ("Forgotten" in listed, "geranium" in listed) == (True, False)

    ada.post(f"{fact.url}/unforget")
    ada.ask("Thanks")
    assert "Look under the geranium." in stand_in.last.text


@pytest.mark.parametrize(
    "hide", ["{turn}/forget", "{turn}/delete", "{chat}/delete", "{chat}/settings", "/settings"]
)
def test_continuing_reads_a_result_again(ada, fact, stand_in, hide):
    stand_in.will(SEARCH)
    stand_in.will("Well", Finish("MAX_TOKENS"))
    turn = ada.ask("Hello")
    assert FACT in stand_in.last.text

    ada.post(hide.format(turn=fact.url, chat=fact.page.url), data={"recall_on": "0"})
    turn.press("Continue")

    assert ada.settled().turns[0].status == "done"
    assert "geranium" not in stand_in.last.text
    assert "no longer available" in stand_in.last.text


@pytest.mark.both_databases
def test_what_is_forgotten_during_a_reply_is_in_none_of_its_later_rounds(ada, fact, stand_in):
    forgotten = Event()
    stand_in.will(SEARCH)
    stand_in.will(forgotten, "So, the geranium.", Call("search_memory", {"query": "geranium"}), SEARCH)
    stand_in.will(Call("search_memory", {"query": "tulips"}))
    stand_in.will("I do not know.")
    ada.send("Hello")
    eventually(lambda: stand_in.last.results)

    ada.post(f"{fact.url}/forget")
    forgotten.set()

    assert ada.settled().turns[0].status == "done"
    assert not any("geranium" in request.text for request in stand_in.requests[-2:])
    assert "tulips" in stand_in.last.text
    assert len(stand_in.last.results) == 4


def test_a_note_deleted_during_a_reply_is_still_traced_once_a_later_round_has_lacked_it(ada, stand_in):
    ada.post("/memory/notes", data={"text": FACT})
    deleted = Event()
    stand_in.will(deleted, Call("search_memory", {"query": "geranium"}))
    stand_in.will(Call("search_memory", {"query": "tulips"}))
    ada.send("Hello")
    eventually(lambda: stand_in.requests)

    ada.open("/memory").form("Delete").submit()
    deleted.set()

    assert "repeats something" in ada.settled().turns[0].text
    assert ["geranium" in request.text for request in stand_in.requests] == [True, False, False]


def test_an_answer_that_waited_a_day_for_its_click_is_traced_for_what_was_said_meanwhile(
    ada, app, stand_in, add_tool
):
    add_tool("look", asks=True)
    stand_in.will(call("keys"))
    paused = ada.ask("Hello")
    with app.app_context(), writing():
        rows_changed(update(Chat).values(active_at=now() - timedelta(days=1)))
    ada.post("/memory/notes", data={"text": FACT})
    stand_in.will("Look under the geranium.")
    paused.press("Allow")
    assert ada.settled().turns[0].status == "done"

    ada.open("/memory").form("Delete").submit()
    ada.ask("Thanks")

    assert "geranium" not in stand_in.last.text


def test_a_turn_that_is_itself_forgotten_gets_no_further_round(ada, stand_in):
    forgotten = Event()
    stand_in.will(forgotten, SEARCH)
    ada.send(FACT)
    eventually(lambda: stand_in.requests)

    ada.post(f"{ada.open().turns[0].url}/forget")
    forgotten.set()

    ada.settled()
    assert len(stand_in.requests) == 1


@pytest.mark.parametrize(
    "step",
    [Call("search_memory", {"query": "天竺葵"}), RunCode("print(where)", "天竺葵")],
    ids=["arguments", "code"],
)
def test_an_answer_whose_steps_repeat_something_forgotten_cannot_be_continued(ada, stand_in, step):
    fact = ada.ask("我的备用钥匙在天竺葵下面")
    ending = ["Well", Finish("MAX_TOKENS")]
    for script in [[step], ending] if isinstance(step, Call) else [[step, *ending]]:
        stand_in.will(*script)
    turn = ada.ask("Hello", code="1")

    ada.post(f"{fact.url}/forget")

    assert turn.form("Continue").submit().status_code == 409


def test_arguments_are_compared_as_they_read_and_not_as_they_are_escaped():
    call = ToolCall("1", "post", r'{"to": ["\u8239", {"body": "a\nb"}], "pin": 4471}')

    assert written_in([call]).split() == ["船", "a", "b", "4471"]


@pytest.mark.parametrize("click", ["Allow", "Deny"])
def test_a_waiting_call_that_repeats_something_forgotten_is_never_sent(ada, stand_in, add_tool, click):
    tool = add_tool("post", asks=True)
    fact = ada.ask(FACT)
    stand_in.will(Call("post", {"query": "geranium"}))
    turn = ada.ask("Hello")

    ada.post(f"{fact.url}/forget")
    assert turn.form(click).submit().status_code == 409
    turn.press("Stop")

    turn = ada.settled().turns[-1]
    assert (turn.status, tool.runs, len(stand_in.requests)) == ("stopped", [], 2)
    turn.press("Retry")
    assert ada.settled().turns[-1].status == "done"
    assert "geranium" not in stand_in.last.text
