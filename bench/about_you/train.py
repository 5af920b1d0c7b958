"""Fits the two models of `about_you.classifier`, and reports on sentences that they were not fitted to.

    python -m bench.about_you.train

The sentences beside this file are model-written and model-labelled: a class, a tab, a sentence.
"""

import random
import tempfile
import zlib
from collections import Counter
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from about_you import classifier
from about_you.classifier import CLASSES, TOPICS, WEIGHTS_FILE, features, layer
from config import load_settings
from local import LocalModels

#: For words: the steps, the penalty on the weights' squares, and the run-on sentences made in each language.
STEPS, PENALTY, RUN_ONS = 150, 3e-6, 4000
#: A feature whose weights all lie this close together is dropped, to keep the file small.
LEAST_SPREAD = 0.3
#: For vectors. Their values are scaled up while fitting, to suit the size of the first weights.
HIDDEN, EPOCHS, BATCH, SCALE = 256, 20, 128, 12
INPUT_DROPOUT, HIDDEN_DROPOUT = 0.2, 0.5


class Example(NamedTuple):
    label: str
    sentence: str
    file: str


def main():
    examples = [
        Example(*line.split("\t"), file.stem)
        for file in sorted(Path(__file__).parent.glob("*.tsv"))
        for line in file.read_text("utf-8").splitlines()
    ]
    vectors = embedded([each.sentence for each in examples])
    report(examples, vectors)
    known, of_words = fit_words(examples)
    hidden, output = fit_vectors(vectors, one_hot(examples))
    weights = {"of_words": of_words, "hidden_layer": hidden, "output_layer": output}
    np.savez_compressed(
        WEIGHTS_FILE,
        features=np.frombuffer("\n".join(known).encode(), np.uint8),
        **{name: array.astype(np.float16) for name, array in weights.items()},
    )


def report(examples, vectors):
    held_out = np.array([zlib.crc32(each.sentence.encode()) % 5 == 0 for each in examples])
    used, unseen = ([examples[at] for at in np.flatnonzero(part)] for part in (~held_out, held_out))
    known, of_words = fit_words(used)
    hidden, output = fit_vectors(vectors[~held_out], one_hot(used))
    by_words = Words([features(each.sentence) for each in unseen], known).logits(of_words)
    by_meaning = layer(layer(vectors[held_out], hidden).clip(0), output)
    for kind, columns, share in [
        ("Statements", slice(len(TOPICS)), classifier.SHARE_FOR_STATEMENTS),
        ("Questions about memory", slice(len(TOPICS), -1), classifier.SHARE_FOR_QUESTIONS),
    ]:
        by_both = by_words + share * (by_meaning - by_words)
        truth = one_hot(unseen)[:, columns].any(axis=1)
        for name, logits in {"words": by_words, "vectors": by_meaning, "both": by_both}.items():
            found = softmax(logits)[:, columns].sum(axis=1) >= 0.5
            print(f"{kind}, by {name}: precision {truth[found].mean():.1%}, recall {found[truth].mean():.1%}")


def embedded(sentences):
    with tempfile.TemporaryDirectory() as folder:
        local_models = LocalModels(load_settings(data_dir=folder))
        list(local_models.wait_for_embedder())
        vectors = local_models.embed(sentences, urgent=True, timeout=None)
        local_models.close()
    return vectors


def run_ons(examples):
    """Casual sentences joined to ones that tell nothing, since a fact is no less one for being buried."""
    chance = random.Random(0)
    for language, comma in {"en": ", ", "zh": "，"}.items():
        casual = [each for each in examples if each.file in (f"casual_{language}", f"passing_{language}")]
        empty = [each.sentence for each in casual if each.label == "none"]
        for example in chance.choices(casual, k=RUN_ONS):
            clauses = chance.sample([example.sentence, chance.choice(empty)], 2)
            yield example._replace(sentence=comma.join(clauses))


def fit_words(examples):
    """The row of each feature that matters, and a multinomial logistic regression's weights."""
    examples = [*examples, *run_ons(examples)]
    found = [features(each.sentence) for each in examples]
    counts = Counter(feature for of_sentence in found for feature in of_sentence)
    known = {feature: row for row, feature in enumerate(sorted(f for f in counts if counts[f] > 1))}
    inputs, truth = Words(found, known), one_hot(examples)

    def gradients(weights):
        errors = (softmax(inputs.logits(weights)) - truth) / len(truth)
        return [inputs.gradient(errors) + 2 * PENALTY * weights]

    [weights] = adam([np.zeros((len(known), len(CLASSES)))], gradients, STEPS, rate=0.3)
    telling = np.ptp(weights, axis=1) >= LEAST_SPREAD
    return {feature: row for row, feature in enumerate(compress(known, telling))}, weights[telling]


class Words:
    """A sparse matrix, as the place and value of each entry."""

    def __init__(self, found, known):
        entries = [
            (number, known[feature], value)
            for number, of_sentence in enumerate(found)
            for feature, value in of_sentence.items()
            if feature in known
        ]
        self.rows, self.columns, self.values = map(np.array, zip(*entries, strict=True))

    def logits(self, weights):
        return np.stack([np.bincount(self.rows, w[self.columns] * self.values) for w in weights.T], axis=1)

    def gradient(self, errors):
        return np.stack([np.bincount(self.columns, e[self.rows] * self.values) for e in errors.T], axis=1)


def fit_vectors(vectors, truth):
    """The hidden layer and the output layer."""
    chance = np.random.default_rng(0)

    def dropout(width, share):
        return (chance.random((BATCH, width)) > share) / (1 - share)

    def gradients(hidden, output):
        batch = chance.integers(len(vectors), size=BATCH)
        inputs = SCALE * vectors[batch] * dropout(vectors.shape[1], INPUT_DROPOUT)
        sums = layer(inputs, hidden)
        gates = (sums > 0) * dropout(HIDDEN, HIDDEN_DROPOUT)
        errors = (softmax(layer(sums * gates, output)) - truth[batch]) / BATCH
        return [layer_gradient(inputs, errors @ output[:-1].T * gates), layer_gradient(sums * gates, errors)]

    shapes = (vectors.shape[1] + 1, HIDDEN), (HIDDEN + 1, len(CLASSES))
    first = [chance.normal(0, 0.05, shape) for shape in shapes]
    hidden, output = adam(first, gradients, EPOCHS * len(vectors) // BATCH, rate=0.003)
    hidden[:-1] *= SCALE
    return hidden, output


def layer_gradient(inputs, errors):
    return np.vstack([inputs.T @ errors, errors.sum(axis=0)])


def adam(arrays, gradients, steps, rate):
    means, squares = [0] * len(arrays), [0] * len(arrays)
    for step in range(steps):
        for at, gradient in enumerate(gradients(*arrays)):
            means[at] = 0.9 * means[at] + 0.1 * gradient
            squares[at] = 0.99 * squares[at] + 0.01 * gradient**2
            arrays[at] -= rate * (1 - step / steps) * means[at] / (np.sqrt(squares[at]) + 1e-8)
    return arrays


def one_hot(examples):
    return np.eye(len(CLASSES))[[CLASSES.index(each.label) for each in examples]]


def softmax(logits):
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


if __name__ == "__main__":
    main()
