"""Which class speaks each protocol."""

from collections.abc import Callable

from providers.base import Provider
from providers.configuration import GEMINI, OPENAI, ProviderConfig
from providers.gemini import Gemini
from providers.openai_compatible import OpenAICompatible

PROTOCOLS: dict[str, Callable[[ProviderConfig, float], Provider]] = {OPENAI: OpenAICompatible, GEMINI: Gemini}


def connect(config: ProviderConfig, silence_seconds: float) -> Provider:
    """Nothing is imported or sent until the provider is first used."""
    return PROTOCOLS[config.protocol](config, silence_seconds)
