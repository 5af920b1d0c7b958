import os
import signal

import psutil
import pytest

from commands import installation
from database import db
from models import Turn
from tests.remote import to_the_end, until
from tests.servers import eventually


def stored():
    with installation():
        return [(turn.status, turn.answer) for turn in db.session.query(Turn).order_by(Turn.id)]


def is_listening(worker_pid):
    """A worker closes its port once it has begun to stop."""
    return any(socket.status == psutil.CONN_LISTEN for socket in psutil.Process(worker_pid).net_connections())


@pytest.mark.both_databases
def test_after_a_crash_the_text_is_kept_and_waiting_questions_are_answered(serve, sign_in, stand_in, go_on):
    server = serve()
    ada = sign_in(server)
    stand_in.will("one two", go_on)
    ada.send("count")
    ada.send("and then?")
    eventually(lambda: stored()[0] == ("streaming", "one two"))

    os.kill(*server.worker_pids(), signal.SIGKILL)

    # No request is made: the new worker has to notice by itself.
    eventually(lambda: len(stand_in.requests) == 2, seconds=20)
    assert stand_in.last.messages == [("user", "count"), ("model", "one two"), ("user", "and then?")]
    turns = ada.on(server).settled().turns
    assert [(turn.status, turn.answer) for turn in turns] == [
        ("interrupted", "one two"),
        ("done", "Answer to: and then?"),
    ]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL], ids=lambda n: n.name)
def test_replies_finish_when_the_master_is_signalled(serve, sign_in, stand_in, go_on, number):
    server = serve(GUNICORN_CMD_ARGS="--keep-alive 0")
    watching = sign_in(server)
    away = watching.on(server)
    stand_in.will("watched ", go_on, "to the end")
    # This one outlasts the last request by more than gunicorn itself would wait.
    stand_in.will("unwatched ", go_on, 2.5, "to the end")
    stream = watching.tab().send("first")
    until(stream, "watched")
    away.send("second")
    eventually(lambda: len(stand_in.requests) == 2)
    (worker,) = server.worker_pids()
    assert is_listening(worker)

    server.signal(number)
    eventually(lambda: not is_listening(worker))
    go_on.set()

    assert to_the_end(stream).status == "done"
    eventually(lambda: stored() == [("done", "watched to the end"), ("done", "unwatched to the end")])


def test_a_question_that_waits_through_a_reload_is_answered_by_the_new_worker(
    serve, sign_in, stand_in, go_on
):
    server = serve()
    ada = sign_in(server)
    (old,) = server.worker_pids()
    stand_in.will("one ", go_on, "two")
    ada.send("count")
    ada.send("and then?")

    server.signal(signal.SIGHUP)
    eventually(lambda: len(server.worker_pids()) == 2 and not is_listening(old))
    go_on.set()

    assert [turn.answer for turn in ada.on(server).settled().turns] == ["one two", "Answer to: and then?"]
    eventually(lambda: server.output.count("outcome=done") == 2)
    by_old = [f"[{old}]" in line for line in server.output.splitlines() if "outcome=done" in line]
    assert by_old == [True, False]


@pytest.mark.parametrize(
    ("number", "arguments"),
    [(signal.SIGTERM, "--graceful-timeout 6"), (signal.SIGINT, "")],
    ids=["late", "ctrl-c"],
)
def test_a_reply_that_cannot_finish_is_saved(serve, sign_in, stand_in, go_on, number, arguments):
    server = serve(GUNICORN_CMD_ARGS=f"{arguments} --keep-alive 0")
    stand_in.will("one two", go_on)
    stream = sign_in(server).tab().send("count")
    until(stream, "two")

    server.signal(number)

    assert server.process.wait(20) == 0
    assert stored() == [("interrupted", "one two")]
    assert "ERROR" not in server.output
