"""The Memory page as a person uses it, and more statements than anyone would type."""

from datetime import timedelta

from sqlalchemy import insert, select

from about_you import finding
from database import db, now, writing
from models import Statement, Turn
from tests.seeding import seed_chat
from tests.visitor import Form


class MemoryPage:
    def __init__(self, page):
        self.page, self.text = page, page.text
        self.rows = {row.textarea.text: row for row in page.html.select("#about-you li")}
        self.statements = [box.text for box in page.html.select("#about-you li textarea")]
        self.form = Form(page.visitor, page.html.select_one("#memory"))
        self.form.fields |= {box["name"]: box["value"] for box in page.html.select("[name=q]")}

    @staticmethod
    def of(visitor, url="/memory"):
        return MemoryPage(visitor.open(url))

    def rewrite(self, old, new):
        self.form.fields[self.rows[old].textarea["name"]] = new
        return self

    def submit(self, label, statement=None, **fields):
        pressed = self.page.form(label, within=self.rows.get(statement) or self.page.html.main).fields
        button = {name: value for name, value in pressed.items() if name not in self.form.fields}
        return self.form.submit(**button | fields)

    def press(self, label, statement=None, **fields):
        """Returns the page that follows."""
        response = self.submit(label, statement, **fields)
        assert response.status_code == 303, response.text
        return MemoryPage.of(self.page.visitor, response.location)


def seed_statements(app, by_topic, title="Seeded"):
    """Each topic's texts are given oldest first."""
    chat_id = seed_chat(app, 1, title=title).removeprefix("/c/")
    with app.app_context(), writing():
        turn = db.session.scalars(select(Turn).filter_by(chat_id=chat_id)).one()
        shared = {"user_id": turn.chat.user_id, "turn_id": turn.id, "start": 0, "score": 1, "embedded": True}
        rows = [
            {
                "topic": topic,
                "text": text,
                "key": finding.key_of(text),
                "said_at": now() - timedelta(days=age),
            }
            for topic, texts in by_topic.items()
            for age, text in enumerate(reversed(texts), start=2)
        ]
        db.session.execute(
            insert(Statement).values(**shared, version=finding.next_version(turn.chat.user_id)), rows
        )
