"""Which model answers, and what it is told to do: the chat's choice, or else the user's."""

import re

from flask_babel import gettext as _

from errors import UserError
from models import Chat
from providers import catalogue
from providers.base import THINKING_LEVELS, Model


def model_of(chat: Chat) -> Model:
    return catalogue().find(chat.model or chat.user.model)


def checked_model(model_id: str) -> str | None:
    """Lists load in the background and differ between workers, so only the name's shape is checked."""
    if not re.fullmatch(r"[\w .:/@+\\-]{0,200}", model_id) or ".." in model_id:
        raise UserError(_("That is not a model's name. Choose one from the list."))
    if is_withdrawn(model_id):
        raise UserError(_("That model is no longer set up here. Reload the page, and choose another."))
    return model_id or None


def is_withdrawn(model_id: str | None) -> bool:
    """Whether its provider has been removed, so that another would now receive the chat."""
    kind = (model_id or "").partition(":")[0]
    return kind in {"gemini", "openai"} and catalogue().find(model_id).provider.kind != kind


def checked_thinking(level: str) -> str | None:
    if level not in {"", "auto", *THINKING_LEVELS}:
        raise UserError(_("That is not a thinking level. Choose one from the list."))
    return level or None


def checked_text(text: str, limit: int) -> str:
    """Text as it was typed: browsers send each line break as two characters."""
    text = text.replace("\r\n", "\n")
    if len(text) > limit:
        raise UserError(
            _(
                "That is %(length)s characters long, and the limit is %(limit)s. Shorten it and try again.",
                length=format(len(text), ","),
                limit=format(limit, ","),
            ),
            413,
        )
    return text
