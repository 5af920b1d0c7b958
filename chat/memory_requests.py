"""What a question does to memory: its statements are kept, and "Remember…" or "Forget…" is carried out.

`Turn.memory_request` records what became of a request, for the page to show and for the model to be told.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import delete, select

from about_you import finding, typed_requests
from background import off_loop_if
from chat import forget_matches, forgetting, notes, projects
from chat.branches import lock_turn, with_regenerations
from database import db, rows_changed, writing
from errors import UserError
from models import Chat, Note, Tombstone, Turn
from privacy import owned_by
from repeats import removed_items, withholding

SHORT_CHARACTERS = 500

Record = dict[str, Any]


class ForgetMatches(NamedTuple):
    turns: Sequence[Turn]
    notes: Sequence[Note]
    #: Whether the search stopped at its limit.
    is_partial: bool
    #: No search crosses into or out of one.
    has_separate_projects: bool


class MemoryChanges(NamedTuple):
    """What a question means for memory. Finding it out is too slow for the transaction that stores it."""

    statements: Sequence[finding.FoundStatement]
    record: Record | None = None
    #: The sentence to keep as a note, and the note that it replaces.
    to_remember: str | None = None
    replaced: Note | None = None
    #: When the question was first asked, if that was not now.
    said_at: datetime | None = None


def changes_for(chat: Chat, question: str, last_turn_id: int | None) -> MemoryChanges:
    is_long = len(question) > SHORT_CHARACTERS
    request = off_loop_if(is_long, typed_requests.parse, question)
    found = [] if chat.private else off_loop_if(is_long, finding.find, question, chat.opening)
    if request is None:
        return MemoryChanges(found)
    if request.kind == "remember":
        # As a statement too, it would outlive the note's Undo.
        others = [each for each in found if not request.start - len(each.text) < each.start < request.end]
        return MemoryChanges(others, {"kind": "remember", "saved": False}, request.text)
    turns, note_ids = forget_matches.turns(chat, request, last_turn_id), forget_matches.notes(chat, request)
    record = {"kind": "forget", "turns": turns.ids, "doubtful": turns.doubtful, "notes": note_ids}
    return MemoryChanges(found, record)


def changes_for_version(turn: Turn, question: str) -> MemoryChanges:
    """For a new version of a turn. Regenerating does not make its request again, and editing replaces it."""
    if turn.copied:
        # However it is edited, it began as someone else's words.
        return MemoryChanges(())
    changes = changes_for(turn.chat, question, turn.parent_id)
    if question == turn.question:
        # Otherwise an old job or address would become the newest.
        versions = with_regenerations(turn) if changes.statements else ()
        said_at = min((version.created_at for version in versions), default=None)
        return MemoryChanges(changes.statements, turn.memory_request, said_at=said_at)
    return changes._replace(replaced=note_of(turn))


def apply(turn: Turn, changes: MemoryChanges) -> None:
    """Call this in the transaction that stores the turn."""
    finding.store(turn.chat.user_id, [(turn.id, changes.said_at or turn.created_at, changes.statements)])
    if changes.record:
        turn.memory_request = changes.record
    if changes.replaced:
        Tombstone.leave(turn.chat.user_id, Tombstone.Kind.NOTE, [changes.replaced.key])
        rows_changed(delete(Note).filter_by(id=changes.replaced.id))
    if changes.to_remember and turn.chat.user.memory_on:
        with suppress(UserError):
            note = notes.write(turn.chat.user, changes.to_remember, source=turn)
            # Undo must not delete a note that the user had before.
            turn.memory_request = {"kind": "remember", "saved": True, "note": note and note.id}


def note_of(turn: Turn) -> Note | None:
    """The note that this turn's request made, unless it has since been rewritten or deleted."""
    note = notes.find(turn.chat.user, (turn.memory_request or {}).get("note"))
    return note if note and note.turn_id else None


def matches(turn: Turn) -> ForgetMatches:
    """Those of the request's matches that are still to be forgotten."""
    record, user_id = turn.memory_request or {}, turn.chat.user_id
    own_notes = select(Note).where(Note.user_id == user_id, Note.id.in_(record.get("notes", ())))
    turns = [each for each in _owned_turns(user_id, record.get("turns", ())) if not each.forgotten]
    # A note made from one of those turns rests with it.
    ids = {each.id for each in turns}
    other_notes = [note for note in db.session.scalars(own_notes) if note.turn_id not in ids]
    is_partial = any(len(record.get(kind, ())) >= forget_matches.MOST for kind in ("turns", "notes"))
    has_separate_projects = any(project.separate for project in projects.listed(turn.chat.user))
    return ForgetMatches(turns, other_notes, is_partial, has_separate_projects)


def forget(turn: Turn, turn_ids: Collection[int], note_ids: Collection[int]) -> int:
    """Forget the chosen matches, and the request itself, which says the same thing.

    Returns how many answers repeat them, and so are withheld from models.
    """
    found = matches(turn)
    chosen = [each for each in found.turns if each.id in turn_ids]
    earlier = (turn.memory_request or {}).get("forgotten", ())
    forgotten = sorted({*earlier, *(each.id for each in chosen)})
    _record(turn, forgotten=forgotten)
    forgetting.forget(turn, *chosen)
    user = turn.chat.user
    names = [
        name for each in (turn, *_owned_turns(user.id, forgotten)) for name in forgetting.cause_names(each)
    ]
    for note in found.notes:
        if note.id in note_ids:
            names.append(removed_items.of_note(note).name)
            notes.delete(user, note)
    return withholding.count(user, names)


def undo(turn: Turn) -> None:
    if note := note_of(turn):
        notes.delete(turn.chat.user, note)
        _record(turn, saved=False, undone=True)
    elif "forgotten" in (record := turn.memory_request or {}):
        for each in (*_owned_turns(turn.chat.user_id, record["forgotten"]), turn):
            forgetting.remember_again(each)
        _record(turn, forgotten=[])


def _owned_turns(user_id: int, ids: Collection[int]) -> Sequence[Turn]:
    owned = select(Turn).join(Chat).where(owned_by(user_id), Chat.binned_at.is_(None), Turn.id.in_(ids))
    return db.session.scalars(owned.order_by(Turn.id.desc())).all()


def _record(turn: Turn, **fields: object) -> None:
    with writing():
        chat = lock_turn(turn)
        if turn.memory_request:
            turn.memory_request = turn.memory_request | fields
            chat.record_change([turn.id])
