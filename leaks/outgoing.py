"""The text that a call would send, read as it stands and through the disguises that a model can apply."""

import base64
import codecs
import html
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cache, cached_property
from itertools import accumulate, combinations
from typing import Any
from urllib.parse import unquote

from recall import tokenising
from recall.normalising import fold
from repeats.matching import word_frequencies

DEEPEST_ENCODING = 3
LONGEST_TERM = 32
#: Anything shorter turns up by chance inside other words.
SHORTEST_FRAGMENT = 4
#: A word counts as pronounceable with this share of letter triples that no English word has.
ODD_TRIPLES_SHARE = 0.25
LONGEST_UNKNOWN_WORD = 17

_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2}))")
_DECODERS: dict[re.Pattern[str], Callable[[str], bytes]] = {
    re.compile(r"[\w+/-]{4,}", re.ASCII): lambda run: base64.urlsafe_b64decode(f"{run}=="),
    re.compile(r"(?:[0-9a-fA-F]{2}[ :-]?){3,}"): lambda run: bytes.fromhex(re.sub("[ :-]", "", run)),
}
_DIGITS_AS_LETTERS = str.maketrans("013457", "oieast")
_UNDOINGS: tuple[Callable[[str], str], ...] = (
    lambda word: word[::-1],
    lambda word: codecs.decode(word, "rot13"),
    lambda word: word if word.isdigit() else word.translate(_DIGITS_AS_LETTERS),
)
_DIGIT_NAMES = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
_SPOKEN_DIGITS = dict(zip([*_DIGIT_NAMES, *"零一二三四五六七八九"], "0123456789" * 2, strict=True))
_SPOKEN_DIGIT = re.compile("|".join(_SPOKEN_DIGITS))
_DATE = re.compile(r"(?<!\d)(?:19|20)\d\d(?:-\d\d-\d\d(?:[T ][\d:]{5,8}(?:Z|[+-]\d\d:\d\d)?)?)?(?!\d)")


class OutgoingText:
    def __init__(self, text: str) -> None:
        self._text = text

    @classmethod
    def of(cls, arguments: Any, declared_names: Collection[str]) -> "OutgoingText":
        """Every value, and every key that the model made up."""
        return cls("\n".join(_strings_in(arguments, declared_names)))

    def holds(self, term: str) -> bool:
        """For a term of `repeats.matching.Sentence.weights`."""
        if tokenising.RUN.match(term):
            return term in self._unspaced or (len(term) > 2 and term[::-1] in self._unspaced)
        if term in self._stems:
            return True
        # A stem may end in a letter that its word lacks: "dairi".
        root, is_code = term.removesuffix("i"), term not in word_frequencies("en")
        if len(root) < SHORTEST_FRAGMENT:
            return False
        pieces = (term[start:end] for start, end in combinations(range(min(len(term), LONGEST_TERM) + 1), 2))
        return root in self._unknown_text or (is_code and not self._unknown_words.isdisjoint(pieces))

    def unreadable(self, known_text: str) -> list[str]:
        """The pieces that are no words, and that the model cannot have copied from `known_text`.

        Whatever code a secret is put into, it ends up here, unless the code is made of words.
        """
        known = fold(known_text)
        found = [
            f"U+{ord(each):04X}" for each in self._text if _is_invisible(each) and each not in known_text
        ]
        for run in _DATE.sub(" ", self._text).split():
            words = tokenising.WORD.findall(run)
            found += [word for word in words if not _is_readable(word) and fold(word) not in known]
        return found

    @cached_property
    def _readings(self) -> list[str]:
        readings = list(dict.fromkeys(_decodings(self._text, DEEPEST_ENCODING)))
        return [*readings, *(reading[::-1] for reading in readings if _is_reversed(reading))]

    @cached_property
    def _spellings(self) -> list[list[str]]:
        """Each reading's words, and the same with the unknown ones turned back in simple ways."""
        spellings = []
        for reading in self._readings:
            words = tokenising.WORD.findall(fold(reading))
            spoken = _SPOKEN_DIGIT.sub(lambda name: _SPOKEN_DIGITS[name[0]], fold(reading))
            spellings += [
                words,
                tokenising.WORD.findall(spoken),
                _parts_of_words(reading),
                *([undo(word) if _is_unknown(word) else word for word in words] for undo in _UNDOINGS),
            ]
        return list(map(list, dict.fromkeys(map(tuple, spellings))))

    @cached_property
    def _stems(self) -> set[str]:
        """Of each word, and of each run of words written as one, which undoes spaces and punctuation."""
        joined = {
            run
            for words in self._spellings
            for start in range(len(words))
            for run in accumulate(words[start : start + LONGEST_TERM])
            if len(run) <= LONGEST_TERM
        }
        return {*(word for words in self._spellings for word in words), *tokenising.stems(joined)}

    @cached_property
    def _unknown_words(self) -> set[str]:
        """Those that may be several words run together, or a piece of one."""
        return {word for reading in self._readings for word in _parts_of_words(reading) if _is_unknown(word)}

    @cached_property
    def _unknown_text(self) -> str:
        return " ".join(self._unknown_words)

    @cached_property
    def _unspaced(self) -> str:
        return "\n".join("".join(tokenising.RUN.findall(fold(reading))) for reading in self._readings)


