"""Stopping, retrying and continuing, and every way that a model can fail."""

import re
from threading import Event

import pytest
from sqlalchemy import exc, update

from database import db, writing
from models import Turn
from providers.base import Fault
from replies import prompt
from replies.error_messages import EXPLANATIONS
from tests.servers import eventually
from tests.stand_in import CUT, Fail, Finish
from tests.visitor import HTMX


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr("replies.reply.RETRY_WAITS", (0.01, 0.01))


def streaming(visitor, stand_in, text):
    """A reply that has said `text` and gone silent, once that shows on the page."""
    stand_in.will(text, go_on := Event(), " and the rest")
    visitor.send("go")
    return visitor.until(lambda page: page.turns[-1].answer == text).turns[-1], go_on


def test_a_reply_finishes_with_nobody_watching(ada, stand_in):
    stand_in.will("1 ", nobody_watches := Event(), "2 ", "3")

    ada.open("/new").composer.submit(message="count", headers=HTMX).close()
    nobody_watches.set()

    assert ada.settled().turns[0].answer == "1 2 3"


@pytest.mark.both_databases
@pytest.mark.parametrize("elsewhere", [False, True])
def test_stop_keeps_the_text_and_ends_even_a_silent_request(ada, start_app, stand_in, elsewhere):
    turn, _ = streaming(ada, stand_in, "1 2 3 4 5 6 7")
    stopper = ada.on(start_app()) if elsewhere else ada

    stopper.post(f"{turn.url}/stop")

    turn = ada.open().turns[0]
    assert (turn.status, turn.answer) == ("stopped", "1 2 3 4 5 6 7")
    assert stand_in.last.hung_up.wait(5)


def test_stopping_a_reply_starts_the_next_question(ada, stand_in):
    turn, _ = streaming(ada, stand_in, "half")
    ada.send("next")

    turn.press("Stop")

    assert [turn.status for turn in ada.settled().turns] == ["stopped", "done"]


def test_a_notice_names_no_button_that_is_not_there(ada, stand_in):
    stand_in.will("half", CUT)
    ada.ask("one")

    cut = ada.ask("two").page.turns[0]

    assert "was cut" in cut.text
    assert not re.search("Continue|Retry", " ".join([cut.text, *map(str, EXPLANATIONS.values())]))


def test_continue_adds_to_the_same_answer(ada, stand_in):
    stand_in.will("One two", Finish("MAX_TOKENS"))
    turn = ada.ask("count")
    stand_in.will(" three")

    turn.press("Continue")

    assert [(turn.status, turn.answer) for turn in ada.settled().turns] == [("done", "One two three")]
    assert stand_in.last.messages[:2] == [("user", "count"), ("model", "One two")]
    ada.ask("thanks")
    assert stand_in.last.messages == [("user", "count"), ("model", "One two three"), ("user", "thanks")]


@pytest.mark.parametrize("said", [[], ["three words here"]])
def test_retry_adds_no_second_question_and_keeps_partial_text(ada, stand_in, quick_retries, said):
    stand_in.default = lambda _: [*said, Fail("overloaded")]
    failed = ada.ask("hello")
    assert (failed.status, failed.answer) == ("failed", "".join(said))
    stand_in.default = lambda _: ["Hi"]

    retry = failed.form("Retry")
    retry.submit()
    retry.submit()

    (turn,) = ada.settled().turns
    assert (turn.question, turn.answer) == ("hello", "Hi")
    assert stand_in.last.messages == [("user", "hello")]
    assert ("2/2" in turn.text) == bool(said)


def test_only_the_last_turn_can_be_continued(ada, stand_in):
    stand_in.will("half", CUT)
    cut = ada.ask("one")
    ada.ask("two")

    assert cut.form("Continue").submit().status_code == 409


