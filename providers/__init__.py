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
from providers.http_provider import HttpProvider
from providers.openai_compatible import OpenAICompatible
from providers.trial import Trial

__all__ = ["Catalogue", "catalogue"]

log = logging.getLogger(__name__)

KINDS = (Gemini.kind, OpenAICompatible.kind, Trial.kind)
FRESH_SECONDS = 300
RETRY_SECONDS = 15
# Importing an SDK competes for the processor, so the first page gets a head start.
WARM_AFTER_SECONDS = 0.2


class ModelList:
    """One provider's chat models as last listed, asked for again in the background once stale."""

    def __init__(self, provider: Provider) -> None:
        self.provider = provider
        self.models: dict[str, Model] = {}
        self._stale_at = 0.0
        self._fetching = threading.Lock()
        self._timer: threading.Timer | None = None

    def find(self, name: str) -> Model:
        """With no name, the first listed."""
        models = self.models
        return models.get(name or next(iter(models), "")) or self.provider.model(name)

    def refresh(self, after: float = 0) -> None:
        if time.monotonic() >= self._stale_at and self._fetching.acquire(blocking=False):
            self._timer = threading.Timer(after, self._fetch)
            self._timer.daemon = True
            self._timer.start()

    def close(self) -> None:
        self._fetching.acquire(blocking=False)
        if self._timer is not None:
            self._timer.cancel()

    def _fetch(self) -> None:
        fresh_for = RETRY_SECONDS
        try:
            self.models = {model.name: model for model in self.provider.list_models()}
            fresh_for = FRESH_SECONDS
        except ProviderError as error:
            log.warning("Could not list the models of %s: %s", self.provider.recipient, error.fault)
        finally:
            self._stale_at = time.monotonic() + fresh_for
            self._fetching.release()


class Catalogue:
    """Nothing here waits for the network or for an SDK."""

    def __init__(self, settings: Settings, local_helper: Helper) -> None:
        self._services = _services(settings)
        # The trial model never stands in for a provider that is set but failing.
        providers: list[Provider] = [*self._services] or [Trial(local_helper)]
        self._model_lists = {provider.kind: ModelList(provider) for provider in providers}
        self._default_id = settings.model or ""

    def find(self, model_id: str | None) -> Model:
        """The model with this id or bare name, or the default if its provider is no longer set."""
        return self._find(model_id or "") or self._find(self._default_id) or self._usual()

    def choices(self) -> list[Model]:
        """The default, then every other chat model known so far."""
        default = self.find(None)
        for model_list in self._model_lists.values():
            model_list.refresh()
        listed = (model for model_list in self._model_lists.values() for model in model_list.models.values())
        return [default, *(model for model in listed if model.id != default.id)]

    def correct(self, model: Model) -> None:
        """Keep what a refusal has shown about a listed model, until its provider is next asked for a list."""
        model_list = self._model_lists[model.provider.kind]
        if model.name in model_list.models:
            model_list.models = model_list.models | {model.name: model}

    def warm(self) -> None:
        """Have the SDKs loaded and the lists fetched before anyone needs them. Call it after forking."""
        for model_list in self._model_lists.values():
            model_list.refresh(after=WARM_AFTER_SECONDS)

    def close(self) -> None:
        for model_list in self._model_lists.values():
            model_list.close()
        for service in self._services:
            service.close()

    def _find(self, model_id: str) -> Model | None:
        kind, colon, name = model_id.partition(":")
        # Ollama's names have colons of their own.
        if not (colon and kind in KINDS):
            kind, name = self._kind_of(model_id), model_id
        # Only that server can fill in a missing name.
        if kind in self._model_lists and (name or (colon and kind == OpenAICompatible.kind)):
            return self._model_lists[kind].find(name)
        return None

    def _kind_of(self, name: str) -> str:
        """Judged by the name alone, so that who receives a chat never depends on a list having come."""
        if len(self._model_lists) == 1:
            return next(iter(self._model_lists))
        return Gemini.kind if name.removeprefix("models/").startswith("gemini") else OpenAICompatible.kind

    def _usual(self) -> Model:
        kind, model_list = next(iter(self._model_lists.items()))
        return model_list.find(DEFAULT_MODEL if kind == Gemini.kind else "")


def _services(settings: Settings) -> list[HttpProvider[Any]]:
    services: list[HttpProvider[Any]] = []
    if settings.gemini_api_key:
        key = settings.gemini_api_key.get_secret_value()
        services.append(Gemini(key, settings.gemini_base_url, settings.model_timeout))
    if settings.openai_base_url:
        services.append(
            OpenAICompatible(
                settings.openai_api_key.get_secret_value() if settings.openai_api_key else None,
                settings.openai_base_url,
                settings.model_timeout,
                settings.openai_context_tokens,
            )
        )
    return services


def catalogue() -> Catalogue:
    models: Catalogue = current_app.extensions["models"]
    return models
