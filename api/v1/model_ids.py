"""The models that a program may ask for."""

from api.errors import ApiError
from database import release_connection
from models import User
from providers import catalogue
from providers.base import Model, is_model_name
from providers.trial import TrialProvider

#: How long a request waits for a provider's first list.
LIST_SECONDS = 5


def listed() -> list[Model]:
    for name in catalogue().configs:
        if (models := catalogue().models_of(name)) and not models.listed:
            models.wait(LIST_SECONDS)
    return list(filter(_is_for_programs, catalogue().choices()))


def find(model_id: str, user: User) -> Model:
    """By its id or its bare name. Unlike a chat, a program never gets one model in place of another."""
    model = catalogue().find(model_id or user.model)
    if model.makes_images or (model_id and not _exists(model_id, model)):
        raise not_found(model_id or model.id)
    return catalogue().find(model.id)


def suggested(user: User) -> str | None:
    """An id to type into a program: that of the user's default, if it will do. No list is waited for."""
    models = catalogue().find(user.model), *catalogue().choices()
    return next((model.id for model in models if _is_for_programs(model)), None)


def not_found(model_id: str) -> ApiError:
    message = f"There is no chat model {model_id[:200]!r} here. GET /v1/models lists them."
    return ApiError(message, 404, param="model", code="model_not_found")


def _is_for_programs(model: Model) -> bool:
    """A chat completion has no place for an image."""
    return bool(model.name) and not model.makes_images


def _exists(model_id: str, model: Model) -> bool:
    models = catalogue().models_of(model.provider.name)
    if not (models and is_model_name(model_id) and catalogue().offers(model_id)):
        return False
    if isinstance(model.provider, TrialProvider):
        return model_id in {model.id, model.name}

    def is_listed() -> bool:
        # Ollama lists a model under a tag that may be left out.
        names = {each.name.removesuffix(":latest") for each in (models.default(), *models.offered())}
        return model.name.removesuffix(":latest") in names

    if not is_listed():
        release_connection()
        models.wait(LIST_SECONDS)
    # A service that gives no list is left to judge for itself.
    return is_listed() or not models.listed
