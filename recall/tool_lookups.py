"""Text that a model asks for itself: by a search, as a whole chat, or again by its references."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, time
from typing import NamedTuple

from sqlalchemy import select

import privacy
from database import db
from models import Chat, Turn, User
from privacy import MemoryScope
from recall import ranking, recaps
from recall.dates import Period
from recall.extension import current_recall
from recall.index import Index
from recall.indexed_turns import PassageKind
from recall.passages import clip
from recall.postings import Array
from recall.quotes import Quote, Reference, fit
from recall.recall_query import RecallQuery
from recall.recap_requests import RecapRequest
from recall.retrieval import Hit, RecallFilter, hits_for

#: What a quote's label and a share of its heading take.
LABEL_BYTES = 40
TURNS_AT_ONCE = 20


class ChatPosition(NamedTuple):
    """A place in a chat. Characters count through the turn's question, and on through its answer."""

    turn_id: int = 0
    character: int = 0


@dataclass(frozen=True)
class _FilterOfPeriod(RecallFilter):
    period: Period | None = None

    def allowed(self, index: Index) -> Array:
        allowed = super().allowed(index)
        if self.period and allowed.any():
            first = datetime.combine(self.period.first, time.min, self.user.zone).timestamp()
            last = datetime.combine(self.period.last, time.max, self.user.zone).timestamp()
            allowed &= (index.column("said") >= first) & (index.column("said") <= last)
        return allowed


def search(
    user: User, memory: MemoryScope, provider: str, text: str, period: Period | None, room: int
) -> list[Quote]:
    """The best matches that fit in so many bytes. With no text, how each chat of the period began."""
    recall, scope = current_recall(), _FilterOfPeriod(user, memory, provider, (), (), {}, period)
    if recap := RecapRequest.of(text, user.today) if text.strip() else RecapRequest(False, []):
        return recaps.quotes(recap, scope, room)
    if (query := RecallQuery.of(text, "", None, user.today)) is None:
        return []
    vector = recall.embedder.embed_query(query.text)
    with recall.indexes.open(user.id) as index:
        if not (allowed := scope.allowed(index)).any():
            return []
        # Unlike a message, a search surely wants the past, so weak evidence does not shrink the room.
        by_words = ranking.WordScores.of(index, query, allowed, user.zone)
        best_first, _evidence = ranking.rank(index, query, by_words, vector)
        hits = hits_for(index, best_first, room)
    return fit(scope.quotes(hits), room, user.zone)


def read_chat(
    user: User, memory: MemoryScope, provider: str, chat_id: str, start: ChatPosition, room: int
) -> tuple[list[Quote], ChatPosition | None]:
    """So many bytes of a chat's current branch, and where the rest begins if there is any."""
    references, rest = [], None
    for whole, offset, text in _texts_from(user, memory, provider, chat_id, start):
        room = max(room - LABEL_BYTES, 0)
        if taken := clip(text[:room], room):
            references.append(whole._replace(end=whole.start + len(taken)))
        if taken != text:
            rest = ChatPosition(whole.turn_id, offset + whole.start + len(taken))
            break
        room -= len(taken.encode())
    return read_again(user, memory, provider, references), rest


def read_again(
    user: User, memory: MemoryScope, provider: str, references: Iterable[Reference]
) -> list[Quote]:
    """The text of those that this provider may have now."""
    hits = [
        Hit(turn_id, PassageKind[source.upper()], attachment_id or 0, start, end - start, None)
        for turn_id, source, attachment_id, start, end in references
    ]
    return RecallFilter(user, memory, provider, (), (), {}).quotes(hits)


def _texts_from(
    user: User, memory: MemoryScope, provider: str, chat_id: str, start: ChatPosition
) -> Iterator[tuple[Reference, int, str]]:
    """Each question and answer that may be given, with the characters of its turn that precede it."""
    for turn in _turns_from(user, memory, chat_id, start.turn_id):
        if not privacy.has_consent(user, turn.provider, provider):
            continue
        skipped = start.character if turn.id == start.turn_id else 0
        if text := turn.question[skipped:]:
            yield Reference(turn.id, "question", None, skipped, len(turn.question)), 0, text
        skipped = max(skipped - len(turn.question), 0)
        if memory.has_answers and not turn.withheld and (text := turn.answer[skipped:]):
            yield Reference(turn.id, "answer", None, skipped, len(turn.answer)), len(turn.question), text


def _turns_from(user: User, memory: MemoryScope, chat_id: str, turn_id: int) -> Iterator[Turn]:
    recallable = (
        select(Turn).join(Chat).where(Chat.id == chat_id, Chat.user_id == user.id, privacy.RECALLABLE)
    )
    page = recallable.where(memory.holds()).order_by(Turn.id).limit(TURNS_AT_ONCE)
    while turns := db.session.scalars(page.where(Turn.id >= turn_id)).all():
        yield from turns
        turn_id = turns[-1].id + 1
