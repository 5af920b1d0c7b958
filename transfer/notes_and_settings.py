"""Imports the notes and settings of our own export. Whatever the user has decided here stands."""

from collections.abc import Iterable
from dataclasses import asdict

from sqlalchemy import select

from chat import notes, preferences
from database import FRESH, db, writing
from errors import UserError
from models import Chat, ImportItem, Note, Project, Tombstone, Turn
from privacy import PROJECT_OF_NOTE, MemoryScope
from transfer.report import ImportReport, SkipReason
from transfer.schema import NoteRecord, SettingsRecord, digest
from transfer.undo_log import UndoLog


def add_notes(
    undo_log: UndoLog,
    records: Iterable[NoteRecord],
    report: ImportReport,
    turn_id: int | None = None,
    project: Project | None = None,
) -> None:
    """`project` is that of the turn's chat or, with no turn, the notes' own."""
    for record in records:
        with writing():
            undo_log.lock_user()
            outcome = _add_note(undo_log, record, turn_id, project)
        if isinstance(outcome, SkipReason):
            report.skip(outcome)
        else:
            report.notes += outcome


def _add_note(
    undo_log: UndoLog, record: NoteRecord, turn_id: int | None, project: Project | None
) -> bool | SkipReason:
    """Whether a note was written, or why it could not be."""
    user, text = undo_log.user, record.text.strip()
    if project and not db.session.get(Project, project.id, populate_existing=True):
        return SkipReason.DELETED
    in_scope = MemoryScope.of(project).holds(PROJECT_OF_NOTE)
    owned = select(Note, in_scope).where(Note.user_id == user.id).outerjoin_from(Note, Turn).outerjoin(Chat)
    everywhere = db.session.execute(owned, execution_options=FRESH).all()
    here = [note for note, is_here in everywhere if is_here]
    if any(note.text == text for note in here):
        return False
    key = record.key or Note.key_for(text)
    # Two notes of one export are two notes, even if they began with the same words.
    just_added = set(
        db.session.scalars(
            select(ImportItem.note_id).filter_by(import_id=undo_log.import_id, kind=ImportItem.Kind.NOTE)
        )
    )
    wordings = [note for note in here if note.key == key and note.id not in just_added]
    if any(note.written_at >= record.written_at for note in wordings):
        return False
    if not wordings and key in Tombstone.keys(user.id, Tombstone.Kind.NOTE):
        return SkipReason.DELETED

    created_at = record.created_at or record.written_at
    note = next((note for note in wordings if note.created_at == created_at and not _edited_here(note)), None)
    if not 0 < len(text) <= notes.NOTE_CHARACTERS or (note is None and len(everywhere) >= notes.MOST_NOTES):
        return SkipReason.NOTE
    before = {"text": note.text, "written_at": note.written_at.isoformat()} if note else None
    project_id = project.id if project and not turn_id else None
    note = note or Note(
        user_id=user.id, key=key, created_at=created_at, turn_id=turn_id, project_id=project_id
    )
    note.text, note.written_at = text, record.written_at
    db.session.add(note)
    db.session.flush()
    undo_log.note(note, before)
    return True


def _edited_here(note: Note) -> bool:
    imported = db.session.scalars(select(ImportItem.details).filter_by(note_id=note.id))
    return note.key != Note.key_for(note.text) and all(each["text"] != digest(note.text) for each in imported)


def adopt_settings(undo_log: UndoLog, settings: SettingsRecord, report: ImportReport) -> None:
    """Take each setting that the user has never changed here. No switch is turned on: each shares more."""
    user, adopted = undo_log.user, 0
    with writing():
        undo_log.lock_user()
        chosen = Tombstone.keys(user.id, Tombstone.Kind.SETTING)
        for name, default in asdict(SettingsRecord()).items():
            value = getattr(settings, name)
            if value == default or getattr(user, name) != default or name in chosen:
                continue
            if value is True:
                report.skip(SkipReason.SHARING)
                continue
            try:
                setattr(user, name, preferences.OF_A_USER[name](value or ""))
            except UserError:
                report.skip(SkipReason.SETTING)
            else:
                undo_log.setting(name)
                adopted += 1
    report.settings += adopted
