"""The signed-in user, and records reached through them, so that a stranger's id is simply not found."""

from flask import abort
from flask_login import current_user
from sqlalchemy.orm.attributes import set_committed_value

from chat import listing
from models import Chat, Turn, User


def me() -> User:
    user: User = current_user.user
    return user


def owned_chat_or_404(chat_id: str) -> Chat:
    return listing.find(me(), chat_id) or abort(404)


def owned_turn_or_404(chat_id: str, turn_id: int) -> Turn:
    chat = owned_chat_or_404(chat_id)
    turn = chat.find_turn(turn_id) or abort(404)
    # Otherwise `turn.chat` would be read again, and might by then be gone.
    set_committed_value(turn, "chat", chat)
    return turn
