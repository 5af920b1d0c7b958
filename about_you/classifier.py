"""Judges whether a sentence says something lasting about the user, and on what topic.

Two logistic regressions vote: one on the sentence's words, at once, and one on its embedding, when that
has been made. `bench/about_you/train.py` fits both to model-written, model-labelled sentences.
"""

import re
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np

from about_you.cues import CUES
from models import Topic
from recall import tokenising
from recall.normalising import fold
from recall.postings import Array

WEIGHTS_FILE = Path(__file__).with_name("classifier.npz")
#: The order of the classes. The one after these is "nothing lasting".
TOPICS = list(Topic)
CUE_VALUE, PAIR_VALUE = 2.0, 0.7
#: In log odds. Half of the training sentences are lasting, and far fewer of those that people type.
CAUTION = 1.3
#: Words alone overrule the embedding only when they are 95% sure.
DOUBT_OF_WORDS = 10

_TOKEN = re.compile(f"[{tokenising.UNSPACED}]|[^\\W_{tokenising.UNSPACED}]+|[?,:]")
_DIGITS = re.compile(r"\d+")


class Classification(NamedTuple):
    topic: Topic
    #: The probability that the sentence is a lasting statement, on any topic.
    score: float


@dataclass(frozen=True)
class _Weights:
    rows: dict[str, int]
    of_words: Array
    #: The last row of this is the bias.
    of_vectors: Array


def features(sentence: str) -> dict[str, float]:
    """Cues, and words or Chinese characters alone and in runs. The empty feature carries the bias."""
    text = _DIGITS.sub("0", fold(sentence))
    tokens = ["^", *tokenising.stems(_TOKEN.findall(text)), "$"]
    runs = [
        " ".join(tokens[at : at + length]) for length in (1, 2, 3) for at in range(len(tokens) - length + 1)
    ]
    cues = [f"<{name}>" for name, pattern in CUES.items() if pattern.search(text)]
    # A cue means one thing in a question or about someone else, and another in a plain statement.
    pairs = [f"{one}{other}" for one, other in combinations(cues, 2)]
    unique = dict.fromkeys(runs)
    # A long sentence is not a surer one.
    return (
        {"": 1.0}
        | dict.fromkeys(unique, len(unique) ** -0.35)
        | dict.fromkeys(cues, CUE_VALUE)
        | dict.fromkeys(pairs, PAIR_VALUE)
    )


def judge(sentence: str, vector: Array | None = None) -> Classification:
    weights = _weights()
    found = {weights.rows[name]: value for name, value in features(sentence).items() if name in weights.rows}
    logits = np.array(list(found.values())) @ weights.of_words[list(found)]
    by_words = _verdict(logits)
    if vector is None:
        return by_words
    logits = (logits + vector @ weights.of_vectors[:-1] + weights.of_vectors[-1]) / 2
    logits[-1] += CAUTION
    by_both = _verdict(logits)
    # An embedding speaks for the whole sentence, and so misses what one clause says in passing.
    return by_both._replace(score=max(by_both.score, 1 - (1 - by_words.score) * DOUBT_OF_WORDS))


def _verdict(logits: Array) -> Classification:
    odds = np.exp(logits - logits.max())
    return Classification(TOPICS[odds[:-1].argmax()], float(1 - odds[-1] / odds.sum()))


@cache
def _weights() -> _Weights:
    with np.load(WEIGHTS_FILE) as stored:
        rows = {feature: row for row, feature in enumerate(stored["features"].tobytes().decode().split("\n"))}
        return _Weights(rows, stored["of_words"].astype(np.float32), stored["of_vectors"].astype(np.float32))
