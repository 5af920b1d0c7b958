"""What every provider is asked, and what it answers."""

import re
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from enum import StrEnum
from threading import Event
from typing import Any, Literal, Protocol

from parts import Code, CodeOutput, File, Part, Signature, Text, Thought, ToolCall, text_of

THINKING_LEVELS = ("low", "medium", "high")


def is_model_name(text: str) -> bool:
    """Gemini puts the name in its address, so it must not be able to lead elsewhere."""
    return bool(re.fullmatch(r"[\w .:/@+\\-]{0,200}", text)) and ".." not in text


@dataclass(frozen=True, slots=True)
class Message:
    role: Literal["user", "model"]
    parts: tuple[Part, ...]

    @staticmethod
    def of(role: Literal["user", "model"], *parts: Part | str) -> "Message":
        return Message(role, tuple(Text(part) if isinstance(part, str) else part for part in parts))

    @property
    def text(self) -> str:
        """A question's texts are paragraphs, while an answer's run on from one another."""
        if self.role == "model":
            return text_of(self.parts)
        return "\n\n".join(part.text for part in self.parts if isinstance(part, Text) and part.text.strip())

    @property
    def files(self) -> tuple[File, ...]:
        return tuple(part for part in self.parts if isinstance(part, File))


@dataclass(frozen=True, slots=True)
class ToolDeclaration:
    name: str
    description: str
    #: A JSON schema, of an object.
    parameters: dict[str, Any]
    #: Asks the service to keep the arguments to that schema.
    strict: bool = False


@dataclass(frozen=True, slots=True)
class JsonFormat:
    """The answer is to be JSON, and to fit the schema if there is one."""

    schema: dict[str, Any] | None = None
    name: str = "answer"
    strict: bool | None = None


@dataclass(frozen=True, slots=True)
class Options:
    """What a program may ask for through the API. None leaves the service's own default."""

    temperature: float | None = None
    top_p: float | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    seed: int | None = None
    max_tokens: int | None = None
    stop: list[str] | None = None
    json_format: JsonFormat | None = None


@dataclass(frozen=True, slots=True)
class Request:
    """`messages` alternate, begin with the user, and are never empty.

    The last is the user's, or else the answer so far, which then ends with the results of its calls.
    """

    model: str
    system: str
    messages: tuple[Message, ...]
    #: One of `THINKING_LEVELS`, or from a program any of OpenAI's reasoning efforts.
    thinking: str | None = None
    #: They are left out for a model that refuses them.
    tools: tuple[ToolDeclaration, ...] = ()
    #: False asks for an answer now. The tools stay declared, as earlier calls need them to be.
    may_call: bool = True
    code_execution: bool = False
    #: They are the caller's own, so a model that refuses them is not asked again without them.
    needs_tools: bool = False
    #: The model must call one of these, which are all of the tools or a single one.
    must_call: tuple[str, ...] = ()
    options: Options = field(default_factory=Options)


@dataclass(frozen=True, slots=True)
class TextWasThought:
    """All of this stream's text so far has turned out to be reasoning. The answer begins here."""


@dataclass(frozen=True, slots=True)
class ToolsLeftOut:
    """The model is being asked without the request's tools, which it cannot take."""


@dataclass(frozen=True, slots=True)
class Downloading:
    percent: int


@dataclass(frozen=True, slots=True)
class TokenUsage:
    """Totals so far; the last one counts."""

    model: str | None
    tokens_in: int | None
    tokens_out: int | None


@dataclass(frozen=True, slots=True)
class ImageData:
    """What the service says is an image. Once checked and stored, it is a `GeneratedImage`."""

    content: bytes
    signature: Signature | None = None


#: A `Text` or a `Thought` carries on from the one before it. The other parts come whole.
StreamEvent = (
    Text
    | Thought
    | ToolCall
    | Code
    | CodeOutput
    | ImageData
    | TextWasThought
    | ToolsLeftOut
    | Downloading
    | TokenUsage
)


class Fault(StrEnum):
    BAD_KEY = "bad_key"
    KEY_UNREADABLE = "key_unreadable"
    PROVIDER_CHANGED = "provider_changed"
    REGION = "region"
    MODEL_GONE = "model_gone"
    MINUTE_QUOTA = "minute_quota"
    DAILY_QUOTA = "daily_quota"
    NO_QUOTA = "no_quota"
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
    NO_IMAGES = "no_images"
    BAD_CALL = "bad_call"
    IMAGE_BLOCKED = "image_blocked"
    NO_IMAGE_MADE = "no_image_made"
    REJECTED = "rejected"
    DOWNLOAD = "download"
    INTERNAL = "internal"


TRANSIENT_FAULTS = frozenset({Fault.MINUTE_QUOTA, Fault.OVERLOADED, Fault.UNREACHABLE, Fault.CUT})


@dataclass(frozen=True, slots=True)
class Overflow:
    """The figures of a request that was too long, as far as the service gave them."""

    tokens: int | None = None
    limit: int | None = None


class ProviderError(Exception):
    """A reply did not end well."""

    def __init__(
        self,
        fault: Fault,
        *,
        retry_after: float | None = None,
        detail: str = "",
        overflow: Overflow | None = None,
    ) -> None:
        super().__init__(fault)
        self.fault = fault
        self.retry_after = retry_after
        self.overflow = overflow or Overflow()
        #: The service's own words, without keys. They may repeat the prompt, so they are never logged.
        self.detail = detail

    @property
    def retryable(self) -> bool:
        return self.fault in TRANSIENT_FAULTS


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
    #: Whether a request that is too long is cut without a word, where others would refuse it.
    truncates: bool = False
    #: False once it is known to refuse them, which `Provider.prepare` tells.
    takes_tools: bool = True
    #: Whether `Options` and a thinking level reach it.
    takes_options: bool = True
    runs_code: bool = False
    makes_images: bool = False

    @property
    def id(self) -> str:
        return f"{self.provider.name}:{self.name}"


class Provider(Protocol):
    #: What its models' ids begin with.
    name: str
    #: The model to ask when none is chosen. If empty, the first that it lists.
    default_model: str
    #: Who receives the text. Recall crosses from one recipient to another only with consent.
    recipient: str

    def model(self, name: str) -> Model:
        """What can be assumed of a model from its name alone, with no request."""

    def list_models(self) -> list[Model]:
        """Ask the service for its chat models. Raises `ProviderError`."""

    def prepare(self, model: Model, cancellation: Cancellation) -> Model:
        """The model as the next request will find it, which may take loading it. Raises `ProviderError`."""

    def stream(self, request: Request, cancellation: Cancellation) -> Generator[StreamEvent]:
        """Make one request. Any end but a finished answer or a hang-up raises `ProviderError`."""

    def close(self) -> None:
        """Drop idle connections. A reply that is running goes on."""
