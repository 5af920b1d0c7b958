from datetime import UTC, datetime
from urllib.parse import urlencode

import pytest

from accounts import find_user
from database import db, writing
from models import Chat, Status, Turn

LONG_AGO = datetime(2024, 3, 5, 12, tzinfo=UTC)


@pytest.fixture
def told():
    """Stores an old chat of questions, or of (question, answer) pairs, and returns its address."""

    def told(visitor, *turns, at=LONG_AGO, title="An old chat"):
        with visitor.app.app_context(), writing():
            chat = Chat(user=find_user(visitor.name), title=title, created_at=at, active_at=at)
            db.session.add(chat)
            for said in turns:
                question, answer = (said, "Noted.") if isinstance(said, str) else said
                turn = Turn(chat=chat, question=question, answer=answer, status=Status.DONE, created_at=at)
                turn.parent_id = chat.last_turn_id
                turn.measure()
                db.session.add(turn)
                db.session.flush()
                chat.last_turn_id = turn.id
            chat.record_change()
            return f"/c/{chat.id}"

    return told


@pytest.fixture
def recalled(stand_in):
    """Sends messages in a new chat, bins it, and returns the block that went ahead of the last."""
    stand_in.default = lambda _request: ["Noted."]

    def recalled(visitor, *messages):
        url = visitor.new_chat()
        for message in messages:
            assert visitor.ask(message).status == "done"
        visitor.post(f"{url}/delete")
        return stand_in.last.messages[-1][1].removesuffix(messages[-1]).strip()

    return recalled


@pytest.fixture
def found():
    """Searches, and returns the text of each turn found."""

    def found(visitor, text):
        page = visitor.open(f"/search?{urlencode({'q': text})}")
        return [" ".join(span.text for span in hit.select("span")) for hit in page.html.select("main .hit")]

    return found
