"""Putting one question to a provider."""

from dataclasses import dataclass, field

from providers.base import Cancellation, Message, ProviderError, Request, TokenUsage
from providers.gemini import Gemini
from providers.openai_compatible import OpenAICompatible

KEY = "AQ.a-very-secret-key"
KINDS = ("gemini", "openai")


@dataclass
class Outcome:
    pieces: list = field(default_factory=list)
    error: ProviderError | None = None

    @property
    def text(self):
        return "".join(piece for piece in self.pieces if isinstance(piece, str))

    @property
    def token_usage(self):
        return [piece for piece in self.pieces if isinstance(piece, TokenUsage)][-1]

    @property
    def fault(self):
        return self.error and self.error.fault


def make_provider(kind, url, silence_seconds=30):
    if kind == "gemini":
        return Gemini(KEY, url, silence_seconds)
    return OpenAICompatible(KEY, f"{url}/v1", silence_seconds, 32_000)


def request(*messages, model="gemini-4-hydrogen", system="Be brief.", thinking=None):
    return Request(model, system, messages or (Message("user", "Hello"),), thinking)


def ask(provider, *messages, cancellation=None, outcome=None, **details):
    outcome = outcome or Outcome()
    try:
        for piece in provider.stream(request(*messages, **details), cancellation or Cancellation()):
            outcome.pieces.append(piece)
    except ProviderError as error:
        outcome.error = error
    return outcome
