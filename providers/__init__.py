"""The models that can answer, and which of them is the default."""

import threading
from collections.abc import Sequence

from flask import current_app

from config import Settings
from local import LocalModels
from providers import configuration, stored
from providers.base import Model, Provider
from providers.configuration import GEMINI, OPENAI, ProviderConfig
from providers.model_list import ModelList
from providers.protocols import connect
from providers.trial import TrialProvider

__all__ = ["ProviderCatalogue", "catalogue"]

# Importing an SDK competes for the processor, so the first page gets a head start.
WARM_AFTER_SECONDS = 0.2
#: It has a quota of its own, so titles take nothing from that of the main model.
FLASH_LITE = "gemini-flash-lite-latest"


class ProviderCatalogue:
    """This worker's providers: the environment's, then the stored ones. Nothing here waits for a service."""

    def __init__(self, settings: Settings, local_models: LocalModels) -> None:
        self._settings = settings
        self._trial = ModelList(TrialProvider(local_models))
        self._from_environment = configuration.from_environment(settings)
        self.configs: dict[str, ProviderConfig] = {}
        self._model_lists: dict[str, ModelList] = {}
        #: Includes removed providers, so that their models' ids are never taken for bare names.
        self._known_names = {GEMINI, OPENAI, TrialProvider.name}
        self._revision = 0
        self._loading = threading.Lock()
        self._is_warm = False
        self._use([])

    def catch_up(self, revision: int | None = None) -> None:
        """Read the stored providers, unless `revision` is the `PROVIDERS_REVISION` that was last read."""
        if revision != self._revision:
            with self._loading:
                rows = stored.all_rows()
                self._known_names |= {row.name for row in rows}
                self._use([stored.config_of(row) for row in rows if not row.removed])
                self._revision = sum(row.revision for row in rows)
            if self._is_warm:
                self.warm()

    def find(self, model_id: str | None) -> Model:
        """The model with this id or bare name. If it is not offered, its provider's default, or else ours."""
        for wanted in (model_id, self._settings.model):
            model_list, name = self._parse(wanted or "")
            if model_list:
                return model_list.find(name) or model_list.default()
        return next(iter(self._model_lists.values())).default()

    def offers(self, model_id: str) -> bool:
        model_list, name = self._parse(model_id)
        return bool(model_list and model_list.find(name))

    def provider_of(self, model_id: str) -> Provider | None:
        """None if it is not set up."""
        model_list, _ = self._parse(model_id)
        return model_list.provider if model_list else None

    def title_model(self, answered_by: Model) -> Model | None:
        """Always at the same provider. None for the trial model, or if that provider has changed since."""
        provider = answered_by.provider
        config, model_list = self.configs.get(provider.name), self.models_of(provider.name)
        if not (config and model_list and config.recipient == provider.recipient):
            return None
        pairs = (entry.strip().partition(":") for entry in (self._settings.title_models or "").split(","))
        if named := config.title_model or next((name for at, _, name in pairs if at == config.name), None):
            return model_list.provider.model(named)
        if config.protocol == GEMINI:
            for name in config.offered or [FLASH_LITE]:
                if "flash-lite" in name and not (lite := model_list.provider.model(name)).makes_images:
                    return lite
        return None if answered_by.makes_images else answered_by

    def choices(self) -> list[Model]:
        """The default, then every other model on offer that is known so far."""
        default = self.find(None)
        models = {default.id: default}
        for model_list in self._model_lists.values():
            model_list.refresh()
            # A provider can be picked before its list has come.
            unlisted = [] if model_list.provider is default.provider else [model_list.default()]
            models |= {model.id: model for model in model_list.offered() or unlisted}
        return list(models.values())

    def models_of(self, provider_name: str) -> ModelList | None:
        return self._model_lists.get(provider_name)

    def correct(self, model: Model) -> None:
        """Keep what an error has shown about a listed model, until its provider is next asked for a list."""
        model_list = self.models_of(model.provider.name)
        if model_list and model_list.provider is model.provider:
            model_list.correct(model)

    def warm(self) -> None:
        """Have the SDKs loaded and the lists fetched before anyone needs them. Call it after forking."""
        self._is_warm = True
        for model_list in self._model_lists.values():
            model_list.refresh(after=WARM_AFTER_SECONDS)

    def close(self) -> None:
        for model_list in self._model_lists.values():
            model_list.close()

    def _use(self, stored_configs: Sequence[ProviderConfig]) -> None:
        """A provider that has not changed keeps its connections and its list."""
        configs = {config.name: config for config in self._from_environment}
        configs |= {config.name: config for config in stored_configs if config.name not in configs}
        before = self._model_lists
        model_lists = {
            name: before[name] if self.configs.get(name) == config else self._open(config)
            for name, config in configs.items()
        }
        # The trial model never stands in for a provider that is set but failing.
        self.configs, self._model_lists = configs, model_lists or {TrialProvider.name: self._trial}
        for unused in set(before.values()) - {*model_lists.values(), self._trial}:
            unused.close()

    def _open(self, config: ProviderConfig) -> ModelList:
        return ModelList(connect(config, self._settings.model_timeout), config.offered)

    def _parse(self, model_id: str) -> tuple[ModelList | None, str]:
        provider_name, colon, name = model_id.partition(":")
        # Ollama's names have colons of their own.
        if not (colon and provider_name in self._known_names):
            provider_name, name = self._provider_of_bare(model_id), model_id
        return self._model_lists.get(provider_name) if model_id else None, name

    def _provider_of_bare(self, name: str) -> str:
        """Judged by the name and the environment alone, so no list and no added provider changes it."""
        names = [config.name for config in self._from_environment] or [TrialProvider.name]
        if len(names) == 1:
            return names[0]
        return GEMINI if name.removeprefix("models/").startswith("gemini") else OPENAI


def catalogue() -> ProviderCatalogue:
    models: ProviderCatalogue = current_app.extensions["models"]
    return models
