"""What a user can do to their statements. Each change applies to every repeat of the sentence."""

from sqlalchemy import select, update

from about_you.finding import next_version
from database import db, now, rows_changed, writing
from models import Statement, User


def find(user: User, statement_id: int) -> Statement | None:
    return db.session.scalar(select(Statement).filter_by(id=statement_id, user_id=user.id))


def set_pinned(statement: Statement, pinned: bool) -> None:
    """A pinned statement goes with every message."""
    _change(statement, pinned=pinned)


def set_removed(statement: Statement, removed: bool) -> None:
    """Its turn stays, and can still be recalled."""
    _change(statement, removed=removed)


def correct(statement: Statement, text: str) -> None:
    """The new wording stays tied to its turn, and so under every rule of privacy that the turn is."""
    if text != statement.text:
        _change(statement, text=text, corrected_at=now(), embedded=False, vector=None)


def _change(statement: Statement, **values: object) -> None:
    with writing():
        version = next_version(statement.user_id)
        repeats = update(Statement).filter_by(user_id=statement.user_id, key=statement.key)
        rows_changed(repeats.values(version=version, **values))
