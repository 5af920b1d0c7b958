"""Finding the token behind a request to the API."""

from flask import g, request

from accounts import api_tokens, identities
from api.errors import ApiError
from database import now
from models import ApiToken
from providers import catalogue

#: The first segment of each of the API's paths.
ROOTS = {"v1", "mcp"}


def is_api_request() -> bool:
    """Told by the path, so that it also holds for one that has no route."""
    return request.path.split("/")[1] in ROOTS


def current_token() -> ApiToken:
    token: ApiToken = g.api_token
    return token


def require_token() -> None:
    if not is_api_request():
        return
    sent = request.authorization
    if not (sent and sent.type == "bearer" and sent.token):
        raise _unauthorized("Send a token as `Authorization: Bearer TOKEN`. Make one on your account page.")
    if (token := api_tokens.find(sent.token)) is None:
        raise _unauthorized(
            "This token is wrong or revoked, or its project is deleted. Make a new one on your account page."
        )
    if (pause := identities.tokens_pause_at(token.user)) and pause <= now():
        raise _unauthorized("This token is paused until you sign in again, in a browser, by single sign-on.")
    g.api_token = token
    catalogue().catch_up(token.providers_revision)
    api_tokens.mark_used(token)


def _unauthorized(message: str) -> ApiError:
    return ApiError(message, 401, code="invalid_api_key")
