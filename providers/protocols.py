"""Which class speaks each protocol."""

from collections.abc import Callable
from typing import Any

from providers.configuration import GEMINI, OPENAI, ProviderConfig
from providers.gemini import Gemini
from providers.http_provider import HttpProvider
from providers.openai_compatible import OpenAICompatible

PROTOCOLS: dict[str, Callable[[ProviderConfig, float], HttpProvider[Any]]] = {
    OPENAI: OpenAICompatible,
    GEMINI: Gemini,
}


def connect(config: ProviderConfig, silence_seconds: float) -> HttpProvider[Any]:
    """Nothing is imported or sent until the provider is first used."""
    return PROTOCOLS[config.protocol](config, silence_seconds)
