"""The addresses under `/v1`."""

from typing import Any

from flask import Blueprint, Response, request

from api.bearer import current_token
from api.errors import ApiError
from api.v1 import conversation, model_ids, prompt, responses
from api.v1.completion import Completion
from api.v1.conversation import Conversation
from api.v1.schema import CompletionRequest, unsupported
from api.v1.stored_chats import is_stored
from chat import allowances
from config import MESSAGE_CHARACTERS
from database import release_connection
from models import ApiToken
from providers.base import Model

REQUEST_BYTES = 50 * 1024 * 1024

bp = Blueprint("v1", __name__, url_prefix="/v1")


@bp.get("/models")
def list_models() -> dict[str, Any]:
    release_connection()
    return {"object": "list", "data": list(map(_described, model_ids.listed()))}


@bp.get("/models/<path:model_id>")
def show_model(model_id: str) -> dict[str, Any]:
    release_connection()
    return _described(model_ids.find(model_id, current_token().user))


@bp.post("/chat/completions")
def create_completion() -> Response:
    request.max_content_length = REQUEST_BYTES
    token, asked = current_token(), CompletionRequest.parse(request.get_data(cache=False))
    model = model_ids.find(asked.model, token.user)
    _check_abilities(asked, model)
    messages = conversation.read(asked.messages, model)
    # The first token waits longest for this, so it runs while the message is counted.
    prompt.start_recall(token, messages, model)
    _admit(token, asked, messages)
    completion = Completion(token, asked, messages, model)
    release_connection()
    completion.start()
    return responses.streamed(completion) if asked.stream else responses.whole(completion)


def _described(model: Model) -> dict[str, Any]:
    return {"id": model.id, "object": "model", "created": 0, "owned_by": model.provider.name}


def _check_abilities(asked: CompletionRequest, model: Model) -> None:
    if asked.tools and not model.takes_tools:
        raise unsupported("tools", f"{model.id} cannot call any")
    if asked.option_names and not model.takes_options:
        raise unsupported(asked.option_names[0], f"{model.id} cannot honour it. Leave it out")


def _admit(token: ApiToken, asked: CompletionRequest, messages: Conversation) -> None:
    if asked.store and not token.stores_chats:
        raise unsupported("store", "this token does not save chats. Make one that does")
    if is_stored(token, asked):
        if len(messages.current.asked) > MESSAGE_CHARACTERS:
            limit = f"A saved message holds {MESSAGE_CHARACTERS:,} characters."
            raise ApiError(f"{limit} Shorten it, or send `store: false`.", 413, param="messages")
        allowances.admit_bytes(token.user, 1 + conversation.size_of_files(messages.current.files))
    allowances.count_message(token.user)
