"""What a search asks for, and how well a text matches it."""

import re
from collections.abc import Iterator
from enum import IntFlag, auto

from recall import tokenising
from recall.normalising import fold_keeping_case
from recall.search_terms import FoldedText, Span, term_for

_SEPARATOR = r"""\s,;:!?"“”‘«»()\[\]{}<>《》〈〉「」『』【】、。—–·،؟"""
_TYPED = re.compile(
    f"[{tokenising.UNSPACED}]+|[{tokenising.EMOJI}]|[^{_SEPARATOR}{tokenising.UNSPACED}{tokenising.EMOJI}]+"
)


class MatchQuality(IntFlag):
    NONE = 0
    #: Every term occurs, in some form.
    WORDS = auto()
    #: They occur together, just as they were typed.
    PHRASE = auto()


class SearchQuery:
    def __init__(self, text: str) -> None:
        pieces = (piece.strip(".'*`~-") for piece in _TYPED.findall(fold_keeping_case(text)))
        typed = [piece for piece in pieces if tokenising.WORD.search(piece) or tokenising.RUN.match(piece)]
        self.terms = list(map(term_for, dict.fromkeys(typed)))
        first, *rest = [re.escape(piece.casefold()) for piece in typed] or [""]
        # Atomic groups, because an emoji can be both a term and what stands between two.
        self._phrase = re.compile(first + "".join(rf"(?>[\W_]{{0,5}}?{piece})" for piece in rest))

    def match(self, text: FoldedText) -> MatchQuality:
        if any(self.phrase_spans(text)):
            return MatchQuality.PHRASE
        return MatchQuality.WORDS if all(term.occurs_in(text) for term in self.terms) else MatchQuality.NONE

    def phrase_spans(self, text: FoldedText) -> Iterator[Span]:
        return text.find_at_word_start(self._phrase)

    def spans(self, text: FoldedText) -> Iterator[Span]:
        """Everything to mark, in any order."""
        yield from self.phrase_spans(text)
        for term in self.terms:
            yield from term.spans(text)
