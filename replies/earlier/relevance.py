"""How well each old turn matches a message, by BM25. It needs no index, so it serves private chats too."""

import zlib
from array import array
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from background import off_loop_if
from recall import tokenising
from replies.earlier.lines import Line, OldTurn

if TYPE_CHECKING:
    from recall.postings import Array

MOST_KEYWORDS = 200
#: How much a text's length counts against it: BM25's b.
LENGTH_WEIGHT = 0.75
#: What a keyword counts for in a question's score when only its answer has it, and the other way round.
OTHER_SIDE = 0.5
#: An answer is called for only by as much as one keyword that so few of the turns have.
RARE_SHARE = 0.15
PASSAGE_BYTES = 500
QUICKLY_READ_BYTES = 10_000


class Scores(NamedTuple):
    """One for each turn. An answer that the message does not call for has 0."""

    questions: Sequence[float]
    answers: Sequence[float]


def score(turns: Sequence[OldTurn], keywords: Mapping[str, float]) -> Scores:
    if not keywords:
        return Scores([0] * len(turns), [0] * len(turns))
    import numpy as np

    lines = [turn.question for turn in turns] + [turn.answer for turn in turns]
    if unread := [line for line in lines if line.keyword_hashes is None]:
        off_loop_if(sum(map(len, unread)) > QUICKLY_READ_BYTES, _hash_keywords, unread)
    by_weight = sorted(keywords, key=keywords.__getitem__, reverse=True)[:MOST_KEYWORDS]
    wanted = sorted(by_weight, key=_hash)
    asked, answered = np.split(_matches(lines, np.array(list(map(_hash, wanted)), np.uint32)), 2)

    def idf(holders: "Array | float") -> "Array":
        return np.asarray(np.log1p((len(turns) - holders + 0.5) / (holders + 0.5)))

    rarity = idf((asked + answered > 0).sum(axis=0))
    weights = rarity * [keywords[keyword] * tokenising.word_fraction(keyword) for keyword in wanted]
    questions = np.vecdot(np.maximum(asked, OTHER_SIDE * answered), weights)
    answers = np.vecdot(np.maximum(answered, OTHER_SIDE * asked), weights)
    is_called_for = np.vecdot(asked + answered > 0, weights) >= 0.99 * idf(max(RARE_SHARE * len(turns), 1))
    return Scores(questions.tolist(), (answers * is_called_for).tolist())


def best_part(answer: Line, keywords: Mapping[str, float], most_bytes: int) -> Line:
    """The part of an answer around the passage that matches best."""
    starts = range(0, len(answer), PASSAGE_BYTES // 2)
    found = [keywords.keys() & _keywords(answer.text[start : start + PASSAGE_BYTES]) for start in starts]
    weights = {word: keywords[word] / sum(word in each for each in found) for word in set().union(*found)}
    _, start = min((-sum(map(weights.__getitem__, each)), at) for each, at in zip(found, starts, strict=True))
    return answer.starting_at(max(start - max(most_bytes - PASSAGE_BYTES, 0) // 3, 0), most_bytes)


def _matches(lines: Sequence[Line], wanted: "Array") -> "Array":
    """A row for each line and a column for each of the sorted hashes: 0, or more for a shorter line."""
    import numpy as np

    hashes = [line.keyword_hashes or b"" for line in lines]
    counts = np.fromiter(map(len, hashes), np.int64) // 4
    joined = np.frombuffer(b"".join(hashes), np.uint32)
    found = np.flatnonzero(np.isin(joined, wanted))
    rows = counts.cumsum().searchsorted(found, side="right")
    usual = np.repeat([max(half.mean(), 1) for half in np.split(counts, 2)], len(lines) // 2)
    table = np.zeros((len(lines), len(wanted)), np.float32)
    table[rows, wanted.searchsorted(joined[found])] = 1 / (1 + LENGTH_WEIGHT * (counts / usual - 1))[rows]
    return table


def _hash_keywords(lines: Sequence[Line]) -> None:
    for line in lines:
        line.keyword_hashes = array("I", map(_hash, _keywords(line.text.partition(b" ")[2]))).tobytes()


def _keywords(text: bytes) -> list[str]:
    # Repeats go first, which is most of the words and much the cheapest step.
    return tokenising.keywords(b" ".join(set(text.split())).decode(errors="ignore"))


def _hash(keyword: str) -> int:
    return zlib.crc32(keyword.encode())
