"""Work on many chats at once shares its queries, and work on a few does not walk all the others."""

from contextlib import contextmanager
from threading import get_ident
from types import SimpleNamespace

import pytest
from sqlalchemy import event, func, insert, select

import accounts
from database import db, now, writing
from models import Chat, Statement, Status, Topic, Turn
from tests.seeding import seed_chat
from tests.transfer.exports import chatgpt, encoded
from tests.visitor import HTMX

STEPS_PER_TICK = 100


@contextmanager
def cost(app):
    """This thread's queries and writing transactions, and the instructions that SQLite ran for them."""
    spent, thread = SimpleNamespace(queries=0, transactions=0, steps=0), get_ident()
    with app.app_context():
        engine = db.engine

    def tick():
        spent.steps += STEPS_PER_TICK * (get_ident() == thread)

    def count(connection, *_):
        spent.queries += get_ident() == thread
        connection.connection.driver_connection.set_progress_handler(tick, STEPS_PER_TICK)

    def commit(connection):
        spent.transactions += get_ident() == thread and connection.connection.driver_connection.in_transaction

    event.listen(engine, "before_cursor_execute", count)
    event.listen(engine, "commit", commit)
    yield spent
    event.remove(engine, "before_cursor_execute", count)
    event.remove(engine, "commit", commit)


def seed_short_chats(app, count):
    """Returns their ids."""
    ids = [Chat.new_id() for _ in range(count)]
    with app.app_context(), writing():
        first = (db.session.scalar(select(func.max(Turn.id))) or 0) + 1
        chats = [{"id": id, "last_turn_id": turn} for turn, id in enumerate(ids, first)]
        db.session.execute(insert(Chat).values(user_id=accounts.find_user("ada").id), chats)
        turns = [{"id": turn, "chat_id": id} for turn, id in enumerate(ids, first)]
        db.session.execute(insert(Turn).values(question="q", answer="a", status=Status.DONE), turns)
    return ids


def test_an_export_does_not_ask_for_each_chat_by_itself(app, ada):
    seed_short_chats(app, 200)

    with cost(app) as spent:
        assert ada.get("/export").get_data()

    assert spent.queries < 50


def test_many_chats_leave_the_bin_in_a_few_transactions(app, ada):
    ids = seed_short_chats(app, 80)
    ada.post("/chats/delete", data={"chat": ids})
    undo = ada.open("/chats").form("Undo")

    with cost(app) as restoring:
        undo.submit()
    assert not ada.open("/bin").html.select("[name=up_to]")
    ada.post("/chats/delete", data={"chat": ids})
    with cost(app) as erasing:
        ada.post("/bin/empty", data={"up_to": now().isoformat()})

    with app.app_context():
        assert db.session.scalar(select(func.count(Chat.id))) == 0
    assert restoring.transactions < 10
    assert erasing.transactions < 10


def test_many_repeats_are_withheld_and_given_back_in_a_few_transactions(app, ada):
    chat = seed_chat(app, 61, answer="Your xylophone, then.")
    with app.app_context(), writing():
        db.session.get(Turn, 1).question = "I play the xylophone."

    with cost(app) as forgetting:
        assert "60 later answers" in ada.post(f"{chat}/turns/1/forget", headers=HTMX).text
    with cost(app) as remembering:
        ada.post(f"{chat}/turns/1/unforget")

    with app.app_context():
        assert db.session.scalar(select(func.count()).where(Turn.withheld)) == 0
    assert forgetting.transactions < 10
    assert remembering.transactions < 10


@pytest.mark.slow
def test_work_on_a_few_things_does_not_walk_the_users_other_chats(app, ada):
    chat = seed_chat(app, 30)
    with app.app_context(), writing():
        said = {"user_id": 1, "start": 0, "said_at": now(), "topic": Topic.WORK, "score": 1, "version": 0}
        rows = [{"turn_id": n, "key": str(n), "text": f"I have {n} jobs."} for n in range(1, 31)]
        db.session.execute(insert(Statement).values(**said, embedded=True), rows)
    ada.chat_url = chat
    turn, move = ada.ask("Which jobs do I have?"), {"chat": chat[3:], "project": ada.new_project()}
    requests = {
        "the Memory page": lambda: ada.get("/memory"),
        "the memory that an answer used": lambda: ada.get(f"{turn.url}/given", headers=HTMX),
        "move to a shared project": lambda: ada.post("/chats/move", data=move),
        "remember again": lambda: ada.post(f"{turn.url}/unforget"),
    }

    def steps_of(request):
        with cost(app) as spent:
            assert request().status_code < 400
        return spent.steps

    seed_short_chats(app, 60)
    few = {name: steps_of(request) for name, request in requests.items()}
    seed_short_chats(app, 1000)
    many = {name: steps_of(request) for name, request in requests.items()}

    assert {name: (few[name], many[name]) for name in few if many[name] > 1.3 * few[name] + 1000} == {}


def test_after_an_import_a_page_does_not_search_every_turn_for_other_providers(app, ada, cli, tmp_path):
    def steps_after_importing(title):
        (tmp_path / "export.json").write_bytes(encoded([chatgpt(title, "a", "b")]))
        assert cli("import", tmp_path / "export.json", "--user", "ada").exit_code == 0
        with cost(app) as spent:
            assert ada.get("/new").status_code == 200
        return spent.steps

    seed_short_chats(app, 50)
    few = steps_after_importing("First")
    seed_short_chats(app, 1000)

    assert steps_after_importing("Second") < 1.3 * few + 200
