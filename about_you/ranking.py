"""Orders a user's statements for a message, when they do not all fit."""

import re
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from local import EMBEDDING_WIDTH
from models import Topic
from recall import tokenising, vectors
from recall.normalising import fold
from recall.postings import Array

TERMS = 32
#: A score is a cosine, with these added at most.
KEYWORDS, LASTING, RECENT = 0.25, 0.25, 0.05
RECENT_DAYS = 90
#: Of each of these topics, so many of the newest always go. Those of home and work must say where or what.
CORE = {Topic.HEALTH: 6, Topic.WISH: 6, Topic.HOME: 2, Topic.WORK: 2, Topic.FAMILY: 2}
#: A newer statement this near an older one, by meaning or by its share of rare words, may replace it.
REPLACING_COSINE, REPLACING_SHARE, MOST_REPLACING = 0.6, 0.33, 2
#: So many of the newest on a topic are tried as replacements.
MOST_NEWER = 2000
#: Vectors' signs pick so many statements, for a message and as replacements, to have their cosines computed.
MOST_NEAREST, MOST_COMPARED = 2400, 20

ROW = np.dtype(
    [
        ("id", "i4"),
        ("key", "i8"),
        ("said", "f8"),
        ("size", "i4"),
        ("topic", "i1"),
        ("score", "f4"),
        ("kept", "?"),
        ("pinned", "?"),
        ("is_key_fact", "?"),
        ("terms", "u2", (TERMS,)),
        # As bytes, so that adding a statement copies no vectors.
        ("vector", object),
    ]
)
#: An array for each field of `ROW`, and for each vector's `length` and `signs`.
Columns = dict[str, Array]
_TOPICS = {topic: number for number, topic in enumerate(Topic)}
_KEY_FACTS = {
    Topic.HEALTH: r"allerg|anaphyla|intoleran|c(?:o)?eliac|diabet|pregnan"
    r"|vegan|vegetarian|halal|kosher|can.?t (?:eat|have)"
    r"|过敏|不耐|糖尿|怀孕|素|清真|忌口|不能[吃喝]|[吃喝]不了",
    Topic.WISH: r"",
    Topic.HOME: r"\b(?:liv(?:e|ing)|mov(?:ed|ing)|based|relocat\w+|settled)\b|住|搬|定居|落户",
    Topic.WORK: r"\b(?:work(?:ing)? (?:as|at|for|in)|job|joined|quit|retired|laid off|hired"
    r"|promoted|started|left|(?:i.?m|am|as) (?:now )?an?)\b"
    r"|[入离辞]职|跳槽|退休|上班|转行|工作|被裁|我是|[当做]",
    Topic.FAMILY: r"my name|i.?m called|years old|我叫|岁",
}


def columns_of(rows: Sequence[Any]) -> Columns:
    """What ranking needs of each statement. Words are kept only as hashes, so no deleted text stays here."""
    table = np.array(
        [
            (
                row.id,
                int(row.key[:15], 16),
                (row.corrected_at or row.said_at).timestamp(),
                len(row.text.encode()),
                _TOPICS[row.topic],
                row.score,
                row.kept,
                row.pinned,
                row.topic in _KEY_FACTS and bool(re.search(_KEY_FACTS[row.topic], fold(row.text))),
                [*_hashes(tokenising.keywords(row.text)), *[0] * TERMS][:TERMS],
                row.vector or bytes(EMBEDDING_WIDTH),
            )
            for row in rows
        ],
        ROW,
    )
    columns = {name: table[name] for name in ROW.names or ()}
    matrix = _matrix(table["vector"])
    return columns | {"length": vectors.lengths(matrix.astype(np.float32)), "signs": vectors.signs(matrix).T}


def packed(statements: Columns) -> Columns:
    """With no Python objects, for a file."""
    return statements | {"vector": _matrix(statements["vector"])}


def unpacked(arrays: Columns) -> Columns:
    return arrays | {"vector": np.array([row.tobytes() for row in arrays["vector"]], object)}


def _matrix(stored: Array) -> Array:
    return np.frombuffer(b"".join(stored.tolist()), np.int8).reshape(-1, EMBEDDING_WIDTH)


def _hashes(keywords: Iterable[str]) -> list[int]:
    return [zlib.crc32(keyword.encode()) % 0xFFFF + 1 for keyword in keywords]


