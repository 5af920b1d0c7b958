"""The before-request hook that loads a chat's history before it is opened or any message is accepted."""

from flask import abort, g, request, session

from chat import listing, preferences
from database import db
from memory import current_memory
from models import Chat
from views.web import me, submitted

ENDPOINTS = {"chats.show", "turns.create"}


def load_history() -> None:
    """Sets `g.chat` and `g.window`. If loading fails, so does the request."""
    if request.endpoint not in ENDPOINTS or request.view_args is None:
        return
    chat_id = request.view_args["chat_id"]
    if chat := listing.find(me(), chat_id):
        g.chat, g.window = chat, current_memory().load(chat)
    elif request.form.get("new") and db.session.get(Chat, chat_id) is None:
        g.chat = preferences.new_chat(me(), chat_id, submitted())
    else:
        abort(404)


def make_current(chat: Chat) -> None:
    """Put the chat in the signed cookie, so that `/` reopens it."""
    if session.get("chat_id") != chat.id:
        session["chat_id"] = chat.id
