"""A fresh installation with default settings and a stand-in model, for the recall benchmarks."""

import logging
import re
import secrets
import tempfile
from contextlib import contextmanager
from itertools import zip_longest

from sqlalchemy import insert

import accounts
from app import close_app, create_app
from config import load_settings
from database import db, writing
from models import Chat, Status, Turn
from tests.stand_in import StandIn

PASSWORD = "a benchmark's password"


@contextmanager
def installation(*, serving=True, **settings):
    """Yields the app and the stand-in that answers for its model."""
    with tempfile.TemporaryDirectory() as folder, StandIn() as model:
        model.default = lambda _request: ["Noted."]
        own = {"GEMINI_API_KEY": "stand-in", "GOOGLE_GEMINI_BASE_URL": model.url, "DATABASE_URL": None}
        own |= {"OPENAI_BASE_URL": None, "data_dir": folder, "messages_per_minute": 0}
        app = create_app(load_settings(_env_file=None, **own | settings), serving=serving)
        logging.disable(logging.INFO)
        try:
            yield app, model
        finally:
            close_app(app)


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
    return user


def signed_in(app, name):
    client = app.test_client()
    assert client.post("/login", data={"username": name, "password": PASSWORD}).status_code == 303
    return client


def ask(client, model, *messages):
    """Send messages in a new chat, delete it, and return what was recalled for the last."""
    chat = f"/c/{Chat.mint_id()}"
    for message in messages:
        model.requests.clear()
        form = {"message": message, "key": secrets.token_hex(16), "new": "1"}
        client.post(f"{chat}/turns", data=form, headers={"HX-Request": "true"}).get_data()
    assert client.post(f"{chat}/delete").status_code == 303
    with client.session_transaction() as session:
        session.pop("_flashes", None)  # No page is opened to show them.
    block = re.match(r"(?s)<recalled>.*</recalled>", model.last.messages[-1][1])
    return block[0] if block else ""
