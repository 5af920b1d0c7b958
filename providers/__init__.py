"""The models that can answer, and which of them is the default."""

import logging
import threading
import time
from typing import Any

from flask import current_app

from config import Settings
from local import Helper
from providers.base import Model, Provider, ProviderError
from providers.gemini import DEFAULT_MODEL, Gemini
from providers.openai_compatible import OpenAICompatible
from providers.remote import Remote
from providers.trial import Trial

__all__ = ["Catalogue", "catalogue"]

log = logging.getLogger(__name__)

KINDS = (Gemini.kind, OpenAICompatible.kind, Trial.kind)
FRESH_SECONDS = 300
RETRY_SECONDS = 15
# Importing an SDK competes for the processor, so the first page gets a head start.
WARM_AFTER_SECONDS = 0.2


class Listing:
    """One provider's chat models as last listed, asked for again in the background once stale."""

    def __init__(self, provider: Provider) -> None:
        self.provider = provider
        self.models: dict[str, Model] = {}
        self._stale_at = 0.0
        self._asking = threading.Lock()
        self._timer: threading.Timer | None = None

    def find(self, name: str) -> Model:
        """With no name, the first listed."""
        models = self.models
        return models.get(name or next(iter(models), "")) or self.provider.model(name)

    def refresh(self, after: float = 0) -> None:
        if time.monotonic() >= self._stale_at and self._asking.acquire(blocking=False):
            self._timer = threading.Timer(after, self._ask)
            self._timer.daemon = True
            self._timer.start()

    def close(self) -> None:
        self._asking.acquire(blocking=False)
        if self._timer is not None:
            self._timer.cancel()

    def _ask(self) -> None:
        lasts = RETRY_SECONDS
        try:
            self.models = {model.name: model for model in self.provider.list_models()}
            lasts = FRESH_SECONDS
        except ProviderError as error:
            log.warning("Could not list the models of %s: %s", self.provider.recipient, error.fault)
        finally:
            self._stale_at = time.monotonic() + lasts
            self._asking.release()


class Catalogue:
    """Nothing here waits for the network or for an SDK."""

    def __init__(self, settings: Settings, local_helper: Helper) -> None:
        self._remotes = _remotes(settings)
        # The trial model never stands in for a provider that is set but failing.
        providers: list[Provider] = [*self._remotes] or [Trial(local_helper)]
        self._listings = {provider.kind: Listing(provider) for provider in providers}
        self._default_id = settings.model or ""

    def find(self, model_id: str | None) -> Model:
        """The model with this id or bare name, or the default if its provider is no longer set."""
        return self._find(model_id or "") or self._find(self._default_id) or self._usual()

    def choices(self) -> list[Model]:
        """The default, then every other chat model known so far."""
        default = self.find(None)
        for listing in self._listings.values():
            listing.refresh()
        listed = (model for listing in self._listings.values() for model in listing.models.values())
        return [default, *(model for model in listed if model.id != default.id)]

    def warm(self) -> None:
        """Have the SDKs loaded and the lists fetched before anyone needs them. Call it after forking."""
        for listing in self._listings.values():
            listing.refresh(after=WARM_AFTER_SECONDS)

    def close(self) -> None:
        for listing in self._listings.values():
            listing.close()
        for remote in self._remotes:
            remote.close()

    def _find(self, model_id: str) -> Model | None:
        kind, colon, name = model_id.partition(":")
        # Ollama's names have colons of their own.
        if not (colon and kind in KINDS):
            kind, name = self._kind_of(model_id), model_id
        # Only that server can fill in a missing name.
        if kind in self._listings and (name or (colon and kind == OpenAICompatible.kind)):
            return self._listings[kind].find(name)
        return None

    def _kind_of(self, name: str) -> str:
        """Judged by the name alone, so that who receives a chat never depends on a list having come."""
        if len(self._listings) == 1:
            return next(iter(self._listings))
        return Gemini.kind if name.removeprefix("models/").startswith("gemini") else OpenAICompatible.kind

    def _usual(self) -> Model:
        kind, listing = next(iter(self._listings.items()))
        return listing.find(DEFAULT_MODEL if kind == Gemini.kind else "")


def _remotes(settings: Settings) -> list[Remote[Any]]:
    remotes: list[Remote[Any]] = []
    if settings.gemini_api_key:
        key = settings.gemini_api_key.get_secret_value()
        remotes.append(Gemini(key, settings.gemini_base_url, settings.model_timeout))
    if settings.openai_base_url:
        remotes.append(
            OpenAICompatible(
                settings.openai_api_key.get_secret_value() if settings.openai_api_key else None,
                settings.openai_base_url,
                settings.model_timeout,
                settings.openai_context_tokens,
            )
        )
    return remotes


def catalogue() -> Catalogue:
    models: Catalogue = current_app.extensions["models"]
    return models
