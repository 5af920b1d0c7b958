"""The before-request hook that loads a chat's history before it is opened or any message is accepted."""

from flask import g, request, session

from chat import preferences, projects
from database import db
from memory import current_memory
from models import Chat
from views.fields import submitted
from views.ownership import me, owned_chat_or_404

ENDPOINTS = {"chats.show", "turns.create"}


def load_history() -> None:
    """Sets `g.chat` and `g.window`. If loading fails, so does the request."""
    if request.endpoint not in ENDPOINTS or request.view_args is None:
        return
    chat_id = request.view_args["chat_id"]
    # In this order, a chat that a double submit stores between the two reads is still found.
    if request.form.get("new") and db.session.get(Chat, chat_id) is None:
        g.chat = preferences.new_chat(me(), chat_id, submitted())
        projects.require(me(), g.chat.project_id)
    else:
        g.chat = owned_chat_or_404(chat_id)
        g.window = current_memory().load(g.chat)


def make_current(chat: Chat) -> None:
    """Put the chat in the signed cookie, so that `/` reopens it."""
    if session.get("chat_id") != chat.id:
        session["chat_id"] = chat.id
