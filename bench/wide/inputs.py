"""Prose and documents of any length, made of real words in their real proportions."""

import random
from functools import cache
from itertools import accumulate

from wordfreq import get_frequency_dict

from tests import office
from tests.office import cell


@cache
def _vocabulary():
    frequencies = {word: share for word, share in get_frequency_dict("en", "small").items() if word.isalpha()}
    return list(frequencies), list(accumulate(frequencies.values()))


class Writer:
    def __init__(self, seed):
        self._random = random.Random(seed)

    def words(self, count):
        words, weights = _vocabulary()
        return " ".join(self._random.choices(words, cum_weights=weights, k=count))

    def sentence(self):
        return f"{self.words(self._random.randint(6, 18)).capitalize()}."

    def lines(self, count):
        """About 65 bytes each."""
        return "\n".join(self.sentence() for _ in range(count))

    def turns(self, count):
        return [(self.sentence(), self.lines(12)) for _ in range(count)]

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
