"""The models that one provider offers."""

import logging
import threading
import time
from collections.abc import Sequence

from providers.base import Model, Provider, ProviderError

log = logging.getLogger(__name__)

FRESH_SECONDS = 300
RETRY_SECONDS = 15


class ModelList:
    """One provider's chat models as last listed, asked for again in the background once stale."""

    def __init__(self, provider: Provider, offered: Sequence[str] = ()) -> None:
        self.provider = provider
        self.listed: dict[str, Model] = {}
        #: With none, every model is offered.
        self._offered = offered
        self._stale_at = 0.0
        self._fetching = threading.Lock()
        self._timer: threading.Timer | None = None

    def find(self, name: str) -> Model | None:
        """None if the model is not offered. With no name, the provider's default."""
        if not name:
            return self.default()
        return self._named(name) if not self._offered or name in self._offered else None

    def default(self) -> Model:
        name = self.provider.default_model
        if self._offered and name not in self._offered:
            name = self._offered[0]
        return self._named(name or next(iter(self.listed), ""))

    def offered(self) -> list[Model]:
        return list(map(self._named, self._offered or self.listed))

    def correct(self, model: Model) -> None:
        if model.name in self.listed:
            self.listed = self.listed | {model.name: model}

    def refresh(self, after: float = 0) -> None:
        if time.monotonic() >= self._stale_at and self._fetching.acquire(blocking=False):
            self._timer = threading.Timer(after, self._fetch)
            self._timer.daemon = True
            self._timer.start()

    def wait(self, seconds: float) -> None:
        """Give a list that is stale or on its way this long to arrive."""
        self.refresh()
        if self._fetching.acquire(timeout=seconds):
            self._fetching.release()

    def close(self) -> None:
        self._fetching.acquire(blocking=False)
        if self._timer is not None:
            self._timer.cancel()
        self.provider.close()

    def _named(self, name: str) -> Model:
        return self.listed.get(name) or self.provider.model(name)

    def _fetch(self) -> None:
        fresh_for = RETRY_SECONDS
        try:
            self.listed = {model.name: model for model in self.provider.list_models()}
            fresh_for = FRESH_SECONDS
        except ProviderError as error:
            log.warning("Could not list the models of %s: %s", self.provider.name, error.fault)
        finally:
            self._stale_at = time.monotonic() + fresh_for
            self._fetching.release()
