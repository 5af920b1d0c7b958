"""What every view needs: who is asking, how, and for which of their own things."""

import secrets
from collections.abc import Callable
from typing import Any, TypeVar

from flask import abort, current_app, redirect, request, url_for
from flask_login import current_user
from sqlalchemy.orm.attributes import set_committed_value
from werkzeug import Response
from werkzeug.routing import BaseConverter, IntegerConverter, Map

from chat import listing
from config import current_settings
from models import Chat, Turn, User

View = TypeVar("View", bound=Callable[..., Any])

LARGEST_ID = 2**31 - 1


class IdConverter(IntegerConverter):
    """A number that fits the database's columns."""

    regex = "[0-9]{1,10}"

    def __init__(self, map: Map) -> None:
        super().__init__(map, max=LARGEST_ID)


class ChatIdConverter(BaseConverter):
    regex = "[0-9a-f]{24}"


def number(text: str) -> int:
    """Reads an id or a count, as the `type` of `request.values.get`."""
    if not 0 <= (value := int(text)) <= LARGEST_ID:
        raise ValueError(text)
    return value


def public(view: View) -> View:
    """Marks a view that needs no sign-in."""
    view.is_public = True  # type: ignore[attr-defined]
    return view


def is_public() -> bool:
    """Whether the request is for a view that needs no sign-in."""
    view = current_app.view_functions.get(request.endpoint or "")
    return request.endpoint == "static" or hasattr(view, "is_public")


def after_sign_in(endpoint: str, **values: Any) -> Callable[[View], View]:
    """Names the page to which someone who was sent from this view to sign in goes next."""

    def mark(view: View) -> View:
        view.after_sign_in = lambda: url_for(endpoint, **values)  # type: ignore[attr-defined]
        return view

    return mark


def me() -> User:
    user: User = current_user.user
    return user


def is_htmx() -> bool:
    return request.headers.get("HX-Request") == "true"


def see_other(endpoint: str, **values: Any) -> Response:
    return redirect(url_for(endpoint, **values), 303)


def public_url_for(endpoint: str, **values: Any) -> str:
    """An address to pass on to someone else, who may not reach the server the way that this request did."""
    if site := current_settings().public_url:
        return site.rstrip("/") + url_for(endpoint, **values).removeprefix(request.script_root)
    return url_for(endpoint, _external=True, **values)


def new_key() -> str:
    """Names one sending of a form, so that a double submit can be told from a second one."""
    return secrets.token_hex(12)


def sent_key() -> str:
    return request.form.get("key") or new_key()


def submitted() -> dict[str, str]:
    """The form's last value for each name, so that a ticked box outvotes the hidden field before it."""
    return {name: values[-1] for name, values in request.form.lists()}


def owned_chat_or_404(chat_id: str) -> Chat:
    return listing.find(me(), chat_id) or abort(404)


def owned_turn_or_404(chat_id: str, turn_id: int) -> Turn:
    chat = owned_chat_or_404(chat_id)
    turn = chat.find_turn(turn_id) or abort(404)
    # Otherwise `turn.chat` would be read again, and might by then be gone.
    set_committed_value(turn, "chat", chat)
    return turn
