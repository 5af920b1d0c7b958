"""A worker with more work than CPU puts new replies ahead of running ones, and both ahead of indexing."""

from threading import Event
from types import SimpleNamespace

import pytest

from background import Lag
from parts import Text, Thought
from recall.extension import current_recall
from replies import pacing
from tests.servers import eventually


class Clock:
    """Time that passes only when told to. Each wait on it ends `lateness` after it should."""

    def __init__(self):
        self.now, self.lateness, self.waits = 100.0, 0, []

    def wait(self, seconds):
        self.waits.append(seconds)
        self.sleep(seconds + self.lateness)
        return False

    def sleep(self, seconds):
        self.now += seconds


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    for module in "background", "replies.pacing":
        monkeypatch.setattr(f"{module}.time", SimpleNamespace(monotonic=lambda: clock.now, sleep=clock.sleep))
    monkeypatch.setattr("background.BUSY_LAG", 0.01)
    monkeypatch.setattr(pacing, "lag", Lag())
    return clock


def show_frames(clock, count, lateness):
    clock.lateness = lateness
    for _ in range(count):
        pacing.wait_a_frame(unless=clock)


def test_frames_lengthen_while_timers_are_late_and_shorten_again(clock):
    show_frames(clock, 50, lateness=0.001)
    assert (pacing.frame_seconds(), pacing.lag.is_busy) == (0.06, False)

    show_frames(clock, 50, lateness=0.05)
    assert (pacing.frame_seconds(), pacing.lag.is_busy) == (1, True)

    show_frames(clock, 100, lateness=0.001)
    assert (pacing.frame_seconds(), pacing.lag.is_busy) == (0.06, False)


def test_one_long_stall_does_not_make_a_worker_busy(clock):
    show_frames(clock, 1, lateness=30)

    assert (pacing.frame_seconds(), pacing.lag.is_busy) == (pytest.approx(0.06), False)


def test_deferred_work_goes_on_when_the_replies_have_ended_or_after_ten_seconds(clock, monkeypatch):
    def seconds_deferred():
        began = clock.now
        pacing.lag.defer_while_busy()
        return round(clock.now - began)

    assert seconds_deferred() == 0
    show_frames(clock, 50, lateness=0.05)
    assert seconds_deferred() == 2
    monkeypatch.setattr(Lag, "is_busy", True)
    assert seconds_deferred() == 10


@pytest.mark.parametrize(
    ("kind", "count", "seconds_apart", "is_paced"),
    [(Text, 100, 0.02, True), (Text, 20, 0.02, False), (Text, 25, 0.2, False), (Thought, 100, 0.02, False)],
    ids=["quick", "short", "slow", "before the first word"],
)
def test_only_text_that_outruns_the_frames_is_left_to_gather(clock, kind, count, seconds_apart, is_paced):
    sent, began = [kind(f"{number} ") for number in range(count)], clock.now

    def stream():
        for number, event in enumerate(sent):
            clock.now = max(clock.now, began + number * seconds_apart)
            yield event

    assert list(pacing.by_frames(stream(), clock)) == sent
    assert bool(clock.waits) == is_paced
    assert clock.now - began <= count * seconds_apart + 0.06


@pytest.mark.parametrize("seconds_to_read", [0.0015, 0.005])
@pytest.mark.parametrize("lateness", [0, 0.05], ids=["idle", "busy"])
def test_a_slow_machine_does_not_fall_behind_the_model(clock, seconds_to_read, lateness):
    show_frames(clock, 50, lateness)
    began, clock.waits = clock.now, []

    def stream():
        for number in range(500):
            clock.now = max(clock.now, began + number * 0.02) + seconds_to_read
            yield Text("word ")

    assert len(list(pacing.by_frames(stream(), clock))) == 500
    assert clock.waits
    assert clock.now - began < 500 * 0.02 + 1.5


def test_a_turn_is_indexed_as_it_ends_unless_the_worker_is_busy(monkeypatch, request):
    monkeypatch.setattr("recall.extension.POLL_SECONDS", 1000)
    ada, is_free, is_waiting = request.getfixturevalue("ada"), Event(), Event()
    monkeypatch.setattr(Lag, "defer_while_busy", lambda _: is_waiting.set() or is_free.wait())

    def indexed_turns():
        with ada.app.app_context(), current_recall().indexes.reopen(1) as index:
            return sum(segment.last_turn > 0 for segment in index.segments)

    ada.ask("Which plan did I choose?")
    assert is_waiting.wait(5)
    assert indexed_turns() == 0

    is_free.set()
    eventually(indexed_turns)
