"""Judges whether a sentence says something lasting about the user, or asks what is remembered.

Two models vote: a logistic regression on the sentence's words, at once, and a network with one hidden layer
on its embedding, when that has been made. `bench/about_you/train.py` fits both to model-written,
model-labelled sentences.
"""

import re
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from about_you.cues import CUES
from about_you.memory_questions import MemoryQuestion
from models import Topic
from recall import tokenising
from recall.normalising import fold
from recall.postings import Array

WEIGHTS_FILE = Path(__file__).with_name("classifier.npz")
TOPICS = list(Topic)
#: In the order of the weights' columns.
CLASSES = [*TOPICS, *MemoryQuestion, "none"]
CUE_VALUE, PAIR_VALUE = 2.0, 0.7
#: The embedding's share of the vote. It tells what a sentence means, and words tell better whom it is about.
SHARE_FOR_STATEMENTS, SHARE_FOR_QUESTIONS = 0.35, 0.6
#: In log odds. Half of the training sentences are lasting, and far fewer of those that people type.
CAUTION = 1.5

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
    #: The last row of each layer is its bias.
    hidden_layer: Array
    output_layer: Array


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
    odds = _odds(sentence, vector, SHARE_FOR_STATEMENTS)
    if vector is not None:
        odds[len(TOPICS) :] *= np.exp(CAUTION)
    lasting = odds[: len(TOPICS)]
    return Classification(TOPICS[lasting.argmax()], float(lasting.sum() / odds.sum()))


def likeliest_question(message: str, vector: Array | None = None) -> tuple[MemoryQuestion, float]:
    """With the probability that the message asks any of them."""
    odds = _odds(message, vector, SHARE_FOR_QUESTIONS)
    asking = odds[len(TOPICS) : -1]
    return list(MemoryQuestion)[asking.argmax()], float(asking.sum() / odds.sum())


def layer(inputs: Array, weights: Array) -> Array:
    outputs: Array = inputs @ weights[:-1] + weights[-1]
    return outputs


def _odds(sentence: str, vector: Array | None, vector_share: float) -> Array:
    """For each of `CLASSES`, against the likeliest."""
    weights, logits = _weights(), _by_words(sentence)
    if vector is not None:
        by_meaning = layer(layer(vector, weights.hidden_layer).clip(0), weights.output_layer)
        logits = logits + vector_share * (by_meaning - logits)
    odds: Array = np.exp(logits - logits.max())
    return odds


# A message is judged several times within moments. Its hash is the key, so that no text is kept.
@cached(LRUCache(1000), key=hash, lock=Lock())
def _by_words(sentence: str) -> Array:
    weights = _weights()
    found = {weights.rows[name]: value for name, value in features(sentence).items() if name in weights.rows}
    logits: Array = np.array(list(found.values())) @ weights.of_words[list(found)]
    return logits


@cache
def _weights() -> _Weights:
    with np.load(WEIGHTS_FILE) as stored:
        rows = {feature: row for row, feature in enumerate(stored["features"].tobytes().decode().split("\n"))}
        arrays = (stored[name].astype(np.float32) for name in ("of_words", "hidden_layer", "output_layer"))
        return _Weights(rows, *arrays)