class Ranking:
    """Methods give statements' ids. Some of those may be out of force, which only the database knows."""

    def __init__(self, statements: Columns) -> None:
        """`statements` are in the order that they were said, and fewer than 65,535."""
        self._all = statements
        self._replacing: dict[int, list[int]] = {}
        self._by_id = statements["id"].argsort(kind="stable")
        self._signs = np.ascontiguousarray(statements["signs"].T)
        said = statements["said"]
        recency = np.exp((said - said.max(initial=0)) / (RECENT_DAYS * 86_400))
        self._priors = LASTING * statements["score"] + RECENT * recency
        # An inverted index. Each posting is a term's hash and a statement's place, in 16 bits each.
        terms, places = statements["terms"], np.arange(len(said), dtype=np.uint32)
        self._postings = np.sort((terms.astype(np.uint32) << 16 | places[:, np.newaxis])[terms > 0])

    @property
    def nbytes(self) -> int:
        derived = self._by_id, self._signs, self._priors, self._postings
        stored_vectors = len(self._priors) * (EMBEDDING_WIDTH + 50)
        return stored_vectors + sum(array.nbytes for array in [*self._all.values(), *derived])

    @property
    def has_vectors(self) -> bool:
        return bool((self._all["length"] > 1).any())

    def pinned(self) -> list[int]:
        return self._ids(np.flatnonzero(self._all["pinned"])[::-1])

    def core(self, topic: Topic) -> list[int]:
        """The topic's statements that matter to any message, the newest first."""
        wanted = (self._all["topic"] == _TOPICS[topic]) & self._all["is_key_fact"] & self._all["kept"]
        return self._ids(np.flatnonzero(wanted)[::-1])

    def nearest(self, keywords: dict[str, float], vector: Array | None) -> list[int]:
        weights = [weight * tokenising.word_fraction(keyword) for keyword, weight in keywords.items()]
        shared, _ = self._shared_terms(dict(zip(_hashes(keywords), weights, strict=True)))
        # It takes about two words that few other statements hold to gain the most.
        scores = self._priors + KEYWORDS * (shared / 2).clip(max=1)
        if vector is None or not len(scores):
            places = vectors.highest(scores, MOST_NEAREST)
            return self._ids(places[np.argsort(-scores[places], kind="stable")])
        # A statement that has yet to be embedded is new, and loses nothing by that.
        embedded = self._all["length"] > 1
        rough = vectors.rough_cosines(self._signs, vector)
        if embedded.any() and not embedded.all():
            rough[~embedded] = np.quantile(rough[embedded], 0.9)
        places = vectors.highest(scores + rough, MOST_NEAREST)
        cosines = self._cosines(vector, places)
        scores = scores[places] + np.where(embedded[places], cosines, np.quantile(cosines, 0.9))
        return self._ids(places[np.argsort(-scores, kind="stable")])

    def replacing(self, statement_id: int) -> list[int]:
        """The newer statements on its topic that say most nearly the same thing, or its opposite."""
        if statement_id not in self._replacing:
            self._replacing[statement_id] = self._find_replacing(statement_id)
        return self._replacing[statement_id]

    def likely_chosen(self, best_first: Sequence[int], room: int, line_bytes: int) -> list[int]:
        """As many of these as seem to fit, with what replaces them, so that one query can check them all."""
        found: list[int] = []
        for statement_id in best_first:
            found += (together := [statement_id, *self.replacing(statement_id)])
            if (room := room - int((self.sizes(together) + line_bytes).sum())) < 0:
                break
        return found

    def sizes(self, ids: Sequence[int]) -> Array:
        """Of their texts, in bytes."""
        sizes: Array = self._all["size"][self._places(ids)]
        return sizes

    def _places(self, ids: Sequence[int]) -> Array:
        places: Array = self._by_id[self._all["id"].searchsorted(np.array(ids, np.int32), sorter=self._by_id)]
        return places

    def _find_replacing(self, statement_id: int) -> list[int]:
        this = int(self._places([statement_id])[0])
        topics, keys = self._all["topic"], self._all["key"]
        newer = this + np.flatnonzero((topics[this:] == topics[this]) & (keys[this:] != keys[this]))
        newer = newer[-MOST_NEWER:]
        if not len(newer):
            return []
        terms = {term: 1.0 for term in self._all["terms"][this].tolist() if term}
        shared, most = self._shared_terms(terms, since=int(newer[0]))
        nearness = shared[newer] / (max(most, 1e-9) * REPLACING_SHARE)
        vector = np.frombuffer(self._all["vector"][this], np.int8)
        near = vectors.highest(vectors.sign_similarity(self._signs.take(newer, 1), vector), MOST_COMPARED)
        cosines = self._cosines(vectors.unit(vector), newer[near])
        nearness[near] = np.maximum(nearness[near], cosines / REPLACING_COSINE)
        enough = np.flatnonzero(nearness >= 1)
        return self._ids(newer[enough[np.argsort(-nearness[enough], kind="stable")[:MOST_REPLACING]]])

    def _cosines(self, vector: Array, places: Array) -> Array:
        cosines: Array = np.vecdot(_matrix(self._all["vector"][places]).astype(np.float32), vector)
        return cosines / self._all["length"][places]

    def _shared_terms(self, weights: dict[int, float], since: int = 0) -> tuple[Array, float]:
        """What these terms come to in each statement, and in all. Each counts by its rarity, from 0 to 1.

        Statements before the place `since` are left at 0.
        """
        firsts = np.array(list(weights), np.uint32) << 16
        oldest, starts, ends = self._postings.searchsorted([firsts, firsts | since, firsts | 0xFFFF])
        total = max(len(self._priors), 50)
        rarities = np.log(total / np.maximum(ends - oldest, 1)).clip(0) / np.log(total)
        values = rarities * list(weights.values())
        found = [self._postings[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
        holders = np.concatenate([firsts[:0], *found]) & 0xFFFF
        shared = np.bincount(holders, values.repeat(ends - starts), len(self._priors))
        return shared, float(values.sum())

    def _ids(self, places: Array) -> list[int]:
        ids: list[int] = self._all["id"][places].tolist()
        return ids
