"""Long histories, written straight to the database because asking for them would take minutes."""

from sqlalchemy import func, insert, select

import accounts
from database import db, now, writing
from models import Chat, Status, Turn


def seed_chat(app, turns, *, name="ada", title="Seeded", answer="a{n}", active_at=None):
    """Returns the address of a chat whose questions are q1, q2 and so on."""
    with app.app_context(), writing():
        user = accounts.find_user(name)
        before = db.session.scalar(select(func.max(Turn.id))) or 0
        chat = Chat(user=user, title=title, last_turn_id=before + turns, active_at=active_at or now())
        db.session.add(chat)
        db.session.flush()
        rows = [
            {
                "id": before + n,
                "parent_id": before + n - 1 if n > 1 else None,
                "question": f"q{n}",
                "answer": answer.format(n=n),
            }
            for n in range(1, turns + 1)
        ]
        db.session.execute(insert(Turn).values(chat_id=chat.id, status=Status.DONE), rows)
        chat.record_change()
        return f"/c/{chat.id}"
