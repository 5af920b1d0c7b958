"""The signed-in user, and records reached through them, so that a stranger's id is simply not found."""

from flask import abort, g
from flask_login import current_user

from chat import listing, projects
from models import Chat, Project, Turn, User


def me() -> User:
    user: User = current_user.user
    return user


def owned_chat_or_404(chat_id: str) -> Chat:
    # The session holds rows weakly. Were this one dropped, `turn.chat` would read it again, perhaps as None.
    g.owned_chat = chat = listing.find(me(), chat_id) or abort(404)
    return chat


def owned_project_or_404(project_id: str) -> Project:
    return projects.find(me(), project_id) or abort(404)


def owned_turn_or_404(chat_id: str, turn_id: int) -> Turn:
    return owned_chat_or_404(chat_id).find_turn(turn_id) or abort(404)
