"""The few passages that are scored in full, in the order of their conversations."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from recall.index import Index
from recall.postings import Array

#: What a keyword counts for when it is in the passage so many places before, and not in this one.
NEIGHBOUR_WEIGHTS = {1: 0.8, -1: 0.6, 2: 0.6, -2: 0.5}


@dataclass(frozen=True)
class CandidatePassages:
    """Some passages in the order of their conversations."""

    passages: Array
    chats: Array
    #: Neighbours' places differ by one, and those in different chats by much more.
    places: Array
    #: How many passages of its chat come before each.
    depths: Array

    @classmethod
    def around(cls, seeds: Array, index: Index, allowed: Array) -> Self:
        """The seeds and their neighbours."""
        chats = index.column("chat")
        touched = np.zeros(len(index.chats), bool)
        touched[chats[seeds]] = True
        passages = np.flatnonzero(touched.take(chats) & allowed)
        order = (chats[passages].astype(np.int64) << 32 | index.column("turn")[passages]).argsort(
            kind="stable"
        )
        passages = passages[order]

        is_seed = np.zeros(len(allowed), bool)
        is_seed[seeds] = True
        reach = np.flatnonzero(is_seed[passages])[:, np.newaxis] + [0, *NEIGHBOUR_WEIGHTS]
        kept = np.unique(reach.clip(0, len(passages) - 1))
        in_order = chats[passages]
        own = in_order[kept].astype(np.int64)
        return cls(passages[kept], own, own << 32 | kept, kept - in_order.searchsorted(in_order[kept]))

    def shifted(self, values: Array, by: int) -> Array:
        """For each passage, the value of the one so many places before it, or 0."""
        moved: Array = np.roll(values, by, axis=-1) * (np.roll(self.places, by) == self.places - by)
        return moved

    def spread(self, table: Array) -> Array:
        """A question and its answer seldom both name their subject, so neighbours share keywords."""
        shared = table.copy()
        for by, share in NEIGHBOUR_WEIGHTS.items():
            np.maximum(shared, share * self.shifted(table, by), out=shared)
        return shared
