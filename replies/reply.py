"""One running reply: its talk with the model, and its text so far for whoever is watching."""

import logging
import math
import time
from contextlib import closing
from dataclasses import replace
from threading import Condition, Event
from typing import Literal, NamedTuple

from sqlalchemy import bindparam, select
from sqlalchemy.orm import joinedload

from database import OUTAGES, db, release_connection
from models import Chat, Turn
from parts import Text, Thought
from providers import catalogue
from providers.base import (
    Cancellation,
    Downloading,
    Fault,
    Model,
    ProviderError,
    StreamEvent,
    TextWasThought,
    TokenUsage,
)
from replies import prompt
from replies.answer import Answer
from replies.capacity import MOST_OVERFLOWS, Capacity

log = logging.getLogger(__name__)

RETRY_WAITS = (1, 2, 4, 6, 7)
LONGEST_RETRYING = 60
EVENTS_BETWEEN_YIELDS = 50

_ASKED = select(Turn).filter_by(id=bindparam("turn")).options(joinedload(Turn.chat).joinedload(Chat.user))


class Activity(NamedTuple):
    kind: Literal["thinking", "writing", "retrying", "downloading", "unsaved"]
    #: Seconds until the next try, or percent downloaded.
    amount: int = 0


WRITING = Activity("writing")
THINKING = Activity("thinking")


class Reply:
    def __init__(self, turn: Turn) -> None:
        self.turn_id, self.chat_id, self.claim = turn.id, turn.chat_id, turn.claim
        self.model = catalogue().find(turn.model)
        # The provider may have been removed or changed while the question waited.
        self._may_send = self.model.provider.recipient == turn.provider and catalogue().offers(
            turn.model or ""
        )
        self.prompt: prompt.Prompt | None = None
        self.usage = TokenUsage(None, None, None)
        self.fault: Fault | None = None
        self.fault_detail: str | None = None
        self.activity = THINKING
        self.started = time.monotonic()
        self.first_word: float | None = None
        self.cancellation = Cancellation()
        #: Set once the outcome is committed, or can no longer be.
        self.ended = Event()
        self.saved_prompt: prompt.Prompt | None = None
        self.answer = Answer(turn.parts if turn.answer else ())
        self.saved_revision = self.answer.revision
        self._changed = Condition()

    @property
    def text(self) -> str:
        return self.answer.text

    def wait(self, length: int, activity: Activity | None, timeout: float) -> None:
        """Block until there is something new for a watcher who has seen `length` characters."""
        with self._changed:
            self._changed.wait_for(
                lambda: self.answer.length != length or self.activity != activity or self.ended.is_set(),
                timeout,
            )

    def announce(self, activity: Activity) -> None:
        with self._changed:
            self.activity = activity
            self._changed.notify_all()

    def end(self) -> None:
        self.ended.set()
        self.announce(self.activity)

    def generate(self) -> None:
        """Talk to the model until it finishes or the user hangs up. Raises `ProviderError`."""
        if not self._may_send:
            raise ProviderError(Fault.PROVIDER_CHANGED)
        model, waits, waited = self.model, list(RETRY_WAITS), 0.0
        capacity, overflows = None, 0
        while not self.cancellation.is_set():
            asked = None
            try:
                model = model.provider.prepare(model, self.cancellation)
                # Each attempt has a fresh prompt, in case something was forgotten or deleted during the wait.
                if asked := self._build_prompt(model, capacity):
                    self._stream(asked)
                return
            except ProviderError as error:
                if self.first_word:
                    raise
                if error.fault is Fault.NO_IMAGES and asked and model.media_types and not _has_image(asked):
                    # Images from earlier in the chat must not make every later message fail.
                    model = replace(model, media_types=frozenset())
                    catalogue().correct(model)
                    continue
                if error.fault is Fault.TOO_LONG and asked and asked.has_memory:
                    # Memory makes way. Only a message that was refused on its own is called too long.
                    overflows += 1
                    capacity = asked.after(error.overflow) if overflows < MOST_OVERFLOWS else Capacity(0)
                    continue
                if not (error.retryable and waits):
                    raise
                wait = max(waits.pop(0), error.retry_after or 0)
                if (waited := waited + wait) > LONGEST_RETRYING:
                    raise
            self._count_down(wait)

    def _build_prompt(self, model: Model, capacity: Capacity | None) -> prompt.Prompt | None:
        """Waits for a database that is away or swamped. None if the turn was deleted or stopped."""
        while not self.cancellation.is_set():
            # Rows that an earlier attempt read may have changed since.
            db.session.expunge_all()
            try:
                turn = db.session.scalar(_ASKED, {"turn": self.turn_id})
                return prompt.build(turn, model, capacity) if turn else None
            except OUTAGES:
                log.warning("Reply %s is waiting for the database", self.turn_id)
            finally:
                release_connection()
            self.cancellation.wait(1)
        return None

    def _count_down(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0 and not self.cancellation.is_set():
            self.announce(Activity("retrying", math.ceil(left)))
            self.cancellation.wait(min(left, 1))
        self.announce(THINKING)

    def _stream(self, asked: prompt.Prompt) -> None:
        # The thoughts of an attempt that failed led to no answer.
        self.answer.take_back()
        self.prompt = asked
        try:
            with closing(self.model.provider.stream(asked.request, self.cancellation)) as events:
                for count, event in enumerate(events, start=1):
                    if self.cancellation.is_set():
                        return
                    self._handle(event)
                    if count % EVENTS_BETWEEN_YIELDS == 0:
                        _let_others_run()
        finally:
            self.prompt = asked.measured(self.usage.tokens_in)
        if not self.first_word and not self.cancellation.is_set():
            raise ProviderError(Fault.EMPTY)

    def _handle(self, event: StreamEvent) -> None:
        match event:
            case Text():
                self.answer.add(event)
                self.announce(WRITING)
                if not self.first_word and event.text.strip():
                    self.first_word = time.monotonic()
                    _let_others_run()
            case Thought():
                self.answer.add(event)
                self.announce(THINKING)
            case TextWasThought():
                self.first_word = None
                self._handle(Thought(self.answer.take_back()))
            case Downloading(percent):
                self.announce(Activity("downloading", percent))
            case TokenUsage():
                self.usage = event


def _has_image(asked: prompt.Prompt) -> bool:
    return any(file.media_type.startswith("image/") for file in asked.new_files)


def _let_others_run() -> None:
    """Under gevent, reading never yields while data is waiting, so the first word would wait for the last."""
    time.sleep(0.001)
