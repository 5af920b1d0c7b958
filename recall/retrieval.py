"""From a message to its quotes: ranks in the index, then checks every hit in the database."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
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
        found = {
            entry.turn_id: entry
            for entry in entries.recallable(self.user.id, {hit.turn for hit in hits})
            if self.provider is None or entry.provider in {None, self.provider}
        }
        return fit(_read(hits, found), room, self.user.zone)


def hits_for(index: Index, best_first: Array, room: int) -> list[Hit]:
    """Enough hits to fill `room` bytes, with spares for any that do not fit or have been deleted."""
    sizes = index.column("size")[best_first]
    best_first, sizes = best_first[sizes < room], sizes[sizes < room]
    enough = best_first[(sizes + 8).cumsum() - sizes < 1.25 * room + 500][:MOST_HITS]
    return [
        Hit(*row) for row in zip(*(index.column(name)[enough].tolist() for name in Hit._fields), strict=True)
    ]


def _read(hits: list[Hit], found: dict[int, Entry]) -> Iterator[Quote]:
    documents: dict[int, str] = {}
    for hit in hits:
        if (entry := found.get(hit.turn)) is None or not entry.may_recall(hit.kind):
            continue
        for document in entry.documents:
            if document.id == hit.attachment and document.id not in documents:
                documents[document.id] = off_loop(document.read)
        source, end = _SOURCES[hit.kind], hit.start + hit.length
        whole = {
            "question": entry.question,
            "answer": entry.answer,
            "document": documents.get(hit.attachment, ""),
        }
        text = whole[source][hit.start : end]
        if checksum(text) == hit.checksum:
            yield Quote(
                hit.turn, entry.chat_id, source, hit.attachment or None, hit.start, end, text, entry.said_at
            )
