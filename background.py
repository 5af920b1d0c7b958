"""Work that runs beside requests without stalling the replies that share their worker."""

import logging
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from threading import Event, Thread
from typing import TYPE_CHECKING, ParamSpec, TypeVar

from flask import Flask

if TYPE_CHECKING:
    from gevent.threadpool import ThreadPool

log = logging.getLogger(__name__)

MOST_OWN_THREADS = 1000
#: The lag at which a process counts as busy, and the longest that work which can wait then does.
BUSY_LAG, LONGEST_DEFERRAL = 0.01, 10

P = ParamSpec("P")
T = TypeVar("T")


def off_loop(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Call `work` and wait for its result, on a native thread if gevent has made threads greenlets.

    `work` has no app context and must leave the database alone: gevent ties a socket to its thread.
    """
    if not _threads_are_greenlets():
        return work(*args, **kwargs)
    return _apply(sys.modules["gevent"].get_hub().threadpool, partial(work, *args, **kwargs))


def off_loop_if(is_long: bool, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """For work that mostly takes a millisecond, which is less than a busy worker needs to change threads."""
    return off_loop(work, *args, **kwargs) if is_long else work(*args, **kwargs)


def on_own_thread(work: Callable[[], T]) -> T:
    """`off_loop` for work that may wait for long, and so must not hold one of the few shared threads."""
    if not _threads_are_greenlets():
        with ThreadPoolExecutor(1) as executor:
            return executor.submit(work).result()
    return _apply(_own_threads(), work)


@cache
def _own_threads() -> "ThreadPool":
    """It adds threads as they are needed and ends idle ones. A pool for each call would leak some 6 kB."""
    from gevent.threadpool import ThreadPool

    return ThreadPool(MOST_OWN_THREADS)


def _threads_are_greenlets() -> bool:
    monkey = sys.modules.get("gevent.monkey")
    return monkey is not None and monkey.is_module_patched("threading")


def _apply(pool: "ThreadPool", work: Callable[[], T]) -> T:
    def outcome() -> tuple[T] | Exception:
        # gevent would print an exception that escaped, and its message may hold a user's text.
        try:
            return (work(),)
        except Exception as error:
            return error

    result: tuple[T] | Exception = pool.apply(outcome)
    if isinstance(result, Exception):
        raise result
    return result[0]


class Lag:
    """How late this process's timers have lately been, as they are when it has more work than CPU."""

    #: The newest wait's share of the average, and the most that one wait counts for.
    WEIGHT, MOST_SECONDS = 0.05, 0.1
    FORGOTTEN_AFTER = 1.5

    def __init__(self) -> None:
        self._average = self._measured_at = 0.0

    @property
    def seconds(self) -> float:
        return self._average if time.monotonic() - self._measured_at < self.FORGOTTEN_AFTER else 0

    @property
    def is_busy(self) -> bool:
        return self.seconds > BUSY_LAG

    def wait(self, unless: Event, seconds: float) -> None:
        """Wait, and note how much longer than that it took."""
        due = time.monotonic() + seconds
        if not unless.wait(seconds):
            late = min(time.monotonic() - due, self.MOST_SECONDS)
            self._average = self.seconds + self.WEIGHT * (late - self.seconds)
            self._measured_at = time.monotonic()

    def defer_while_busy(self) -> None:
        """For indexing and the like. Call it holding no connection and no lock."""
        deadline = time.monotonic() + LONGEST_DEFERRAL
        while self.is_busy and time.monotonic() < deadline:
            time.sleep(0.2)


#: Measured by running replies, so it is 0 while there are none.
lag = Lag()


class PeriodicJob:
    """Runs `job` in an app context every `seconds`, the first time after `delay`, until closed."""

    def __init__(self, app: Flask, job: Callable[[], None], *, seconds: float, delay: float = 0) -> None:
        self._is_closed = False
        self._woken = Event()
        self._thread = Thread(target=self._run, args=(app, job, seconds, delay), daemon=True)
        self._thread.start()

    def _run(self, app: Flask, job: Callable[[], None], seconds: float, delay: float) -> None:
        failing = False
        while not self._is_closed:
            self._woken.wait(delay)
            self._woken.clear()
            if self._is_closed:
                return
            delay = seconds
            try:
                with app.app_context():
                    job()
                failing = False
            except Exception:
                # Once per outage is enough for the log.
                if not failing:
                    log.exception("%s failed and will be tried again", job.__qualname__)
                failing = True

    def run_now(self) -> None:
        """Or, if it is running, once more when it ends."""
        self._woken.set()

    def close(self) -> None:
        self._is_closed = True
        self._woken.set()
        self._thread.join(5)
