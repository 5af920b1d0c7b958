"""Notes: what the user has asked the model always to know."""

from collections.abc import Sequence
from typing import NamedTuple

from flask_babel import gettext as _
from sqlalchemy import Row, func, select, sql, update

import privacy
from chat.allowances import checked_text
from chat.branches import lock_turn
from database import FRESH, db, empty_journal, now, rows_changed, writing
from errors import UserError
from models import Chat, Note, Project, Tombstone, Turn, User
from repeats import removed_items, withholding

NOTE_CHARACTERS = 4000
MOST_NOTES = 500


class NoteEdit(NamedTuple):
    note_id: int
    #: The `fingerprint` of the wording that the page showed.
    seen: str
    text: str
    #: The project that the page showed it in.
    project_id: str | None = None


def write(user: User, text: str, source: Turn | None = None, project_id: str | None = None) -> Note | None:
    """Returns the new note, or None if its scope already had it. `project_id` is for one with no source."""
    text = _checked(text)
    with writing():
        if source and (lock_turn(source).private or source.forgotten):
            raise UserError(
                _(
                    "Private and forgotten messages cannot be saved to memory. You can add the text on the "
                    "Memory page."
                )
            )
        # Otherwise two at once would each find the other's note missing.
        User.lock(user.id)
        project = source.chat.project if source else _own_project(user, project_id)
        if project_id and not project:
            # The project may have been separate, so its note must not become one for every chat.
            raise UserError(
                _("This memory's project was deleted. To keep it, add it again: %(text)s", text=text),
                409,
            )
        tie = {"turn_id": source.id} if source else {"turn_id": None, "project_id": project and project.id}
        equal = select(Note).filter_by(user_id=user.id, text=text).outerjoin(Turn).outerjoin(Chat)
        in_scope = privacy.MemoryScope.of(project).holds(privacy.PROJECT_OF_NOTE)
        if same := db.session.scalar(equal.where(in_scope).limit(1)):
            # It no longer hangs on the turn that it first came from, which may be in the bin.
            if same.turn_id:
                rows_changed(update(Note).filter_by(id=same.id).values(tie))
            return None
        if db.session.scalars(select(func.count()).where(Note.user_id == user.id)).one() >= MOST_NOTES:
            raise UserError(
                _(
                    "You have %(count)d saved memories, which is the limit. Delete one first.",
                    count=MOST_NOTES,
                )
            )
        db.session.add(note := Note(user_id=user.id, text=text, **tie))
        db.session.flush()
    return note


def _own_project(user: User, project_id: str | None) -> Project | None:
    owned = select(Project).filter_by(id=project_id, user_id=user.id)
    return db.session.scalar(owned, execution_options=FRESH) if project_id else None


def listed(user: User) -> Sequence[Row[Note, bool, str, str, str | None]]:
    """The newest first, each with whether it is in force, its chat's id and title, and its project's id."""
    columns = select(Note, privacy.NOTE_IN_FORCE, Chat.id, Chat.title, privacy.PROJECT_OF_NOTE)
    notes = columns.outerjoin_from(Note, Turn).outerjoin(Chat)
    notes = notes.where(Note.user_id == user.id)
    return db.session.execute(notes.order_by(Note.created_at.desc(), Note.id.desc())).all()


def find(user: User, note_id: int | None) -> Note | None:
    return db.session.scalar(select(Note).filter_by(id=note_id, user_id=user.id), execution_options=FRESH)


def fingerprint(text: str) -> str:
    """Tells one wording of a note from another. Browsers change line breaks, so those do not count."""
    return Note.key_for("\n".join(text.strip().splitlines()))[:12]


def rewrite(user: User, edit: NoteEdit) -> None:
    """A rewritten note is the user's own, whatever becomes of the turn that it was made from."""
    if fingerprint(edit.text) == edit.seen:
        return
    text = _checked(edit.text)
    with writing():
        User.lock(user.id)
        note = find(user, edit.note_id)
        if note and fingerprint(note.text) == edit.seen:
            of_chat = select(Chat.project_id).join(Turn).where(Turn.id == note.turn_id)
            note.project_id = note.project_id or db.session.scalar(of_chat)
            note.text, note.written_at, note.turn_id = text, now(), None
        else:
            # Another tab has changed or deleted it, and neither tab's words may be lost.
            write(user, text, project_id=edit.project_id)


def delete(user: User, note: Note) -> int:
    """Returns how many answers repeat the note, and so are withheld from models."""
    cause = removed_items.of_note(note)
    with withholding.of_repeats(user, [cause]), writing():
        Tombstone.leave(user.id, Tombstone.Kind.NOTE, [note.key])
        rows_changed(sql.delete(Note).filter_by(id=note.id))
    empty_journal()
    return withholding.count(user, [cause.name])


def _checked(text: str) -> str:
    if not text.strip():
        raise UserError(_("A saved memory is empty. Type something, or delete it."))
    return checked_text(text.strip(), NOTE_CHARACTERS)
