"""Decides which passages a message should bring back, and how much of the budget they deserve.

A score is a sum of log odds. `docs/recall.md` says how the weights were found.
"""

import math
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta, tzinfo

import numpy as np

from recall import vectors
from recall.dates import Period
from recall.index import Index
from recall.matches import Matches
from recall.postings import Array
from recall.query import Query

KEYWORDS, REPLY, CHAT, MEANING, NEARBY_MEANING, DATE, OPENING = 4.2, 1.3, 1.7, 5.6, 2.0, 5.8, 1.0
SAME_CHAT = 1.0
#: What is taken off for length, and for each quote that its chat has already given, both by their logs.
LENGTH, CROWDING = 0.45, 0.5
#: The share of a keyword that a passage borrows from the one so many places before it.
BORROWED = {1: 0.8, -1: 0.6, 2: 0.6, -2: 0.5}
#: A passage with no keyword near it and no date needs this cosine to be quoted at all.
LEAST_COSINE = 0.25
#: What a message about the user gets, however poor its matches.
LEAST_SHARE = 0.15

SEEDS = 120  # By keywords, and as many by meaning. With their neighbours, these are scored in full.
SCORED_WHOLE = 1000
DAY = 86_400


@dataclass(frozen=True)
class Ranking:
    #: Best first, with repeated text once.
    passages: Array
    #: From 0 to 1.
    share_of_budget: float

    def room(self, budget: int) -> int:
        """The bytes to fill. A fair share of a small budget is still enough for a quote or two."""
        return min(
            budget, max(int(self.share_of_budget * budget), 600 * (self.share_of_budget >= LEAST_SHARE))
        )


@dataclass(frozen=True)
class Shortlist:
    """Some passages in the order of their conversations."""

    passages: Array
    chats: Array
    #: Neighbours' places differ by one, and those in different chats by much more.
    places: Array
    #: How many passages of its chat come before each.
    depths: Array

    def shifted(self, values: Array, by: int) -> Array:
        """For each passage, the value of the one so many places before it, or 0."""
        moved: Array = np.roll(values, by, axis=-1) * (np.roll(self.places, by) == self.places - by)
        return moved

    def spread(self, table: Array) -> Array:
        """A question and its answer seldom both name their subject, so neighbours share keywords."""
        for_all = table.copy()
        for by, share in BORROWED.items():
            np.maximum(for_all, share * self.shifted(table, by), out=for_all)
        return for_all


