import pytest
from sqlalchemy import func, select

from accounts import find_user
from database import db
from models import UNFINISHED, Attachment, Chat, Turn
from tests.transfer.exports import encoded
from transfer import jobs
from transfer.archive import ArchiveMember
from transfer.importing import run_import


@pytest.fixture
def bring(app, ada, tmp_path):
    """Imports bytes, or anything that JSON can hold, and returns the report."""

    def bring(content, name="export.json", user="ada"):
        (tmp_path / name).write_bytes(encoded(content))
        with app.app_context():
            with jobs.from_command(find_user(user), name) as tracker:
                run_import(tracker.writer, ArchiveMember.at(tmp_path / name), tracker.advance)
            assert_sound(find_user(user))
        return tracker.writer.report

    return bring


@pytest.fixture
def stored(app):
    """Gives each chat's current branch as (question, answer) pairs, by title."""

    def stored(user="ada", *, every_version=False):
        with app.app_context():
            turns = select(Turn).join(Chat).where(Chat.user_id == find_user(user).id).order_by(Turn.id)
            chats = {}
            for turn in db.session.scalars(turns):
                if every_version or turn.on_branch:
                    chats.setdefault(turn.chat.title, []).append((turn.question, turn.answer))
            return chats

    return stored


def rewrite(visitor, old, new):
    """Edit a note on the Memory page."""
    field = next(field for field in visitor.open("/memory").html.select("textarea") if field.text == old)
    assert visitor.post("/memory/notes", data={field["name"]: new}).status_code == 303


def assert_sound(user):
    """What the rest of the app relies on, checked after every import."""
    size = 0
    for chat in db.session.scalars(select(Chat).filter_by(user_id=user.id)).all():
        turns = db.session.scalars(select(Turn).filter_by(chat_id=chat.id)).all()
        ids = {turn.id for turn in turns}
        branch = {turn.id for turn in chat.lineage(chat.last_turn_id)}
        assert branch == {turn.id for turn in turns if turn.on_branch}
        assert branch or not turns
        for turn in turns:
            assert turn.parent_id is None or (turn.parent_id in ids and turn.parent_id < turn.id)
            assert turn.status not in UNFINISHED
            assert turn.measure() == 0
            size += turn.size
    files = select(Attachment.file, func.max(Attachment.size)).filter_by(user_id=user.id)
    size += sum(dict(db.session.execute(files.group_by(Attachment.file)).all()).values())
    db.session.refresh(user)
    assert user.stored_bytes == size
