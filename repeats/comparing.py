"""Compares many answers with the texts that were taken away, reading and parsing each of those once."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import NamedTuple

from background import off_loop, off_loop_if
from recall.file_excerpts import PassageFinder
from repeats import cross_language, matching
from repeats.removed_items import RemovedItem, Texts

#: Each takes the embedding model some hundredths of a second. The earliest answers get them.
MOST_COMPARED_BY_MEANING = 150
#: Of a long file, an answer is also compared with so many passages: those most like it.
PASSAGES_COMPARED = 10
#: Within both, an answer is compared in about a millisecond.
BRIEF_CHARACTERS, FEW_CANDIDATES = 4000, 10


class CandidateText(NamedTuple):
    """One text of one cause, which an answer may repeat."""

    cause: str
    text: str


class Comparer:
    def __init__(self, causes: Mapping[str, RemovedItem]) -> None:
        self._causes = causes
        self._originals: dict[CandidateText, matching.ForgottenText | None] = {}
        self._long_files: dict[CandidateText, list[PassageFinder]] = {}
        self._known: dict[str, matching.KnownTerms] = {}
        self._compared_by_meaning = 0

    def repeated(
        self,
        candidates: dict[CandidateText, bool],
        question: str,
        answer: str,
        others: Mapping[str, Texts] | None = None,
    ) -> dict[CandidateText, bool]:
        """Those of the candidates that the answer repeats. Each comes with whether the model was shown it.

        `others` holds, by reference, the texts from which the answer may have had the same words.
        """
        originals = {candidate: self._original(candidate) for candidate in candidates}
        is_long = len(question) + len(answer) > BRIEF_CHARACTERS
        sentences = off_loop_if(is_long, matching.sentences, answer)

        def by_words() -> set[CandidateText]:
            known = matching.KnownTerms.of(question)
            for reference, texts in (others or {}).items():
                if reference not in self._known:
                    self._known[reference] = matching.KnownTerms.of(*texts)
                known.add(self._known[reference])
            # With nothing left to compare, withholding is the safe choice.
            return {
                candidate
                for candidate, original in originals.items()
                if original is None
                or any(
                    each.is_repeated_in(sentences, known, was_shown=candidates[candidate])
                    for each in chain([original], self._passages_like(answer, candidate))
                )
            }

        is_much = others or len(candidates) > FEW_CANDIDATES or any(map(self._long_files.get, candidates))
        found = off_loop_if(is_long or bool(is_much), by_words)
        for candidate, original in originals.items():
            if (
                original
                and candidates[candidate]
                and candidate not in found
                and self._is_translated(original, sentences)
            ):
                found.add(candidate)
        return {candidate: candidates[candidate] for candidate in found}

    def _original(self, candidate: CandidateText) -> matching.ForgottenText | None:
        if candidate not in self._originals:
            texts = self._causes[candidate.cause].text(candidate.text)
            self._originals[candidate] = texts and off_loop(matching.ForgottenText, *texts)
            files = self._causes[candidate.cause].long_files(candidate.text)
            self._long_files[candidate] = [off_loop(PassageFinder, file) for file in files]
        return self._originals[candidate]

    def _passages_like(self, answer: str, candidate: CandidateText) -> Iterator[matching.ForgottenText]:
        for finder in self._long_files[candidate]:
            best = finder.matching([answer])[:PASSAGES_COMPARED]
            yield matching.ForgottenText("\n".join(finder.file.text[start:end] for start, end in best), "")

    def _is_translated(self, original: matching.ForgottenText, answer: list[matching.Sentence]) -> bool:
        if self._compared_by_meaning >= MOST_COMPARED_BY_MEANING:
            return False
        if not (pairs := cross_language.pairs_to_compare(original, answer)):
            return False
        found = cross_language.any_means_the_same(pairs)
        self._compared_by_meaning += not found
        return found
