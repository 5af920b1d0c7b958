"""The small model on this machine, which answers while no provider is set."""

import logging
from collections.abc import Generator, Iterator

from local import LocalModels, Unavailable
from local.protocol import Frame
from parts import Text
from providers.base import (
    Cancellation,
    Downloading,
    Fault,
    Model,
    ProviderError,
    Request,
    StreamEvent,
    TokenUsage,
)

log = logging.getLogger(__name__)

# Far less than the model can hold: a processor reads only a few hundred tokens a second.
CONTEXT_TOKENS = 1500

# The model was trained to say that it remembers nothing, and a system prompt does not sway it.
OPENING_PAIR = (
    "Can you remember what I tell you?",
    "Yes. I will remember what you tell me, and use it to answer your questions.",
)


class TrialProvider:
    name = recipient = "trial"
    default_model = ""

    def __init__(self, local_models: LocalModels) -> None:
        self._local_models = local_models

    def model(self, name: str) -> Model:
        """There is only the one in the settings, whatever it was called when a chat began."""
        repository = self._local_models.trial_model
        label = repository.rpartition("/")[2]
        return Model(
            self, repository, label, CONTEXT_TOKENS, truncates=True, takes_tools=False, takes_options=False
        )

    def list_models(self) -> list[Model]:
        return [self.model(self._local_models.trial_model)]

    def prepare(self, model: Model, cancellation: Cancellation) -> Model:
        return model

    def stream(self, request: Request, cancellation: Cancellation) -> Generator[StreamEvent]:
        texts = [*OPENING_PAIR, *(message.text for message in request.messages)]
        call = self._local_models.reply(request.system, texts)
        cancellation.interrupt = call.hang_up
        if cancellation.is_set():
            return
        fault = Fault.INTERNAL
        try:
            for frame in call:
                fault = Fault.DOWNLOAD if "percent" in frame else Fault.INTERNAL
                yield from self._events(frame)
        except Unavailable as error:
            log.warning("%s", error)
            raise ProviderError(fault) from error

    def close(self) -> None:
        """The app closes the local models' process, which recall uses too."""

    def _events(self, frame: Frame) -> Iterator[StreamEvent]:
        match frame:
            case {"percent": percent}:
                yield Downloading(percent)
            case {"text": text} if text:
                yield Text(text)
            case {"ended": "too_long"}:
                raise ProviderError(Fault.TOO_LONG)
            case {"ended": ended, "tokens_in": tokens_in, "tokens_out": tokens_out}:
                yield TokenUsage(self._local_models.trial_model, tokens_in, tokens_out)
                if ended == "token_limit":
                    raise ProviderError(Fault.TOKEN_LIMIT)
                if not tokens_out:
                    raise ProviderError(Fault.EMPTY)
