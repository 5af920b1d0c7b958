"""What is indexed, read from the database into plain values that any thread may use."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextvars import copy_context
from datetime import datetime
from enum import IntEnum
from functools import cache
from typing import NamedTuple

from sqlalchemy import ColumnElement, Executable, and_, bindparam, select
from sqlalchemy.orm import Mapped

from database import db
from models import Attachment, Chat, Turn
from privacy import RECALLABLE

BATCH = 1000

SEARCHABLE_CHAT = and_(~Chat.private, Chat.binned_at.is_(None))
SEARCHABLE = and_(SEARCHABLE_CHAT, Turn.on_branch)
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
    #: Its answer is searched, but not recalled.
    withheld: bool = False
    size: int = 0
    documents: tuple[Document, ...] = ()

    @property
    def digest(self) -> int:
        """Changes with anything that a change to a whole chat can do to this entry."""
        return hash(
            (self.turn_id, self.recallable, self.withheld, self.size)
            if self.turn_id
            else (self.chat_id, self.question)
        )

    def may_recall(self, kind: int) -> bool:
        return self.recallable and not (self.withheld and kind == Kind.ANSWER)

    def texts(self) -> Iterator[tuple[Kind, int, str]]:
        """Each text with its attachment's id, or 0. Documents are read from disk now."""
        yield Kind.QUESTION if self.turn_id else Kind.TITLE, 0, self.question
        for document in self.documents:
            yield Kind.DOCUMENT, document.id, document.read()
        yield Kind.ANSWER, 0, self.answer


def turns(user_id: int, ids: Collection[int] | None = None) -> Iterator[list[Entry]]:
    """The user's searchable turns, in batches. Run no other query until the last is read."""
    chosen, some = {"user": user_id, "ids": list(ids or ())}, ids is not None
    documents = defaultdict(list)
    for attachment in db.session.scalars(_documents(some), chosen):
        documents[attachment.turn_id].append(Document(attachment))
    with db.session.execute(_turns(some), chosen) as result:
        for rows in result.partitions():
            yield [Entry._make((*row, tuple(documents.get(row.id, ())))) for row in rows]


def recallable(user_id: int, ids: Collection[int]) -> list[Entry]:
    return [entry for batch in turns(user_id, ids) for entry in batch if entry.recallable]


def digests(user_id: int, chat_ids: Collection[str]) -> dict[int, int]:
    """The id behind each `Entry.digest` of these chats' turns, found without reading their text."""
    query = (
        select(Turn.id, RECALLABLE, Turn.withheld, Turn.size)
        .join(Chat)
        .where(_chosen(Chat.id, some=True), SEARCHABLE)
    )
    rows = db.session.execute(query, {"user": user_id, "ids": list(chat_ids)})
    return {hash(tuple(row)): row[0] for row in rows}


def titles(user_id: int, ids: Collection[str] | None = None) -> list[Entry]:
    rows = db.session.execute(_titles(ids is not None), {"user": user_id, "ids": list(ids or ())})
    return [Entry(chat_id, 0, created_at, title) for chat_id, created_at, title in rows]


@cache
def _turns(some: bool) -> Executable:
    columns = (Turn.chat_id, Turn.id, Turn.created_at, Turn.question, Turn.answer, Turn.provider)
    query = (
        select(*columns, RECALLABLE, Turn.withheld, Turn.size)
        .join(Chat)
        .where(_chosen(Turn.id, some), SEARCHABLE)
    )
    return query.execution_options(yield_per=BATCH)


@cache
def _documents(some: bool) -> Executable:
    attached = select(Attachment).join(Turn, Turn.id == Attachment.turn_id).join(Chat)
    return attached.where(DOCUMENT, _chosen(Turn.id, some), SEARCHABLE).order_by(Attachment.id)


@cache
def _titles(some: bool) -> Executable:
    return select(Chat.id, Chat.created_at, Chat.title).where(_chosen(Chat.id, some), SEARCHABLE_CHAT)


def _chosen(key: Mapped[int] | Mapped[str], some: bool) -> ColumnElement[bool]:
    """All of a `user`'s rows, or just those with `ids`."""
    if not some:
        return Chat.user_id == bindparam("user")
    # The sum keeps SQLite from walking all the user's chats to find a few.
    return and_(Chat.user_id + 0 == bindparam("user"), key.in_(bindparam("ids")))
