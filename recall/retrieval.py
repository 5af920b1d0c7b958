"""From a message to its quotes: ranks in the index, then checks every hit in the database."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from background import off_loop
from models import User
from recall import entries
from recall.entries import Entry, Kind
from recall.index import Index, among
from recall.passages import checksum
from recall.postings import Array
from recall.quotes import Quote, Source, fit

MOST_HITS = 2000

_SOURCES: dict[int, Source] = {Kind.QUESTION: "question", Kind.ANSWER: "answer", Kind.DOCUMENT: "document"}


class Hit(NamedTuple):
    """A passage as the index remembers it. The fields are named after its columns."""

    turn: int
    kind: int
    attachment: int
    start: int
    length: int
    checksum: int


@dataclass(frozen=True)
class Scope:
    """What one request may be given."""

    user: User
    #: None if the user lets any provider have what another was told.
    provider: str | None
    window: Collection[int]
    files: Collection[int]

    def allowed(self, index: Index) -> Array:
        if not index.segments:
            return np.zeros(0, bool)
        attachments = index.column("attachment")
        given = among(index.column("turn"), self.window) & (attachments == 0)
        allowed: Array = index.open_to(self.provider) & ~given & ~among(attachments, self.files)
        return allowed

    def quotes(self, hits: list[Hit], room: int) -> list[Quote]:
        """Those hits that the database still allows, that still read the same, and that fit."""
        by_turn = defaultdict(list)
        for hit in hits:
            by_turn[hit.turn].append(hit)
        quotes: dict[Hit, Quote] = {}
        for entry in entries.recallable(self.user.id, by_turn):
            if self.provider is None or entry.provider in {None, self.provider}:
                quotes |= _quotes_from(entry, by_turn[entry.turn_id])
        return fit((quotes[hit] for hit in hits if hit in quotes), room, self.user.zone)


def hits_for(index: Index, best_first: Array, room: int) -> list[Hit]:
    """Enough hits to fill `room` bytes, with spares for any that do not fit or have been deleted."""
    sizes = index.column("size")[best_first]
    best_first, sizes = best_first[sizes < room], sizes[sizes < room]
    enough = best_first[(sizes + 8).cumsum() - sizes < 1.25 * room + 500][:MOST_HITS]
    return [
        Hit(*row) for row in zip(*(index.column(name)[enough].tolist() for name in Hit._fields), strict=True)
    ]


def _quotes_from(entry: Entry, hits: list[Hit]) -> Iterator[tuple[Hit, Quote]]:
    """Reads one document at a time, since each may be many megabytes."""
    documents = {document.id: document for document in entry.documents}
    for (kind, attachment), group in groupby(sorted(hits), lambda hit: (hit.kind, hit.attachment)):
        if not entry.may_recall(kind):
            continue
        if kind == Kind.DOCUMENT:
            whole = off_loop(documents[attachment].read) if attachment in documents else ""
        else:
            whole = entry.question if kind == Kind.QUESTION else entry.answer
        for hit in group:
            end = hit.start + hit.length
            if checksum(text := whole[hit.start : end]) == hit.checksum:
                source = (hit.turn, entry.chat_id, _SOURCES[kind], attachment or None)
                yield hit, Quote(*source, hit.start, end, text, entry.said_at)
