"""The hot paths make few queries, and do no more work in the database as history grows."""

from dataclasses import dataclass
from datetime import timedelta
from threading import Event

import pytest
from sqlalchemy import event

import accounts
from app import close_app, create_app
from database import db, now
from models import Chat
from replies.watching import Watcher
from tests.seeding import seed_chat
from tests.visitor import HTMX, PASSWORD, Visitor

STEPS_PER_TICK = 10


@dataclass
class Cost:
    queries: int = 0
    #: Instructions of SQLite's virtual machine, which grow with the rows that it visits.
    steps: int = 0


class Reader(Visitor):
    """Someone with one long chat and many short ones, on an installation without background work."""

    def __init__(self, app, name, turns, chats, may_answer):
        self.may_answer = may_answer
        with app.app_context():
            accounts.add_user(name, PASSWORD)
        super().__init__(app, name)
        self.oldest_chat, *_ = [
            seed_chat(app, 1, name=name, active_at=now() - timedelta(days=1)) for _ in range(chats)
        ]
        self.chat_url = seed_chat(app, turns, name=name)
        self.last = self.ask("Which plan did I choose?").id
        self.middle = self.last - turns // 2

    def at(self, turn_id, part=""):
        return f"{self.chat_url}/turns/{turn_id}{part}"

    def say(self):
        form = {"message": "Was q7 the better plan?", "after": self.last, "since": self.last, "revision": 0}
        return self.post(f"{self.chat_url}/turns", data=form, headers=HTMX)

    def resume_in_a_new_chat(self):
        form = {"message": "Where were we?", "new": "1"}
        return self.post(f"/c/{Chat.new_id()}/turns", data=form, headers=HTMX)

    def search(self):
        return self.get("/search?q=plan", headers=HTMX)

    def rename(self):
        self.post(f"{self.chat_url}/settings", data={"title": "Plans"}, headers=HTMX)
        return self.search()

    def regenerate(self):
        self.post(self.at(self.last, "/regenerate"), data={"key": "again"}, headers=HTMX)
        self.get(f"{self.chat_url}/updates", headers=HTMX).get_data()
        return self.search()

    def cost_of(self, request):
        self.search()  # Brings the index up to date.
        with self.app.app_context():
            engine = db.engine
        cost = Cost()

        def tick():
            cost.steps += STEPS_PER_TICK

        def count(connection, *_):
            cost.queries += 1
            connection.connection.driver_connection.set_progress_handler(tick, STEPS_PER_TICK)

        event.listen(engine, "before_cursor_execute", count)
        self.may_answer.clear()
        response = request(self)
        response.get_data()
        self.may_answer.set()
        event.remove(engine, "before_cursor_execute", count)
        assert response.status_code < 400
        return Cost(cost.queries, cost.steps)


@pytest.fixture
def may_answer(monkeypatch):
    """Is set when a page follows a reply. Otherwise a count would depend on which got there first."""
    followed, follow = Event(), Watcher.follow
    monkeypatch.setattr(Watcher, "follow", lambda watcher: followed.set() or follow(watcher))
    followed.set()
    return followed


@pytest.fixture
def reader(environment, stand_in, may_answer):
    stand_in.default = lambda _: [may_answer, "The first plan."]
    app = create_app(serving=False)
    yield lambda name, turns, chats: Reader(app, name, turns, chats, may_answer)
    close_app(app)


#: By name: the most queries allowed, and the request.
PATHS = {
    "resume": (2, lambda me: me.get("/")),
    "new chat": (2, lambda me: me.get("/new")),
    "refresh": (7, lambda me: me.get(me.chat_url)),
    "jump to the middle": (9, lambda me: me.get(f"{me.chat_url}?turn={me.middle}")),
    "older turns": (7, lambda me: me.get(me.at(me.middle, "/older"), headers=HTMX)),
    "newer turns": (7, lambda me: me.get(me.at(me.middle, "/newer"), headers=HTMX)),
    "a turn's details": (9, lambda me: me.get(me.at(me.last), headers=HTMX)),
    "end of the chat list": (3, lambda me: me.get(f"/chats?after={me.oldest_chat[3:]}", headers=HTMX)),
    "archive": (3, lambda me: me.get("/archive")),
    "bin": (3, lambda me: me.get("/bin")),
    "search": (5, Reader.search),
    "send and answer": (40, Reader.say),
    "rename, and index that": (16, Reader.rename),
    "regenerate, and index that": (76, Reader.regenerate),
    # It looks for repeats in every later answer, so only the history before it must cost nothing.
    "delete a turn": (50, lambda me: me.post(me.at(me.last - 5, "/delete"), headers=HTMX)),
    "where were we": (45, Reader.resume_in_a_new_chat),
}


@pytest.mark.slow
def test_hot_paths_make_few_queries_and_cost_no_more_with_a_long_history(reader):
    small = reader("ada", turns=80, chats=45)
    few = {name: small.cost_of(request) for name, (_, request) in PATHS.items()}
    large = reader("bo", turns=4000, chats=300)
    many = {name: large.cost_of(request) for name, (_, request) in PATHS.items()}

    assert {name: cost for name, cost in many.items() if cost.queries > PATHS[name][0]} == {}
    grown = [name for name in PATHS if many[name].steps > 1.3 * few[name].steps + 100]
    assert {name: (few[name], many[name]) for name in grown} == {}


@pytest.mark.parametrize("database_url", ["mariadb"], indirect=True)
def test_mariadb_goes_straight_to_the_middle_of_a_long_history(reader, mariadb):
    def rows_read():
        with mariadb.connect() as connection, connection.cursor() as cursor:
            cursor.execute("SHOW GLOBAL STATUS WHERE variable_name RLIKE 'Handler_(read|icp_attempts)'")
            return sum(int(count) for _, count in cursor)

    ada = reader("ada", turns=2000, chats=300)
    ada.search()  # Brings the index up to date.

    for name in "jump to the middle", "older turns", "newer turns", "end of the chat list", "where were we":
        before = rows_read()
        response = PATHS[name][1](ada)
        response.get_data()
        assert response.status_code == 200
        assert rows_read() - before < 250, name


def test_a_reply_of_many_chunks_makes_no_more_queries_than_one_of_few(reader, stand_in, may_answer):
    ada, bo = reader("ada", turns=2, chats=1), reader("bo", turns=2, chats=1)
    stand_in.will(may_answer, "word")
    stand_in.will(may_answer, *["word "] * 500)

    few, many = ada.cost_of(Reader.say), bo.cost_of(Reader.say)

    assert many.queries == few.queries
