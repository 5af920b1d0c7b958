"""Which passages hold a query's keywords, and what each keyword is worth."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from recall import postings, words
from recall.index import Index
from recall.postings import Array

# The rarest keywords say the most and cost the least, so these limits drop the commonest.
MOST_KEYWORDS = 64
MOST_POSTINGS = 200_000

# In a short history every word looks common, so it is taken to have at least this many passages.
FEWEST_PASSAGES = 200

# Words that begin alike are often kin: "tourney" and "tournament", "child" and "childhood".
KIN_LETTERS, KIN_WORTH = 4, 0.4


@dataclass(frozen=True)
class Matches:
    """Every field has an item for each keyword that occurs, apart from `asked`."""

    exact: list[Array]
    kin: list[Array]
    weights: Array
    #: The weight times the rarity, which runs from 0 in every passage to 1 in none.
    worths: Array
    substance: Array
    #: How many rare words' worth the query holds, whether they occur or not.
    asked: float

    @classmethod
    def of(cls, index: Index, keywords: dict[str, float], allowed: Array) -> Self:
        terms = list(keywords)
        own = postings.ranges((term, False) for term in terms)
        begun = postings.ranges(map(_beginning, terms))
        counts = index.counts(own)
        with_kin = counts if np.array_equal(own, begun) else index.counts(begun)

        order = np.lexsort([with_kin, counts + KIN_WORTH * (with_kin - counts)])
        order = order[with_kin[order] > 0][:MOST_KEYWORDS]
        order = order[with_kin[order].cumsum() - with_kin[order] < MOST_POSTINGS]
        exact = [found[allowed[found]] for found in index.holders(own[order])]
        kin = [found[:0] for found in exact]
        wider = np.flatnonzero(with_kin[order] > counts[order])
        for place, found in zip(wider, index.holders(begun[order[wider]]), strict=True):
            others = np.zeros_like(allowed)
            others[found], others[exact[place]] = True, False
            kin[place] = np.flatnonzero(others & allowed)

        held = np.zeros(len(terms))
        held[counts > 0] = counts[counts > 0] * allowed.mean()
        held[order] = [len(same) + KIN_WORTH * len(like) for same, like in zip(exact, kin, strict=True)]
        rarity = rarities(held, max(int(allowed.sum()), FEWEST_PASSAGES))
        weights = np.array(list(keywords.values()))
        substance = np.array([words.substance(term) for term in terms])
        asked = float((rarity * substance) @ (weights == 1))
        return cls(exact, kin, weights[order], (weights * rarity)[order], substance[order], asked)

    def scores(self, passages: int) -> Array:
        """A first, rough score for every passage."""
        scores = np.zeros(passages, np.float32)
        for same, like, worth in zip(self.exact, self.kin, self.worths.tolist(), strict=True):
            scores[same] += worth
            scores[like] += KIN_WORTH * worth
        return scores

    def table(self, chosen: Array, passages: int) -> Array:
        """How well each keyword, by row, matches each chosen passage, by column."""
        columns = np.full(passages, len(chosen), np.int32)
        columns[chosen] = np.arange(len(chosen))
        table = np.zeros((len(self.exact), len(chosen) + 1), np.float32)
        for row, same, like in zip(table, self.exact, self.kin, strict=True):
            row[columns[like]] = KIN_WORTH
            row[columns[same]] = 1
        return table[:, :-1]

    def by_chat(self, chats: Array, allowed: Array) -> Array:
        """BM25 for whole chats, given each passage's chat."""
        lengths = np.bincount(chats[allowed])
        scores, present = np.zeros(len(lengths)), int(np.count_nonzero(lengths))
        damping = 1.2 * (0.25 + 0.75 * lengths * present / lengths.sum())
        for same, like, weight in zip(self.exact, self.kin, self.weights, strict=True):
            held = np.bincount(chats[same], minlength=len(lengths)).astype(float)
            if len(like):
                held += KIN_WORTH * np.bincount(chats[like], minlength=len(lengths))
            scores += weight * rarities(held.clip(max=1).sum(), present) * held / (held + damping)
        return scores


def rarities(holders: Array, total: int) -> Array:
    """BM25's inverse document frequency, as a share of its highest value."""
    shares: Array = np.log((total + 1) / (np.minimum(holders, total) + 0.5)) / np.log(2 * total + 2)
    return shares


def _beginning(term: str) -> tuple[str, bool]:
    return (term[:KIN_LETTERS], True) if len(term) >= KIN_LETTERS and term.isalpha() else (term, False)
