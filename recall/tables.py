"""The part of the index that is too slow to make again at every start. It holds no text."""

from typing import NamedTuple

from sqlalchemy import ForeignKey, Index, LargeBinary, String, and_, bindparam, false, func, select
from sqlalchemy.orm import Mapped, mapped_column

from database import TABLE_OPTIONS, Base, db
from local import EMBEDDING_MODEL
from models import User


class Embedding(Base):
    """The vectors of one turn, as records of `recall.vectors.RECORD`."""

    __tablename__ = "embeddings"
    __table_args__ = (Index(None, "user_id", "batch"), TABLE_OPTIONS)

    turn_id: Mapped[int] = mapped_column(ForeignKey("turns.id", ondelete="CASCADE"), primary_key=True)
    user_id: Mapped[int]
    batch: Mapped[int]
    model: Mapped[str]
    #: Whether the model's files had been checked. If not, these serve only until they are made again.
    verified: Mapped[bool] = mapped_column(default=True, server_default=false())
    vectors: Mapped[bytes] = mapped_column(LargeBinary)


class EmbeddingCursor(Base):
    """How far one model has got through one user's change log."""

    __tablename__ = "embedding_bookmarks"
    __table_args__ = TABLE_OPTIONS

    user_id: Mapped[int] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"), primary_key=True)
    model: Mapped[str] = mapped_column(String(128), primary_key=True)
    #: The first unfinished change, and the last turn of it that is done.
    change: Mapped[int]
    turn_id: Mapped[int]
    #: The newest `Embedding.batch`, by which workers notice new vectors.
    batch: Mapped[int]


VECTORS = select(Embedding.turn_id, Embedding.vectors).where(Embedding.model == EMBEDDING_MODEL)
VECTORS_OF_TURNS = VECTORS.where(Embedding.turn_id.in_(bindparam("ids")))


_NEXT_CHANGE = func.coalesce(EmbeddingCursor.change, 1)
_BACKLOGS = (
    select(User.id, _NEXT_CHANGE, func.coalesce(EmbeddingCursor.turn_id, 0), User.changes)
    .outerjoin(
        EmbeddingCursor, and_(EmbeddingCursor.user_id == User.id, EmbeddingCursor.model == bindparam("model"))
    )
    .where(User.changes >= _NEXT_CHANGE)
    .order_by(User.id)
)


class Backlog(NamedTuple):
    """The part of a user's change log that the embedding model has not read."""

    user: int
    #: Where the cursor stands.
    change: int
    turn: int
    newest_change: int


def backlogs() -> dict[int, Backlog]:
    """By user, for those who have one."""
    return {row.id: Backlog._make(row) for row in db.session.execute(_BACKLOGS, {"model": EMBEDDING_MODEL})}


def unverified_turns() -> int:
    """How many turns have vectors that are still to be made again."""
    unverified = select(func.count()).where(Embedding.model == EMBEDDING_MODEL, ~Embedding.verified)
    return db.session.scalar(unverified) or 0
