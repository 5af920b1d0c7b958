"""A running server whose admin, ada, has much of everything. `size` is 1 or 10."""

import logging
import random
from contextlib import contextmanager
from datetime import timedelta
from itertools import cycle

from sqlalchemy import insert, select

from about_you.finding import key_of
from accounts import api_tokens, find_user
from bench.ours import Ours
from bench.wide import services
from bench.wide.bystander import Bystander
from bench.wide.inputs import Writer
from bench.wide.stopwatch import Stopwatch
from bench.wide.visit import Visit
from database import db, now, writing
from local import EMBEDDING_WIDTH
from models import Chat, Note, Project, SavedPrompt, Statement, Topic, Turn, Usage, User


@contextmanager
def installed(new_database, size):
    """Yields a `Visit`. Ada's last chat is the long one."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    with services.running() as others, _server(others, new_database()) as server:
        server.fetch_embedder()
        writer = Writer(size)
        chats = [*(writer.turns(1) for _ in range(500 * size)), writer.turns(1000 * size)]
        [ada] = server.add_people({"ada": chats}, admin=True)
        [neighbour] = server.add_people({"neighbour": [writer.turns(1)]})
        with server.installation(), writing():
            _add_colleagues(50 * size)
            _add_belongings(user := find_user("ada"), writer, size)
            _add_statements(user, 500 * size)
        with Bystander(server.url, dict(neighbour.client.cookies)) as bystander:
            visit = Visit(server, others, Stopwatch(server, bystander), ada, size, new_database)
            # The user's index is built once, which `bench.compare growth` times.
            visit.get("/search?q=budget")
            visit.send(visit.chat.path)
            server.settle(1)
            yield visit


def _server(others, database):
    server = Ours(
        others.model,
        database=database,
        messages_per_minute=0,
        mcp_calls_per_minute=0,
        open_signup=True,
        searxng_url=others.site.url,
        web_allow=others.site.host,
    )
    single_sign_on = others.openid.register(server.url)
    server.environment |= {f"FORGETMENOT_{name.upper()}": value for name, value in single_sign_on.items()}
    return server


def _insert(table, rows, **shared):
    db.session.connection().execute(insert(table).values(shared), rows)


def _add_colleagues(count):
    """Each has used the model on each of the last 120 days."""
    names = [f"colleague{number}" for number in range(count)]
    _insert(User, [{"name": name, "folded_name": name} for name in names], password_hash="")
    days = [now().date() - timedelta(days) for days in range(120)]
    spent = [{"user_id": user, "day": day} for user in db.session.scalars(select(User.id)) for day in days]
    _insert(Usage, spent, model="gemini-flash-latest", messages=9)


def _add_belongings(user, writer, size):
    _insert(Note, [{"text": writer.sentence()} for _ in range(5 * size)], user_id=user.id)
    prompts = [{"name": f"{writer.words(2)} {n}", "text": writer.answer()} for n in range(19 * size)]
    _insert(SavedPrompt, prompts, user_id=user.id)
    projects = [{"name": writer.words(2), "instructions": writer.answer()} for _ in range(20 * size)]
    _insert(Project, projects, user_id=user.id)
    for number in range(4 * size):
        api_tokens.create(user, f"Program {number}")


def _add_statements(user, count):
    """The oldest questions, each as a whole. As with old turns, their vectors are random."""
    oldest = select(Turn).join(Chat).filter_by(user_id=user.id).order_by(Turn.id).limit(count)
    rows = [
        {"turn_id": turn.id, "said_at": turn.created_at, "text": turn.question, "key": key_of(turn.question)}
        | {"topic": topic, "score": random.uniform(0.5, 1), "vector": random.randbytes(EMBEDDING_WIDTH)}
        for turn, topic in zip(db.session.scalars(oldest), cycle(Topic))
    ]
    user.statements_version += 1
    _insert(Statement, rows, user_id=user.id, start=0, embedded=True, version=user.statements_version)