@pytest.mark.parametrize(
    ("steps", "words", "requests"),
    [
        ([Fail("bad_key")], "API key", 1),
        ([Fail("region")], "region", 1),
        ([Fail("model_gone")], "retired", 1),
        ([Fail("minute_quota", retry_after=0)], "per minute", 3),
        ([Fail("minute_quota", retry_after=90)], "per minute", 1),
        ([Fail("daily_quota", retry_after=0)], "daily quota", 1),
        ([Fail("overloaded")], "overloaded", 3),
        (["half", Fail("overloaded")], "overloaded", 1),
        ([Fail("blocked")], "blocked", 1),
        (["half", Finish("SAFETY")], "safety filter", 1),
        ([Finish("MAX_TOKENS")], "length limit", 1),
        ([], "empty answer", 1),
        (["half", CUT], "was cut", 1),
        (["half", Finish(None)], "was cut", 1),
        ([5], "in time", 1),
    ],
)
def test_each_failure_says_what_to_do_and_spoils_nothing(
    ada, start_app, stand_in, quick_retries, caplog, steps, words, requests
):
    if steps == [5]:
        ada = ada.on(start_app(model_timeout=1.5))
    usual, stand_in.default = stand_in.default, lambda _: steps

    turn = ada.ask("hello")

    assert turn.status == "failed"
    assert words in turn.text
    assert len(stand_in.requests) == requests
    assert "key-for-the-stand-in" not in turn.page.response.text + caplog.text
    stand_in.default = usual
    assert ada.ask("again").status == "done"


def test_every_fault_has_a_message_of_its_own():
    assert len({str(EXPLANATIONS[fault]) for fault in Fault}) == len(Fault)


def test_a_passing_fault_is_retried_after_the_wait_that_the_service_asks_for(ada, stand_in):
    stand_in.will(Fail("minute_quota", retry_after=2))

    events = ada.open("/new").composer.submit(message="hi", headers=HTMX).text

    first, second = stand_in.requests
    assert second.at - first.at >= 2
    assert "Trying again in 2 s" in events
    assert ada.open("/").turns[0].status == "done"


def test_a_reply_waits_for_a_swamped_database_instead_of_failing(ada, monkeypatch):
    build = prompt.build

    def fail_once(*_):
        monkeypatch.setattr(prompt, "build", build)
        raise exc.TimeoutError

    monkeypatch.setattr(prompt, "build", fail_once)

    assert ada.ask("hello").answer == "Answer to: hello"


@pytest.mark.both_databases
def test_renaming_and_pinning_during_replies_loses_nothing(ada, stand_in):
    stand_in.default = lambda _: ["a", 0.01, "b", 0.01, "c"]
    for n in range(10):
        ada.send(f"q{n}")
        for _ in range(5):
            ada.post(f"{ada.chat_url}/settings", data={"title": f"t{n}", "pinned": n % 2})

    page = ada.settled()

    assert [(turn.question, turn.answer) for turn in page.turns] == [(f"q{n}", "abc") for n in range(10)]
    assert page.chat_list == ["Pinned", "t9"]
    assert len(stand_in.last.messages) == 19


@pytest.fixture
def cut_off(ada, app, start_app, stand_in, monkeypatch):
    """A reply that another worker has taken for dead, although its own still runs."""
    turn, go_on = streaming(ada, stand_in, "half")
    other = ada.on(start_app())
    other.until(lambda page: page.turns[0].answer == "half")
    unsaved = []
    monkeypatch.setattr("replies.checkpoints.Checkpoints.save", lambda _, replies: unsaved.extend(replies))
    # Once a checkpoint has been missed, no earlier one can still be writing a heartbeat.
    eventually(lambda: unsaved)
    with app.app_context(), writing():
        db.session.execute(update(Turn).values(heartbeat=0))
    turn = other.until(lambda page: page.turns[0].status == "interrupted").turns[0]
    return turn, go_on


def test_a_worker_that_was_only_cut_off_still_saves_its_answer(ada, cut_off):
    _, go_on = cut_off

    go_on.set()

    assert ada.until(lambda page: page.turns[0].status == "done").turns[0].answer == "half and the rest"


def test_but_not_once_someone_has_continued_it(ada, app, stand_in, cut_off, caplog):
    turn, go_on = cut_off
    stand_in.will(" anew")
    turn.press("Continue")
    ada.settled()

    go_on.set()
    eventually(lambda: caplog.text.count("outcome=done") == 2)

    assert ada.open().turns[0].answer == "half anew"


def test_one_log_line_tells_how_a_reply_went_and_holds_no_text(ada, caplog):
    ada.ask("my secret")

    line = eventually(lambda: next((line for line in caplog.messages if line.startswith("reply ")), None))

    assert "outcome=done" in line
    assert "first_word=" in line
    assert "tokens_out=None" not in line
    assert "secret" not in caplog.text
