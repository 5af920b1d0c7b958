"""However a reply with tools ends, taking it up again runs no finished call twice."""

from threading import Event

import pytest
from sqlalchemy import select, update
from sqlalchemy.exc import OperationalError

from app import close_app
from database import db, writing
from models import Turn
from parts import ToolCall, ToolResult
from replies import checkpoints
from tests.scripted_tools import Gate, call, steps_in
from tests.servers import eventually
from tests.stand_in import CUT, Fail


@pytest.fixture
def without_checkpoints(monkeypatch):
    """Then only what the loop itself commits is stored, and a running reply has no heartbeat."""
    monkeypatch.setattr(checkpoints.Checkpoints, "save", lambda *_: None)


def stored_kinds(app):
    with app.app_context():
        return [type(part) for part in db.session.scalars(select(Turn)).one().parts]


def take_for_dead(app, visitor):
    """`visitor` is on another worker, which finds the heartbeat gone."""
    with app.app_context(), writing():
        db.session.execute(update(Turn).values(heartbeat=0))
    return visitor.until(lambda page: page.turns[-1].status == "interrupted").turns[-1]


@pytest.mark.both_databases
def test_a_call_is_stored_before_it_runs_and_its_result_before_it_is_heard(
    without_checkpoints, ada, app, stand_in, add_tool
):
    seen = []
    add_tool("look", lambda *_: seen.append(stored_kinds(app)) or "Found.")
    stand_in.will(call("x"))
    stand_in.default = lambda _: seen.append(stored_kinds(app)) or ["Here."]

    ada.ask("Look")

    assert seen == [[ToolCall], [ToolCall, ToolResult]]


def test_a_call_waits_for_a_database_that_is_away(without_checkpoints, ada, stand_in, add_tool, monkeypatch):
    commit, commits, outages = checkpoints.Checkpoints.commit, [], [OperationalError("", None, OSError())]

    def after_an_outage(*arguments):
        if outages:
            raise outages.pop()
        commits.append(commit(*arguments))

    monkeypatch.setattr(checkpoints.Checkpoints, "commit", after_an_outage)
    add_tool("look", lambda *_: "Committed." if commits else "Too early.")
    stand_in.will(call("x"))

    assert ada.ask("Look").status == "done"
    assert "Committed." in stand_in.last.results[0].text


@pytest.mark.slow
def test_after_a_crash_a_call_that_may_have_run_needs_a_click(
    without_checkpoints, ada, app, start_app, stand_in, add_tool
):
    look, pay = add_tool("look"), add_tool("pay", gate := Gate(), has_side_effects=True)
    stand_in.will(call("price"), call("the bill", "pay"))
    ada.send("Pay the bill")
    eventually(lambda: gate.reached.is_set() and ToolResult in stored_kinds(app))
    ada = ada.on(start_app())
    stand_in.will(call("the bill", "pay"))

    take_for_dead(app, ada).press("Continue")

    [turn] = ada.settled().turns
    found, in_doubt = stand_in.last.results
    assert "Found price." in found.text
    assert "may or may not have taken effect" in in_doubt.text
    assert turn.status == "paused"
    assert "could do the same thing twice" in turn.text
    assert (look.runs, pay.runs) == (["price"], ["the bill"])


@pytest.mark.slow
def test_a_worker_that_was_taken_for_dead_runs_no_more_calls(
    without_checkpoints, ada, app, start_app, stand_in, add_tool, caplog
):
    look = add_tool("look")
    stand_in.will(go_on := Event(), call("x"))
    ada.send("Look")
    take_for_dead(app, ada.on(start_app()))

    go_on.set()

    eventually(lambda: "outcome=interrupted" in caplog.text)
    assert (look.runs, len(stand_in.requests)) == ([], 1)


@pytest.mark.parametrize("button", ["Continue", "Retry"])
@pytest.mark.parametrize("ending", [[Fail("daily_quota")], ["Half an", CUT]], ids=["no text", "some text"])
def test_continue_and_retry_go_on_from_the_finished_calls(ada, stand_in, add_tool, button, ending):
    look = add_tool("look")
    stand_in.default = lambda request: [" answer."] if request.results else [call("x")]
    stand_in.will(call("x"))
    stand_in.will(*ending)

    ada.ask("Look").press(button)

    [turn] = ada.settled().turns
    goes_on = button == "Continue" and len(ending) > 1
    assert (turn.status, turn.answer) == ("done", "Half an answer." if goes_on else "answer.")
    assert (look.runs, steps_in(turn)) == (["x"], ["Used a tool x"])


def test_regenerate_starts_afresh(ada, stand_in, add_tool):
    add_tool("look")
    stand_in.will(call("x"))

    ada.ask("Look").press("Regenerate")

    assert steps_in(ada.settled().turns[0]) == []
    assert stand_in.last.messages == [("user", "Look")]


def test_retry_of_an_answer_that_repeats_something_forgotten_keeps_only_that_calls_were_made(
    ada, stand_in, add_tool
):
    told, look = ada.ask("My locker code is zebra 4417 quartz"), add_tool("look")
    stand_in.will(call("locker code zebra 4417 quartz"))
    stand_in.will(Fail("daily_quota"))
    ada.ask("Check my locker")
    ada.post(f"{told.url}/forget")

    ada.open().turns[1].press("Retry")

    assert ada.settled().turns[1].status == "done"
    assert (len(look.runs), len(stand_in.last.results)) == (1, 1)
    assert "zebra" not in str(stand_in.last.body)


@pytest.mark.parametrize("model", ["gemini-pro-latest", "qwen3:8b", "llama3.2"])
def test_another_model_goes_on_from_an_answer_that_a_restart_cut_off(
    ada, start_app, stand_in, add_tool, model
):
    stand_in.without_tools.add("llama3.2")
    look, _ = add_tool("look"), add_tool("slow", gate := Gate())
    stand_in.will(call("x"))
    stand_in.will(call("y", "slow"))
    ada.send("Look")
    assert gate.reached.wait(10)
    close_app(ada.app)
    ada = ada.on(start_app(OPENAI_BASE_URL=f"{stand_in.url}/v1"))
    provider = "gemini" if model.startswith("gemini") else "openai"
    ada.post(f"{ada.chat_url}/settings", data={"model": f"{provider}:{model}"})
    [turn] = ada.open().turns
    assert turn.status == "interrupted"

    turn.press("Retry")

    assert (ada.settled().turns[0].status, stand_in.last.model, look.runs) == ("done", model, ["x"])
    assert "Found x." in stand_in.last.text
