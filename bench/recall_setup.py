"""A fresh installation with default settings and a stand-in model, for the recall benchmarks."""

import logging
import re
import secrets
import tempfile
from contextlib import contextmanager
from itertools import zip_longest
from unittest import mock

from sqlalchemy import insert, select

import accounts
from about_you import finding
from app import close_app, create_app
from config import load_settings
from database import db, writing
from models import Chat, Status, Turn
from tests.stand_in import StandIn

PASSWORD = "a benchmark's password"


@contextmanager
def installation(*, serving=True, data_dir=None, **settings):
    """Yields the app and the stand-in that answers for its model."""
    with tempfile.TemporaryDirectory() as folder, StandIn() as model:
        model.default = lambda _request: ["Noted."]
        own = {"GEMINI_API_KEY": "stand-in", "GOOGLE_GEMINI_BASE_URL": model.url, "DATABASE_URL": None}
        own |= {"OPENAI_BASE_URL": None, "data_dir": data_dir or folder, "messages_per_minute": 0}
        own |= {"titles": False}
        app = create_app(load_settings(_env_file=None, **own | settings), serving=serving)
        logging.disable(logging.INFO)
        try:
            yield app, model
        finally:
            close_app(app)


def without_timeouts():
    """Wait for each message's vector, so that a figure for quality does not depend on the machine's load."""
    return mock.patch("recall.embedder.QUERY_SECONDS", 60)


def add_user(name, chats):
    """Make an account whose history is these pairs of a time and alternating messages."""
    user = accounts.add_user(name, PASSWORD)
    for time, messages in chats:
        with writing():
            chat = Chat(user_id=user.id, title=messages[0][:40], created_at=time, active_at=time)
            db.session.add(chat)
            db.session.flush()
            for question, answer in zip_longest(messages[::2], messages[1::2], fillvalue=""):
                row = {"question": question, "answer": answer, "status": Status.DONE, "created_at": time}
                row |= {"chat_id": chat.id, "parent_id": chat.last_turn_id}
                chat.last_turn_id = db.session.connection().execute(insert(Turn), row).lastrowid
            chat.record_change()
    with writing():
        user.statements_unread_below = 2**31 - 1
    while finding.read_older_turns(user.id):
        pass
    return user


def signed_in(app, name):
    client = app.test_client()
    assert client.post("/login", data={"username": name, "password": PASSWORD}).status_code == 303
    return client


def ask(client, model, *messages):
    """Send messages in a new chat, delete it, and return the request for the last."""
    chat = f"/c/{Chat.new_id()}"
    for message in messages:
        _send(client, model, chat, message)
    _undo(client, f"{chat}/delete", f"{chat}/erase")
    return model.last


def ask_in(client, model, chat_id, message):
    """The same at the end of a stored chat, of which only the new turn is deleted."""
    _send(client, model, f"/c/{chat_id}", message)
    with client.application.app_context():
        turn_id = db.session.scalar(select(Chat.last_turn_id).filter_by(id=chat_id))
    _undo(client, f"/c/{chat_id}/turns/{turn_id}/delete")
    return model.last


def quotes_in(request):
    block = re.search(r"(?s)<recalled>.*</recalled>", request.messages[-1][1])
    return block[0] if block else ""


def _send(client, model, chat, message):
    model.requests.clear()
    form = {"message": message, "key": secrets.token_hex(16), "new": "1"}
    client.post(f"{chat}/turns", data=form, headers={"HX-Request": "true"}).get_data()


def _undo(client, *addresses):
    for address in addresses:
        assert client.post(address).status_code == 303
