"""Search: the index names the turns that may match, and their text decides."""

from dataclasses import dataclass, field
from datetime import datetime

import numpy as np

from background import off_loop
from recall import entries, postings
from recall.entries import Entry, Kind
from recall.index import Index
from recall.postings import Array
from recall.search_query import SearchQuery, Snippet
from recall.segment import Segment

PAGE = 30
MOST_CHECKED = 40 * PAGE  # For one page, when the index's candidates keep proving false.

#: A chat's id and a turn's, which is 0 for the title.
Candidate = tuple[str, int]


@dataclass(frozen=True)
class Found:
    turn_id: int
    said_at: datetime
    question: Snippet
    answer: Snippet


@dataclass(frozen=True)
class FoundChat:
    id: str
    title: Snippet
    turns: list[Found] = field(default_factory=list)


@dataclass(frozen=True)
class Results:
    chats: list[FoundChat]
    #: What to skip for the next page, if there may be one.
    more: int | None


def candidates(index: Index, wanted: SearchQuery, skip: int) -> list[Candidate]:
    """Entries that hold every term: titles, and then turns, each newest first."""
    if not index.segments or not wanted.needles:
        return []
    ranges = postings.ranges(wanted.terms())
    rows = np.flatnonzero(np.concatenate([_with_all(segment, ranges) for segment in index.segments]))
    turns = index.column("turn")[rows].astype(np.int64)
    chats = index.column("chat")[rows]
    # Seconds, then ids to settle ties, in one number. Titles are moved ahead by 2**35 seconds.
    age = -((index.column("said")[rows] + ((turns == 0) << 35)) << 24 | (turns + chats) & 0xFFFFFF)
    count = skip + MOST_CHECKED + 1
    newest = age.argpartition(count)[:count] if count < len(age) else np.arange(len(age))
    newest = newest[age[newest].argsort()][skip:]
    return list(zip(index.ids_of(chats[newest].tolist()), turns[newest].tolist(), strict=True))


def results(user_id: int, wanted: SearchQuery, unchecked: list[Candidate], skip: int) -> Results:
    """A page of those candidates that the database still shows, and that really hold every word."""
    chats: dict[str, FoundChat] = {}
    checked = shown = 0
    while shown < PAGE and checked < min(len(unchecked), MOST_CHECKED):
        batch = unchecked[checked : checked + PAGE]
        turns = entries.turns(user_id, ids={turn_id for _, turn_id in batch})
        titles = entries.titles(user_id, {chat_id for chat_id, _ in batch})
        read = {(entry.chat_id, entry.turn_id): entry for rows in (*turns, titles) for entry in rows}
        shown += off_loop(_gather, chats, wanted, [read[key] for key in batch if key in read], read)
        checked += len(batch)
    return Results(list(chats.values()), skip + checked if checked < len(unchecked) else None)


def _with_all(segment: Segment, ranges: Array) -> Array:
    """True at the first passage of each entry whose own words, not its documents, hold every term."""
    written = segment.columns["kind"] != Kind.DOCUMENT
    with_all = np.ones(len(segment.firsts), bool)
    for occurrences in segment.postings.find(ranges):
        with_term = np.zeros_like(with_all)
        with_term[segment.entries[occurrences[written[occurrences]]]] = True
        with_all &= with_term
    firsts = np.zeros(len(segment), bool)
    firsts[segment.firsts] = with_all
    return firsts


def _gather(
    chats: dict[str, FoundChat], wanted: SearchQuery, batch: list[Entry], read: dict[Candidate, Entry]
) -> int:
    """File the true matches under their chats, and count them."""
    matching = [entry for entry in batch if (entry.chat_id, 0) in read and wanted.occur_in(entry)]
    for entry in matching:
        if entry.chat_id not in chats:
            chats[entry.chat_id] = FoundChat(entry.chat_id, wanted.marked(read[entry.chat_id, 0].question))
        if entry.turn_id:
            found = Found(
                entry.turn_id, entry.said_at, wanted.snippet(entry.question), wanted.snippet(entry.answer)
            )
            chats[entry.chat_id].turns.append(found)
    return len(matching)
