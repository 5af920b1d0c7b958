"""Prose and documents of any length, made of real words in their real proportions.

`bench.histories` has so few words that every answer would count as a repeat of whatever is forgotten.
"""

import random
from functools import cache
from itertools import accumulate

from wordfreq import get_frequency_dict

from bench.histories import Author
from tests import office
from tests.office import cell

FULL_STOPS = {"en": ".", "zh": "。"}


@cache
def _vocabulary(language):
    listed = get_frequency_dict(language, "small")
    frequencies = {word: share for word, share in listed.items() if word.isalpha()}
    return list(frequencies), list(accumulate(frequencies.values()))


class Writer:
    def __init__(self, seed):
        self._random, self._author = random.Random(seed), Author(seed)

    def words(self, count, language="en"):
        words, weights = _vocabulary(language)
        return (" " * (language == "en")).join(self._random.choices(words, cum_weights=weights, k=count))

    def sentence(self, language="en"):
        return self.words(self._random.randint(6, 18), language).capitalize() + FULL_STOPS[language]

    def lines(self, count, language="en"):
        """About 65 bytes each."""
        return "\n".join(self.sentence(language) for _ in range(count))

    def answer(self, language="en"):
        """About 800 bytes. A tenth have code, and a tenth maths."""
        listed = "\n".join(f"- {self.sentence(language)}" for _ in range(3))
        [extra] = self._random.choices([self._author.code, self._author.maths, str], weights=[1, 1, 8])
        return "\n\n".join([self.lines(5, language), listed, self.lines(4, language), extra()]).strip()

    def markdown(self, size):
        """Blocks of prose, code and maths that come to so many bytes."""
        blocks = []
        while size > 0:
            blocks.append(f"{self._author.code()}\n\n{self._author.maths()}\n\n{self.answer()}\n\n")
            size -= len(blocks[-1].encode())
        return blocks

    def turns(self, count):
        """A third are in Chinese."""
        languages = self._random.choices(["en", "en", "zh"], k=count)
        return [(self.sentence(language), self.answer(language)) for language in languages]

    def pdf(self, pages):
        return office.pdf(*(self.lines(50) for _ in range(pages)))

    def word_document(self, pages):
        return office.docx(*(self.lines(10) for _ in range(5 * pages)))

    def slides(self, count):
        return office.pptx(*(self.lines(5) for _ in range(count)))

    def sheet(self, rows):
        def row(number):
            amounts = (cell(round(self._random.uniform(1, 9000), 2)) for _ in range(4))
            return [cell(number), cell(self.words(3)), cell(40_000 + number % 9000, "yyyy-mm-dd"), *amounts]

        return office.xlsx(Orders=map(row, range(rows)))
