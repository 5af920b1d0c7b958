"""Orders a user's statements for a message, when they do not all fit."""

import re
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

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
        ("vector", "i1", (EMBEDDING_WIDTH,)),
    ]
)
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


def table(rows: Sequence[Any]) -> Array:
    """What ranking needs of each statement. Words are kept only as hashes, so no deleted text stays here."""
    return np.array(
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
                np.frombuffer(row.vector or bytes(EMBEDDING_WIDTH), np.int8),
            )
            for row in rows
        ],
        ROW,
    )


def _hashes(keywords: Iterable[str]) -> list[int]:
    return [zlib.crc32(keyword.encode()) % 0xFFFF + 1 for keyword in keywords]


class Ranking:
    """Methods give statements' ids. Some of those may be out of force, which only the database knows."""

    def __init__(self, statements: Array) -> None:
        self._all = statements
        self._newest_first = np.lexsort([-statements["id"], -statements["said"]])
        self._lengths = vectors.lengths(statements["vector"].astype(np.float32))
        self._holders = np.bincount(statements["terms"].ravel(), minlength=0x10000)
        self._places = {statement_id: place for place, statement_id in enumerate(statements["id"].tolist())}

    @property
    def has_vectors(self) -> bool:
        return bool((self._lengths > 1).any())

    def pinned(self) -> list[int]:
        return self._ids(self._newest_first[self._all["pinned"][self._newest_first]])

    def core(self, topic: Topic) -> list[int]:
        """The topic's statements that matter to any message, the newest first."""
        wanted = (self._all["topic"] == _TOPICS[topic]) & self._all["is_key_fact"] & self._all["kept"]
        return self._ids(self._newest_first[wanted[self._newest_first]])

    def nearest(self, keywords: dict[str, float], vector: Array | None) -> list[int]:
        said = self._all["said"]
        scores = LASTING * self._all["score"] + RECENT * np.exp((said - said.max()) / (RECENT_DAYS * 86_400))
        scores += KEYWORDS * self._overlap(
            _hashes(keywords), [weight * tokenising.word_fraction(k) for k, weight in keywords.items()]
        )
        if vector is not None:
            cosines = self._cosines(vector)
            # A statement that has yet to be embedded is new, and loses nothing by that.
            scores += np.where(self._lengths > 1, cosines, np.quantile(cosines, 0.9))
        return self._ids(np.argsort(-scores, kind="stable"))

    def replacing(self, statement_id: int) -> list[int]:
        """The newer statements on its topic that say most nearly the same thing, or its opposite."""
        this = self._all[self._places[statement_id]]
        later = (self._all["said"] > this["said"]) | (
            (self._all["said"] == this["said"]) & (self._all["id"] > this["id"])
        )
        places = np.flatnonzero(
            later & (self._all["topic"] == this["topic"]) & (self._all["key"] != this["key"])
        )[-2000:]
        cosines = self._cosines(vectors.unit(this["vector"]), places)
        idf = self._idf(this["terms"][this["terms"] > 0], 1)
        shared = idf[self._all["terms"][places]].sum(axis=1) / max(idf.sum(), 1e-9)
        nearness = np.maximum(cosines / REPLACING_COSINE, shared / REPLACING_SHARE)
        best = np.argsort(-nearness, kind="stable")[:MOST_REPLACING]
        return self._ids(places[best[nearness[best] >= 1]])

    def _cosines(self, vector: Array, places: Array | slice = slice(None)) -> Array:
        cosines: Array = np.einsum(
            "ij,j", self._all["vector"][places], vector, dtype=np.float32, casting="same_kind"
        )
        return cosines / self._lengths[places]

    def _overlap(self, hashes: list[int], weights: list[float]) -> Array:
        """From 0 to 1, which takes about two words that few other statements hold."""
        overlap: Array = (self._idf(hashes, weights)[self._all["terms"]].sum(axis=1) / 2).clip(max=1)
        return overlap

    def _idf(self, hashes: ArrayLike, weights: ArrayLike) -> Array:
        """By hash, each of these terms' weight times its rarity, which runs from 0 to 1."""
        total, idf, places = max(len(self._all), 50), np.zeros(0x10000, np.float32), np.asarray(hashes, int)
        rarities = np.log(total / np.maximum(self._holders[places], 1)).clip(0) / np.log(total)
        idf[places] = rarities * np.asarray(weights)
        return idf

    def _ids(self, places: Array) -> list[int]:
        ids: list[int] = self._all["id"][places].tolist()
        return ids
