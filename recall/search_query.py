"""What a search asks for, and where a text has it."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import Self

from recall import passages, words
from recall.entries import Entry

BEFORE, AFTER = 50, 170  # Bytes of a snippet around its first match.

_SEPARATOR = r"""\s,;:!?"“”‘«»()\[\]{}<>《》〈〉「」『』【】、。—–·"""
_NEEDLE = re.compile(f"[{words.UNSPACED}]+|[{words.EMOJI}]|[^{_SEPARATOR}{words.UNSPACED}{words.EMOJI}]+")
_fold_character = lru_cache(maxsize=10_000)(words.fold)

#: Text in pieces, each with whether it is a match.
Snippet = list[tuple[str, bool]]


@dataclass(frozen=True)
class SearchQuery:
    """The words of a search. Each must occur as typed, though it may be the start of a longer one."""

    needles: list[str]
    patterns: list[re.Pattern[str]]

    @classmethod
    def of(cls, text: str) -> Self:
        pieces = (piece.strip(".'*`~-") for piece in _NEEDLE.findall(words.fold(text)))
        needles = [n for n in dict.fromkeys(pieces) if words.WORD.search(n) or words.RUN.match(n)]
        return cls(needles, [re.compile(_pattern(needle)) for needle in needles])

    def occur_in(self, entry: Entry) -> bool:
        folded = words.fold(f"{entry.question}\n{entry.answer}")
        return all(pattern.search(folded) for pattern in self.patterns)

    def marked(self, text: str) -> Snippet:
        pieces, done = [], 0
        for start, end in self._matches(text):
            if end > done:
                start = max(start, done)
                pieces += [(text[done:start], False), (text[start:end], True)]
                done = end
        return [*pieces, (text[done:], False)]

    def snippet(self, text: str) -> Snippet:
        """The text around the first match, or nothing."""
        for start, end in passages.spans(text):
            if matches := self._matches(text[start : end + AFTER]):
                first, after = (start + offset for offset in matches[0])
                lead = passages.clip(text[max(first - BEFORE, 0) : first][::-1], BEFORE)[::-1]
                tail = passages.clip(text[after : after + AFTER], AFTER)
                if len(lead) < first:
                    lead = "…" + re.sub(r"^[a-zA-Z]+", "", lead)
                return self.marked(lead + text[first:after] + tail + "…" * (after + len(tail) < len(text)))
        return []

    def _matches(self, text: str) -> list[tuple[int, int]]:
        """Where the words are in the text as written, which folding may lengthen or shorten."""
        if not any(pattern.search(words.fold(text)) for pattern in self.patterns):
            return []
        folded = list(map(_fold_character, text))
        ends, joined = list(accumulate(map(len, folded))), "".join(folded)
        spans = sorted(match.span() for pattern in self.patterns for match in pattern.finditer(joined))
        return [
            (bisect_right(ends, start), max(bisect_left(ends, end) + 1, bisect_right(ends, end)))
            for start, end in spans
        ]

    def terms(self) -> Iterator[tuple[str, bool]]:
        """What the index must hold, each with whether it may be only the start of a term."""
        for needle in self.needles:
            if words.RUN.match(needle):
                yield from ((term, False) for term in words.pairs(needle) or [needle])
            for word in words.WORD.finditer(needle):
                yield word[0], word.end() == len(needle)


def _pattern(needle: str) -> str:
    starts_word = needle[0].isalnum() and not words.RUN.match(needle)
    # The look behind comes after the literal, which lets the search skip ahead to it.
    return re.escape(needle) + (f"(?<![^\\W_{words.UNSPACED}].{{{len(needle)}}})" if starts_word else "")
