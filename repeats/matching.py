"""Judges by its words whether an answer repeats a text. It knows nothing of the database.

A word's weight is its rarity in the language at large. The user's own history is no guide: what they
would most like forgotten may be what they have mentioned most.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property

from recall import tokenising
from recall.normalising import fold

#: On the Zipf scale, "work" is 6, "dog" 5, "diabetes" 4 and "heron" 3. A word weighs what it lacks of 6.
COMMON_ZIPF, UNKNOWN_WEIGHT = 6.0, 3.0
#: Enough in a sentence about the user, or in one that says little else: "dog", "wife", "怀孕".
TELLING_WEIGHT = 0.75
#: Enough in any sentence: one word such as "diabetes", or two such as "green" and "boat".
RARE_WEIGHT = 1.75
#: How much of a sentence another must hold for the one to be a copy of the other.
COPIED_SHARE = 0.7
LONGEST_CHINESE_WORD = 4

_SENTENCE = re.compile(r"(?:[^\n.!?。]|\.(?=\S)){1,500}[.!?。]*")
_CLAUSE = re.compile(r"[^,;]+")
_DIGIT_GROUPING = re.compile(r"(?<=\d),(?=\d{3}\b)")
_DIGIT = re.compile(r"\d")
_CODE = re.compile(r"(?!(?:19|20)\d\d$)(?=.*\d).{4,}")
_FIRST_PERSON = re.compile(r"\b(?:i|my|we|our)\b|(?<![帮给诉替])我")
_REQUEST = re.compile(
    r"^\W*(?:please|can|could|would|what|how|why|which|when|where|who|explain|write|give|tell|suggest)\b"
    r"|[请帮吗呢]|什么|怎么|如何|推荐"
)
# "You can…" is how any advice begins, and says nothing about the user.
_ABOUT_THE_USER = re.compile(
    r"\byour?\b(?!'ll|'d| (?:can|could|should|may|might|must|will|would|need|want|like to)\b)"
    r"|[你您](?![好可能应需想也])|既然|考虑到|鉴于"
)
# The rest of a clause that states a fact about the user, which "If you have…" does not.
_CLAIM = re.compile(
    r"(?:(?<!if )(?<!when )(?<!once )(?<!whether )(?<!do )(?<!unless )"
    r"\byou(?:['’]re| (?:also )?(?:are|have|were|had|take|live|said|mentioned|told))\b(?! to\b)"
    r"|\b(?:given|considering|because of) your\b"
    r"|(?<!如果|假如|要是|只要)(?<![若当])[你您](?:自己|本身|之前|曾经|也|还)*(?:有|是|患|得了|确诊|说过|提到)"
    r"|(?:考虑到|鉴于|既然)[你您])([^,;]*)"
)
#: A word that only places a sentence in the day gives nothing away.
_WEIGHTLESS = {
    *tokenising.STOP_WORDS,
    *("today", "tomorrow", "yesterday", "tonight", "morning", "afternoon", "evening", "recently", "lately"),
    *("今天", "明天", "昨天", "今晚", "早上", "上午", "中午", "下午", "晚上", "最近", "每天"),
}
# "Do I have diabetes?" holds the word without giving the fact away. The answer does that.
_ASKS_IF_SO = re.compile(
    r"^\W*(?:(?:do|did|am|was|have|had) i|(?:is|was|does|did) my)\b|我.*(?:[有是了过][^,]*吗|是不是|有没有)"
)

Weights = dict[str, float]


class Sentence:
    def __init__(self, folded: str) -> None:
        self.text = folded

    @cached_property
    def weights(self) -> Weights:
        return _weights(self.text)

    @cached_property
    def terms(self) -> set[str]:
        """Chinese is cut in every way, since the same word may be cut differently in another sentence."""
        found = set(tokenising.stems(tokenising.WORD.findall(self.text)))
        for run in tokenising.RUN.findall(self.text):
            lengths = range(1, LONGEST_CHINESE_WORD + 1)
            found.update(run[start : start + length] for start in range(len(run)) for length in lengths)
        return found

    @cached_property
    def is_about_the_user(self) -> bool:
        return bool(_ABOUT_THE_USER.search(self.text))

    @cached_property
    def has_digit(self) -> bool:
        return bool(_DIGIT.search(self.text))

    @cached_property
    def claimed_terms(self) -> set[str]:
        """Those that it states as facts about the user."""
        return {term for clause in _CLAIM.findall(self.text) for term in Sentence(clause).terms}


@dataclass
class KnownTerms:
    """What an answer could have learnt from elsewhere, and so proves nothing by saying."""

    terms: set[str] = field(default_factory=set)
    #: Those that were said of the user. "What is diabetes?" does not account for "You have diabetes."
    of_the_user: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, said: str, answer: str = "") -> "KnownTerms":
        known = cls()
        for sentence in _stated_in(said):
            known.terms |= sentence.terms
            asks = _REQUEST.search(sentence.text) or sentence.text.endswith("?")
            if not asks or _FIRST_PERSON.search(sentence.text):
                known.of_the_user |= sentence.terms
        for sentence in _stated_in(answer):
            known.terms |= sentence.terms
            known.of_the_user |= sentence.claimed_terms
        return known

    def add(self, other: "KnownTerms") -> None:
        self.terms |= other.terms
        self.of_the_user |= other.of_the_user


def sentences(text: str) -> list[Sentence]:
    return list(map(Sentence, _SENTENCE.findall(_DIGIT_GROUPING.sub("", fold(text)))))


def _stated_in(text: str) -> list[Sentence]:
    return [each for each in sentences(text) if not _ASKS_IF_SO.search(each.text)]


class ForgottenText:
    """What must not be repeated: the user's words, and the answer that they got."""

    def __init__(self, said: str, answer: str) -> None:
        self._answer = sentences(answer)
        self._codes = {term for each in self._answer for term in each.weights if _CODE.fullmatch(term)}
        # What the user asked for, and what the answer said about them, give away less than what they said.
        self._weights: Weights = {}
        #: The clauses in which the user tells something.
        self.statements: list[str] = []
        for sentence in self._answer:
            if sentence.is_about_the_user:
                self._add(sentence.weights, 0.5)
        for sentence in sentences(said):
            for clause in _CLAUSE.findall(sentence.text):
                only_asks = _REQUEST.search(clause) and not _FIRST_PERSON.search(clause)
                self._add(_weights(clause), 0.5 if only_asks else 1)
                if not only_asks:
                    self.statements.append(clause)
                self._codes.update(filter(_CODE.fullmatch, _weights(clause)))
        # Most sentences hold none of its terms, and this finds that out without stemming them.
        terms = {*self._weights, *(term for each in self._answer for term in each.weights)}
        self._may_occur = re.compile("|".join(re.escape(term[:4].rstrip("ie") or term) for term in terms))

    def is_repeated_in(self, answer: list[Sentence], known: KnownTerms, *, was_shown: bool) -> bool:
        """If the model is not known to have been shown the original, a rare word alone may be chance."""
        for sentence in answer:
            # Then only a code or a sentence about the user can count, and few sentences are either.
            if not (was_shown or sentence.is_about_the_user or (self._codes and sentence.has_digit)):
                continue
            if not self._may_occur.search(sentence.text):
                continue
            new = (sentence.terms - known.terms) | (sentence.claimed_terms - known.of_the_user)
            shared = sum(self._weights[term] for term in new if term in self._weights)
            if not new.isdisjoint(self._codes) or (shared >= UNKNOWN_WEIGHT and was_shown):
                return True
            if sentence.is_about_the_user and shared >= (TELLING_WEIGHT if was_shown else RARE_WEIGHT):
                return True
            if not was_shown:
                continue
            says_little_else = shared >= TELLING_WEIGHT and shared >= sum(sentence.weights.values()) / 2
            if shared >= RARE_WEIGHT or says_little_else or self._has_copy(sentence, known):
                return True
        return False

    def _add(self, weights: Weights, share: float) -> None:
        for term, weight in weights.items():
            self._weights[term] = max(self._weights.get(term, 0), weight * share)

    def _has_copy(self, sentence: Sentence, known: KnownTerms) -> bool:
        for original in self._answer:
            shared = {term: weight for term, weight in original.weights.items() if term in sentence.terms}
            news = sum(weight for term, weight in shared.items() if term not in known.terms)
            if news >= UNKNOWN_WEIGHT and sum(shared.values()) >= COPIED_SHARE * sum(
                original.weights.values()
            ):
                return True
        return False


