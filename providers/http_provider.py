"""What the providers that are reached over HTTP have in common."""

import contextlib
import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Generic, TypeVar
from urllib.parse import urlsplit

from background import off_loop
from parts import File, Text, Thought, ToolCall
from providers.base import (
    Cancellation,
    Fault,
    ImageData,
    Model,
    ProviderError,
    Request,
    StreamEvent,
    TextWasThought,
    TokenUsage,
    ToolsLeftOut,
)
from providers.configuration import ProviderConfig
from providers.request_body import InlineFiles
from providers.unsupported_options import KnownUnsupported, Unsupported, refusal_in, without

if TYPE_CHECKING:
    from providers.http_client import CancellableClient

log = logging.getLogger(__name__)

Client = TypeVar("Client")


@dataclass(frozen=True, slots=True)
class Finished:
    """The model has said why it stopped. With no fault, the answer is whole."""

    fault: Fault | None


def file_label(file: File) -> str:
    """Goes ahead of each file, because neither protocol has a place for a file's name."""
    return f"[Attached file {file.name!r}]"


def token_usage(model: object, tokens_in: object, tokens_out: object) -> TokenUsage:
    """Drop whatever the database would refuse, so that a server's odd figure cannot cost an answer."""
    return TokenUsage(model if isinstance(model, str) else None, _count(tokens_in), _count(tokens_out))


def _count(tokens: object) -> int | None:
    return tokens if isinstance(tokens, int) and 0 <= tokens < 2**31 else None


def _has_answer(event: StreamEvent, *, before: bool) -> bool:
    if isinstance(event, TextWasThought):
        return False
    return before or isinstance(event, ImageData) or (isinstance(event, Text) and bool(event.text.strip()))


class HttpProvider(ABC, Generic[Client]):
    """A service behind an SDK, which is not imported until needed: each takes over a second."""

    default_model = ""

    def __init__(self, config: ProviderConfig, silence_seconds: float) -> None:
        self.name, self.recipient = config.name, config.recipient
        self._config = config
        #: What must not be shown if an error response repeats it.
        self._secrets = [secret for secret in (config.key, urlsplit(config.url).password) if secret]
        self._silence_seconds = silence_seconds
        self._refusals = KnownUnsupported()
        #: Told whenever a request is about to be sent again without something that was refused.
        self.on_refusal: Callable[[Unsupported, ProviderError], None] = self._log_refusal
        self._lock = threading.Lock()
        self._loaded: tuple[CancellableClient, Client] | None = None

    @abstractmethod
    def model(self, name: str) -> Model: ...

    @abstractmethod
    def _make_client(self, http: "CancellableClient") -> Client: ...

    @abstractmethod
    def _list(self, client: Client) -> list[Model]: ...

    @abstractmethod
    def _reply(
        self, client: Client, request: Request, files: InlineFiles, refusals: set[Unsupported]
    ) -> Generator[StreamEvent | Finished]: ...

    @abstractmethod
    def _error_response(self, error: Exception) -> ProviderError | None:
        """What the service meant by `error`, if it is the SDK's report of an error response."""

    def list_models(self) -> list[Model]:
        with self._calling(Cancellation()) as (client, _):
            return self._list(client)

    def prepare(self, model: Model, cancellation: Cancellation) -> Model:
        refuses_tools = Unsupported.ALL_TOOLS in self._refusals.of(Request(model.name, "", ()))
        return replace(model, takes_tools=False) if refuses_tools else model

    def stream(self, request: Request, cancellation: Cancellation) -> Generator[StreamEvent]:
        known = self._refusals.of(request)
        refusals, has_begun = set(known), False
        while True:
            allowed = without(refusals, request)
            if request.tools and not allowed.tools:
                yield ToolsLeftOut()
            try:
                with contextlib.closing(self._attempt(allowed, refusals, cancellation)) as events:
                    for event in events:
                        if not has_begun and not isinstance(event, TokenUsage | ToolsLeftOut):
                            has_begun = True
                            self._refusals.remember(refusals - known, request)
                        yield event
                return
            except ProviderError as error:
                if has_begun or not (refusal := refusal_in(error, allowed, refusals)):
                    raise
                self.on_refusal(refusal, error)
                refusals.add(refusal)

    def _log_refusal(self, refusal: Unsupported, _: ProviderError) -> None:
        log.warning("A model of %s is asked again after a refusal: %s", self.name, refusal.name.lower())

    def _attempt(
        self, request: Request, refusals: set[Unsupported], cancellation: Cancellation
    ) -> Generator[StreamEvent]:
        finished: Finished | None = None
        has_answer = False
        calls: list[ToolCall] = []
        try:
            with (
                self._calling(cancellation) as (client, files),
                contextlib.closing(self._reply(client, request, files, refusals)) as reply,
            ):
                for event in reply:
                    if cancellation.is_set():
                        return
                    match event:
                        case Finished():
                            finished = event
                        case ToolCall():
                            calls.append(event)
                        case Text("", None) | Thought("", None):
                            pass
                        case _:
                            has_answer = _has_answer(event, before=has_answer)
                            yield event
        except ProviderError:
            # Once the model has said why it stopped, a dropped connection takes nothing away.
            if finished is None and not cancellation.is_set():
                raise
        if cancellation.is_set():
            return
        fault = finished.fault if finished else Fault.CUT
        if fault or not (has_answer or calls):
            raise ProviderError(fault or Fault.EMPTY)
        # Only now are they known to be whole, and all that the model meant to call.
        yield from calls

    def close(self) -> None:
        if self._loaded is not None:
            self._loaded[0].close()

    @contextlib.contextmanager
    def _calling(self, cancellation: Cancellation) -> Iterator[tuple[Client, InlineFiles]]:
        if self._config.key_unreadable:
            raise ProviderError(Fault.KEY_UNREADABLE)
        with self._lock:
            if self._loaded is None:
                self._loaded = off_loop(self._load)
        http, client = self._loaded
        try:
            with http.borrow(cancellation) as files:
                yield client, files
        except Exception as error:
            failure = self._explain(error)
            if failure is None:
                raise
            # The cause is dropped because a logged traceback would repeat the service's words.
            raise failure from None

    def _load(self) -> "tuple[CancellableClient, Client]":
        from providers.http_client import CancellableClient

        http = CancellableClient(self._silence_seconds)
        return http, self._make_client(http)

    def _explain(self, error: Exception) -> ProviderError | None:
        from providers.http_client import network_fault

        if fault := network_fault(error):
            return ProviderError(fault)
        # These come of reading something that is not JSON, or is JSON of another shape.
        if isinstance(error, ValueError | TypeError | AttributeError | LookupError):
            return ProviderError(Fault.GARBLED)
        return self._error_response(error)
