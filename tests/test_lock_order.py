"""On MySQL, one user's requests wait for each other and never deadlock."""

from concurrent.futures import ThreadPoolExecutor
from threading import get_ident

import pytest
from sqlalchemy import event, text

from database import db
from tests.servers import eventually

FACT = "I am allergic to peanuts."
WAITING = text("SHOW GLOBAL STATUS LIKE 'Innodb_row_lock_current_waits'")


def start_a_chat(ada):
    ada.new_chat()
    return lambda: ada.send(FACT)


def delete_a_turn(ada):
    turn = ada.ask(FACT)
    return lambda: ada.post(f"{turn.url}/delete")


def delete_a_note(ada):
    ada.post("/memory/notes", data={"text": FACT})
    return ada.open("/memory").form("Delete").submit


def erase_a_chat(ada):
    ada.ask(FACT)
    ada.post(f"{ada.chat_url}/delete")
    return lambda: ada.post(f"{ada.chat_url}/erase")


def move_a_chat(ada):
    ada.ask(FACT)
    fields = {"chat": ada.chat_url.removeprefix("/c/"), "project": ada.new_project(separate="1")}
    return lambda: ada.post("/chats/move", data=fields)


@pytest.mark.parametrize("database_url", ["mariadb"], indirect=True)
@pytest.mark.parametrize(
    ("prepare", "statement"),
    [
        (start_a_chat, "INSERT INTO chats"),
        (delete_a_turn, "INSERT INTO tombstones"),
        (delete_a_note, "INSERT INTO tombstones"),
        (erase_a_chat, "DELETE FROM turns"),
        (move_a_chat, "UPDATE statements"),
    ],
)
def test_another_writer_who_arrives_halfway_waits(app, ada, prepare, statement):
    act, thread, others = prepare(ada), get_ident(), []
    with app.app_context():
        engine = db.engine

    def write():
        with engine.begin() as connection:
            connection.execute(text("UPDATE users SET statements_version = statements_version + 1"))
            connection.execute(text("UPDATE statements SET version = version + 1"))

    def is_waiting():
        with engine.connect() as connection:
            return connection.execute(WAITING).one()[1] != "0"

    with ThreadPoolExecutor(1) as other_thread:

        @event.listens_for(engine, "after_cursor_execute")
        def arrive(_connection, _cursor, sql, *_):
            if get_ident() == thread and sql.startswith(statement) and not others:
                others.append(other_thread.submit(write))
                eventually(is_waiting)

        assert act().status_code < 400
        [other] = others
        other.result()
