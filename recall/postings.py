"""Which passages hold which terms, in three flat arrays."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

TERM = np.dtype("S12")  # Longer words are told apart by their first 12 bytes.


def encode(terms: Iterable[str]) -> Array:
    return np.array([term.encode() for term in terms], TERM)


def ranges(terms: Iterable[tuple[str, bool]]) -> Array:
    """The lowest and highest key for each term. One paired with True also stands for all it begins."""
    keys = [(term.encode(), b"\xff" * TERM.itemsize * prefix) for term, prefix in terms]
    return np.array([(key, key + rest) for key, rest in keys], TERM).reshape(-1, 2)


@dataclass(frozen=True)
class Postings:
    """The passages that hold `terms[n]` are `holders[starts[n]:starts[n + 1]]`.

    How often a passage holds a term is not kept: in texts this short, it did not improve recall.
    """

    terms: Array
    starts: Array
    holders: Array
    passages: int

    @classmethod
    def of(cls, passages: Iterable[Iterable[str]]) -> Self:
        numbers: dict[str, int] = defaultdict(count().__next__)
        held = [np.fromiter(map(numbers.__getitem__, set(terms)), np.int32) for terms in passages]
        terms, places = np.unique(encode(numbers), return_inverse=True)
        holders = np.arange(len(held), dtype=np.min_scalar_type(len(held))).repeat([len(h) for h in held])
        return cls._sorted(terms, places.astype(np.int32)[np.concatenate(held)], holders, len(held))

    def __add__(self, other: Self) -> Self:
        """Both together, with the other's passages numbered after these."""
        terms = np.sort(np.concatenate([self.terms, other.terms]), kind="stable")
        terms = np.delete(terms, np.flatnonzero(terms[1:] == terms[:-1]))
        places = [
            terms.searchsorted(p.terms).astype(np.int32).repeat(np.diff(p.starts)) for p in (self, other)
        ]
        passages = self.passages + other.passages
        moved = other.holders.astype(np.min_scalar_type(passages)) + self.passages
        return self._sorted(terms, np.concatenate(places), np.concatenate([self.holders, moved]), passages)

    def only(self, kept: Array) -> Self:
        """Without the other passages, or any term that they alone held."""
        staying = kept[self.holders]
        counts = np.add.reduceat(staying, self.starts[:-1], dtype=np.int32)
        numbers = (kept.cumsum() - 1).astype(self.holders.dtype)
        starts = _starts(counts[counts > 0])
        return type(self)(self.terms[counts > 0], starts, numbers[self.holders[staying]], int(kept.sum()))

    def find(self, wanted: Array) -> Sequence[Array]:
        """The holders of each of some `ranges`. A passage comes once for each term that it holds."""
        first = self.starts[self.terms.searchsorted(wanted[:, 0])].tolist()
        after = self.starts[self.terms.searchsorted(wanted[:, 1], "right")].tolist()
        return [self.holders[start:end] for start, end in zip(first, after, strict=True)]

    @property
    def nbytes(self) -> int:
        return self.terms.nbytes + self.starts.nbytes + self.holders.nbytes

    @classmethod
    def _sorted(cls, terms: Array, places: Array, holders: Array, passages: int) -> Self:
        starts = _starts(np.bincount(places, minlength=len(terms)))
        return cls(terms, starts, holders[places.argsort(kind="stable")], passages)


def _starts(counts: Array) -> Array:
    return np.concatenate([[0], counts.cumsum()]).astype(np.int32)
