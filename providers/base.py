"""What every provider is asked, and what it answers."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from enum import StrEnum
from threading import Event
from typing import Literal, Protocol

THINKING_LEVELS = ("low", "medium", "high")


@dataclass(frozen=True, slots=True)
class File:
    """An image or a PDF. Text files travel as part of their message's text."""

    name: str
    media_type: str
    data: bytes


@dataclass(frozen=True, slots=True)
class Message:
    role: Literal["user", "model"]
    text: str
    files: tuple[File, ...] = ()


@dataclass(frozen=True, slots=True)
class Request:
    """`messages` alternate, begin and end with the user, and are never empty."""

    model: str
    system: str
    messages: tuple[Message, ...]
    thinking: str | None = None


@dataclass(frozen=True, slots=True)
class Thinking:
    """The model is reasoning. Its thoughts are no part of the answer."""


@dataclass(frozen=True, slots=True)
class Downloading:
    percent: int


@dataclass(frozen=True, slots=True)
class TokenUsage:
    """Totals so far; the last one counts."""

    model: str | None
    tokens_in: int | None
    tokens_out: int | None


#: A `str` is the next piece of the answer.
Piece = str | Thinking | Downloading | TokenUsage


class Fault(StrEnum):
    BAD_KEY = "bad_key"
    REGION = "region"
    MODEL_GONE = "model_gone"
    MINUTE_QUOTA = "minute_quota"
    DAILY_QUOTA = "daily_quota"
    NO_CREDIT = "no_credit"
    OVERLOADED = "overloaded"
    UNREACHABLE = "unreachable"
    TIMEOUT = "timeout"
    CUT = "cut"
    GARBLED = "garbled"
    EMPTY = "empty"
    TOKEN_LIMIT = "token_limit"
    BLOCKED = "blocked"
    SAFETY = "safety"
    RECITATION = "recitation"
    TOO_LONG = "too_long"
    THINKING_LEVEL = "thinking_level"
    REJECTED = "rejected"
    DOWNLOAD = "download"
    INTERNAL = "internal"


PASSING_FAULTS = frozenset({Fault.MINUTE_QUOTA, Fault.OVERLOADED, Fault.UNREACHABLE, Fault.CUT})


class ProviderError(Exception):
    """A reply did not end well. The service's own words are dropped: they may repeat a key or a prompt."""

    def __init__(self, fault: Fault, *, retry_after: float | None = None) -> None:
        super().__init__(fault)
        self.fault = fault
        self.retry_after = retry_after

    @property
    def retryable(self) -> bool:
        return self.fault in PASSING_FAULTS


class Cancellation(Event):
    """Set from any thread to end a request, even one that is blocked on a silent model."""

    #: The provider puts here whatever wakes its blocked read.
    interrupt: Callable[[], None] | None = None

    def set(self) -> None:
        super().set()
        if interrupt := self.interrupt:
            interrupt()


@dataclass(frozen=True, slots=True)
class Model:
    provider: "Provider"
    name: str
    label: str
    #: How much the model can read, with room for its answer already taken off.
    context_tokens: int
    #: The kinds of `File` that it takes, and how many bytes of them in one request.
    media_types: frozenset[str] = frozenset()
    file_bytes: int = 0

    @property
    def id(self) -> str:
        return f"{self.provider.kind}:{self.name}"


class Provider(Protocol):
    #: `gemini`, `openai` or `trial`.
    kind: str
    #: Who receives the text. Recall crosses from one recipient to another only with consent.
    recipient: str

    def model(self, name: str) -> Model:
        """What can be assumed of a model from its name alone, with no request."""

    def list_models(self) -> list[Model]:
        """Ask the service for its chat models. Raises `ProviderError`."""

    def stream(self, request: Request, cancellation: Cancellation) -> Generator[Piece]:
        """Make one request. Any end but a finished answer or a hang-up raises `ProviderError`."""