def _weights(folded: str) -> Weights:
    spelt = [word for word in tokenising.WORD.findall(folded) if word not in _WEIGHTLESS]
    found = {
        stem: _english_weight(word, stem) for word, stem in zip(spelt, tokenising.stems(spelt), strict=True)
    }
    for run in tokenising.RUN.findall(folded):
        found.update(_chinese_weights(run))
    return found


def _english_weight(word: str, stem: str) -> float:
    if any(map(str.isdigit, word)):
        return UNKNOWN_WEIGHT if _CODE.fullmatch(word) else min(len(word) - 1, 1) * TELLING_WEIGHT
    frequencies = word_frequencies("en")
    return _weight(max(frequencies.get(word, 0), frequencies.get(stem, 0)))


def _chinese_weights(run: str) -> Iterator[tuple[str, float]]:
    """Cut at the longest known words. Characters that are left over side by side are probably a name."""
    frequencies, start, previous = word_frequencies("zh"), 0, ""
    while start < len(run):
        longest_first = (run[start : start + length] for length in range(LONGEST_CHINESE_WORD, 1, -1))
        word = next((word for word in longest_first if word in frequencies), run[start])
        start += len(word)
        weight = 0 if word in _WEIGHTLESS else _weight(frequencies.get(word, 0))
        if len(word) > 1:
            yield word, weight
        elif weight:
            yield word, min(weight, TELLING_WEIGHT)
            if previous:
                yield previous + word, TELLING_WEIGHT
        previous = word if len(word) == 1 and weight else ""


def _weight(frequency: float) -> float:
    if not frequency:
        return UNKNOWN_WEIGHT
    return min(max(COMMON_ZIPF - (math.log10(frequency) + 9), 0), UNKNOWN_WEIGHT)


@cache
def word_frequencies(language: str) -> dict[str, float]:
    from wordfreq import get_frequency_dict

    frequencies: dict[str, float] = get_frequency_dict(language, "small")
    return frequencies
