"""Inserting many turns, and their files, in a few statements."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields

from sqlalchemy import func, insert, inspect, select, update

from chat import attachments
from chat.branches import IDS_PER_STATEMENT
from database import db, in_batches, rows_changed
from documents import images
from errors import UserError
from models import Attachment, Chat, Turn, User
from transfer import answer_parts, statements, withheld_answers
from transfer.schema import AttachmentRecord, ChatRecord, ParsedChat, TurnRecord

#: The fields of a `ChatRecord` that are columns of a `Chat`.
CHAT_COLUMNS = [field.name for field in fields(ChatRecord) if field.name in inspect(Chat).columns]
#: The fields of a `TurnRecord` that are columns of a `Turn`.
TURN_COLUMNS = [field.name for field in fields(TurnRecord) if field.name in inspect(Turn).columns]

_FILE_COLUMNS = [column.key for column in inspect(Attachment).column_attrs if column.key != "id"]

#: Turn ids by chat id and key.
Ids = dict[tuple[str, str | None], int]


def insert_turns(
    user_id: int, turns: dict[str, list[TurnRecord]], on_branch: set[tuple[str, str]], ids: Ids
) -> None:
    """Add turns to the chats that they are listed under. `ids` has any older parents, and gains the rest."""
    rows = [
        {name: getattr(turn, name) for name in TURN_COLUMNS}
        | withheld_answers.columns(turn)
        | {"parts": answer_parts.stored(turn)}
        | {"chat_id": chat_id, "size": turn.size, "on_branch": (chat_id, turn.key) in on_branch}
        for chat_id, listed in turns.items()
        for turn in listed
    ]
    if not rows:
        return
    connection = db.session.connection()
    newest = connection.scalar(select(func.max(Turn.id))) or 0
    connection.execute(insert(Turn), rows)
    added = select(Turn.chat_id, Turn.key, Turn.id).where(Turn.chat_id.in_(turns), Turn.id > newest)
    ids.update({(chat_id, key): turn_id for chat_id, key, turn_id in connection.execute(added)})
    with_ids = [(ids[chat_id, turn.key], turn) for chat_id, listed in turns.items() for turn in listed]
    withheld_answers.store(with_ids)
    statements.store(user_id, with_ids)

    # Only the database can hand out ids. Most turns follow their parent, so one statement links most.
    by_distance = defaultdict(list)
    for chat_id, listed in turns.items():
        for turn in listed:
            if turn.parent is not None:
                turn_id = ids[chat_id, turn.key]
                by_distance[turn_id - ids[chat_id, turn.parent]].append(turn_id)
    for distance, children in by_distance.items():
        for some in in_batches(children, IDS_PER_STATEMENT):
            rows_changed(update(Turn).where(Turn.id.in_(some)).values(parent_id=Turn.id - distance))


class StagedFiles:
    """Attachments that are on disk before their turns' transaction begins, so that it stays short."""

    def __init__(self, user: User) -> None:
        self._user = user
        self._saved: dict[str, Attachment] = {}
        self.attached = self.missing = 0

    def save(self, parsed: ParsedChat, turns: Iterable[TurnRecord]) -> None:
        for attachment in (attachment for turn in turns for attachment in turn.attachments):
            if not self.has(attachment) and (data := parsed.fetch(attachment.sha256)):
                with suppress(UserError):
                    self._saved[attachment.sha256] = attachments.save(self._user, attachment.name, data)
            self.missing += not self.has(attachment)

    def has(self, attachment: AttachmentRecord) -> bool:
        return attachment.sha256 in self._saved

    def attach(self, chat_id: str, turns: Iterable[TurnRecord], ids: Ids) -> list[int]:
        """Returns the ids of the new rows."""
        rows = []
        for turn in turns:
            for attachment in filter(self.has, turn.attachments):
                saved = self._saved[attachment.sha256]
                row = Attachment(**{name: getattr(saved, name) for name in _FILE_COLUMNS})
                row.chat_id, row.turn_id, row.created_at = chat_id, ids[chat_id, turn.key], turn.created_at
                row.name, row.dropped = attachment.name, attachment.dropped
                row.generated = attachment.generated and images.is_image(saved)
                rows.append(row)
        db.session.add_all(rows)
        db.session.flush()
        self.attached += len(rows)
        return [row.id for row in rows]

    @contextmanager
    def held(self) -> Iterator["StagedFiles"]:
        """Afterwards drop the unsent rows, and with them any file that no committed turn shares."""
        try:
            yield self
        finally:
            if self._saved:
                attachments.discard(Attachment.id.in_([file.id for file in self._saved.values()]))
