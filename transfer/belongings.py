"""Imports the notes and settings of our own export, under the rules that their pages follow."""

from collections.abc import Iterable
from dataclasses import asdict

from sqlalchemy import select, update

from chat import notes, preferences
from database import db, rows_changed, writing
from errors import UserError
from models import Note, Turn, User
from transfer.conversation import Jotting, Preferences
from transfer.report import Report, Skip


def add_notes(user: User, jottings: Iterable[Jotting], report: Report, source: Turn | None = None) -> None:
    for jotting in jottings:
        same = (Note.user_id == user.id) & (Note.text == jotting.text.strip())
        if db.session.scalar(select(Note.id).where(same).limit(1)):
            continue
        try:
            with writing():
                notes.write(user, jotting.text, source)
                rows_changed(update(Note).where(same).values(written_at=jotting.written_at))
        except UserError:
            report.skip(Skip.NOTE)
        else:
            report.notes += 1


def adopt_settings(user: User, settings: Preferences, report: Report) -> None:
    """Take each setting that the user has not already chosen here."""
    for name, default in asdict(Preferences()).items():
        value = getattr(settings, name)
        if value == default or getattr(user, name) != default:
            continue
        try:
            preferences.update_user(user, {name: str(int(value)) if isinstance(value, bool) else value})
        except UserError:
            report.skip(Skip.SETTING)
        else:
            report.settings += 1
