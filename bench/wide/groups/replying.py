"""Sending, steering and branching in a chat of 10,000 turns. The model answers at once."""

from threading import Event

from bench.wide.stopwatch import LINEAR
from bench.wide.visit import FEW, SAMPLES, new_chat, new_key, newest_turn_id
from tests.servers import eventually
from tests.stand_in import CUT


def run(visit):
    path = visit.chat.path
    for number in range(SAMPLES):
        with visit.timing("send and answer"):
            turn = visit.send(path)
        with visit.timing("regenerate"):
            visit.post(f"{turn}/regenerate", key=new_key())
            visit.catch_up(path)
        with visit.timing("begin a chat"):
            visit.send(new_chat(), new=1)
        visit.submit("rename", f"{path}/settings", title=f"Plan {number}")
        visit.submit("accept its provider", f"{path}/recipient")
    for _ in range(FEW):
        _send_much(visit)
        _recover(visit, "retry")
        _recover(visit, "continue")
        _stop(visit)
    _branch(visit)


def _send_much(visit):
    pasted = visit.writer.lines(280 * visit.size)
    with visit.timing("send 180,000 characters", LINEAR):
        visit.send(new_chat(), pasted, new=1)
    visit.model.will(*visit.writer.markdown(10_000 * visit.size))
    with visit.timing("stream an answer of 100 kB", LINEAR):
        visit.send(new_chat(), new=1)


def _recover(visit, button):
    visit.model.will("To begin with,", CUT)
    turn = visit.send(visit.chat.path, status="failed")
    with visit.timing(button):
        visit.post(f"{turn}/{button}", key=new_key())
        visit.catch_up(visit.chat.path)


def _stop(visit):
    path = visit.chat.path
    visit.model.will("To begin with,", Event())
    visit.client.post(f"{path}/turns", data={"message": "Take your time", "key": new_key()})
    running = newest_turn_id(visit.get(path).text)
    waiting = newest_turn_id(visit.post(f"{path}/turns", message="And another thing", key=new_key()).text)
    visit.submit("take back a waiting message", f"{path}/turns/{waiting}/stop")
    visit.submit("put it in the box", f"{path}/turns/withdrawn/delete", withdrawn=waiting)
    eventually(lambda: not visit.model.scripts)
    with visit.timing("stop"):
        visit.post(f"{path}/turns/{running}/stop")
        visit.catch_up(path, "stopped")


def _branch(visit):
    path, middle = visit.chat.path, visit.middle
    with visit.timing("edit in the middle", LINEAR):
        visit.post(f"{middle}/edit", question="What if we began again?", key=new_key())
        edited = visit.catch_up(path)
    for turn in [middle, edited] * FEW:
        visit.submit("switch branches in the middle", f"{turn}/show", LINEAR)
    visit.read("open the other branch", f"{path}?turn={visit.middle_id}", LINEAR)
    visit.post(f"{middle}/show")
    visit.server.settle(0.5)
