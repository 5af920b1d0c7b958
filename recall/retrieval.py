"""From a message to its quotes: ranks in the index, then checks every hit in the database."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

import privacy
from background import off_loop
from documents.texts import FileText
from models import User
from recall import indexed_turns
from recall.index import Index, among
from recall.indexed_turns import IndexedTurn, PassageKind
from recall.passages import checksum
from recall.postings import Array
from recall.quotes import Quote, Source

MOST_HITS = 2000

_SOURCES: dict[int, Source] = {
    PassageKind.QUESTION: "question",
    PassageKind.ANSWER: "answer",
    PassageKind.DOCUMENT: "document",
}


class Hit(NamedTuple):
    """A passage as the index remembers it. The fields are named after its columns."""

    turn: int
    kind: int
    attachment: int
    start: int
    length: int
    #: None takes whatever text is there now.
    checksum: int | None


@dataclass(frozen=True)
class RecallFilter:
    """What one request may be given."""

    user: User
    memory: privacy.MemoryScope
    provider: str
    window: Collection[int]
    files: Collection[int]
    held: Mapping[Source, Collection[int]]

    def allowed(self, index: Index) -> Array:
        if not index.segments:
            return np.zeros(0, bool)
        consented = index.open_to(None if privacy.may_have_all(self.user, self.provider) else self.provider)
        allowed: Array = consented & ~among(index.column("attachment"), self.files)
        allowed[self._already_given(index)] = False
        if not self.memory.has_answers:
            allowed &= index.column("kind") != int(PassageKind.ANSWER)
        within = in_scope(index, self.user, self.memory)
        return allowed if within is None else allowed & within

    def _already_given(self, index: Index) -> Array:
        """The passages of the window, and those that are `held`."""
        near = np.flatnonzero(among(index.column("turn"), set(self.window).union(*self.held.values())))
        turns, kinds, attachments = (index.column(name)[near] for name in ("turn", "kind", "attachment"))
        given = among(turns, self.window) & (attachments == 0)
        for kind, source in _SOURCES.items():
            given |= among(turns, self.held.get(source, ())) & (kinds == int(kind))
        passages: Array = near[given]
        return passages

    def quotes(self, hits: list[Hit]) -> list[Quote]:
        """Those hits that the database still allows and that still read the same, in the same order."""
        by_turn = defaultdict(list)
        for hit in hits:
            if self.memory.has_answers or hit.kind != PassageKind.ANSWER:
                by_turn[hit.turn].append(hit)
        quotes: dict[Hit, Quote] = {}
        has_documents = any(hit.attachment for hit in hits)
        for entry in indexed_turns.recallable(self.user.id, self.memory, by_turn, documents=has_documents):
            if privacy.has_consent(self.user, entry.provider, self.provider):
                quotes |= _quotes_from(entry, by_turn[entry.turn_id])
        titles = privacy.titles_in_force(
            self.user, {quote.chat_id for quote in quotes.values()}, self.provider
        )
        if not self.memory.has_answers:
            titles = {chat_id: title for chat_id, title in titles.items() if title.is_opening}
        best_first = (quotes[hit] for hit in hits if hit in quotes)
        return [quote._replace(title=titles.get(quote.chat_id)) for quote in best_first]


def in_scope(index: Index, user: User, scope: privacy.MemoryScope) -> Array | None:
    """Which passages it holds. None means all of them, and costs no query."""
    if not (index.segments and (scope.project_id or index.has_projects)):
        return None
    return index.in_projects(scope.projects(user), or_none=not scope.project_id)


def hits_for(index: Index, best_first: Array, room: int) -> list[Hit]:
    """Enough hits to fill `room` bytes, with spares for any that do not fit or have been deleted."""
    sizes = index.column("size")[best_first]
    best_first, sizes = best_first[sizes < room], sizes[sizes < room]
    enough = best_first[(sizes + 8).cumsum() - sizes < 1.25 * room + 500][:MOST_HITS]
    return hits_at(index, enough)


def hits_at(index: Index, passages: Array) -> list[Hit]:
    columns = (index.column(name)[passages].tolist() for name in Hit._fields)
    return [Hit(*row) for row in zip(*columns, strict=True)]


def _quotes_from(entry: IndexedTurn, hits: list[Hit]) -> Iterator[tuple[Hit, Quote]]:
    """Reads one document at a time, since each may be many megabytes."""
    for (kind, attachment), group in groupby(sorted(hits), lambda hit: (hit.kind, hit.attachment)):
        if not entry.may_recall(kind, attachment):
            continue
        if document := entry.document(attachment):
            whole = off_loop(document.read)
        else:
            whole = FileText(entry.question if kind == PassageKind.QUESTION else entry.answer)
        for hit in group:
            end = hit.start + hit.length
            if hit.checksum in {None, checksum(text := whole.text[hit.start : end])}:
                source = (hit.turn, entry.chat_id, _SOURCES[kind], attachment or None)
                quote = Quote(*source, hit.start, end, text, entry.said_at)
                if document:
                    place = whole.place_at(hit.start)
                    quote = quote._replace(file_name=document.name, place=place.with_columns if place else "")
                yield hit, quote
