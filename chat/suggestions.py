"""What a program asks to have remembered. No model is given it until the user accepts it as a note."""

import re
import unicodedata
from collections.abc import Sequence
from enum import Enum, auto

from sqlalchemy import ColumnElement, func, or_, select, update
from sqlalchemy.orm import contains_eager

import privacy
from chat import notes
from chat.branches import lock_turn
from database import FRESH, db, rows_changed, writing
from models import ApiToken, Chat, Note, Project, Suggestion, Turn, User

SUGGESTION_CHARACTERS = 1000
#: For each token, so that one eager program cannot shut out the others.
MOST_WAITING = 30

#: Some scripts and emoji need a joiner or a variation selector or two. A run of them can spell a message.
_JOINERS = "\u200c\u200d"
_HIDDEN = re.compile(f"[\U000e0100-\U000e01ef]|[\ufe00-\ufe0f{_JOINERS}]{{3,}}")
_IS_WAITING = Suggestion.text.is_not(None)
#: Like a note, one that was made from a turn rests while that turn is forgotten or in the bin.
_IS_SHOWN = _IS_WAITING & or_(
    Suggestion.turn_id.is_(None),
    select(Turn.id)
    .join(Chat)
    .where(Turn.id == Suggestion.turn_id, ~Turn.forgotten, Chat.binned_at.is_(None))
    .exists(),
)


class Outcome(Enum):
    WAITING = auto()
    ALREADY_A_NOTE = auto()
    ALREADY_DECIDED = auto()
    EMPTY = auto()
    TOO_LONG = auto()
    TOO_MANY = auto()
    REVOKED = auto()


def add(token: ApiToken, text: str, source: Turn | None = None) -> Outcome:
    """It compares the text only with what this token may read, so the outcome gives nothing else away.

    With a `source`, call this in the transaction that stores that turn.
    """
    if not (text := _visible(text)):
        return Outcome.EMPTY
    if len(text) > SUGGESTION_CHARACTERS:
        return Outcome.TOO_LONG
    key, scope = _key(text), privacy.MemoryScope(token.project_id)
    if any(_key(note.text) == key for note in privacy.notes_in_force(token.user, scope)):
        return Outcome.ALREADY_A_NOTE
    with writing():
        User.lock(token.user_id)
        if not db.session.scalar(select(ApiToken.id).filter_by(id=token.id).with_for_update()):
            return Outcome.REVOKED
        same_reach = (ApiToken.user_id == token.user_id, ApiToken.project_id == token.project_id)
        # One that rests does not stand in for a new one, which the user can see.
        equal = select(_IS_WAITING).join_from(Suggestion, ApiToken).where(_IS_SHOWN | ~_IS_WAITING)
        equal = equal.where(Suggestion.key == key, *same_reach)
        if (is_waiting := db.session.scalar(equal.limit(1))) is not None:
            return Outcome.WAITING if is_waiting else Outcome.ALREADY_DECIDED
        count = select(func.count(Suggestion.id)).where(Suggestion.token_id == token.id, _IS_SHOWN)
        if db.session.scalars(count).one() >= MOST_WAITING:
            return Outcome.TOO_MANY
        db.session.add(Suggestion(token_id=token.id, turn_id=source and source.id, text=text, key=key))
    return Outcome.WAITING


def waiting(user: User) -> Sequence[Suggestion]:
    """By token, the newest first. Those for a project in the bin come back with it."""
    listed = (
        select(Suggestion)
        .join(Suggestion.token)
        .outerjoin(ApiToken.project)
        .options(contains_eager(Suggestion.token).contains_eager(ApiToken.project))
        .where(ApiToken.user_id == user.id, _IS_SHOWN, ApiToken.project_id.is_(None) | ~Project.binned)
    )
    return db.session.scalars(listed.order_by(Suggestion.token_id, Suggestion.id.desc())).all()


def find(user: User, suggestion_id: int) -> Suggestion | None:
    """Whether or not it still waits."""
    owned = select(Suggestion).filter_by(id=suggestion_id).join(ApiToken).filter_by(user_id=user.id)
    # In one read, since its token may be revoked at any moment.
    return db.session.scalar(owned.options(contains_eager(Suggestion.token)), execution_options=FRESH)


def accept(suggestion: Suggestion) -> bool:
    """Make it a note, of its turn or else in its token's project. Returns False if it no longer waited."""
    token, text = suggestion.token, suggestion.text
    source = db.session.get(Turn, suggestion.turn_id) if suggestion.turn_id else None
    with writing():
        if source:
            # On MySQL a chat is locked before its user.
            lock_turn(source)
        if not (text and _decide(token, Suggestion.id == suggestion.id)):
            return False
        notes.write(token.user, text, source, None if source else token.project_id)
    return True


def dismiss(suggestion: Suggestion, *, with_older: bool = False) -> None:
    """`with_older` takes its token's earlier ones too, and spares any that the user has yet to see."""
    with writing():
        _decide(
            suggestion.token, Suggestion.id <= suggestion.id if with_older else Suggestion.id == suggestion.id
        )


def _decide(token: ApiToken, which: ColumnElement[bool]) -> int:
    User.lock(token.user_id)
    undecided = update(Suggestion).where(Suggestion.token_id == token.id, which, _IS_WAITING)
    return rows_changed(undecided.values(text=None))


def _visible(text: str) -> str:
    """One line, without the characters that a model can read and the user who accepts it cannot see."""
    shown = (each for each in text if each.isprintable() or each.isspace() or each in _JOINERS)
    return " ".join(_HIDDEN.sub("", "".join(shown)).split())


def _key(text: str) -> str:
    return Note.key_for(unicodedata.normalize("NFKC", _visible(text)).casefold().rstrip(".。! "))
