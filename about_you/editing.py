"""What a user can do to their statements. Each change applies to every repeat in the same scope."""

from flask_babel import gettext as _
from sqlalchemy import select, update

from about_you.finding import next_version
from database import db, now, rows_changed, writing
from errors import UserError
from models import Chat, Statement, Turn, User
from privacy import scope_of

#: A quarter of the default budget.
MOST_BYTES = 1000


def find(user: User, statement_id: int | None) -> Statement | None:
    return db.session.scalar(select(Statement).filter_by(id=statement_id, user_id=user.id))


def set_pinned(statement: Statement, pinned: bool) -> None:
    """A pinned statement goes with every message."""
    _change(statement, pinned=pinned)


def set_removed(statement: Statement, removed: bool) -> None:
    """Its turn stays, and can still be recalled."""
    _change(statement, removed=removed)


def checked(text: str) -> str:
    """A typed wording, on one line as the model gets it."""
    text = " ".join(text.split())
    if not text:
        raise UserError(_("An item in “About you” is empty. Type something, or remove it."))
    if len(text.encode()) > MOST_BYTES:
        raise UserError(
            _("An item in “About you” is too long. Shorten it, or add it to your saved memories."), 413
        )
    return text


def correct(statement: Statement, text: str) -> None:
    """The new wording stays tied to its turn, and so under every rule of privacy that the turn is."""
    if (text := checked(text)) != statement.text:
        _change(statement, text=text, corrected_at=now(), embedded=False, vector=None)


def _change(statement: Statement, **values: object) -> None:
    with writing():
        version = next_version(statement.user_id)
        if chat := db.session.scalar(select(Chat).join(Turn).where(Turn.id == statement.turn_id)):
            repeats = select(Statement.id).filter_by(user_id=statement.user_id, key=statement.key)
            ids = db.session.scalars(repeats.join(Turn).join(Chat).where(scope_of(chat).holds())).all()
            rows_changed(update(Statement).where(Statement.id.in_(ids)).values(version=version, **values))
