"""The kinds of thing that people type into search: what each needs of the index, and where a text has it."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import pairwise

from recall import tokenising
from recall.normalising import fold_keeping_case
from recall.postings import Key

#: In Chinese, a character that is not next to the rest of its phrase must be within so many of it.
NEARBY = 8
LONGEST_WORD = 40

_LETTERS_MEET_DIGITS = re.compile(r"(?<=[^\W\d])(?=\d)|(?<=\d)(?=[^\W\d])")
_SPELT_BY_LETTER = re.compile(f"[{tokenising.UNSPACED_ALPHABETS}]+")

Span = tuple[int, int]
#: The index must hold at least one of these keys.
Clause = list[Key]


class FoldedText:
    """Text to match against. Its capitals are kept beside it, to show where the parts of a name begin."""

    def __init__(self, text: str) -> None:
        self.cased = fold_keeping_case(text)
        self.lower = self.cased.casefold()

    def find(self, pattern: re.Pattern[str]) -> Iterator[Span]:
        return (match.span() for match in pattern.finditer(self.lower))

    def find_at_word_start(self, pattern: re.Pattern[str]) -> Iterator[Span]:
        return (span for span in self.find(pattern) if tokenising.starts_word(self.cased, span[0]))


class Term(ABC):
    def __init__(self, typed: str) -> None:
        self.typed = typed.casefold()

    def exact_keys(self) -> list[Key]:
        """What a passage holds if it has this term just as it was typed."""
        return [(word[0], word.end() == len(self.typed)) for word in tokenising.WORD.finditer(self.typed)]

    @abstractmethod
    def clauses(self) -> list[Clause]:
        """What a turn holds if it has this term in any form."""

    @abstractmethod
    def spans(self, text: FoldedText) -> Iterator[Span]:
        """What to mark, in any order."""

    def occurs_in(self, text: FoldedText) -> bool:
        return any(self.spans(text))


class WordTerm(Term):
    """Matches at the start of a word or of its part, and in English matches the word's other forms."""

    def __init__(self, typed: str) -> None:
        super().__init__(typed)
        self._cased = typed
        self._spelling = re.compile("[ -]?".join(map(re.escape, _LETTERS_MEET_DIGITS.split(self.typed))))
        english = self.typed.isascii() and self.typed.isalpha() and len(self.typed) > 2
        self._stem = tokenising.stems([self.typed])[0] if english else None

    def clauses(self) -> list[Clause]:
        clauses = []
        for cased, (word, is_prefix) in zip(
            tokenising.WORD.findall(self._cased), self.exact_keys(), strict=False
        ):
            for piece in _LETTERS_MEET_DIGITS.split(cased):
                longest_part = max(tokenising.parts(piece), key=len)
                forms = [piece.casefold(), longest_part.casefold()]
                is_last = is_prefix and cased.endswith(piece)
                clauses.append([(word, is_prefix), *((form, is_last) for form in forms)])
        if self._stem:
            clauses[0].append((self._stem, False))
        return clauses

    def spans(self, text: FoldedText) -> Iterator[Span]:
        yield from text.find_at_word_start(self._spelling)
        if not self._stem:
            return
        # A stem's last letter may be in none of its words: that of "puppy" is "puppi".
        for start, _ in text.find_at_word_start(re.compile(self._stem[:-1] or self._stem)):
            if word := tokenising.WORD.match(text.cased, start, start + LONGEST_WORD):
                part = tokenising.parts(word[0])[0]
                if tokenising.stems([part.casefold()]) == [self._stem]:
                    yield start, start + len(part)


class NumberTerm(Term):
    """Three digits or more. They match anywhere in a longer number, however its digits are grouped."""

    def __init__(self, typed: str) -> None:
        super().__init__(typed)
        self._digits = tokenising.digits_of(typed)
        self._pattern = re.compile(f"{tokenising.DIGIT_SEPARATOR}?".join(self._digits))

    def clauses(self) -> list[Clause]:
        return [[(triple, False)] for triple in tokenising.digit_triples(self._digits)]

    def spans(self, text: FoldedText) -> Iterator[Span]:
        return text.find(self._pattern)


class UnspacedTerm(Term):
    """Characters of a script that has no spaces. They match anywhere, side by side."""

    def exact_keys(self) -> list[Key]:
        return [(key, False) for key in tokenising.pairs(self.typed) or [self.typed]]

    def clauses(self) -> list[Clause]:
        return [[key] for key in self.exact_keys()]

    def spans(self, text: FoldedText) -> Iterator[Span]:
        return text.find(re.compile(self.typed))


class ChinesePhraseTerm(UnspacedTerm):
    """Chinese that may be several words, which need not be side by side in the text.

    No dictionary is needed to find the words. Each character must occur with one of its neighbours, as 牙医
    and 电话 do for 牙医电话, or else alone but near such a pair, as the 王 of 王医生 does in 王建国医生.
    """

    def clauses(self) -> list[Clause]:
        pairs, needed = self.exact_keys(), self._needed()
        return [
            pairs,
            *([(self.typed[at], False)] for at in needed),
            *(pairs[max(at - 1, 0) : at + 2] for at, after in pairwise(needed) if after == at + 1),
        ]

    def occurs_in(self, text: FoldedText) -> bool:
        if self.typed in text.lower:
            return True
        pairs, alone = self._split(text)
        if not pairs or any(after == at + 1 for at, after in pairwise(alone)):
            return False
        return all(any(_near(self.typed[at], pairs, text)) for at in alone)

    def spans(self, text: FoldedText) -> Iterator[Span]:
        if self.typed in text.lower:
            yield from super().spans(text)
            return
        pairs, alone = self._split(text)
        for pair in pairs:
            yield from text.find(re.compile(pair))
        for at in alone:
            yield from _near(self.typed[at], pairs, text)

    def _needed(self) -> list[int]:
        return [at for at, character in enumerate(self.typed) if character not in tokenising.STOP_WORDS]

    def _split(self, text: FoldedText) -> tuple[list[str], list[int]]:
        """The pairs that the text has, and the positions of needed characters that are in none of them."""
        found = {at: pair for at, pair in enumerate(tokenising.pairs(self.typed)) if pair in text.lower}
        return list(found.values()), [at for at in self._needed() if at not in found and at - 1 not in found]


def term_for(typed: str) -> Term:
    if tokenising.RUN.match(typed):
        may_split = len(typed) > 2 and not _SPELT_BY_LETTER.fullmatch(typed)
        return ChinesePhraseTerm(typed) if may_split else UnspacedTerm(typed)
    return NumberTerm(typed) if tokenising.NUMBER.fullmatch(typed) else WordTerm(typed)


def _near(character: str, pairs: list[str], text: FoldedText) -> Iterator[Span]:
    for start, end in text.find(re.compile(character)):
        around = text.lower[max(start - NEARBY, 0) : end + NEARBY]
        if any(pair in around for pair in pairs):
            yield start, end
