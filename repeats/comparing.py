"""Compares many answers with the texts that were taken away, reading and parsing each of those once."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import NamedTuple

from background import off_loop
from recall.excerpts import PassageFinder
from repeats import matching, translations
from repeats.causes import Cause, Texts

#: Each takes the embedding model some hundredths of a second. The earliest answers get them.
MOST_COMPARED_BY_MEANING = 150
#: Of a long file, an answer is also compared with so many passages: those most like it.
PASSAGES_COMPARED = 10


class Lead(NamedTuple):
    """One text of one cause, which an answer may repeat."""

    cause: str
    text: str


class Comparer:
    def __init__(self, causes: Mapping[str, Cause]) -> None:
        self._causes = causes
        self._originals: dict[Lead, matching.Original | None] = {}
        self._long_files: dict[Lead, list[PassageFinder]] = {}
        self._known: dict[str, matching.Known] = {}
        self._compared_by_meaning = 0

    def repeated(
        self, leads: dict[Lead, bool], question: str, answer: str, others: Mapping[str, Texts] | None = None
    ) -> dict[Lead, bool]:
        """Those of the leads that the answer repeats. Each comes with whether the model was shown it.

        `others` holds, by reference, the texts from which the answer may have had the same words.
        """
        originals = {lead: self._original(lead) for lead in leads}
        sentences = off_loop(matching.sentences, answer)

        def by_words() -> set[Lead]:
            known = matching.Known.of(question)
            for reference, texts in (others or {}).items():
                if reference not in self._known:
                    self._known[reference] = matching.Known.of(*texts)
                known.add(self._known[reference])
            # With nothing left to compare, withholding is the safe choice.
            return {
                lead
                for lead, original in originals.items()
                if original is None
                or any(
                    each.is_repeated_in(sentences, known, was_shown=leads[lead])
                    for each in chain([original], self._passages_like(answer, lead))
                )
            }

        found = off_loop(by_words)
        for lead, original in originals.items():
            if original and leads[lead] and lead not in found and self._is_translated(original, sentences):
                found.add(lead)
        return {lead: leads[lead] for lead in found}

    def _original(self, lead: Lead) -> matching.Original | None:
        if lead not in self._originals:
            texts = self._causes[lead.cause].text(lead.text)
            self._originals[lead] = texts and off_loop(matching.Original, *texts)
            files = self._causes[lead.cause].long_files(lead.text)
            self._long_files[lead] = [off_loop(PassageFinder, file) for file in files]
        return self._originals[lead]

    def _passages_like(self, answer: str, lead: Lead) -> Iterator[matching.Original]:
        for finder in self._long_files[lead]:
            best = finder.matching([answer])[:PASSAGES_COMPARED]
            yield matching.Original("\n".join(finder.file.text[start:end] for start, end in best), "")

    def _is_translated(self, original: matching.Original, answer: list[matching.Sentence]) -> bool:
        pairs = translations.pairs_to_compare(original, answer)
        if not pairs or self._compared_by_meaning >= MOST_COMPARED_BY_MEANING:
            return False
        found = translations.any_means_the_same(pairs)
        self._compared_by_meaning += not found
        return found
