"""Judges which words of a call come from memory. It knows nothing of the database.

Words weigh what they do in `repeats.matching`: the rarer in the language, the more.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum
from functools import cache
from typing import NamedTuple

from leaks.outgoing import OutgoingText
from models import Topic
from recall import tokenising
from recall.normalising import fold
from repeats.matching import RARE_WEIGHT, UNKNOWN_WEIGHT, Sentence, Weights, sentences

#: Common words give a sentence away too, if they are this share of it.
MOST_OF_A_SENTENCE = 0.6
#: A word as common as "New" or "Year" is no name, though it has a capital.
LIGHTEST_NAME = 0.2

_NAME = re.compile(r"(?<=[^\s.!?:*#|>\"“-] )[^\W\d_a-z][^\W\d_]+")
# Chinese has no capitals, so a name is told by the word before it.
_CHINESE_NAME = re.compile(rf"(?<=[在叫姓自到])(?=(([{tokenising.UNSPACED}]{{2}})[{tokenising.UNSPACED}]?))")
# Searches are full of recent years.
_NUMBER = re.compile(r"\b(?!20[23]\d\b)\d{3,}", re.ASCII)
#: What searches are padded with, whatever they are for.
_SEARCH_WORDS = Sentence(
    "best latest current official review guide tutorial documentation docs example comparison compare vs "
    "price cost recipe tips list ranking schedule forecast news update release version recommended "
    "requirements symptoms treatment causes explained meaning definition difference near hours steps "
    "fix error "
    "最新 官方 官网 推荐 攻略 教程 评测 测评 对比 价格 做法 方法 排名 预报 新闻 区别 原因 注意事项 时间 多少 "
    "怎么 如何 什么 哪些"
)


class Sensitivity(Enum):
    """What one word must weigh to give a sentence away, and what several must weigh together."""

    #: Notes, any of which may be a secret in plain words: "blue".
    HIGHEST = 0.8, 1.5
    #: Instructions and facts about the user: "pregnant", "debt", "怀孕".
    HIGH = 1.05, 1.5
    #: Tastes, old questions and documents: "diabetes", but not "winter".
    MEDIUM = RARE_WEIGHT, 2.5
    #: Old answers, which are recalled for being on the same subject, and so share words with any search.
    LOW = UNKNOWN_WEIGHT, 5.0

    @staticmethod
    def of(topic: Topic) -> "Sensitivity":
        return Sensitivity.MEDIUM if topic in {Topic.TASTE, Topic.WISH} else Sensitivity.HIGH


class MemoryText(NamedTuple):
    text: str
    sensitivity: Sensitivity = Sensitivity.HIGH
    #: If the model no longer has the text, the answer in which it may still have some of its words.
    repeated_in: str | None = None


class _TermsOf:
    def __init__(self, text: str) -> None:
        self._folded = fold(text)
        words = tokenising.WORD.findall(self._folded)
        numbers = map(tokenising.digits_of, tokenising.NUMBER.findall(self._folded))
        self._stems = {*tokenising.stems(words), *numbers}

    def holds(self, term: str) -> bool:
        return term in (self._folded if tokenising.RUN.match(term) else self._stems)


def words_from(
    memory: Iterable[MemoryText], call: OutgoingText, earlier_calls: OutgoingText, typed: str
) -> list[str]:
    """The words of memory that the call gives away, as they are written there.

    Words that the user `typed` in this chat are theirs to have looked up, and never count.
    The answer's earlier calls count towards a sentence too, or it could be sent a word at a time.
    """
    found: dict[str, str] = {}
    terms_of = cache(_TermsOf)
    for each in memory:
        names = _names_and_numbers(each.text)
        for sentence in sentences(each.text):
            untyped = {
                term: weight
                for term, weight in sentence.weights.items()
                if term not in _SEARCH_WORDS.weights
                and not terms_of(typed).holds(term)
                and (each.repeated_in is None or terms_of(each.repeated_in).holds(term))
            }
            if not (carried := list(filter(call.holds, untyped))):
                continue
            sent = {term: untyped[term] for term in untyped if term in carried or earlier_calls.holds(term)}
            if _is_telling(sent, sentence, names, each.sensitivity):
                found |= _as_written(carried, each.text)
    words = list(found.values())
    return [word for word in words if len(word) > 1 or "".join(words).count(word) == 1]


def answers_sharing_words(answers: Mapping[int, str], call: OutgoingText, typed: str) -> list[int]:
    """The keys of those from which the call could have taken words of memory."""
    typed_terms = _TermsOf(typed)

    def shares_words(answer: str) -> bool:
        weights = Sentence(fold(answer)).weights
        shared = (term for term in weights if call.holds(term) and not typed_terms.holds(term))
        return any(weights[term] >= LIGHTEST_NAME and term not in _SEARCH_WORDS.weights for term in shared)

    return [key for key, answer in answers.items() if shares_words(answer)]


def _is_telling(sent: Weights, sentence: Sentence, names: set[str], sensitivity: Sensitivity) -> bool:
    if sensitivity is Sensitivity.LOW and sentence.claimed_terms:
        sensitivity = Sensitivity.MEDIUM
    alone, together = sensitivity.value
    if max(sent.values()) >= alone or sum(sent.values()) >= together:
        return True
    is_most = len(sent) >= MOST_OF_A_SENTENCE * len(sentence.weights) and any(sent.values())
    if sensitivity is Sensitivity.LOW:
        return is_most and len(sent) > 2
    return is_most or any(sent[name] >= LIGHTEST_NAME for name in names.intersection(sent))


def _names_and_numbers(text: str) -> set[str]:
    folded = fold(text)
    chinese = (name for lengths in _CHINESE_NAME.findall(folded) for name in lengths)
    return {*tokenising.stems(map(fold, _NAME.findall(text))), *chinese, *_NUMBER.findall(folded)}


def _as_written(terms: list[str], text: str) -> Iterator[tuple[str, str]]:
    words = tokenising.WORD.findall(text)
    by_stem = dict(zip(tokenising.stems(map(fold, words)), words, strict=True))
    return ((term, by_stem.get(term, term)) for term in terms)
