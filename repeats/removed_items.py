"""What a user has taken from the model: a turn, a chat or a note."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import select

from database import db
from documents.texts import FileText
from documents.texts import read as read_text
from models import Chat, Note, Statement, Turn

#: How much of a turn's attached text is compared with every later answer.
FILE_CHARACTERS = 200_000

#: What the user said, and what the model answered.
Texts = tuple[str, str]


def turn_reference(turn_id: int) -> str:
    return f"turn {turn_id}"


def note_reference(note_id: int) -> str:
    return f"note {note_id}"


def statement_reference(statement_id: int) -> str:
    return f"statement {statement_id}"


@dataclass
class RemovedItem:
    """All of its values are JSON, so that it can wait in the database for a reply to end."""

    name: str
    #: No answer from before this time, in ISO 8601, can have been shown it.
    since: str
    chat_id: str | None
    #: For each reference by which a model may have been shown it, the reference of the text to look for.
    sources: dict[str, str]
    #: By reference. Those of a whole chat are read only as they are needed.
    texts: dict[str, Texts] = field(default_factory=dict)
    #: Where ids follow time, as they do unless the chat was imported, the lowest of its turns'.
    first_turn_id: int = 0

    @property
    def turn_ids(self) -> list[int]:
        return [int(number) for kind, number in map(str.split, self.sources) if kind == "turn"]

    def text(self, reference: str) -> Texts | None:
        """None if it has been erased meanwhile."""
        if reference in self.texts:
            return self.texts[reference]
        turn = db.session.get(Turn, int(reference.split()[1]))
        return _texts(turn) if turn else None

    def long_files(self, reference: str) -> list[FileText]:
        """The attachments of which `text` has only the opening."""
        kind, number = reference.split()
        turn = db.session.get(Turn, int(number)) if kind == "turn" else None
        return [file for file, share in _files(turn) if len(file.text) > share] if turn else []


def name_of_turn(turn: Turn) -> str:
    return _name(turn.chat, turn.key)


def of_turn(turn: Turn) -> RemovedItem:
    """An answer that saw another wording, or a note or statement from it, may repeat it too."""
    own = turn_reference(turn.id)
    versions = db.session.scalars(
        select(Turn).filter_by(chat_id=turn.chat_id, parent_id=turn.parent_id)
    ).all()
    since = min(version.created_at for version in [turn, *versions])
    sources = {turn_reference(version.id): own for version in versions}
    cause = RemovedItem(name_of_turn(turn), since.isoformat(), turn.chat_id, sources, {own: _texts(turn)})
    cause.first_turn_id = 0 if turn.chat.source else min(version.id for version in [turn, *versions])
    _add_notes(cause, db.session.scalars(select(Note).filter_by(turn_id=turn.id)).all())
    statements = select(Statement.id, Statement.text, Statement.turn_id).join(Turn)
    for row in db.session.execute(statements.where(Turn.id.in_([version.id for version in versions]))):
        if row.turn_id == turn.id:
            _add(cause, statement_reference(row.id), row.text)
        else:
            cause.sources[statement_reference(row.id)] = own
    return cause


def of_chats(chats: Collection[Chat]) -> list[RemovedItem]:
    causes = {chat.id: RemovedItem(chat.origin, chat.created_at.isoformat(), chat.id, {}) for chat in chats}
    imported = {chat.id for chat in chats if chat.source}
    for chat_id, turn_id in db.session.execute(select(Turn.chat_id, Turn.id).where(Turn.chat_id.in_(causes))):
        cause = causes[chat_id]
        cause.sources[turn_reference(turn_id)] = turn_reference(turn_id)
        if chat_id not in imported:
            cause.first_turn_id = min(cause.first_turn_id or turn_id, turn_id)
    for chat_id, note in db.session.execute(
        select(Turn.chat_id, Note).join(Note).where(Turn.chat_id.in_(causes))
    ):
        _add_notes(causes[chat_id], [note])
    statements = select(Turn.chat_id, Statement.id, Statement.text).join(Statement)
    for chat_id, statement_id, text in db.session.execute(statements.where(Turn.chat_id.in_(causes))):
        _add(causes[chat_id], statement_reference(statement_id), text)
    return list(causes.values())


def of_note(note: Note) -> RemovedItem:
    """An answer that saw an earlier wording may repeat it too."""
    name = f"{note_reference(note.id)} {note.written_at.isoformat()}"
    cause = RemovedItem(name, min(note.created_at, note.written_at).isoformat(), None, {})
    _add_notes(cause, [note])
    return cause


def of_deleted_turn(chat: Chat, key: str, said_at: datetime, texts: Texts) -> RemovedItem:
    """For a turn that was deleted here, and whose words are known only from a later export."""
    reference = f"deleted {key}"
    return RemovedItem(
        _name(chat, key), said_at.isoformat(), chat.id, {reference: reference}, {reference: texts}
    )


def _name(chat: Chat, key: str) -> str:
    return f"{chat.origin} {key}"


def _add_notes(cause: RemovedItem, notes: Sequence[Note]) -> None:
    for note in notes:
        _add(cause, note_reference(note.id), note.text)


def _add(cause: RemovedItem, reference: str, said: str) -> None:
    cause.sources[reference], cause.texts[reference] = reference, (said, "")


def _texts(turn: Turn) -> Texts:
    return "\n".join([turn.question, *(file.text[:share] for file, share in _files(turn))]), turn.answer


def _files(turn: Turn) -> Iterator[tuple[FileText, int]]:
    """The text of each attachment, with its share of `FILE_CHARACTERS`."""
    for file in turn.attachments:
        with suppress(OSError):
            yield read_text(file), FILE_CHARACTERS // len(turn.attachments)
