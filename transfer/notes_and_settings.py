"""Imports the notes and settings of our own export, under the rules that their pages follow."""

from collections.abc import Iterable
from dataclasses import asdict

from sqlalchemy import select, update

from chat import notes, preferences
from database import db, rows_changed, writing
from errors import UserError
from models import Note, Turn, User
from transfer.report import Report, Skip
from transfer.schema import NoteRecord, SettingsRecord


def add_notes(user: User, records: Iterable[NoteRecord], report: Report, source: Turn | None = None) -> None:
    for record in records:
        same = (Note.user_id == user.id) & (Note.text == record.text.strip())
        if db.session.scalar(select(Note.id).where(same).limit(1)):
            continue
        try:
            with writing():
                notes.write(user, record.text, source)
                rows_changed(update(Note).where(same).values(written_at=record.written_at))
        except UserError:
            report.skip(Skip.NOTE)
        else:
            report.notes += 1


def adopt_settings(user: User, settings: SettingsRecord, report: Report) -> None:
    """Take each setting that the user has not already chosen here."""
    for name, default in asdict(SettingsRecord()).items():
        value = getattr(settings, name)
        if value == default or getattr(user, name) != default:
            continue
        try:
            preferences.update_user(user, {name: str(int(value)) if isinstance(value, bool) else value})
        except UserError:
            report.skip(Skip.SETTING)
        else:
            report.settings += 1