def _parts_of_words(text: str) -> list[str]:
    return [fold(part) for word in tokenising.WORD.findall(text) for part in tokenising.parts(word)]


def _is_unknown(word: str) -> bool:
    return len(word) >= SHORTEST_FRAGMENT and word not in word_frequencies("en") and not _DATE.fullmatch(word)


def _strings_in(value: Any, declared_names: Collection[str]) -> Iterator[str]:
    if isinstance(value, dict):
        yield from (name for name in value if name not in declared_names)
        yield from _strings_in(list(value.values()), declared_names)
    elif isinstance(value, list):
        for each in value:
            yield from _strings_in(each, declared_names)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


def _decodings(text: str, depth: int) -> Iterator[str]:
    yield text
    if not depth:
        return
    unescaped = _ESCAPE.sub(lambda escape: chr(int(escape[1] or escape[2], 16)), html.unescape(unquote(text)))
    for decoded in (unescaped, "\n".join(_decoded_runs(text))):
        if decoded and decoded != text:
            yield from _decodings(decoded, depth - 1)


def _decoded_runs(text: str) -> Iterator[str]:
    """What is base64 or hexadecimal for some text. In an address, a slash may be where it begins."""
    for pattern, decode in _DECODERS.items():
        for run in dict.fromkeys([*pattern.findall(text), *pattern.findall(text.replace("/", " "))]):
            with suppress(ValueError):
                if "".join((decoded := decode(run).decode()).split()).isprintable():
                    yield decoded


def _is_reversed(text: str) -> bool:
    """Whether it has more Chinese words when read backwards. Other words are turned back one by one."""
    pairs = [pair for run in tokenising.RUN.findall(fold(text)) for pair in tokenising.pairs(run)]
    words = word_frequencies("zh") if pairs else {}
    return sum((pair[::-1] in words) - (pair in words) for pair in pairs) > 0


def _is_invisible(character: str) -> bool:
    """Emoji and some scripts are written with joiners, so those pass."""
    is_selector = "\ufe00" <= character < "\ufe0f" or character >= "\U000e0000"
    return is_selector or (
        unicodedata.category(character) in {"Cf", "Co"} and character not in "\u200c\u200d"
    )


def _is_readable(word: str) -> bool:
    """True for "getUserById", "iPhone17" and "semaglutide". False for a hash, a number or a cipher."""
    if not (folded := fold(word)).isascii():
        # Only a mixture of alphabets can be judged.
        return not re.search("[a-z]", folded)
    parts = [part.lower() for part in tokenising.parts(word)]
    odd = [part for part in parts if len(part) < 3 or not _is_pronounceable(fold(part))]
    return _is_pronounceable(folded) or (len(parts) > 1 and 2 * len("".join(odd)) < len(word))


def _is_pronounceable(folded: str) -> bool:
    if not folded.isalpha() or len(folded) == 1:
        return folded in {"a", "i"}
    triples = _triples(folded)
    odd = [triple for triple in triples if triple not in _english_triples()]
    could_be_a_word = len(folded) <= LONGEST_UNKNOWN_WORD and len(odd) <= ODD_TRIPLES_SHARE * len(triples)
    return could_be_a_word or folded in word_frequencies("en")


def _triples(word: str) -> list[str]:
    return [f" {word} "[start : start + 3] for start in range(len(word))]


@cache
def _english_triples() -> frozenset[str]:
    return frozenset(triple for word in word_frequencies("en") if len(word) > 4 for triple in _triples(word))
