"""Withholds the answers that would carry words into or out of a separate project.

An answer can repeat another scope's words only if a chat has moved, or a project has become separate,
since it was written. It is given back once the two are in one scope again.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from sqlalchemy import select

from database import db, in_batches
from models import Chat, Note, Statement, Turn, User, Withholding
from privacy import MemoryScope, owned_by, separate_project
from repeats import removed_items, withholding
from repeats.removed_items import RemovedItem
from repeats.tracing import Answers, GivenContext

#: Comes before the name that the same chat or note has as a cause when it is deleted.
PREFIX = "separate "
IDS_AT_ONCE = 500


@contextmanager
def around_move(
    user: User, chats: Sequence[Chat], destination: MemoryScope, notes: Sequence[Note] = ()
) -> Iterator[None]:
    """Around a block that puts chats, and notes with no turn, in a scope. Call this outside `writing()`."""
    if not (notes or _any_is_outside(chats, destination)):
        # Most moves stay within shared memory, and need no list of every chat.
        yield
        release_reunited(user)
        return
    of_chats, of_causes = _scopes(user)
    chats = [chat for chat in chats if of_chats.get(chat.id) != destination.project_id]
    leaving = _causes(chats, notes)
    of_chats |= dict.fromkeys((chat.id for chat in chats), destination.project_id)
    of_causes |= dict.fromkeys((cause.name for cause in leaving), destination.project_id)
    with _traced(user, leaving, chats, destination, of_chats, of_causes):
        yield
    release_reunited(user)


def check_everything(user: User) -> None:
    """For when an import has brought answers that were written before the projects were as they are now."""
    of_chats, of_causes = _scopes(user)
    for project_id in {*of_chats.values(), *of_causes.values()} - {None}:
        chats = db.session.scalars(select(Chat).filter_by(project_id=project_id)).all()
        notes = db.session.scalars(select(Note).filter_by(project_id=project_id)).all()
        with _traced(user, _causes(chats, notes), chats, MemoryScope(project_id), of_chats, of_causes):
            pass
    release_reunited(user)


def release_reunited(user: User) -> None:
    """Give back the answers that share a scope with what they repeat."""
    rows = select(Turn.chat_id, Turn.id, Withholding.cause).join_from(Withholding, Turn).join(Chat)
    found = db.session.execute(rows.where(owned_by(user.id), Withholding.cause.startswith(PREFIX))).all()
    of_chats, of_causes = _scopes(user) if found else ({}, {})
    withholding.release_each(
        (chat_id, turn_id, name)
        for chat_id, turn_id, name in found
        if name in of_causes and of_causes[name] == of_chats.get(chat_id)
    )


#: `MemoryScope.project_id`, by a chat's id or a cause's name.
_Scopes = dict[str, str | None]


@contextmanager
def _traced(
    user: User,
    own: Sequence[RemovedItem],
    chats: Sequence[Chat],
    scope: MemoryScope,
    of_chats: _Scopes,
    of_causes: _Scopes,
) -> Iterator[None]:
    def applies(name: str, chat_id: str) -> bool:
        return of_causes.get(name) != of_chats.get(chat_id)

    shown = _contexts_in(chats)
    sources = _sources_of(user, shown)
    outside = [cause for cause in sources if of_causes.get(cause.name) != scope.project_id]
    # Only these chats change sides. The answers that they were shown may have passed something on to them.
    near = Answers({chat.id for chat in chats}, {turn_id for each in shown for turn_id in each.turn_ids})
    # Traced apart, so that what an answer had from its own side still accounts for its words.
    with withholding.of_repeats(user, own, applies), withholding.of_repeats(user, outside, applies, near):
        yield


def _scopes(user: User) -> tuple[_Scopes, _Scopes]:
    """Those of the user's chats, and those of the chats and notes as causes."""
    listed = select(Chat.id, Chat.origin, separate_project(Chat.project_id)).where(Chat.user_id == user.id)
    chats = db.session.execute(listed).all()
    untied = select(Note, separate_project(Note.project_id)).filter_by(user_id=user.id, turn_id=None)
    of_notes = {
        PREFIX + removed_items.of_note(note).name: scope for note, scope in db.session.execute(untied)
    }
    return {chat_id: scope for chat_id, _, scope in chats}, of_notes | {
        PREFIX + origin: scope for _, origin, scope in chats
    }


def _any_is_outside(chats: Collection[Chat], scope: MemoryScope) -> bool:
    scopes = select(separate_project(Chat.project_id)).select_from(Chat)
    return any(
        found != scope.project_id
        for some in in_batches([chat.id for chat in chats], IDS_AT_ONCE)
        for found in db.session.scalars(scopes.where(Chat.id.in_(some))).all()
    )


def _causes(chats: Collection[Chat], notes: Collection[Note]) -> list[RemovedItem]:
    of_chats = (cause for some in in_batches(chats, IDS_AT_ONCE) for cause in removed_items.of_chats(some))
    return [
        replace(cause, name=PREFIX + cause.name) for cause in (*of_chats, *map(removed_items.of_note, notes))
    ]


def _contexts_in(chats: Sequence[Chat]) -> list[GivenContext]:
    answers = select(Turn.id, Turn.chat_id, Turn.created_at, Turn.given)
    return [
        GivenContext.of(*row)
        for some in in_batches([chat.id for chat in chats], IDS_AT_ONCE)
        for row in db.session.execute(answers.where(Turn.chat_id.in_(some)))
    ]


def _sources_of(user: User, shown: Sequence[GivenContext]) -> list[RemovedItem]:
    """Every chat and note from which these answers may have been given something."""
    note_ids = {note_id for each in shown for note_id in each.note_ids}
    # An export does not say which notes an answer had.
    any_note = any(each.is_imported for each in shown)
    notes = [
        note
        for note in db.session.scalars(select(Note).filter_by(user_id=user.id))
        if any_note or note.id in note_ids
    ]

    turn_ids = {
        *(turn_id for each in shown for turn_id in each.turn_ids),
        *filter(None, (note.turn_id for note in notes)),
    }
    statement_ids = {statement_id for each in shown for statement_id in each.statement_ids}
    for some in in_batches(statement_ids, IDS_AT_ONCE):
        turn_ids.update(db.session.scalars(select(Statement.turn_id).where(Statement.id.in_(some))))
    origins = {origin for each in shown for origin in each.chats}
    for some in in_batches(turn_ids, IDS_AT_ONCE):
        origins.update(db.session.scalars(select(Chat.origin).join(Turn).where(Turn.id.in_(some))))
    owned = select(Chat).filter_by(user_id=user.id)
    sources = [
        chat
        for names in in_batches(origins, IDS_AT_ONCE)
        for chat in db.session.scalars(owned.where(Chat.origin.in_(names)))
    ]
    return _causes(sources, [note for note in notes if note.turn_id is None])
