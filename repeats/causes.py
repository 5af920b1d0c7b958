"""What a user has taken from the model: a turn, a chat or a note."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass, field

from sqlalchemy import select

from background import off_loop
from database import db
from models import Chat, Note, Turn

#: How much of a turn's attached text is compared with later answers.
FILE_CHARACTERS = 200_000

#: What the user said, and what the model answered.
Texts = tuple[str, str]


def turn_reference(turn_id: int) -> str:
    return f"turn {turn_id}"


def note_reference(note_id: int) -> str:
    return f"note {note_id}"


@dataclass
class Cause:
    """All of its values are JSON, so that it can wait in the database for a reply to end."""

    name: str
    #: No answer from before this time, in ISO 8601, can have been shown it.
    since: str
    chat_id: str | None
    #: For each reference by which a model may have been shown it, the reference of the text to look for.
    sources: dict[str, str]
    #: By reference. Those of a whole chat are read only as they are needed.
    texts: dict[str, Texts] = field(default_factory=dict)

    def text(self, reference: str) -> Texts | None:
        """None if it has been erased meanwhile."""
        if reference in self.texts:
            return self.texts[reference]
        turn = db.session.get(Turn, int(reference.split()[1]))
        return _texts(turn) if turn else None


def name_of_turn(turn: Turn) -> str:
    return f"{turn.chat.origin} {turn.key}"


def of_turn(turn: Turn) -> Cause:
    """An answer that saw another wording of the question, or a note made from it, may repeat it too."""
    own = turn_reference(turn.id)
    versions = db.session.scalars(
        select(Turn).filter_by(chat_id=turn.chat_id, parent_id=turn.parent_id)
    ).all()
    since = min(version.created_at for version in [turn, *versions])
    sources = {turn_reference(version.id): own for version in versions}
    cause = Cause(name_of_turn(turn), since.isoformat(), turn.chat_id, sources, {own: _texts(turn)})
    _add_notes(cause, db.session.scalars(select(Note).filter_by(turn_id=turn.id)).all())
    return cause


def of_chats(chats: Collection[Chat]) -> list[Cause]:
    causes = {chat.id: Cause(chat.origin, chat.created_at.isoformat(), chat.id, {}) for chat in chats}
    for chat_id, turn_id in db.session.execute(select(Turn.chat_id, Turn.id).where(Turn.chat_id.in_(causes))):
        causes[chat_id].sources[turn_reference(turn_id)] = turn_reference(turn_id)
    for chat_id, note in db.session.execute(
        select(Turn.chat_id, Note).join(Note).where(Turn.chat_id.in_(causes))
    ):
        _add_notes(causes[chat_id], [note])
    return list(causes.values())


def of_note(note: Note) -> Cause:
    cause = Cause(
        f"{note_reference(note.id)} {note.written_at.isoformat()}", note.written_at.isoformat(), None, {}
    )
    _add_notes(cause, [note])
    return cause


def _add_notes(cause: Cause, notes: Sequence[Note]) -> None:
    for note in notes:
        reference = note_reference(note.id)
        cause.sources[reference], cause.texts[reference] = reference, (note.text, "")


def _texts(turn: Turn) -> Texts:
    said = [turn.question]
    for file in turn.attachments:
        if file.is_text:
            with suppress(OSError):
                said.append(
                    off_loop(copy_context().run, file.read_text)[: FILE_CHARACTERS // len(turn.attachments)]
                )
    return "\n".join(said), turn.answer
