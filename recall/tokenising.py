"""Text as terms: the words of spaced scripts, and single and paired Chinese characters."""

import re
from collections.abc import Iterable
from operator import add

from Stemmer import Stemmer

from recall.normalising import fold

#: Thai, Lao, Burmese, Khmer and kana, in which one character is only a sound.
UNSPACED_ALPHABETS = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff"
#: Those, with Chinese, and with Hangul, which joins its words up too.
UNSPACED = f"{UNSPACED_ALPHABETS}\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U000323af"
EMOJI = "\u2600-\u27bf\U0001f300-\U0001faff"
RUN = re.compile(f"[{UNSPACED}]+")
WORD = re.compile(f"[^\\W_{UNSPACED}]+|[{EMOJI}]")
DIGIT_SEPARATOR = "[ ,-]"
NUMBER = re.compile(f"[0-9](?:{DIGIT_SEPARATOR}?[0-9]){{2,}}")
#: Begins the term for three digits of a number, which sets it apart from a whole number of three.
TRIPLE_PREFIX = "#"

_INSIDE_WORD = re.compile(f"(?<=[^\\W_{UNSPACED}])[^\\W_{UNSPACED}]")
_PART_BOUNDARY = re.compile(
    r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=[0-9])(?=[^0-9])|(?<=[^0-9])(?=[0-9])"
)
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


def parts(word: str) -> list[str]:
    """A word split at its inner capitals and around its digits: "fetch", "Invoice", "2"."""
    return _PART_BOUNDARY.split(word)


def starts_word(text: str, position: int) -> bool:
    """False only in the middle of a word, other than at the start of one of its `parts`."""
    return not _INSIDE_WORD.match(text, position) or bool(_PART_BOUNDARY.match(text, position))


def digits_of(numbers: str) -> str:
    return re.sub(DIGIT_SEPARATOR, "", numbers)


def digit_triples(digits: str) -> list[str]:
    """The terms by which any part of a number is found."""
    return [TRIPLE_PREFIX + digits[at : at + 3] for at in range(len(digits) - 2)]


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
