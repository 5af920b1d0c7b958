"""Decides which passages a message should bring back.

A score is a weighted sum of signals, in log odds. `docs/recall.md` says how the weights were found.
"""

from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta, tzinfo
from typing import Self

import numpy as np

from recall import vectors
from recall.budget import MatchStrength
from recall.candidates import CandidatePassages
from recall.dates import Period
from recall.index import Index
from recall.indexed_turns import PassageKind
from recall.keyword_matches import KeywordMatches
from recall.postings import Array
from recall.recall_query import RecallQuery

KEYWORDS, REPLY, CHAT, MEANING, NEARBY_MEANING, DATE, OPENING = 4.2, 1.3, 2.3, 5.6, 2.0, 5.8, 1.0
SAME_CHAT = 1.0
#: What is taken off an answer: if the message is about the user, and if the answer is a long explanation.
NOT_THE_USERS, EXPLANATION = 1.0, 1.5
#: Between these sizes, an answer turns from a remark into an explanation.
EXPLANATION_BYTES = 250, 650
#: What is added instead, if the message asks what the model said.
WANTED_ANSWER = 1.0
#: What is taken off for length, and for each quote that its chat has already given, both by their logs.
LENGTH, CROWDING = 0.3, 0.5
#: A passage with no keyword near it and no date needs this cosine to be quoted at all.
LEAST_COSINE = 0.25

SEEDS = 120  # By keywords, and as many by meaning. With their neighbours, these are scored in full.
SCORED_WHOLE = 1000
DAY = 86_400


@dataclass(frozen=True)
class WordScores:
    """The part of ranking that needs no vector, and so is done while the message is being embedded."""

    #: The `Index.numbering` for which these hold.
    numbering: object
    allowed: Array
    matches: KeywordMatches
    #: For each passage: its closeness to the message's dates, and a first score by those and its keywords.
    dated: Array
    rough: Array
    #: For each chat.
    chats: Array

    @classmethod
    def of(cls, index: Index, query: RecallQuery, allowed: Array, zone: tzinfo) -> Self:
        """Some passages must be `allowed`."""
        matches = KeywordMatches.of(index, query.keywords, allowed)
        dated = date_closeness(index.column("said"), query.periods, zone)
        # In place, since each of these arrays may be megabytes.
        rough = matches.scores(len(allowed))
        rough *= KEYWORDS / max(rough.max(), 1e-9)
        if query.periods:
            rough += DATE * dated
        # This favours the newer of equals, and spares the partition a slow run of ties.
        rough += np.arange(len(allowed), dtype=np.float32) * (0.01 / len(allowed))
        rough[~allowed] = -np.inf
        chats = _scaled(matches.by_chat(index, allowed))
        return cls(index.numbering, allowed, matches, dated, rough, chats)


