"""No page, stream or form fails because something was deleted between two of its reads."""

from concurrent.futures import ThreadPoolExecutor
from itertools import count
from threading import get_ident

import pytest
from sqlalchemy import event

from database import db, writing
from models import Chat, Status, Turn
from tests.route_walk import Household, routes
from tests.visitor import HTMX, Page

pytestmark = pytest.mark.slow


def add_turn(home):
    """Adds a second turn, and returns its id."""
    with home.visitor.app.app_context(), writing():
        chat = Chat.lock(home.records["chat_id"])
        turn = Turn(chat=chat, parent_id=chat.last_turn_id, question="q", answer="a", status=Status.DONE)
        db.session.add(turn)
        db.session.flush()
        chat.last_turn_id = turn.id
        chat.record_change([turn.id])
        return turn.id


def first_turn(chat_url, first_id, _last_id):
    return [f"{chat_url}/turns/{first_id}/delete"]


def last_turn(chat_url, _first_id, last_id):
    return [f"{chat_url}/turns/{last_id}/delete"]


def whole_chat(chat_url, *_ids):
    return [f"{chat_url}/delete", f"{chat_url}/erase"]


class Interruption:
    """Has another tab post to `urls` just before this thread's nth read outside a transaction."""

    def __init__(self, app):
        self.thread, self.reads_left = get_ident(), None
        with app.app_context():
            event.listen(db.engine, "before_cursor_execute", self._before_statement)

    def plan(self, nth, tab, urls):
        self.reads_left, self.tab, self.urls = nth, tab, urls

    def happened(self):
        left, self.reads_left = self.reads_left, None
        return left < 0

    def _before_statement(self, *_):
        if get_ident() == self.thread and self.reads_left is not None and not db.session.info.get("writing"):
            self.reads_left -= 1
            if self.reads_left == -1:
                with ThreadPoolExecutor(1) as other_thread:
                    responses = list(other_thread.map(self.tab.post, self.urls))
                # The request under test may be deleting the same thing.
                assert {response.status_code for response in responses} <= {303, 404}


@pytest.mark.parametrize("deleted", [first_turn, last_turn, whole_chat])
def test_a_chats_pages_and_streams_survive_a_delete_before_each_of_their_reads(
    app, deleted, caplog, monkeypatch
):
    # A request that is halted while it has the index open would keep the other tab's delete waiting for ever.
    monkeypatch.setattr("recall.turns_like", lambda *_: [])
    interruption, home, failures, tried = Interruption(app), Household(app), [], 0
    other_tab = home.visitor.on(app)
    # So would one that is halted while it loads the providers and MCP servers for the first time.
    home.visitor.get("/new")

    for route in routes(app):
        if not {"chat_id", "file_id"} & {*route.arguments}:
            continue
        if route.method == "POST" and route.endpoint != "turns.create" and deleted is not whole_chat:
            continue
        # The first two reads find the sign-in and the chat.
        for nth in count(2):
            home.furnish_again()
            ids = home.records["turn_id"], add_turn(home)
            interruption.plan(nth, other_tab, deleted(f"/c/{home.records['chat_id']}", *ids))
            try:
                response = home.visit(route, headers=HTMX if route.method == "POST" else {})
            except Exception as error:
                failures.append((str(route), nth, repr(error)))
                response = None
            if not interruption.happened():
                break
            tried += 1
            if response and response.status_code >= 500:
                failures.append((str(route), nth, response.status))
            elif route.endpoint == "chats.show" and deleted is not whole_chat:
                assert Page(home.visitor, response).turns, nth

    assert failures + [record.getMessage() for record in caplog.records if record.levelname == "ERROR"] == []
    assert tried > 20
