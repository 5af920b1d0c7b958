"""Running CPU-heavy work without stalling the replies that share a worker."""

import sys
from collections.abc import Callable
from typing import ParamSpec, TypeVar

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
