"""Imports saved prompts, and takes them back. One that the user has edited or deleted here stays so."""

from collections.abc import Iterable

from chat import saved_prompts
from database import db, writing
from errors import UserError
from models import ImportItem, SavedPrompt, Tombstone, User
from transfer.report import ImportReport, SkipReason
from transfer.schema import SavedPromptRecord
from transfer.undo_log import UndoLog


def add_all(undo_log: UndoLog, records: Iterable[SavedPromptRecord], report: ImportReport) -> None:
    user = undo_log.user
    with writing():
        undo_log.lock_user()
        owned = {prompt.key for prompt in saved_prompts.listed(user)}
        removed = Tombstone.keys(user.id, Tombstone.Kind.SAVED_PROMPT)
    for record in records:
        try:
            name, text = saved_prompts.checked(record.name, record.text)
        except UserError:
            report.skip(SkipReason.SAVED_PROMPT)
            continue
        if (key := SavedPrompt.key_for(name, text)) in owned:
            continue
        if key in removed:
            report.skip(SkipReason.DELETED_SAVED_PROMPT)
        elif len(owned) >= saved_prompts.MOST_PROMPTS:
            report.skip(SkipReason.SAVED_PROMPT)
        else:
            with writing():
                undo_log.lock_user()
                if prompt := saved_prompts.add(user, name, text):
                    undo_log.saved_prompt(prompt)
            owned.add(key)
            report.saved_prompts += prompt is not None


def take_back(user: User, item: ImportItem) -> bool:
    """Returns False if the prompt is kept, because it has been edited since."""
    if prompt := saved_prompts.find(user, item.details["id"]):
        if prompt.key != item.details["key"]:
            return False
        db.session.delete(prompt)
    return True
