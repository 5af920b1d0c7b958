"""How much a model can read, and what its own token counts have shown about our estimates."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any, TypeVar

from sqlalchemy import bindparam, select

from database import db
from memory import Window
from models import Turn
from providers.base import Model, Overflow
from providers.context_length import readable
from tokens import Tokens

T = TypeVar("T")

#: The least and the most that a model is believed to count for one estimated token.
ASCII_RATES = (0.9, 4.0)
NON_ASCII_RATES = (0.5, 3.0)
#: Until a server that would cut a request has counted one, it is taken to have the worst of tokenizers.
CAUTIOUS_RATES = (1.6, 3.0)
#: In a shorter request, the server's template would be taken for the cost of our text.
LEAST_MEASURED = 300
#: What is kept of a request that was too long, when the server gives no figures.
KEPT_SHARE = 0.75
MOST_OVERFLOWS = 10
#: No server's own setting makes so large a context smaller.
VAST_TOKENS = 500_000

_GIVEN = select(Turn.given).filter_by(id=bindparam("turn"))


@dataclass(frozen=True)
class Capacity:
    #: In the model's own tokens, with room for its answer already taken off.
    tokens: int
    ascii_rate: float = 1.0
    non_ascii_rate: float = 1.0

    @staticmethod
    def assumed(model: Model) -> "Capacity":
        """Before the model has counted any request of ours."""
        return Capacity(model.context_tokens, *(CAUTIOUS_RATES if model.truncates else ()))

    def cost(self, estimate: Tokens) -> float:
        return (estimate.ascii + estimate.media) * self.ascii_rate + estimate.non_ascii * self.non_ascii_rate

    def measured(self, sent: Tokens, counted: int | None) -> "Capacity":
        """With the rates that explain what the server counted in a request."""
        if not counted or sent.total < LEAST_MEASURED:
            return self
        rate = self.non_ascii_rate
        # A few such characters, or images of unknown cost beside them, say nothing about their rate.
        if sent.non_ascii >= sent.ascii / 5 and not sent.media:
            rate = _within(NON_ASCII_RATES, (counted - sent.ascii * ASCII_RATES[0]) / sent.non_ascii)
        ascii_rate = _within(ASCII_RATES, (counted - sent.non_ascii * rate) / (sent.ascii + sent.media))
        return Capacity(self.tokens, ascii_rate, rate)

    def after(self, overflow: Overflow, sent: Tokens) -> "Capacity":
        """What a request that was too long has taught. That request no longer fits the result."""
        learnt = self.measured(sent, overflow.tokens)
        if overflow.limit:
            learnt = replace(learnt, tokens=min(self.tokens, readable(overflow.limit)))
            if learnt.cost(sent) <= learnt.tokens and not overflow.tokens:
                learnt = learnt.measured(sent, overflow.limit)
        if learnt.cost(sent) <= learnt.tokens:
            learnt = replace(learnt, tokens=int(learnt.cost(sent) * KEPT_SHARE))
        return learnt


def _within(bounds: tuple[float, float], rate: float) -> float:
    return round(min(max(rate, bounds[0]), bounds[1]), 3)


class TokenBudget:
    """What is left of one request. Whatever takes its share last is the first to make way."""

    def __init__(self, capacity: Capacity) -> None:
        self.capacity = capacity
        self.left: float = capacity.tokens
        self._taken: list[Tokens] = []

    @property
    def used(self) -> Tokens:
        return Tokens.sum(self._taken)

    def reserve(self, size: Tokens) -> None:
        """For what is sent whether or not it seems to fit."""
        self.left -= self.capacity.cost(size)
        self._taken.append(size)

    def take(self, size: Tokens) -> bool:
        if (cost := self.capacity.cost(size)) > self.left:
            return False
        self.left -= cost
        self._taken.append(size)
        return True

    def take_newest(self, oldest_first: Sequence[T], size: Callable[[T], Tokens]) -> Sequence[T]:
        """As many as fit, from the newest back and with no gap."""
        start = len(oldest_first)
        while start and self.take(size(oldest_first[start - 1])):
            start -= 1
        return oldest_first[start:]

    def take_any(self, oldest_first: Sequence[T], size: Callable[[T], Tokens]) -> list[T]:
        """Each one that fits, from the newest back."""
        return [item for item in reversed(oldest_first) if self.take(size(item))][::-1]


@dataclass(frozen=True)
class RequestFit:
    """How an answer's request was fitted. It is stored with the turn, so that every worker knows it."""

    model_id: str
    capacity: Capacity
    #: The instructions and notes, which the page does not load.
    system: Tokens

    def measured(self, sent: Tokens, counted: int | None) -> "RequestFit":
        return replace(self, capacity=self.capacity.measured(sent, counted))

    def as_given(self) -> dict[str, Any]:
        return {
            "measurement": [self.model_id, astuple(self.capacity), list(map(round, astuple(self.system)))]
        }

    @staticmethod
    def latest(window: Window, model: Model) -> "RequestFit":
        """That of the window's newest answer if this model gave it, or else what can be assumed."""
        if window.pairs and not _is_far_from_full(window, model):
            given = db.session.scalar(_GIVEN, {"turn": window.pairs[-1].questions[-1].turn_id}) or {}
            model_id, capacity, system = given.get("measurement", ("", (), ()))
            # A model with no name is the server's first, which this worker has yet to learn.
            if model_id == model.id or (not model.name and model_id.startswith(model.id)):
                return RequestFit(model_id, Capacity(*capacity), Tokens(*system))
        return RequestFit(model.id, Capacity.assumed(model), Tokens())


def _is_far_from_full(window: Window, model: Model) -> bool:
    """Spares the query on nearly every request and page of a chat with Gemini."""
    most = window.size + sum(file.tokens.total for file in window.files)
    return model.context_tokens >= VAST_TOKENS and most < model.context_tokens / 4
