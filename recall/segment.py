"""A run of passages with their terms and vectors. An index is a few of these."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from local import EMBEDDING_WIDTH
from recall import passages, vectors
from recall.indexed_turns import IndexedTurn
from recall.passages import Batch, checksum
from recall.postings import Array, Postings

NOBODY, ANYONE = 0, 1  # The audiences that are not one provider.

ROW = np.dtype(
    [
        ("digest", "i8"),
        ("chat", "i4"),
        ("turn", "i4"),
        ("audience", "i2"),
        ("said", "i8"),  # Seconds since 1970.
        ("kind", "i1"),
        ("attachment", "i4"),
        ("start", "i4"),
        ("length", "i2"),  # In characters.
        ("size", "i2"),  # In bytes.
        ("checksum", "u4"),
        ("prior", "f2"),
        ("asks", "?"),
        ("embedded", "?"),
    ]
)


def _new_name() -> str:
    return secrets.token_hex(8)


@dataclass(eq=False)
class Segment:
    """Nothing in it changes but its vectors, which are zero until they arrive."""

    columns: dict[str, Array]
    postings: Postings
    vectors: Array
    signs: Array
    #: Changes with its vectors, so that a file of this name holds this segment.
    name: str = field(default_factory=_new_name)

    @classmethod
    def of(cls, batch: Batch, numbers: Callable[[IndexedTurn], tuple[int, int]]) -> Self:
        """`numbers` gives an entry's chat and audience."""
        rows, texts = [], []
        for entry, p in batch:
            chat, audience = numbers(entry)
            audience = audience if entry.may_recall(p.kind, p.attachment_id) else NOBODY
            source = (entry.digest, chat, entry.turn_id, audience, int(entry.said_at.timestamp()))
            place = (p.kind, p.attachment_id, p.start, len(p.text), len(p.text.encode()))
            rows.append((*source, *place, checksum(p.text), p.prior, p.asks, p.embedded))
            texts.append(f"{p.text}{p.next_character}\n{p.file_name}")
        table = np.array(rows, ROW)
        # A batch may begin in the middle of a text, and that passage needs a slot too.
        table["embedded"][0] = True
        blank = np.zeros((table["embedded"].sum(), EMBEDDING_WIDTH), np.int8)
        columns = {name: table[name].copy() for name in ROW.names or ()}
        return cls(columns, Postings.of(texts), blank, vectors.signs(blank))

    @classmethod
    def from_arrays(cls, name: str, arrays: dict[str, Array]) -> Self:
        columns = {column: arrays[column] for column in ROW.names or ()}
        postings = Postings(arrays["terms"], arrays["starts"], arrays["occurrences"], len(arrays["turn"]))
        return cls(columns, postings, arrays["vectors"], arrays["signs"], name)

    def as_arrays(self) -> dict[str, Array]:
        postings = {name: getattr(self.postings, name) for name in ("terms", "starts", "occurrences")}
        return self.columns | postings | {"vectors": self.vectors, "signs": self.signs}

    def __len__(self) -> int:
        return self.postings.passages

    def __add__(self, other: Self) -> Self:
        return type(self)(
            {name: np.concatenate([column, other.columns[name]]) for name, column in self.columns.items()},
            self.postings + other.postings,
            np.concatenate([self.vectors, other.vectors]),
            np.concatenate([self.signs, other.signs], axis=1),
        )

    def only(self, kept: Array) -> Self:
        """A copy with no trace of the other passages. Of each text, all, nothing or the head must stay."""
        slots = kept[self.columns["embedded"]]
        columns = {name: column[kept] for name, column in self.columns.items()}
        return type(self)(columns, self.postings.only(kept), self.vectors[slots], self.signs[:, slots].copy())

    def set_vectors(self, keys: Array, arrived: Array) -> None:
        """Take the vectors that belong here. `keys` come from `vector_keys`, and are sorted."""
        turns, checksums = (self.columns[name][self.columns["embedded"]] for name in ("turn", "checksum"))
        own = vector_keys(turns, checksums)
        places = keys.searchsorted(own).clip(max=len(keys) - 1)
        slots = np.flatnonzero(keys[places] == own)
        if len(slots):
            self.vectors[slots] = arrived[places[slots]]
            self.signs[:, slots] = vectors.signs(self.vectors[slots])
            self.name = _new_name()

    @cached_property
    def slots(self) -> Array:
        """Each passage's row of `vectors`. Later passages of a text share the last one embedded."""
        return np.cumsum(self.columns["embedded"], dtype=np.int32) - np.int32(1)

    @cached_property
    def last_turn(self) -> int:
        return int(self.columns["turn"].max())

    @cached_property
    def chat_sizes(self) -> Array:
        return np.bincount(self.columns["chat"])

    @cached_property
    def in_tail(self) -> Array:
        return np.greater_equal(self.columns["start"], passages.HEAD_CHARACTERS)

    @cached_property
    def tail_bytes(self) -> int:
        """The share of `nbytes` that is for the tails of long texts."""
        return int(self.nbytes * self.in_tail.mean())

    @cached_property
    def nbytes(self) -> int:
        arrays = (*self.columns.values(), self.vectors, self.signs, self.slots, self.in_tail)
        return self.postings.nbytes + sum(array.nbytes for array in arrays)


def vector_keys(turns: Array, checksums: Array) -> Array:
    keys: Array = turns.astype(np.int64) << 32 | checksums
    return keys
