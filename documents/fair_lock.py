"""Bounds the memory that work on files takes, without letting one user's files keep another's waiting."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock, Semaphore
from weakref import WeakValueDictionary


class FairLock:
    """Has one holder at a time. Each user has one place in its queue, however many requests they make."""

    def __init__(self) -> None:
        self._shared = Lock()
        self._guard = Lock()
        self._places: WeakValueDictionary[int, Semaphore] = WeakValueDictionary()

    @contextmanager
    def held_for(self, user_id: int) -> Iterator[None]:
        with self._guard:
            place = self._places.setdefault(user_id, Semaphore())
        with place, self._shared:
            yield
