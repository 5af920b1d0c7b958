"""Inserting many turns, and their files, in a few statements."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields

from sqlalchemy import func, insert, select, update

from chat import attachments
from chat.branches import IDS_PER_STATEMENT
from database import db, rows_changed
from errors import UserError
from models import Attachment, Turn, User
from transfer import withheld_answers
from transfer.schema import ChatRecord, ParsedChat, TurnRecord

#: The fields of a `ChatRecord` that are columns of a `Chat`.
CHAT_COLUMNS = [field.name for field in fields(ChatRecord) if field.name not in {"turns", "current"}]
#: The fields of a `TurnRecord` that are columns of a `Turn`.
TURN_COLUMNS = [
    field.name
    for field in fields(TurnRecord)
    if field.name not in {"parent", "attachments", "notes", "withholdings", "quoted_chats"}
]

#: Turn ids by chat id and key.
Ids = dict[tuple[str, str | None], int]


def insert_turns(turns: dict[str, list[TurnRecord]], on_branch: set[tuple[str, str]], ids: Ids) -> None:
    """Add turns to the chats that they are listed under. `ids` has any older parents, and gains the rest."""
    rows = [
        {name: getattr(turn, name) for name in TURN_COLUMNS}
        | withheld_answers.columns(turn)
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
    withheld_answers.store(
        (ids[chat_id, turn.key], turn) for chat_id, listed in turns.items() for turn in listed
    )

    # Only the database can hand out ids. Most turns follow their parent, so one statement links most.
    by_distance = defaultdict(list)
    for chat_id, listed in turns.items():
        for turn in listed:
            if turn.parent is not None:
                turn_id = ids[chat_id, turn.key]
                by_distance[turn_id - ids[chat_id, turn.parent]].append(turn_id)
    for distance, children in by_distance.items():
        for start in range(0, len(children), IDS_PER_STATEMENT):
            linked = update(Turn).where(Turn.id.in_(children[start : start + IDS_PER_STATEMENT]))
            rows_changed(linked.values(parent_id=Turn.id - distance))


class Files:
    """Attachments that are on disk before their turns' transaction begins, so that it stays short."""

    def __init__(self, user: User) -> None:
        self._user = user
        self._saved: dict[str, Attachment] = {}
        self.attached = self.missing = 0

    def save(self, parsed: ParsedChat, turns: Iterable[TurnRecord]) -> None:
        for document in (document for turn in turns for document in turn.attachments):
            if document.sha256 not in self._saved and (data := parsed.fetch(document.sha256)):
                with suppress(UserError):
                    self._saved[document.sha256] = attachments.save(self._user, document.name, data)

    def attach(self, chat_id: str, turns: Iterable[TurnRecord], ids: Ids) -> None:
        for turn in turns:
            for document in turn.attachments:
                if (saved := self._saved.get(document.sha256)) is None:
                    self.missing += 1
                    continue
                shared = ("user_id", "media_type", "encoding", "size", "file")
                row = {name: getattr(saved, name) for name in shared}
                row |= {"chat_id": chat_id, "turn_id": ids[chat_id, turn.key], "created_at": turn.created_at}
                db.session.execute(
                    insert(Attachment), row | {"name": document.name, "dropped": document.dropped}
                )
                self.attached += 1

    @contextmanager
    def held(self) -> Iterator["Files"]:
        """Afterwards drop the unsent rows, and with them any file that no committed turn shares."""
        try:
            yield self
        finally:
            if self._saved:
                attachments.discard(Attachment.id.in_([file.id for file in self._saved.values()]))
