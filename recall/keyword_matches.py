"""Which passages hold a query's keywords, and how much each keyword weighs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from recall import postings, tokenising
from recall.index import Index
from recall.postings import Array

# The rarest keywords say the most and cost the least, so these limits drop the commonest.
MOST_KEYWORDS = 64
MOST_POSTINGS = 100_000

# In a short history every word looks common, so it is taken to have at least this many passages.
FEWEST_PASSAGES = 200

# Words that begin alike are often related: "tourney" and "tournament", "child" and "childhood".
PREFIX_LETTERS, PREFIX_WEIGHT = 4, 0.4


@dataclass(frozen=True)
class KeywordMatches:
    """Every field has an item for each keyword that occurs, apart from `query_weight`."""

    #: The passages that hold the keyword, and those that hold only a word that begins like it.
    exact: list[Array]
    by_prefix: list[Array]
    weights: Array
    #: The weight times the IDF.
    idf_weights: Array
    word_fractions: Array
    #: The sum of the IDF weights of the message's own keywords, whether they occur or not.
    query_weight: float

    @classmethod
    def of(cls, index: Index, keywords: Mapping[str, float], allowed: Array) -> Self:
        terms = list(keywords)
        own = index.locate(postings.ranges((term, False) for term in terms))
        prefixes, keys = own.copy(), list(map(_prefix, terms))
        if is_prefix := [place for place, (_, prefix) in enumerate(keys) if prefix]:
            prefixes[:, is_prefix] = index.locate(postings.ranges(keys[place] for place in is_prefix))
        counts, prefix_counts = ((each[..., 1] - each[..., 0]).sum(axis=0) for each in (own, prefixes))

        order = np.lexsort([prefix_counts, counts + PREFIX_WEIGHT * (prefix_counts - counts)])
        order = order[prefix_counts[order] > 0][:MOST_KEYWORDS]
        order = order[prefix_counts[order].cumsum() - prefix_counts[order] < MOST_POSTINGS]
        exact = [found[allowed.take(found)] for found in index.occurrences(own[:, order])]
        by_prefix = [found[:0] for found in exact]
        wider = np.flatnonzero(prefix_counts[order] > counts[order])
        for place, found in zip(wider, index.occurrences(prefixes[:, order[wider]]), strict=True):
            others = np.zeros_like(allowed)
            others[found], others[exact[place]] = True, False
            by_prefix[place] = np.flatnonzero(others & allowed)

        total, frequencies = int(np.count_nonzero(allowed)), np.zeros(len(terms))
        frequencies[counts > 0] = counts[counts > 0] * total / len(allowed)
        frequencies[order] = [len(a) + PREFIX_WEIGHT * len(b) for a, b in zip(exact, by_prefix, strict=True)]
        idfs = idf(frequencies, max(total, FEWEST_PASSAGES))
        weights = np.array(list(keywords.values()))
        fractions = np.array([tokenising.word_fraction(term) for term in terms])
        query_weight = float((idfs * fractions) @ (weights == 1))
        return cls(exact, by_prefix, weights[order], (weights * idfs)[order], fractions[order], query_weight)

    def scores(self, passages: int) -> Array:
        """A first, rough score for every passage."""
        scores = np.zeros(passages, np.float32)
        weights = self.idf_weights.tolist()
        for exact, by_prefix, weight in zip(self.exact, self.by_prefix, weights, strict=True):
            scores[exact] += weight
            scores[by_prefix] += PREFIX_WEIGHT * weight
        return scores

    def table(self, chosen: Array, passages: int) -> Array:
        """How well each keyword, by row, matches each chosen passage, by column."""
        columns = np.full(passages, len(chosen), np.int32)
        columns[chosen] = np.arange(len(chosen))
        table = np.zeros((len(self.exact), len(chosen) + 1), np.float32)
        for row, exact, by_prefix in zip(table, self.exact, self.by_prefix, strict=True):
            row[columns[by_prefix]] = PREFIX_WEIGHT
            row[columns[exact]] = 1
        return table[:, :-1]

    def by_chat(self, index: Index, allowed: Array) -> Array:
        """BM25 for whole chats."""
        chats = index.column("chat")
        lengths = index.chat_sizes() - np.bincount(chats[~allowed], minlength=len(index.chats))
        scores, present = np.zeros(len(lengths)), int(np.count_nonzero(lengths))
        damping = 1.2 * (0.25 + 0.75 * lengths * present / lengths.sum())
        for exact, by_prefix, weight in zip(self.exact, self.by_prefix, self.weights, strict=True):
            frequencies = np.bincount(chats.take(exact), minlength=len(lengths)).astype(float)
            if len(by_prefix):
                frequencies += PREFIX_WEIGHT * np.bincount(chats.take(by_prefix), minlength=len(lengths))
            chat_idf = idf(frequencies.clip(max=1).sum(), present)
            scores += weight * chat_idf * frequencies / (frequencies + damping)
        return scores


def idf(frequencies: Array, total: int) -> Array:
    """BM25's inverse document frequency, scaled to run from 0 in every passage to 1 in none."""
    shares: Array = np.log((total + 1) / (np.minimum(frequencies, total) + 0.5)) / np.log(2 * total + 2)
    return shares


def _prefix(term: str) -> tuple[str, bool]:
    return (term[:PREFIX_LETTERS], True) if len(term) >= PREFIX_LETTERS and term.isalpha() else (term, False)
