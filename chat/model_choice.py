"""Which model answers, at what thinking level, and where the chat goes."""

from flask_babel import gettext as _

from errors import UserError
from models import Chat
from providers import catalogue
from providers.base import THINKING_LEVELS, Model, is_model_name
from providers.trial import TrialProvider


def model_of(chat: Chat) -> Model:
    return catalogue().find(chat.model or chat.user.model)


def checked_model(model_id: str) -> str | None:
    """Lists load in the background and differ between workers, so a name need not be listed."""
    if not is_model_name(model_id):
        raise UserError(_("That model is not available. Choose one from the list."))
    if is_withdrawn(model_id):
        raise UserError(_("That model is no longer available. Reload the page, and choose another."))
    return model_id or None


def is_withdrawn(model_id: str | None) -> bool:
    """Whether its provider has been removed, or does not offer it."""
    return bool(model_id and not catalogue().offers(model_id))


def accept_picked(chat: Chat, model_before: str | None) -> None:
    """Picking another provider agrees to send it the chat. Another model of the same one does not."""
    if model_of(chat).provider is not catalogue().provider_of(model_before or ""):
        chat.recipient = model_of(chat).provider.recipient


def has_new_recipient(chat: Chat) -> bool:
    """Whether the chat would now go somewhere that its owner did not choose."""
    if chat.recipient is None:
        return is_withdrawn(chat.model or chat.user.model)
    return chat.recipient != model_of(chat).provider.recipient


def accept_recipient(chat: Chat, shown: str | None) -> None:
    """The owner goes on from a page that said where the chat goes. That counts only if it is still true."""
    if shown == model_of(chat).provider.recipient:
        chat.recipient = shown
        if is_withdrawn(chat.model):
            chat.model = model_of(chat).id


def confirm_recipient(chat: Chat, model: Model) -> None:
    """Refuse to send a chat to a provider that has taken the place of its own."""
    if model.provider is not model_of(chat).provider:
        return
    # The trial model only ever holds the place of the first provider.
    if has_new_recipient(chat) and chat.recipient != TrialProvider.recipient:
        raise UserError(
            _(
                "This chat's model service was removed or changed. Reload the page, and confirm which one"
                " to use."
            ),
            409,
        )
    chat.recipient = model.provider.recipient


def checked_thinking(level: str) -> str | None:
    if level not in {"", "auto", *THINKING_LEVELS}:
        raise UserError(_("That is not a thinking level. Choose one from the list."))
    return level or None
