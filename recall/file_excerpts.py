"""The passages of one long file that bear on a message. This needs no index, so private chats have it too."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from documents.texts import SECTION_BREAK, FileText
from recall import passages, tokenising
from recall.normalising import fold

Span = tuple[int, int]
MOST_KEYWORDS = 100

_NAMED_PAGE = re.compile(
    r"\b(?:pages?|slides?|p\.)\s*([0-9]{1,5})\b|第\s*([0-9]{1,5})\s*[页頁张張]", re.IGNORECASE
)


class PassageFinder:
    """Its work grows with the file, so use it through `background.off_loop`."""

    def __init__(self, file: FileText) -> None:
        self.file = file
        self._spans = list(passages.spans(file.text))
        self._folded = [fold(file.text[start:end]) for start, end in self._spans]
        self._holders: dict[str, list[int]] = {}

    def matching(self, newest_first: Iterable[str]) -> list[Span]:
        """Those that share words with these messages, best first. Each counts half as much as the last."""
        scores: dict[int, float] = defaultdict(float)
        for age, message in enumerate(newest_first):
            for keyword in tokenising.keywords(message)[:MOST_KEYWORDS]:
                holders = self._holding(keyword)
                idf = math.log((len(self._spans) + 1) / (len(holders) + 0.5))
                weight = idf * tokenising.word_fraction(keyword) / 2**age
                for number in holders:
                    scores[number] += weight
        return [self._spans[number] for number in sorted(scores, key=lambda each: (-scores[each], each))]

    def best_first(self, newest_first: list[str]) -> list[Span]:
        """All of them: on any page that the newest message names, the opening, the matches, and the rest."""
        named = self._on_pages({int(a or b) for a, b in _NAMED_PAGE.findall(newest_first[0])})
        return list(dict.fromkeys([*named, *self._spans[:1], *self.matching(newest_first), *self._spans]))

    def _on_pages(self, numbers: set[int]) -> Iterator[Span]:
        number, counted = 1, 0
        for start, end in self._spans if numbers and self.file.outline.unit else ():
            number, counted = number + self.file.text.count(SECTION_BREAK, counted, start), start
            if number in numbers:
                yield start, end

    def _holding(self, keyword: str) -> list[int]:
        if keyword not in self._holders:
            # "Company" has the stem "compani".
            root = keyword.removesuffix("i") if len(keyword) > 3 else keyword
            before = "" if tokenising.RUN.match(root) else "(?<![a-z0-9])"
            pattern = re.compile(before + re.escape(root) + "(?![0-9])" * root.isdigit())
            self._holders[keyword] = [
                number for number, text in enumerate(self._folded) if root in text and pattern.search(text)
            ]
        return self._holders[keyword]
