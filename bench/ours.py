"""Forget-me-not under gunicorn, filled straight through its database and driven as its page drives it."""

import re
import secrets
from contextlib import asynccontextmanager, contextmanager
from datetime import timedelta

from sqlalchemy import func, insert, select

import accounts
from app import close_app, create_app
from bench.contender import Contender, Conversation, Person
from bench.model import first_word, last_word
from bench.recall_scale import random_embedding
from chat import consent
from config import load_settings
from database import db, now, writing
from local import EMBEDDING_MODEL
from models import Change, Chat, Status, Turn
from recall import indexed_turns
from recall.tables import Embedding, EmbeddingCursor
from tests.servers import Server
from tests.visitor import HTMX, PASSWORD


class Ours(Contender, Server):
    name = "Forget-me-not"
    composer = "textarea[name=message]"

    def __init__(self, model, *, protocol="gemini", database=None, workers=1, **settings):
        own = {
            "gemini": {"GEMINI_API_KEY": "stand-in", "GOOGLE_GEMINI_BASE_URL": model.url},
            "openai": {"OPENAI_BASE_URL": f"{model.url}/v1"},
        }[protocol]
        settings = {"titles": "false"} | settings
        own |= {f"FORGETMENOT_{name.upper()}": value for name, value in settings.items()}
        super().__init__(own | {"DATABASE_URL": database or ""}, "--workers", str(workers))
        self.environment["FORGETMENOT_DATA_DIR"] = str(self.folder / "data")
        # An installed program has its bytecode.
        self.environment.pop("PYTHONDONTWRITEBYTECODE", None)
        self.settings = load_settings(_env_file=None, data_dir=self.folder / "data", DATABASE_URL=database)

    @contextmanager
    def installation(self):
        app = create_app(self.settings, serving=False)
        try:
            with app.app_context():
                yield app
        finally:
            close_app(app)

    def add_people(self, histories, *, admin=False):
        """`histories` gives each name its chats, which are lists of questions and answers."""
        with self.installation():
            people = [
                Person(name, self.new_client(), _store(accounts.add_user(name, PASSWORD, admin=admin), chats))
                for name, chats in histories.items()
            ]
        for person in people:
            person.client.post("/login", data={"username": person.name, "password": PASSWORD})
        return people

    def fetch_embedder(self):
        with self.installation() as app:
            list(app.extensions["local"].wait_for_embedder())

    def model_server_cpu_seconds(self):
        servers = [process for process in self.processes() if "local.server" in process.cmdline()]
        return sum(sum(process.cpu_times()[:2]) for process in servers)

    def admit(self, person, context):
        context.add_cookies(
            [{"name": "forgetmenot", "value": person.client.cookies["forgetmenot"], "url": self.url}]
        )

    @asynccontextmanager
    async def tab(self, person):
        """Yields a function that sends a question, reads to the end and says when the first word came."""

        async def send(chat, question, ticket):
            request = self.message(person, chat, question)
            received, shown_at = await self.read_answer(request, first_word(ticket))
            if shown_at:
                chat.revision = int(re.findall(rb"\nid: (\d+)", received)[-1])
                chat.last = max(map(int, re.findall(rb'id="turn-(\d+)"', received)))
            return shown_at

        yield send

    def message(self, person, chat, question):
        form = {"message": question, "key": secrets.token_hex(12), "revision": chat.revision}
        form |= {"after": chat.last, "since": chat.last}
        parts = {name: (None, str(value)) for name, value in form.items()}
        return person.client.build_request("POST", f"{chat.path}/turns", files=parts, headers=HTMX)

    def count_stored(self, sent):
        with self.installation():
            done = select(Turn.answer).filter_by(status=Status.DONE)
            answers = {ticket: db.session.scalar(done.filter_by(id=chat.last)) for _, chat, ticket in sent}
        return sum(last_word(ticket) in (answer or "") for ticket, answer in answers.items())


def _store(user, histories):
    """Chats spread over the last two years, oldest first, as an import would leave them."""
    chats = []
    with writing():
        for number, turns in enumerate(histories, start=1):
            said_at = now() - timedelta(days=730 * (1 - number / len(histories)))
            chats.append(store_chat(user.id, turns, said_at))
        Change.log(user.id, [(chat.id, None) for chat in chats])
        # Embedding so much would take most of an hour, so old turns get random vectors.
        key = {"user_id": user.id, "model": EMBEDDING_MODEL, "batch": 1}
        for batch in list(indexed_turns.turns(user.id)):
            db.session.connection().execute(insert(Embedding).values(key), list(map(random_embedding, batch)))
        db.session.add(EmbeddingCursor(**key, change=len(chats) + 1, turn_id=0))
    consent.find_sole_recipient(user.id)
    return chats


def store_chat(user_id, turns, said_at):
    first = (db.session.scalar(select(func.max(Turn.id))) or 0) + 1
    chat = Conversation(Chat.new_id(), last=first + len(turns) - 1)
    row = {"id": chat.id, "user_id": user_id, "title": turns[0][0][:40], "last_turn_id": chat.last}
    db.session.connection().execute(insert(Chat), row | {"created_at": said_at, "active_at": said_at})
    shared = {"chat_id": chat.id, "status": Status.DONE, "created_at": said_at}
    rows = [
        shared | {"id": id, "parent_id": id - 1 if id > first else None, "question": asked, "answer": said}
        for id, (asked, said) in enumerate(turns, start=first)
    ]
    db.session.connection().execute(insert(Turn), rows)
    return chat
