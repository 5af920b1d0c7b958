"""What the providers that are reached over HTTP have in common."""

import contextlib
import threading
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, TypeVar

from background import off_loop
from providers.base import Cancellation, Fault, Model, Piece, ProviderError, Request, TokenUsage

if TYPE_CHECKING:
    from providers.connections import Switchboard

Client = TypeVar("Client")


@dataclass(frozen=True, slots=True)
class Finished:
    """The model has said why it stopped. With no fault, the answer is whole."""

    fault: Fault | None


def token_usage(model: object, tokens_in: object, tokens_out: object) -> TokenUsage:
    """Drop whatever the database would refuse, so that a server's odd figure cannot cost an answer."""
    return TokenUsage(model if isinstance(model, str) else None, _count(tokens_in), _count(tokens_out))


def _count(tokens: object) -> int | None:
    return tokens if isinstance(tokens, int) and 0 <= tokens < 2**31 else None


class Remote(ABC, Generic[Client]):
    """A service behind an SDK, which is not imported until needed: each takes over a second."""

    kind: str
    recipient: str

    def __init__(self, silence_seconds: float) -> None:
        self._silence_seconds = silence_seconds
        self._lock = threading.Lock()
        self._loaded: tuple[Switchboard, Client] | None = None

    @abstractmethod
    def model(self, name: str) -> Model: ...

    @abstractmethod
    def _make_client(self, switchboard: "Switchboard") -> Client: ...

    @abstractmethod
    def _list(self, client: Client) -> list[Model]: ...

    @abstractmethod
    def _reply(self, client: Client, request: Request) -> Generator[Piece | Finished]: ...

    @abstractmethod
    def _error_response(self, error: Exception) -> ProviderError | None:
        """What the service meant by `error`, if it is the SDK's report of an error response."""

    def list_models(self) -> list[Model]:
        with self._calling(Cancellation()) as client:
            return self._list(client)

    def stream(self, request: Request, cancellation: Cancellation) -> Generator[Piece]:
        finished: Finished | None = None
        has_words = False
        try:
            with (
                self._calling(cancellation) as client,
                contextlib.closing(self._reply(client, request)) as reply,
            ):
                for piece in reply:
                    if cancellation.is_set():
                        return
                    if isinstance(piece, Finished):
                        finished = piece
                    elif piece:
                        has_words = has_words or (isinstance(piece, str) and not piece.isspace())
                        yield piece
        except ProviderError:
            # Once the model has said why it stopped, a dropped connection takes nothing away.
            if finished is None and not cancellation.is_set():
                raise
        fault = finished.fault if finished else Fault.CUT
        if (fault or not has_words) and not cancellation.is_set():
            raise ProviderError(fault or Fault.EMPTY)

    def close(self) -> None:
        if self._loaded is not None:
            self._loaded[0].close()

    @contextlib.contextmanager
    def _calling(self, cancellation: Cancellation) -> Iterator[Client]:
        with self._lock:
            if self._loaded is None:
                self._loaded = off_loop(self._load)
        switchboard, client = self._loaded
        try:
            with switchboard.line(cancellation):
                yield client
        except Exception as error:
            failure = self._explain(error)
            if failure is None:
                raise
            # The cause is dropped because a logged traceback would repeat the service's words.
            raise failure from None

    def _load(self) -> "tuple[Switchboard, Client]":
        from providers.connections import Switchboard

        switchboard = Switchboard(self._silence_seconds)
        return switchboard, self._make_client(switchboard)

    def _explain(self, error: Exception) -> ProviderError | None:
        from providers.connections import network_fault

        if fault := network_fault(error):
            return ProviderError(fault)
        # These come of reading something that is not JSON, or is JSON of another shape.
        if isinstance(error, ValueError | TypeError | AttributeError | LookupError):
            return ProviderError(Fault.GARBLED)
        return self._error_response(error)
