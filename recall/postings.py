"""Which passages hold which terms, in three flat arrays."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from recall import tokenising
from recall.normalising import fold_keeping_case

Array = NDArray[Any]
#: A term, and whether it also stands for every term that it begins.
Key = tuple[str, bool]

TERM = np.dtype("S12")  # Longer words are told apart by their first 12 bytes.
CODE_BITS, PASSAGE_BITS = 18, 27  # Two characters and a passage make one number.

# Markdown that may stand inside a word, as in 北京**故宫** or **R**etrieval.
_MARKUP = re.compile(r"[*~`\[]+|\]\([!-(*-~]{0,2000}\)")
_STARS_INSIDE_WORD = re.compile(r"\*(?<=[A-Za-z]\*)\**(?=[A-Za-z])")


def ranges(terms: Iterable[Key]) -> Array:
    """The lowest and highest term for each, as they are stored."""
    keys = [(_encoded(term), b"\xff" * TERM.itemsize * prefix) for term, prefix in terms]
    return np.array([(key, key + rest) for key, rest in keys], TERM).reshape(-1, 2)


@dataclass(frozen=True)
class Postings:
    """The passages that hold `terms[n]` are `occurrences[starts[n]:starts[n + 1]]`.

    How often a passage holds a term is not kept: in texts this short, it did not improve recall.
    """

    terms: Array
    starts: Array
    occurrences: Array
    passages: int

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        folded = list(map(fold_keeping_case, texts))
        # In the order of their terms, which begin with a zero byte, with a symbol, and with neither.
        kinds = _characters_and_pairs(folded), _digit_triples(folded), _words(folded)
        terms, counts, occurrences = map(np.concatenate, zip(*kinds, strict=True))
        return cls(terms, _starts(counts), occurrences.astype(np.min_scalar_type(len(texts))), len(texts))

    def __add__(self, other: Self) -> Self:
        """Both together, with the other's passages numbered after these."""
        places = self.terms.searchsorted(other.terms)
        after = self.terms.searchsorted(other.terms, "right")
        new, gained = places == after, np.diff(other.starts)
        counts = np.diff(self.starts)
        counts[places[~new]] += gained[~new]

        passages = self.passages + other.passages
        wide = np.min_scalar_type(passages)
        # Each of the other's occurrences goes after ours of the same term, and after those before it.
        theirs = np.zeros(len(self.occurrences) + len(other.occurrences), bool)
        theirs[self.starts[after].repeat(gained) + np.arange(len(other.occurrences), dtype=np.int32)] = True
        occurrences = np.empty(len(theirs), wide)
        occurrences[theirs], occurrences[~theirs] = (
            other.occurrences.astype(wide) + self.passages,
            self.occurrences,
        )
        terms = np.insert(self.terms, places[new], other.terms[new])
        return type(self)(terms, _starts(np.insert(counts, places[new], gained[new])), occurrences, passages)

    def only(self, kept: Array) -> Self:
        """Without the other passages, or any term that they alone held."""
        staying = kept[self.occurrences]
        counts = np.add.reduceat(staying, self.starts[:-1], dtype=np.int32)
        numbers = (kept.cumsum() - 1).astype(self.occurrences.dtype)
        starts = _starts(counts[counts > 0])
        return type(self)(self.terms[counts > 0], starts, numbers[self.occurrences[staying]], int(kept.sum()))

    def locate(self, wanted: Array) -> Array:
        """For each of some `ranges`, where its occurrences start and end. A passage is there once a term."""
        places = [self.terms.searchsorted(wanted[:, 0]), self.terms.searchsorted(wanted[:, 1], "right")]
        return self.starts[np.array(places).T]

    @property
    def nbytes(self) -> int:
        return self.terms.nbytes + self.starts.nbytes + self.occurrences.nbytes


def _encoded(term: str) -> bytes:
    return term.encode("utf-32-be" if tokenising.RUN.match(term) else "utf-8")


