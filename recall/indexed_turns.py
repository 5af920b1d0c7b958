"""What is indexed, read from the database into plain values that any thread may use."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime
from enum import IntEnum
from hashlib import blake2b
from typing import NamedTuple

from sqlalchemy import and_, bindparam, case, select

from database import db, in_batches
from documents import texts
from models import Attachment, Chat, Turn
from privacy import RECALLABLE, MemoryScope, owned_by

#: Turns are read so many at a time, but any with more bytes than `LONG` is read alone.
BATCH, LONG = 500, 40_000
ANY_SIZE = 2**31

_SEARCHABLE = and_(~Chat.private, Chat.binned_at.is_(None))
_ALL = and_(Chat.user_id == bindparam("user"), _SEARCHABLE)
_OWNED = and_(owned_by(bindparam("user")), _SEARCHABLE)
_CHOSEN_CHATS, _CHOSEN_TURNS = (and_(_OWNED, key.in_(bindparam("ids"))) for key in (Chat.id, Turn.id))

_ALL_IDS = select(Turn.id).join(Chat).where(_ALL)
_ALL_TITLES, _TITLES = (
    select(Chat.id, Chat.created_at, Chat.title, Chat.project_id).where(which)
    for which in (_ALL, _CHOSEN_CHATS)
)
_DIGESTS = select(Turn.id, RECALLABLE, Turn.withheld, Turn.size).join(Chat).where(_CHOSEN_CHATS)
_TEXTS = [
    case((Turn.size <= bindparam("most_bytes"), text), else_="") for text in (Turn.question, Turn.answer)
]
_TURNS = (
    select(Turn.chat_id, Turn.id, Turn.created_at, *_TEXTS, Turn.provider)
    .add_columns(RECALLABLE, Turn.withheld, Turn.size, Turn.on_branch, Turn.forgotten)
    .join(Chat)
    .where(_CHOSEN_TURNS)
    .order_by(Turn.id)
)
_DOCUMENTS = (
    select(Attachment)
    .join(Turn, Turn.id == Attachment.turn_id)
    .join(Chat)
    .where(_CHOSEN_TURNS, Turn.on_branch, texts.MAY_HAVE_TEXT)
    .order_by(Attachment.id)
)

log = logging.getLogger(__name__)


class PassageKind(IntEnum):
    QUESTION = 0
    DOCUMENT = 1
    ANSWER = 2
    TITLE = 3


class IndexedFile:
    """An attachment whose text another thread can read."""

    def __init__(self, attachment: Attachment) -> None:
        self.id, self.name, self.size = attachment.id, attachment.name, attachment.size
        #: It is searched, but not recalled.
        self.dropped = attachment.dropped
        self._source = texts.StoredFile.of(attachment)

    def read(self) -> texts.FileText:
        """The text, or none if it cannot be read: one bad file must not cost a user all recall."""
        try:
            return self._source.read()
        except (OSError, LookupError, ValueError) as error:
            log.warning("Recall cannot read attachment %s: %s", self.id, type(error).__name__)
            return texts.FileText()


class IndexedTurn(NamedTuple):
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
    on_branch: bool = True
    forgotten: bool = False
    documents: tuple[IndexedFile, ...] = ()
    #: Only a title has its chat's.
    project_id: str | None = None

    @property
    def digest(self) -> int:
        """Changes with anything that a change to a whole chat can do to this entry."""
        if self.turn_id:
            return hash((self.turn_id, self.recallable, self.withheld, self.size))
        # Python's hash of a string differs between processes, and they share saved indexes.
        digest = blake2b(f"{self.chat_id} {self.question}".encode(), digest_size=8).digest()
        return int.from_bytes(digest, signed=True)

    def document(self, attachment_id: int) -> IndexedFile | None:
        return next((document for document in self.documents if document.id == attachment_id), None)

    def may_recall(self, kind: int, attachment_id: int = 0) -> bool:
        if attachment_id and ((document := self.document(attachment_id)) is None or document.dropped):
            return False
        return self.recallable and not (self.withheld and kind == PassageKind.ANSWER)

    def texts(self) -> Iterator[tuple[PassageKind, int, str]]:
        """Each text with its attachment's id, or 0. Documents are read from disk now."""
        yield PassageKind.QUESTION if self.turn_id else PassageKind.TITLE, 0, self.question
        for document in self.documents:
            yield PassageKind.DOCUMENT, document.id, document.read().text
        yield PassageKind.ANSWER, 0, self.answer


def turns(
    user_id: int,
    ids: Collection[int] | None = None,
    *,
    documents: bool = True,
    scope: MemoryScope | None = None,
) -> Iterator[list[IndexedTurn]]:
    """The user's searchable turns, in batches of bounded size. The long ones come last, newest first.

    Only a turn on its chat's current branch has its documents, which its other versions mostly share.
    """
    ids = sorted(db.session.scalars(_ALL_IDS, {"user": user_id}) if ids is None else ids)
    long = []
    for some in in_batches(ids, BATCH):
        short = []
        for entry in _read(user_id, some, LONG, scope, documents=documents):
            if entry.size + sum(document.size for document in entry.documents) > LONG:
                long.append(entry.turn_id)
            else:
                short.append(entry)
        yield short
    for turn_id in sorted(long, reverse=True):
        yield _read(user_id, [turn_id], ANY_SIZE, scope, documents=documents)


def recallable(
    user_id: int, scope: MemoryScope, ids: Collection[int], *, documents: bool
) -> Iterator[IndexedTurn]:
    batches = turns(user_id, ids, documents=documents, scope=scope)
    return (entry for batch in batches for entry in batch if entry.recallable)


def digests(user_id: int, chat_ids: Collection[str]) -> dict[int, int]:
    """The id behind each `IndexedTurn.digest` of these chats' turns, found without reading their text."""
    rows = db.session.execute(_DIGESTS, {"user": user_id, "ids": list(chat_ids)})
    return {hash(tuple(row)): row.id for row in rows}


def titles(user_id: int, ids: Collection[str] | None = None) -> list[IndexedTurn]:
    query = _ALL_TITLES if ids is None else _TITLES
    rows = db.session.execute(query, {"user": user_id, "ids": list(ids or ())})
    return [IndexedTurn(row.id, 0, row.created_at, row.title, project_id=row.project_id) for row in rows]


def _read(
    user_id: int, ids: list[int], most_bytes: int, scope: MemoryScope | None, *, documents: bool
) -> list[IndexedTurn]:
    """A turn of more than `most_bytes` comes without its text."""
    chosen = {"user": user_id, "ids": ids, "most_bytes": most_bytes}
    attached = defaultdict(list)
    for attachment in db.session.scalars(_DOCUMENTS, chosen) if documents else ():
        attached[attachment.turn_id].append(IndexedFile(attachment))
    rows = db.session.execute(scope.narrow(_TURNS) if scope else _TURNS, chosen)
    return [IndexedTurn._make((*row, tuple(attached.get(row.id, ())), None)) for row in rows]
