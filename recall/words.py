"""Text as terms: the words of spaced scripts, and single and paired Chinese characters."""

import re
import unicodedata
from collections.abc import Iterable
from operator import add

from Stemmer import Stemmer

# Kana and Hangul join their words up too, so they are treated as Chinese is.
UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U000323af"
EMOJI = "\u2600-\u27bf\U0001f300-\U0001faff"
RUN = re.compile(f"[{UNSPACED}]+")
WORD = re.compile(f"[^\\W_{UNSPACED}]+|[{EMOJI}]")

_ACCENT = re.compile("[\u0300-\u036f\ufe0f]")
_CHINESE_STOP_WORDS = "的了吗呢吧啊呀嘛哦么我你您他她它们是在和与这那哪什怎"
_ENGLISH_STOP_WORDS = """
a about after again all also am an and any are aren as at be because been before being both but by
can could couldn d did didn do does doesn doing don each for from had hadn has hasn have haven
having he her here hers herself him himself his how i if in into is isn it its itself just ll m
many me might more most much my myself no nor not of off on once only or other our ours out over
own please re remember remind s same shall she should so some such t tell than that the their theirs
them then there
these they this those through to too under until up us ve very was wasn we were weren what when
where which while who whom whose why will with would wouldn you your yours yourself
"""
STOP_WORDS = frozenset([*_CHINESE_STOP_WORDS, *_ENGLISH_STOP_WORDS.split()])


def fold(text: str) -> str:
    """Drop the differences of case, accent and width that a reader would overlook."""
    if text.isascii():
        return text.lower()
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", bare).casefold().replace("\u2019", "'")


def stems(folded: Iterable[str]) -> list[str]:
    """For each English word, the root that it shares with its other forms."""
    return list(Stemmer("english", 0).stemWords(folded))  # A stemmer cannot be shared by threads.


def pairs(run: str) -> list[str]:
    """Each two neighbouring characters."""
    return list(map(add, run, run[1:]))


def keywords(text: str) -> list[str]:
    """The distinct terms that say what a message is about, in the order that they come."""
    folded = fold(text)
    found = stems(word for word in WORD.findall(folded) if word not in STOP_WORDS)
    for run in RUN.findall(folded):
        found += [character for character in run if character not in STOP_WORDS]
        found += [pair for pair in pairs(run) if not STOP_WORDS.issuperset(pair)]
    return list(dict.fromkeys(found))


def word_fraction(keyword: str) -> float:
    """What part of a word this counts as. A Chinese word gives two characters and a pair, which sum to 1."""
    return 0.25 * len(keyword) if RUN.match(keyword) else 1.0