def _words(folded: list[str]) -> tuple[Array, Array, Array]:
    """Words and their stems as terms, in order; how many texts hold each; and which."""
    numbers: dict[str, int] = defaultdict(count().__next__)
    found = list(map(_words_and_parts, folded))
    written = np.fromiter(map(numbers.__getitem__, chain.from_iterable(found)), np.int32)
    occurrences = np.arange(len(found)).repeat(list(map(len, found)))
    # Search looks for a word as it was written, and recall for its stem.
    lower = list(map(str.casefold, numbers))
    spellings = np.array(
        [[word.encode() for word in each] for each in (lower, tokenising.stems(lower))], TERM
    )
    keys, places = np.unique(spellings, return_inverse=True)
    _, counts, occurrences = _grouped(places.reshape(2, -1)[:, written].ravel(), np.tile(occurrences, 2))
    return keys, counts, occurrences


def _words_and_parts(text: str) -> set[str]:
    found = set(tokenising.WORD.findall(text))
    for word in [word for word in found if not (word.isalpha() and (word.islower() or word.istitle()))]:
        if not word.isdigit():
            found.update(tokenising.parts(word))
    joined, joins = _STARS_INSIDE_WORD.subn("", text)
    return found.union(tokenising.WORD.findall(joined)) if joins else found


def _digit_triples(folded: list[str]) -> tuple[Array, Array, Array]:
    """The same for `tokenising.digit_triples`, of which a table of figures has too many to make strings."""
    numbers = [tokenising.digits_of(".".join(tokenising.NUMBER.findall(text))) + "." for text in folded]
    digits = np.frombuffer("".join(numbers).encode(), np.int8) - ord("0")
    passages = np.arange(len(numbers)).repeat(list(map(len, numbers)))
    starts = np.flatnonzero((digits[:-2] >= 0) & (digits[1:-1] >= 0) & (digits[2:] >= 0))
    values = digits[starts[:, np.newaxis] + np.arange(3)] @ np.array([100, 10, 1])
    triples, counts, occurrences = _grouped(values, passages[starts])
    return (
        np.array([f"{tokenising.TRIPLE_PREFIX}{triple:03}" for triple in triples.tolist()], TERM),
        counts,
        occurrences,
    )


def _characters_and_pairs(folded: list[str]) -> tuple[Array, Array, Array]:
    """The same for Chinese, which has too many terms to make a string of each."""
    runs = [
        " " if text.isascii() else " ".join(tokenising.RUN.findall(_MARKUP.sub("", text))) + " "
        for text in folded
    ]
    codes = np.frombuffer("".join(runs).encode("utf-32-le"), "<u4").astype(np.int64)
    occurrences = np.arange(len(runs)).repeat(list(map(len, runs)))
    single = np.flatnonzero(codes != ord(" "))
    paired = single[codes[single + 1] != ord(" ")]
    packed = np.concatenate([codes[single] << CODE_BITS, codes[paired] << CODE_BITS | codes[paired + 1]])
    grams, counts, occurrences = _grouped(packed, np.concatenate([occurrences[single], occurrences[paired]]))
    keys = np.stack(np.divmod(grams, 2**CODE_BITS), axis=1).astype(">u4").view("S8").ravel()
    return keys.astype(TERM), counts, occurrences


def _grouped(terms: Array, occurrences: Array) -> tuple[Array, Array, Array]:
    """From the occurrences of numbered terms: each term, how many hold it, and which."""
    both = np.sort(terms << PASSAGE_BITS | occurrences)
    both = both[np.diff(both, prepend=-1) != 0]
    firsts = np.flatnonzero(np.diff(both >> PASSAGE_BITS, prepend=-1))
    return both[firsts] >> PASSAGE_BITS, np.diff(firsts, append=len(both)), both & 2**PASSAGE_BITS - 1


def _starts(counts: Array) -> Array:
    return np.concatenate([[0], counts.cumsum()]).astype(np.int32)
