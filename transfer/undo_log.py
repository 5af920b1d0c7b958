"""Records what an import adds, in the transaction that adds it, for `transfer.undoing` to take back."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from flask_babel import gettext as _
from sqlalchemy import func, insert, select

from database import db
from errors import UserError
from models import Import, ImportItem, Note, SavedPrompt, Turn, User
from transfer.schema import digest

Kind = ImportItem.Kind

#: The columns that change when a turn gains its answer.
ANSWER_COLUMNS = ("key", "answer", "stored_parts", "status", "fault", "provider", "model")

#: A turn's id and size. A different size later shows that it has been answered since.
Sizes = Iterable[tuple[int, int]]


@dataclass(frozen=True)
class UndoLog:
    user: User
    import_id: int

    def lock_user(self) -> None:
        """Every transaction of an import does this before it writes."""
        if User.lock(self.user.id) is None:
            raise UserError(_("The account has been deleted."))
        if not db.session.scalar(select(Import.id).filter_by(id=self.import_id, undone_at=None)):
            raise UserError(_("The import was cancelled. Import the file again."))
        self.user.repeats_unchecked = True
        self.user.sole_recipient = None

    def new_chats(self, chats: dict[str, tuple[Sizes, str]]) -> None:
        """`chats` gives each chat's turns and instructions, by its id."""
        rows = [
            {"import_id": self.import_id, "kind": Kind.NEW_CHAT, "chat_id": chat_id}
            | {"details": {"turns": list(turns), "instructions": digest(instructions)}}
            for chat_id, (turns, instructions) in chats.items()
        ]
        db.session.connection().execute(insert(ImportItem), rows)

    def merged_chat(self, chat_id: str, turns: Sizes, file_ids: list[int], before: dict[str, Any]) -> None:
        """`file_ids` are attachments given to turns that were here already."""
        details = {"turns": list(turns), "files": file_ids, "newest": _newest_turn(chat_id), **before}
        self._add(Kind.MERGED_CHAT, details, chat_id=chat_id)

    def answer(self, turn: Turn, before: dict[str, Any]) -> None:
        details = {"size": turn.size, "before": before, "newest": _newest_turn(turn.chat_id)}
        self._add(Kind.ANSWER, details, chat_id=turn.chat_id, turn_id=turn.id)

    def note(self, note: Note, before: dict[str, str] | None) -> None:
        self._add(Kind.NOTE, {"text": digest(note.text), "before": before}, note_id=note.id)

    def saved_prompt(self, prompt: SavedPrompt) -> None:
        self._add(Kind.SAVED_PROMPT, {"id": prompt.id, "key": prompt.key})

    def setting(self, name: str) -> None:
        self._add(Kind.SETTING, {"name": name})

    def _add(self, kind: Kind, details: dict[str, Any], **subject: object) -> None:
        db.session.add(ImportItem(import_id=self.import_id, kind=kind, details=details, **subject))


def _newest_turn(chat_id: str) -> int:
    return db.session.scalar(select(func.max(Turn.id)).filter_by(chat_id=chat_id)) or 0
