"""One running reply: its talk with the model, and its text so far for whoever is watching."""

import logging
import math
import time
from collections.abc import Callable, Iterable, Sequence
from threading import Condition, Event
from typing import Literal, NamedTuple, TypeVar

from sqlalchemy import bindparam, select
from sqlalchemy.orm import joinedload

import tools
from database import OUTAGES, db, release_connection
from models import Chat, Turn
from parts import Text, Thought
from providers import catalogue
from providers.base import (
    Downloading,
    Fault,
    ImageData,
    ProviderError,
    StreamEvent,
    TokenUsage,
)
from replies import generated_images, pacing, prompt, steps, tool_loop
from replies.answer import Answer
from replies.generation import NO_USAGE, Generation
from replies.tool_loop import ToolUse
from tools.base import Caller, Tool

T = TypeVar("T")

log = logging.getLogger(__name__)

RETRY_WAITS = (1, 2, 4, 6, 7)
LONGEST_RETRYING = 60

_ASKED = (
    select(Turn)
    .filter_by(id=bindparam("turn"))
    .options(joinedload(Turn.chat).joinedload(Chat.user), joinedload(Turn.attachments))
)


class Activity(NamedTuple):
    kind: Literal["thinking", "writing", "calling", "retrying", "downloading", "unsaved"]
    #: Seconds until the next try, or percent downloaded.
    amount: int = 0


WRITING = Activity("writing")
THINKING = Activity("thinking")
CALLING = Activity("calling")


class Reply(Generation):
    """The `tool_loop.LoopHost` for a stored turn."""

    def __init__(self, turn: Turn, save: Callable[["Reply"], None]) -> None:
        model, has_steps = catalogue().find(turn.model), bool(steps.steps_of(turn.parts))
        caller = Caller(turn.chat.user_id, model.provider.recipient, turn.chat_id, turn.id)
        super().__init__(model, caller, Answer(turn.parts if turn.answer or has_steps else ()))
        self.turn_id, self.chat_id, self.claim = turn.id, turn.chat_id, turn.claim
        # The provider may have been removed or changed while the question waited.
        self._may_send = model.provider.recipient == turn.provider and catalogue().offers(turn.model or "")
        self.fault: Fault | None = None
        self.fault_detail: str | None = None
        self.activity = THINKING
        #: Set once the outcome is committed, or can no longer be.
        self.ended = Event()
        self.saved_prompt: prompt.Prompt | None = None
        #: Another worker has marked the turn as interrupted, so no more of its calls can be committed.
        self.was_given_up = False
        #: What its steps cost before a click or an interruption.
        self.earlier_usage = TokenUsage(None, turn.tokens_in, turn.tokens_out) if has_steps else NO_USAGE
        self.saved_revision = self.answer.revision
        self._save = save
        #: The seconds that the request in progress has waited before each new try.
        self._waits: list[float] = []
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
        self._waits = []
        self.announce(THINKING)
        super().ask_model(tool_use)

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
            turn = db.session.scalars(_ASKED, {"turn": self.turn_id}).unique().one_or_none()
            if turn is None or (turn.forgotten and self.answer.parts):
                self.cancellation.set()
                return None
            return work(turn)

        return self._despite_outages(afresh)

    def _next_prompt(self, tool_use: ToolUse) -> prompt.Prompt | None:
        return self._with_turn(lambda turn: self._build_prompt(turn, tool_use))

    def _build_prompt(self, turn: Turn, tool_use: ToolUse) -> prompt.Prompt:
        # The thoughts of an attempt that failed led to no answer.
        self.answer.take_back()
        so_far = prompt.AnswerSoFar(self.answer.parts, tool_use)
        return prompt.build(turn, self._prepared, self._capacity, so_far)

    def _asks_about_image(self, asked: prompt.Prompt) -> bool:
        return any(file.media_type.startswith("image/") for file in asked.new_files)

    def _wait_to_retry(self, error: ProviderError) -> bool:
        if len(self._waits) == len(RETRY_WAITS):
            return False
        self._waits.append(max(RETRY_WAITS[len(self._waits)], error.retry_after or 0))
        if sum(self._waits) > LONGEST_RETRYING:
            return False
        self._count_down(self._waits[-1])
        return True

    def _count_down(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0 and not self.cancellation.is_set():
            self.announce(Activity("retrying", math.ceil(left)))
            self.cancellation.wait(min(left, 1))
        self.announce(THINKING)

    def _paced(self, events: Iterable[StreamEvent]) -> Iterable[StreamEvent]:
        return pacing.by_frames(events, self.cancellation)

    def _show(self, fragment: Text | Thought) -> None:
        self.announce(WRITING if isinstance(fragment, Text) else THINKING)

    def _handle(self, event: StreamEvent) -> None:
        match event:
            case ImageData():
                if image := self._despite_outages(
                    lambda: generated_images.store(event, self.turn_id, self.claim)
                ):
                    self.answer.add_part(image)
                self._has_said_something = True
            case Downloading(percent):
                self.announce(Activity("downloading", percent))
            case _:
                super()._handle(event)
