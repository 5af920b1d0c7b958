"""What is indexed, read from the database into plain values that any thread may use."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextvars import copy_context
from datetime import datetime
from enum import IntEnum
from typing import NamedTuple

from sqlalchemy import ColumnElement, and_, select

from database import db
from models import UNFINISHED, Attachment, Chat, Turn

BATCH = 1000

# A plain IS NULL would send SQLite through the index of bin dates, and so through every chat.
SEARCHABLE_CHAT = and_(~Chat.private, Chat.binned_at.is_(None).is_(True))
SEARCHABLE = and_(SEARCHABLE_CHAT, Turn.on_branch)
RECALLABLE = and_(Chat.recall_on, ~Turn.forgotten, ~Turn.refused, Turn.status.not_in(UNFINISHED))
DOCUMENT = and_(Attachment.encoding.is_not(None), ~Attachment.dropped)


class Kind(IntEnum):
    QUESTION = 0
    DOCUMENT = 1
    ANSWER = 2
    TITLE = 3


class Document:
    """A text attachment that another thread can read."""

    def __init__(self, attachment: Attachment) -> None:
        self.id = attachment.id
        self._attachment, self._context = attachment, copy_context()

    def read(self) -> str:
        """The text, or none if the file is gone: one lost file must not cost a user all recall."""
        try:
            return self._context.run(self._attachment.read_text)
        except FileNotFoundError:
            return ""


class Entry(NamedTuple):
    """A turn or, with a `turn_id` of 0 and its text as the question, a chat's title."""

    chat_id: str
    turn_id: int
    said_at: datetime
    question: str
    answer: str = ""
    provider: str | None = None
    recallable: bool = False
    size: int = 0
    documents: tuple[Document, ...] = ()

    @property
    def digest(self) -> int:
        """Changes with anything that a change to a whole chat can do to this entry."""
        return hash(
            (self.turn_id, self.recallable, self.size) if self.turn_id else (self.chat_id, self.question)
        )

    def texts(self) -> Iterator[tuple[Kind, int, str]]:
        """Each text with its attachment's id, or 0. Documents are read from disk now."""
        yield Kind.QUESTION if self.turn_id else Kind.TITLE, 0, self.question
        for document in self.documents:
            yield Kind.DOCUMENT, document.id, document.read()
        yield Kind.ANSWER, 0, self.answer


def turns(
    user_id: int, *which: ColumnElement[bool], ids: Collection[int] | None = None
) -> Iterator[list[Entry]]:
    """The user's searchable turns, in batches. Run no other query until the last is read."""
    chosen = Chat.user_id == user_id if ids is None else and_(_owned_by(user_id), Turn.id.in_(ids))
    wanted = and_(chosen, SEARCHABLE, *which)
    documents = defaultdict(list)
    attached = select(Attachment).join(Turn, Turn.id == Attachment.turn_id).join(Chat)
    attached = attached.where(DOCUMENT, wanted).order_by(Attachment.id)
    for attachment in db.session.scalars(attached):
        documents[attachment.turn_id].append(Document(attachment))

    columns = (Turn.chat_id, Turn.id, Turn.created_at, Turn.question, Turn.answer, Turn.provider)
    query = select(*columns, RECALLABLE, Turn.size).join(Chat).where(wanted)
    with db.session.execute(query.execution_options(yield_per=BATCH)) as result:
        for rows in result.partitions():
            yield [Entry(*row, tuple(documents.get(row.id, ()))) for row in rows]


def digests(user_id: int, chat_ids: Collection[str]) -> dict[int, int]:
    """The id behind each `Entry.digest` of these chats' turns, found without reading their text."""
    query = select(Turn.id, RECALLABLE, Turn.size).join(Chat).where(_owned_by(user_id), SEARCHABLE)
    return {hash(tuple(row)): row[0] for row in db.session.execute(query.where(Chat.id.in_(chat_ids)))}


def titles(user_id: int, ids: Collection[str] | None = None) -> list[Entry]:
    chosen = Chat.user_id == user_id if ids is None else and_(_owned_by(user_id), Chat.id.in_(ids))
    query = select(Chat.id, Chat.created_at, Chat.title).where(chosen, SEARCHABLE_CHAT)
    return [Entry(chat_id, 0, created_at, title) for chat_id, created_at, title in db.session.execute(query)]


def _owned_by(user_id: int) -> ColumnElement[bool]:
    """For use beside a few ids. The sum keeps SQLite from walking all the user's chats to find them."""
    return Chat.user_id + 0 == user_id
