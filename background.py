"""Work that runs beside requests without stalling the replies that share their worker."""

import logging
import sys
from collections.abc import Callable
from threading import Event, Thread
from typing import ParamSpec, TypeVar

from flask import Flask

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")


def off_loop(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Call `work` and wait for its result, on a native thread if gevent has made threads greenlets.

    `work` has no app context and must leave the database alone: gevent ties a socket to its thread.
    """
    monkey = sys.modules.get("gevent.monkey")
    if monkey is None or not monkey.is_module_patched("threading"):
        return work(*args, **kwargs)

    def outcome() -> tuple[T] | Exception:
        # gevent would print an exception that escaped, and its message may hold a user's text.
        try:
            return (work(*args, **kwargs),)
        except Exception as error:
            return error

    result: tuple[T] | Exception = sys.modules["gevent"].get_hub().threadpool.apply(outcome)
    if isinstance(result, Exception):
        raise result
    return result[0]


class PeriodicJob:
    """Runs `job` in an app context every `seconds`, the first time after `delay`, until closed."""

    def __init__(self, app: Flask, job: Callable[[], None], *, seconds: float, delay: float = 0) -> None:
        self._closed = Event()
        self._thread = Thread(target=self._run, args=(app, job, seconds, delay), daemon=True)
        self._thread.start()

    def _run(self, app: Flask, job: Callable[[], None], seconds: float, delay: float) -> None:
        failing = False
        while not self._closed.wait(delay):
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

    def close(self) -> None:
        self._closed.set()
        self._thread.join(5)
