"""The requests that one answer takes, and what the model says to them. It knows nothing of stored turns."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace

from parts import Code, CodeOutput, Text, Thought, ToolCall
from providers import catalogue
from providers.base import (
    Cancellation,
    Fault,
    Model,
    ProviderError,
    StreamEvent,
    TextWasThought,
    TokenUsage,
    ToolsLeftOut,
)
from replies.answer import Answer
from replies.capacity import MOST_OVERFLOWS, Capacity
from replies.prompt import Prompt
from replies.tool_calls import ARGUMENT_CHARACTERS
from replies.tool_loop import CALLS_PER_ROUND, ToolUse
from tools.base import Caller

EVENTS_BETWEEN_YIELDS = 50
#: A model is told that its calls past the limit did not run. Those far past it are dropped.
CALLS_KEPT_PER_ROUND = 2 * CALLS_PER_ROUND
#: What the columns hold.
MOST_TOKENS = 2**31 - 1
NO_USAGE = TokenUsage(None, None, None)


class Generation(ABC):
    """The part of a `tool_loop.LoopHost` that asks the model, for a chat's reply and for the API alike."""

    def __init__(self, model: Model, caller: Caller, answer: Answer) -> None:
        self.model, self.caller, self.answer = model, caller, answer
        self.prompt: Prompt | None = None
        #: Summed over its requests.
        self.usage = NO_USAGE
        self.started = time.monotonic()
        self.first_word: float | None = None
        self.cancellation = Cancellation()
        #: The model as the last request found it, and what that request showed of its capacity.
        self._prepared = model
        self._capacity: Capacity | None = None
        #: Whether the request in progress has added anything that stays.
        self._has_said_something = False

    @abstractmethod
    def _next_prompt(self, tool_use: ToolUse) -> Prompt | None:
        """Built afresh, in case something was forgotten or deleted meanwhile. None if the reply is over."""

    @abstractmethod
    def _asks_about_image(self, asked: Prompt) -> bool:
        """Whether the request has an image that it would be wrong to go on without."""

    @abstractmethod
    def _wait_to_retry(self, error: ProviderError) -> bool:
        """After a failure that may pass. False gives up."""

    @abstractmethod
    def _show(self, fragment: Text | Thought) -> None:
        """Pass on what has just been added to the answer."""

    def ask_model(self, tool_use: ToolUse) -> None:
        """A request that fails before it has said anything is tried again."""
        overflows = 0
        self._has_said_something = False
        while not self.cancellation.is_set():
            asked = None
            try:
                model = self._prepared = self.model.provider.prepare(self._prepared, self.cancellation)
                if asked := self._next_prompt(tool_use):
                    self._stream(asked, tool_use)
                return
            except ProviderError as error:
                if self._has_said_something:
                    raise
                has_old_images = asked and model.media_types and not self._asks_about_image(asked)
                can_shrink = asked and asked.has_memory and overflows < MOST_OVERFLOWS
                if error.fault is Fault.NO_IMAGES and has_old_images:
                    # Images from earlier in the chat must not make every later message fail.
                    self._prepared = replace(model, media_types=frozenset())
                    catalogue().correct(self._prepared)
                elif error.fault is Fault.TOO_LONG and asked and can_shrink:
                    # Memory makes way. Only a message that was refused on its own is called too long.
                    overflows += 1
                    self._capacity = (
                        asked.after(error.overflow) if overflows < MOST_OVERFLOWS else Capacity(0)
                    )
                elif not (error.retryable and self._wait_to_retry(error)):
                    raise

    def _stream(self, asked: Prompt, tool_use: ToolUse) -> None:
        self.prompt, before, latest, calls = asked, self.usage, NO_USAGE, 0
        try:
            with closing(self.model.provider.stream(asked.request, self.cancellation)) as events:
                for count, event in enumerate(self._paced(events), start=1):
                    if self.cancellation.is_set():
                        return
                    if isinstance(event, TokenUsage):
                        self.usage, latest = summed(before, event), event
                    elif isinstance(event, ToolsLeftOut):
                        asked = asked.without_tools()
                    elif isinstance(event, ToolCall):
                        self._handle_call(event, calls, tool_use)
                        calls += 1
                    else:
                        self._handle(event)
                    if count % EVENTS_BETWEEN_YIELDS == 0:
                        _let_others_run()
        finally:
            self.prompt = asked.measured(latest.tokens_in)
        self._capacity = self.prompt.measurement.capacity
        if not (self._has_said_something or calls or self.cancellation.is_set()):
            raise ProviderError(Fault.EMPTY)

    def _paced(self, events: Iterable[StreamEvent]) -> Iterable[StreamEvent]:
        return events

    def _handle_call(self, call: ToolCall, place: int, tool_use: ToolUse) -> None:
        if place < CALLS_KEPT_PER_ROUND and tool_use is ToolUse.ALLOWED:
            self._handle(replace(call, arguments=call.arguments[:ARGUMENT_CHARACTERS]))

    def _handle(self, event: StreamEvent) -> None:
        match event:
            case Text():
                self._show(self.answer.add(event))
                if not self._has_said_something and event.text.strip():
                    self._has_said_something = True
                    self.first_word = self.first_word or time.monotonic()
                    _let_others_run()
            case Thought():
                self._show(self.answer.add(event))
            case ToolCall() | Code() | CodeOutput():
                self.answer.add_part(event)
                self._has_said_something = True
            case TextWasThought():
                self.first_word, self._has_said_something = None, False
                self._handle(Thought(self.answer.take_back()))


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


def _let_others_run() -> None:
    """Under gevent, reading never yields while data is waiting, so the first word would wait for the last."""
    time.sleep(0.001)
