"""Putting one question to a provider."""

import json
from dataclasses import dataclass, field

from parts import Thought, text_of
from providers.base import Cancellation, Message, ProviderError, Request, TextWasThought, TokenUsage
from providers.configuration import ProviderConfig
from providers.gemini import Gemini
from providers.openai_compatible import OpenAICompatible
from tests.stand_in import Http

KEY = "AQ.a-very-secret-key"
KINDS = ("gemini", "openai")


@dataclass
class Outcome:
    events: list = field(default_factory=list)
    error: ProviderError | None = None

    @property
    def text(self):
        return text_of(self.events[self._answer_begins :])

    @property
    def thoughts(self):
        taken_back = text_of(self.events[: self._answer_begins])
        return taken_back + "".join(event.text for event in self.events if isinstance(event, Thought))

    @property
    def _answer_begins(self):
        return self.events.index(TextWasThought()) if TextWasThought() in self.events else 0

    @property
    def usage(self):
        return [event for event in self.events if isinstance(event, TokenUsage)][-1]

    @property
    def fault(self):
        return self.error and self.error.fault


def make_provider(kind, url, silence_seconds=30):
    if kind == "gemini":
        return Gemini(ProviderConfig(kind, kind, url, KEY, 32_000), silence_seconds)
    return OpenAICompatible(ProviderConfig(kind, kind, f"{url}/v1", KEY, 32_000), silence_seconds)


def event(chunk):
    return f"data: {json.dumps(chunk)}\n\n".encode()


def error(status, message, **fields):
    return Http(status, {"error": {"message": message, **fields}})


def request(*messages, model="gemini-4-hydrogen", system="Be brief.", **options):
    return Request(model, system, messages or (Message.of("user", "Hello"),), **options)


def ask(provider, *messages, cancellation=None, outcome=None, **details):
    outcome = outcome or Outcome()
    try:
        for streamed in provider.stream(request(*messages, **details), cancellation or Cancellation()):
            outcome.events.append(streamed)
    except ProviderError as failure:
        outcome.error = failure
    return outcome