def rank(index: Index, query: Query, vector: Array | None, allowed: Array, zone: tzinfo) -> Ranking:
    """Rank the `allowed` passages, of which there must be some."""
    matches = Matches.of(index, query.keywords, allowed)
    said, chats = index.column("said"), index.column("chat")
    dated = DATE * _closeness(said, query.periods, zone)
    short = _shortlist(index, _seeds(index, matches, vector, dated, allowed), allowed)
    chosen = short.passages

    table, sizes = matches.table(chosen, len(allowed)), index.column("size")[chosen].astype(np.float32)
    nearby = short.spread(table)
    brevity = 1 / (0.7 + 0.3 * sizes / sizes.mean())
    worths = (matches.weights * matches.rarity).astype(np.float32)
    own, around = (
        _scaled(_total(worths, table) * brevity),
        _scaled(_total(worths, short.spread(table * brevity))),
    )
    cosines, meaning = _meaning(index, chosen, vector, stand_in=0.4 * own)
    scores = (
        KEYWORDS * around
        + REPLY * short.shifted(own * index.column("asks")[chosen], 1)
        + CHAT
        * _scaled(matches.by_chat(chats, np.bincount(chats[allowed], minlength=len(index.chats))))[
            short.chats
        ]
        + MEANING * meaning
        + NEARBY_MEANING * np.maximum(short.shifted(meaning, 2), short.shifted(meaning, -2))
        + dated[chosen]
        + SAME_CHAT * (short.chats == index.chats.get(query.chat_id, -1))
        + OPENING / (1 + short.depths // 2)
        + index.column("worth")[chosen]
        - LENGTH * np.log(sizes + 40)
    )

    related = (around > 0) | (cosines > LEAST_COSINE) | (dated[chosen] > DATE / 2)
    order = np.lexsort([-said[chosen], -scores])
    order = order[related[order]]
    order = order[np.sort(np.unique(index.column("checksum")[chosen[order]], return_index=True)[1])]
    order = order[
        np.argsort(CROWDING * np.log1p(_repeats(short.chats[order])) - scores[order], kind="stable")
    ]

    found = float(_total(worths * matches.substance, nearby).max())
    cosine = float(cosines.max()) if cosines.any() else None
    odds = _odds(found, matches.asked, cosine, int(allowed.sum()))
    odds += 2.5 * query.personal + 4 * float(dated[chosen].max()) / DATE
    return Ranking(chosen[order], min(max(0.5 + odds / 5, LEAST_SHARE * query.personal), 1))


def _odds(found: float, asked: float, cosine: float | None, passages: int) -> float:
    """The log odds that the history bears on a message at all.

    The best place in it holds `found` rare words of the `asked`, and the nearest vector has this
    cosine. A long history or a long message matches more by chance, and so must match better.
    """
    coverage = min(found / asked, 1) if asked else 0
    amount = min(found / math.sqrt(max(asked / 12, 1)), 3)
    size = math.log10(max(passages, 30))
    if cosine is None:
        return 7 * coverage + 4 * amount - 1.5 * size - 2.4
    return 5 * coverage + 3 * amount + 15 * cosine - 3 * size - 1.5


def _closeness(said: Array, periods: list[Period], zone: tzinfo) -> Array:
    """1 inside a period, fading outside it: slowly after it, since things are told once they happen."""
    if not periods:
        return np.zeros(len(said), np.float32)
    offset = (datetime.combine(periods[-1].first, time(), zone).utcoffset() or timedelta()).total_seconds()
    days = (said + int(offset)) // DAY + datetime.fromtimestamp(0, UTC).toordinal()
    calendar = np.arange(days.min(), days.max() + 1)
    distance = np.full(len(calendar), np.inf)
    for first, last in periods:
        outside = np.maximum((first.toordinal() - calendar) / 3, (calendar - last.toordinal()) / 7)
        np.minimum(distance, outside.clip(0), out=distance)
    closeness: Array = np.exp(-distance).astype(np.float32)[days - calendar[0]]
    return closeness


def _seeds(index: Index, matches: Matches, vector: Array | None, dated: Array, allowed: Array) -> Array:
    """The passages worth a closer look."""
    candidates = np.flatnonzero(allowed)
    if len(candidates) <= SCORED_WHOLE:
        return candidates
    # The last term favours the newer of equals, and spares the partition a slow run of ties.
    rough = KEYWORDS * _scaled(matches.scores(len(allowed))) + dated
    rough += np.linspace(0, 0.01, len(allowed), dtype=np.float32)
    views = [rough] if vector is None else [rough, rough / 2 + 2 * MEANING * index.agreement(vector)]
    return np.concatenate([candidates[np.argpartition(view[candidates], -SEEDS)[-SEEDS:]] for view in views])


def _shortlist(index: Index, seeds: Array, allowed: Array) -> Shortlist:
    """The seeds and their neighbours."""
    chats = index.column("chat")
    touched = np.zeros(len(index.chats), bool)
    touched[chats[seeds]] = True
    passages = np.flatnonzero(touched[chats] & allowed)
    order = (chats[passages].astype(np.int64) << 32 | index.column("turn")[passages]).argsort(kind="stable")
    passages = passages[order]

    is_seed = np.zeros(len(allowed), bool)
    is_seed[seeds] = True
    reach = np.flatnonzero(is_seed[passages])[:, np.newaxis] + [0, *BORROWED]
    kept = np.unique(reach.clip(0, len(passages) - 1))
    in_order = chats[passages]
    own = in_order[kept].astype(np.int64)
    return Shortlist(passages[kept], own, own << 32 | kept, kept - in_order.searchsorted(in_order[kept]))


def _meaning(index: Index, chosen: Array, vector: Array | None, stand_in: Array) -> tuple[Array, Array]:
    """Each passage's cosine to the query: plain, and with what all this user's text shares taken out.

    The second is `stand_in` for a passage that is not embedded yet, so that it loses nothing by that.
    """
    if vector is None:
        return np.zeros(len(chosen)), np.zeros(len(chosen))
    found, usual = index.vectors_of(chosen), index.usual_vector()
    cosines = np.vecdot(found, vector)
    found -= usual
    centred = np.vecdot(found, vectors.unit(vector - usual)) / vectors.lengths(found)
    return cosines, np.where(cosines == 0, stand_in, centred)


def _total(weights: Array, table: Array) -> Array:
    """`weights @ table`, without waking BLAS's threads, which would cost more than the sum."""
    return np.asarray(np.einsum("i,ij", weights, table))


def _scaled(scores: Array) -> Array:
    scaled: Array = scores / max(scores.max(), 1e-9)
    return scaled


def _repeats(chats: Array) -> Array:
    """For each, how often it has come before."""
    order = chats.argsort(kind="stable")
    repeats = np.empty(len(chats), int)
    repeats[order] = np.arange(len(chats)) - chats[order].searchsorted(chats[order])
    return repeats