def rank(
    index: Index, query: RecallQuery, by_words: WordScores, vector: Array | None
) -> tuple[Array, MatchStrength]:
    """The best of the allowed passages, and how good they are."""
    matches, allowed = by_words.matches, by_words.allowed
    short = CandidatePassages.around(_seeds(index, by_words, vector), index, allowed)
    chosen = short.passages

    table, dated = matches.table(chosen, len(allowed)), by_words.dated[chosen]
    own, around = _keywords(index, short, matches, table)
    cosines, meaning, typicality = _meaning(index, chosen, vector, fallback=0.4 * own)
    scores = (
        KEYWORDS * around
        + REPLY * short.shifted(own * index.column("asks")[chosen], 1)
        + CHAT * by_words.chats[short.chats]
        + MEANING * meaning
        + NEARBY_MEANING * np.maximum(short.shifted(meaning, 2), short.shifted(meaning, -2))
        + DATE * dated
        + SAME_CHAT * (short.chats == index.chats.get(query.chat_id, -1))
        + OPENING / (1 + short.depths // 2)
        + index.column("prior")[chosen]
        + _speaker(index, chosen, query)
        - LENGTH * np.log(index.column("size")[chosen] + 40)
    )
    related = (around > 0) | (cosines > LEAST_COSINE) | (dated > 0.5)
    evidence = MatchStrength(
        query_weight=matches.query_weight,
        matched_weight=float(_total(matches.idf_weights * matches.word_fractions, short.spread(table)).max()),
        cosine=float(cosines.max()) if cosines.any() else None,
        typicality=typicality,
        dated=float(dated.max()),
        personal=query.personal,
        seeks_advice=query.seeks_advice,
        passages=int(np.count_nonzero(allowed)),
    )
    return _in_order(index, chosen[related], scores[related]), evidence


def _speaker(index: Index, chosen: Array, query: RecallQuery) -> Array:
    """The user's words outrank old answers, which the model could write again, unless one is asked for."""
    is_answer: Array = index.column("kind")[chosen] == PassageKind.ANSWER
    if query.wants_answer:
        return WANTED_ANSWER * is_answer
    explains = np.interp(index.column("size")[chosen], EXPLANATION_BYTES, (0, 1))
    penalty: Array = EXPLANATION * explains
    if query.personal or query.seeks_advice:
        # The prior rewards "I" and "my", which in an answer are not the user.
        penalty += NOT_THE_USERS + index.column("prior")[chosen].clip(0)
    return -penalty * is_answer


def _in_order(index: Index, passages: Array, scores: Array) -> Array:
    """Best first, with repeated text once, and with no one chat crowding out the others."""
    order = np.lexsort([-index.column("said")[passages], -scores])
    _, firsts = np.unique(index.column("checksum")[passages[order]], return_index=True)
    order = order[np.sort(firsts)]
    crowding = CROWDING * np.log1p(earlier_counts(index.column("chat")[passages[order]]))
    return passages[order[np.argsort(crowding - scores[order], kind="stable")]]


def _keywords(
    index: Index, short: CandidatePassages, matches: KeywordMatches, table: Array
) -> tuple[Array, Array]:
    """Each passage's BM25 as a share of the best: by its own keywords, and with its neighbours' too."""
    sizes = index.column("size")[short.passages].astype(np.float32)
    damped = table / (0.7 + 0.3 * sizes / sizes.mean())
    return _scaled(_total(matches.idf_weights, damped)), _scaled(
        _total(matches.idf_weights, short.spread(damped))
    )


def date_closeness(said: Array, periods: list[Period], zone: tzinfo) -> Array:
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


def _seeds(index: Index, by_words: WordScores, vector: Array | None) -> Array:
    """The passages that a rough score picks to be scored in full."""
    if np.count_nonzero(by_words.allowed) <= SCORED_WHOLE:
        return np.flatnonzero(by_words.allowed)
    seeds = [vectors.highest(by_words.rough, SEEDS)]
    if vector is not None:
        with_meaning = index.sign_similarity(vector)
        with_meaning *= 4 * MEANING
        with_meaning += by_words.rough
        seeds.append(vectors.highest(with_meaning, SEEDS))
    return np.concatenate(seeds)


def _meaning(
    index: Index, chosen: Array, vector: Array | None, fallback: Array
) -> tuple[Array, Array, float]:
    """Each passage's cosine to the query: plain, and with the mean of this user's vectors taken out.

    The second is `fallback` for a passage that is not embedded yet, so that it loses nothing by that.
    Last comes the query's mean cosine to all of the user's text.
    """
    if vector is None:
        return np.zeros(len(chosen)), np.zeros(len(chosen)), 0
    found, mean = index.vectors_of(chosen), index.mean_vector()
    cosines = np.vecdot(found, vector)
    found -= mean
    centred = np.vecdot(found, vectors.unit(vector - mean)) / vectors.lengths(found)
    return cosines, np.where(cosines == 0, fallback, centred), float(mean @ vector)


def _total(weights: Array, table: Array) -> Array:
    """`weights @ table`, without waking BLAS's threads, which would cost more than the sum."""
    return np.asarray(np.einsum("i,ij", weights.astype(np.float32), table))


def _scaled(scores: Array) -> Array:
    scaled: Array = scores / max(scores.max(), 1e-9)
    return scaled


def earlier_counts(chats: Array) -> Array:
    """For each item, how often its chat has come before it."""
    order = chats.argsort(kind="stable")
    repeats = np.empty(len(chats), int)
    repeats[order] = np.arange(len(chats)) - chats[order].searchsorted(chats[order])
    return repeats
