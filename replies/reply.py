"""One running reply: its talk with the model, and its text so far for whoever is watching."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from threading import Condition, Event
from typing import Literal, NamedTuple, TypeVar

from sqlalchemy import bindparam, select
from sqlalchemy.orm import joinedload

import tools
from database import OUTAGES, db, release_connection
from models import Chat, Turn
from parts import Code, CodeOutput, Text, Thought, ToolCall
from providers import catalogue
from providers.base import (
    Cancellation,
    Downloading,
    Fault,
    ImageData,
    ProviderError,
    StreamEvent,
    TextWasThought,
    TokenUsage,
)
from replies import generated_images, prompt, steps, tool_loop
from replies.answer import Answer
from replies.capacity import MOST_OVERFLOWS, Capacity
from replies.tool_calls import ARGUMENT_CHARACTERS
from replies.tool_loop import CALLS_PER_ROUND, ToolUse
from tools.base import Caller, Tool

T = TypeVar("T")

log = logging.getLogger(__name__)

RETRY_WAITS = (1, 2, 4, 6, 7)
LONGEST_RETRYING = 60
EVENTS_BETWEEN_YIELDS = 50
#: A model is told that its calls past the limit did not run. Those far past it are dropped.
CALLS_KEPT_PER_ROUND = 2 * CALLS_PER_ROUND
#: What the columns hold.
MOST_TOKENS = 2**31 - 1
NO_USAGE = TokenUsage(None, None, None)

_ASKED = select(Turn).filter_by(id=bindparam("turn")).options(joinedload(Turn.chat).joinedload(Chat.user))


class Activity(NamedTuple):
    kind: Literal["thinking", "writing", "calling", "retrying", "downloading", "unsaved"]
    #: Seconds until the next try, or percent downloaded.
    amount: int = 0


WRITING = Activity("writing")
THINKING = Activity("thinking")
CALLING = Activity("calling")


class Reply:
    """The `tool_loop.LoopHost` for a stored turn."""

    def __init__(self, turn: Turn, save: Callable[["Reply"], None]) -> None:
        self.turn_id, self.chat_id, self.claim = turn.id, turn.chat_id, turn.claim
        self.model = catalogue().find(turn.model)
        # The provider may have been removed or changed while the question waited.
        self._may_send = self.model.provider.recipient == turn.provider and catalogue().offers(
            turn.model or ""
        )
        self.prompt: prompt.Prompt | None = None
        self.caller = Caller(turn.chat.user_id, self.model.provider.recipient, turn.chat_id, turn.id)
        #: Summed over its requests.
        self.usage = NO_USAGE
        self.fault: Fault | None = None
        self.fault_detail: str | None = None
        self.activity = THINKING
        self.started = time.monotonic()
        self.first_word: float | None = None
        self.cancellation = Cancellation()
        #: Set once the outcome is committed, or can no longer be.
        self.ended = Event()
        self.saved_prompt: prompt.Prompt | None = None
        #: Another worker has marked the turn as interrupted, so no more of its calls can be committed.
        self.was_given_up = False
        has_steps = bool(steps.steps_of(turn.parts))
        self.answer = Answer(turn.parts if turn.answer or has_steps else ())
        #: What its steps cost before a click or an interruption.
        self.earlier_usage = TokenUsage(None, turn.tokens_in, turn.tokens_out) if has_steps else NO_USAGE
        self.saved_revision = self.answer.revision
        self._save = save
        #: The model as the last request found it, and what that request showed of its capacity.
        self._prepared = self.model
        self._capacity: Capacity | None = None
        #: Whether the request in progress has added anything that stays.
        self._has_said_something = False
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
        """Until the model finishes, a call needs a click, or the user hangs up. Raises `ProviderError`."""
        if not self._may_send:
            raise ProviderError(Fault.PROVIDER_CHANGED)
        tool_loop.run(self)

    def ask_model(self, tool_use: ToolUse) -> None:
        """A request that fails before it has said anything is tried again."""
        waits, waited, overflows = list(RETRY_WAITS), 0.0, 0
        self._has_said_something = False
        self.announce(THINKING)
        while not self.cancellation.is_set():
            asked = None
            try:
                model = self._prepared = self.model.provider.prepare(self._prepared, self.cancellation)
                # Each attempt has a fresh prompt, in case something was forgotten or deleted meanwhile.
                if asked := self._with_turn(lambda turn: self._build_prompt(turn, tool_use)):
                    self._stream(asked, tool_use)
                return
            except ProviderError as error:
                if self._has_said_something:
                    raise
                if error.fault is Fault.NO_IMAGES and asked and model.media_types and not _has_image(asked):
                    # Images from earlier in the chat must not make every later message fail.
                    self._prepared = replace(model, media_types=frozenset())
                    catalogue().correct(self._prepared)
                    continue
                if (
                    error.fault is Fault.TOO_LONG
                    and asked
                    and asked.has_memory
                    and overflows < MOST_OVERFLOWS
                ):
                    # Memory makes way. Only a message that was refused on its own is called too long.
                    overflows += 1
                    self._capacity = (
                        asked.after(error.overflow) if overflows < MOST_OVERFLOWS else Capacity(0)
                    )
                    continue
                if not (error.retryable and waits):
                    raise
                wait = max(waits.pop(0), error.retry_after or 0)
                if (waited := waited + wait) > LONGEST_RETRYING:
                    raise
            self._count_down(wait)

    def find_tools(self) -> Sequence[Tool]:
        if self.prompt is not self.saved_prompt:
            # A tool's own check of a call may go by what the model was given.
            self._despite_outages(lambda: self._save(self))
        return self._with_turn(lambda _: tools.available(self.caller)) or ()

    def commit(self) -> None:
        release_connection()
        self._despite_outages(lambda: self._save(self))
        self.announce(CALLING)

    def _despite_outages(self, work: Callable[[], T]) -> T | None:
        """Waits for a database that is away or swamped. None if the reply is stopped first."""
        while not self.cancellation.is_set():
            try:
                return work()
            except OUTAGES:
                log.warning("Reply %s is waiting for the database", self.turn_id)
            finally:
                release_connection()
            self.cancellation.wait(1)
        return None

    def _with_turn(self, work: Callable[[Turn], T]) -> T | None:
        """Hangs up if the turn has been deleted, or its question forgotten since its steps were taken."""

        def afresh() -> T | None:
            # Rows that were read earlier may have changed since.
            db.session.expunge_all()
            turn = db.session.scalar(_ASKED, {"turn": self.turn_id})
            if turn is None or (turn.forgotten and self.answer.parts):
                self.cancellation.set()
                return None
            return work(turn)

        return self._despite_outages(afresh)

    def _build_prompt(self, turn: Turn, tool_use: ToolUse) -> prompt.Prompt:
        # The thoughts of an attempt that failed led to no answer.
        self.answer.take_back()
        so_far = prompt.AnswerSoFar(self.answer.parts, tool_use)
        return prompt.build(turn, self._prepared, self._capacity, so_far)

    def _count_down(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0 and not self.cancellation.is_set():
            self.announce(Activity("retrying", math.ceil(left)))
            self.cancellation.wait(min(left, 1))
        self.announce(THINKING)

    def _stream(self, asked: prompt.Prompt, tool_use: ToolUse) -> None:
        self.prompt, before, latest, calls = asked, self.usage, NO_USAGE, 0
        try:
            with closing(self.model.provider.stream(asked.request, self.cancellation)) as events:
                for count, event in enumerate(events, start=1):
                    if self.cancellation.is_set():
                        return
                    if isinstance(event, TokenUsage):
                        self.usage, latest = summed(before, event), event
                    elif not isinstance(event, ToolCall):
                        self._handle(event)
                    elif (calls := calls + 1) <= CALLS_KEPT_PER_ROUND and tool_use is ToolUse.ALLOWED:
                        self._handle(replace(event, arguments=event.arguments[:ARGUMENT_CHARACTERS]))
                    if count % EVENTS_BETWEEN_YIELDS == 0:
                        _let_others_run()
        finally:
            self.prompt = asked.measured(latest.tokens_in)
        self._capacity = self.prompt.measurement.capacity
        if not (self._has_said_something or calls or self.cancellation.is_set()):
            raise ProviderError(Fault.EMPTY)

    def _handle(self, event: StreamEvent) -> None:
        match event:
            case Text():
                self.answer.add(event)
                self.announce(WRITING)
                if not self._has_said_something and event.text.strip():
                    self._has_said_something = True
                    self.first_word = self.first_word or time.monotonic()
                    _let_others_run()
            case Thought():
                self.answer.add(event)
                self.announce(THINKING)
            case ToolCall() | Code() | CodeOutput():
                self.answer.add_part(event)
                self._has_said_something = True
            case ImageData():
                if image := self._despite_outages(
                    lambda: generated_images.store(event, self.turn_id, self.claim)
                ):
                    self.answer.add_part(image)
                self._has_said_something = True
            case TextWasThought():
                self.first_word, self._has_said_something = None, False
                self._handle(Thought(self.answer.take_back()))
            case Downloading(percent):
                self.announce(Activity("downloading", percent))


def summed(earlier: TokenUsage, later: TokenUsage) -> TokenUsage:
    """A count that no request gave stays unknown."""

    def total(*counts: int | None) -> int | None:
        known = [count for count in counts if count is not None]
        return min(sum(known), MOST_TOKENS) if known else None

    return TokenUsage(
        later.model or earlier.model,
        total(earlier.tokens_in, later.tokens_in),
        total(earlier.tokens_out, later.tokens_out),
    )


def _has_image(asked: prompt.Prompt) -> bool:
    return any(file.media_type.startswith("image/") for file in asked.new_files)


def _let_others_run() -> None:
    """Under gevent, reading never yields while data is waiting, so the first word would wait for the last."""
    time.sleep(0.001)
