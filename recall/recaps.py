"""What a `RecapRequest` brings: the end of the latest chat, or the openings of a period's chats."""

import numpy as np

from recall.extension import current_recall
from recall.index import Index
from recall.indexed_turns import PassageKind
from recall.passages import clip
from recall.postings import Array
from recall.quotes import Quote, fit
from recall.ranking import date_closeness, earlier_counts
from recall.recap_requests import RecapRequest
from recall.retrieval import RecallFilter, hits_at

LAST_TURNS, MOST_PASSAGES = 5, 60
#: The more chats a period has, the shorter their openings are cut, between these limits.
FEWEST_OPENING_BYTES, MOST_OPENING_BYTES = 90, 300
HEADING_BYTES = 80
#: People are loose with dates, so chats from three days before a period to a week after it come next.
LEAST_CLOSENESS = 0.35


def quotes(request: RecapRequest, scope: RecallFilter, room: int) -> list[Quote]:
    with current_recall().indexes.open(scope.user.id) as index:
        if not (allowed := scope.allowed(index)).any():
            return []
        allowed &= index.column("kind") != PassageKind.DOCUMENT
        groups = [allowed]
        if request.periods:
            closeness = date_closeness(index.column("said"), request.periods, scope.user.zone)
            groups = [allowed & (closeness == 1), allowed & (closeness < 1) & (closeness > LEAST_CLOSENESS)]
        choose = _end_of_latest_chat if request.resumes else _openings
        chosen = [choose(index, np.flatnonzero(group)) for group in groups if group.any()]
        if not chosen:
            return []
        hits = hits_at(index, (chosen[0] if request.resumes else np.concatenate(chosen))[:MOST_PASSAGES])
    found = scope.quotes(hits)
    if found and not request.resumes:
        share = room // len({quote.chat_id for quote in found}) - HEADING_BYTES
        found = [_cut(quote, min(max(share, FEWEST_OPENING_BYTES), MOST_OPENING_BYTES)) for quote in found]
    return fit(found, room, scope.user.zone)


def _end_of_latest_chat(index: Index, passages: Array) -> Array:
    """Its last turns, newest first. The middles of long texts wait until every text has its two ends."""
    said, turns, chats = index.column("said")[passages], index.column("turn"), index.column("chat")
    newest = passages[said == said.max()]
    passages = passages[chats[passages] == chats[newest[turns[newest].argmax()]]]
    passages = passages[turns[passages] >= np.unique(turns[passages])[-LAST_TURNS:][0]]

    kinds, starts = index.column("kind")[passages], index.column("start")[passages]
    order = np.lexsort([-starts, kinds, -turns[passages]])
    is_last = earlier_counts((turns[passages].astype(np.int64) * len(PassageKind) + kinds)[order]) == 0
    is_middle = ~is_last & (starts[order] > 0)
    best_first: Array = passages[order[is_middle.argsort(kind="stable")]]
    return best_first


def _openings(index: Index, passages: Array) -> Array:
    """The start of each chat's first question among the passages, then of each one's second, and so on."""
    passages = passages[
        (index.column("kind")[passages] == PassageKind.QUESTION) & (index.column("start")[passages] == 0)
    ]
    passages = passages[np.lexsort([index.column("turn")[passages], index.column("said")[passages]])]
    depths = earlier_counts(index.column("chat")[passages])
    # Steps of the golden ratio spread evenly, so that however few chats fit, they span the period.
    spread = np.cumsum(depths == 0) * 0.618034 % 1
    best_first: Array = passages[np.lexsort([spread, depths])]
    return best_first


def _cut(quote: Quote, most_bytes: int) -> Quote:
    text = clip(quote.text, most_bytes)
    return quote._replace(text=text, end=quote.start + len(text))
