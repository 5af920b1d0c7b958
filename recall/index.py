"""One user's index, in memory. It knows nothing of the database."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import count, cycle
from typing import Any, Self

import numpy as np

from recall import vectors
from recall.indexed_turns import IndexedTurn
from recall.passages import Batch
from recall.postings import Array
from recall.segment import ANYONE, NOBODY, ROW, Segment, vector_keys

SEGMENT_PASSAGES = 20_000  # Bounds the work of any one merge or removal.
#: What one index may spend on the tails of long texts. Past that, the oldest turns lose theirs.
MOST_TAIL_BYTES = 100_000_000
MEAN_SAMPLE = 500


class Index:
    """Passages are numbered through the segments. Those numbers last only until the next change."""

    def __init__(self) -> None:
        self.segments: list[Segment] = []
        self.has_vectors = False
        self.chats = _numbered([], 0)
        self._providers = _numbered([], ANYONE + 1)
        #: The numbers of each project's chats.
        self._chats_in: dict[str, set[int]] = {}
        self._last_turn_without_tail = 0
        #: The segments' columns joined, until the next change.
        self._columns: dict[str, Array] = {}
        #: Replaced whenever passages are numbered afresh, so that work done on the old numbers can tell.
        self.numbering = object()

    @classmethod
    def from_state(cls, state: dict[str, Any], segments: list[Segment]) -> Self:
        index = cls()
        index.segments, index.has_vectors = segments, state["has_vectors"]
        index.chats = _numbered(state["chats"], 0)
        index._providers = _numbered(state["providers"], ANYONE + 1)
        index._chats_in = {project_id: set(chats) for project_id, chats in state["chats_in"].items()}
        index._last_turn_without_tail = state["last_turn_without_tail"]
        return index

    def state(self) -> dict[str, Any]:
        """All but its segments, as JSON can hold it."""
        return {
            "has_vectors": self.has_vectors,
            "chats": list(self.chats),
            "providers": list(self._providers),
            "chats_in": {project_id: list(chats) for project_id, chats in self._chats_in.items()},
            "last_turn_without_tail": self._last_turn_without_tail,
        }

    @property
    def nbytes(self) -> int:
        joined_columns = ROW.itemsize * sum(map(len, self.segments))
        return 2000 + 150 * len(self.chats) + joined_columns + sum(s.nbytes for s in self.segments)

    def add(self, batch: Batch) -> None:
        """Append a segment, merging it with those of like size so that there are never many."""
        new = Segment.of(batch, self._numbers)
        while self.segments and len(self.segments[-1]) <= min(2 * len(new), SEGMENT_PASSAGES - len(new)):
            new = self.segments.pop() + new
        self.segments.append(new)
        self._renumber()
        while sum(segment.tail_bytes for segment in self.segments) > MOST_TAIL_BYTES:
            self._drop_oldest_tail()

    @property
    def has_projects(self) -> bool:
        return any(self._chats_in.values())

    def set_projects(self, titles: Sequence[IndexedTurn]) -> None:
        """Record which project, if any, each of these chats is in now."""
        numbers = self.numbers_of([title.chat_id for title in titles])
        for chats in self._chats_in.values():
            chats.difference_update(numbers)
        for title in titles:
            if title.project_id:
                self._chats_in.setdefault(title.project_id, set()).add(self.chats[title.chat_id])

    def in_projects(self, project_ids: Collection[str], *, or_none: bool) -> Array:
        """Which passages are in one of these projects or, with `or_none`, in no project at all."""
        wanted = np.full(len(self.chats), or_none)
        for project_id, chats in self._chats_in.items():
            if (project_id in project_ids) != or_none:
                wanted[np.fromiter(chats, np.int64, len(chats))] = not or_none
        found: Array = wanted.take(self.column("chat"))
        return found

    def wants_tail(self, entry: IndexedTurn) -> bool:
        return entry.turn_id > self._last_turn_without_tail

    def digests(self, chats: Collection[str], titles: Collection[str]) -> set[int]:
        """The digests of every entry in `chats`, and of the title of each chat in `titles`."""
        whole, either = self.numbers_of(chats), self.numbers_of({*chats, *titles})
        digests = set()
        oldest = min(either, default=0)
        for columns in (segment.columns for segment in self.segments if len(segment.chat_sizes) > oldest):
            if (found := among(columns["chat"], either)).any():
                found &= (columns["turn"] == 0) | among(columns["chat"], whole)
                digests.update(columns["digest"][found].tolist())
        return digests

    def remove(self, digests: Collection[int], turns: Collection[int]) -> None:
        # Mostly there is only a turn that is newer than any here.
        oldest = min(turns, default=math.inf)
        if digests or any(segment.last_turn >= oldest for segment in self.segments):
            self._remove_where(
                lambda s: among(s.columns["digest"], digests) | among(s.columns["turn"], turns)
            )

    def set_vectors(self, stored: Sequence[tuple[int, bytes]]) -> None:
        """Take turns' stored vectors. Any whose text is not here are ignored."""
        records = np.frombuffer(b"".join(blob for _, blob in stored), vectors.RECORD)
        if not len(records):
            return
        counts = [len(blob) // vectors.RECORD.itemsize for _, blob in stored]
        keys = vector_keys(np.repeat([turn for turn, _ in stored], counts), records["checksum"])
        order = keys.argsort()
        keys, arrived = keys[order], records["vector"][order]
        for segment in self.segments:
            if segment.last_turn >= keys[0] >> 32:
                segment.set_vectors(keys, arrived)
        self.has_vectors = True

    def numbers_of(self, chat_ids: Collection[str]) -> list[int]:
        return [self.chats[chat_id] for chat_id in chat_ids if chat_id in self.chats]

    def ids_of(self, chats: Iterable[int]) -> list[str]:
        ids = list(self.chats)
        return [ids[chat] for chat in chats]

    def open_to(self, provider: str | None) -> Array:
        """Which passages may be recalled to this provider, or with None to any of them."""
        audience = self.column("audience")
        if provider is None:
            return np.not_equal(audience, NOBODY)
        is_open: Array = (audience == ANYONE) | (audience == self._providers.get(provider, ANYONE))
        return is_open

    def column(self, name: str) -> Array:
        if name not in self._columns:
            self._columns[name] = np.concatenate([segment.columns[name] for segment in self.segments])
            self._columns[name].flags.writeable = False
        return self._columns[name]

    def join_columns(self) -> None:
        """Do now what the first use after a change would have to."""
        for name in self.segments[0].columns if self.segments else ():
            self.column(name)

    def locate(self, ranges: Array) -> Array:
        """By segment, where the postings of each of some `postings.ranges` start and end."""
        return np.array([segment.postings.locate(ranges) for segment in self.segments])

    def occurrences(self, bounds: Array) -> list[Array]:
        """The passages that hold each of the ranges that `locate` found."""
        if not bounds.size:
            return []
        by_range, sources = bounds.swapaxes(0, 1), [segment.postings.occurrences for segment in self.segments]
        spans = zip(cycle(sources), by_range.reshape(-1, 2).tolist())
        sizes = by_range[..., 1] - by_range[..., 0]
        joined = np.tile(self._offsets()[:-1], len(sizes)).repeat(sizes.ravel())
        joined += np.concatenate([source[start:end] for source, (start, end) in spans])
        return np.split(joined, sizes.sum(axis=1).cumsum()[:-1])

    def chat_sizes(self) -> Array:
        """How many passages each chat has."""
        sizes = np.zeros(len(self.chats), np.int64)
        for segment in self.segments:
            sizes[: len(segment.chat_sizes)] += segment.chat_sizes
        return sizes

    def sign_similarity(self, query: Array) -> Array:
        return np.concatenate([vectors.sign_similarity(s.signs, query).take(s.slots) for s in self.segments])

    def vectors_of(self, passages: Array) -> Array:
        """Unit vectors, or zeros where they have yet to arrive."""
        offsets, order = self._offsets(), passages.argsort()
        parts = np.split(passages[order], passages[order].searchsorted(offsets[1:-1]))
        pieces = zip(self.segments, parts, offsets, strict=False)
        found = np.concatenate(
            [segment.vectors[segment.slots[part - offset]] for segment, part, offset in pieces]
        )
        return vectors.unit(found[order.argsort()])

    def mean_vector(self) -> Array:
        """The mean of a sample, drawn towards zero while there is too little to go by."""
        step = sum(len(segment.vectors) for segment in self.segments) // MEAN_SAMPLE + 1 | 1
        sample = vectors.unit(np.concatenate([segment.vectors[::step] for segment in self.segments]))
        mean: Array = sample.sum(axis=0) / float(np.count_nonzero(sample.any(axis=1)) + 10)
        return mean

    def _drop_oldest_tail(self) -> None:
        oldest = min(int(s.columns["turn"][s.in_tail].min()) for s in self.segments if s.in_tail.any())
        self._last_turn_without_tail = oldest
        self._remove_where(lambda segment: segment.in_tail & (segment.columns["turn"] == oldest))

    def _remove_where(self, chosen: Callable[[Segment], Array]) -> None:
        for number, segment in enumerate(self.segments):
            if (gone := chosen(segment)).any():
                self.segments[number] = segment.only(~gone)
        self.segments = [segment for segment in self.segments if len(segment)]
        self._renumber()

    def _renumber(self) -> None:
        self._columns, self.numbering = {}, object()

    def _offsets(self) -> Array:
        return np.cumsum([0, *map(len, self.segments)])

    def _numbers(self, entry: IndexedTurn) -> tuple[int, int]:
        audience = ANYONE if entry.provider is None else self._providers[entry.provider]
        return self.chats[entry.chat_id], audience


def _numbered(names: Sequence[str], first: int) -> dict[str, int]:
    """These names' numbers. Any other name gets the next number when it is looked up."""
    numbers = count(first)
    return defaultdict(numbers.__next__, zip(names, numbers, strict=False))


def among(column: Array, values: Collection[int]) -> Array:
    """`np.isin`, made quick for what we usually have: a few values that lie close together."""
    found = np.zeros(len(column), bool)
    if values and (in_range := (column >= min(values)) & (column <= max(values))).any():
        found[in_range] = np.isin(column[in_range], np.array(list(values), column.dtype), kind="sort")
    return found
