"""Fits the two regressions of `about_you.classifier`, and reports on sentences that they were not fitted to.

    python -m bench.about_you.train

The sentences beside this file are model-written and model-labelled: a topic or `none`, a tab, a sentence.
"""

import tempfile
import zlib
from collections import Counter
from pathlib import Path

import numpy as np

from about_you.classifier import TOPICS, WEIGHTS_FILE, features
from config import load_settings
from local import LocalModels

CLASSES = [*TOPICS, "none"]
STEPS = 300
#: The penalties on the weights' squares, for words and for vectors.
PENALTIES = 7e-6, 1.5e-5


def main():
    lines = [
        line
        for file in sorted(Path(__file__).parent.glob("*.tsv"))
        for line in file.read_text("utf-8").splitlines()
    ]
    labels, sentences = zip(*(line.split("\t") for line in lines), strict=True)
    truth = np.array([CLASSES.index(label) for label in labels])
    counts = Counter(feature for sentence in sentences for feature in features(sentence))
    known = {
        feature: row for row, feature in enumerate(sorted(f for f, count in counts.items() if count > 1))
    }
    inputs = Words(sentences, known), Vectors(sentences)

    held_out = np.array([zlib.crc32(sentence.encode()) % 5 == 0 for sentence in sentences])
    logits = [
        each.logits(fit(each, truth, ~held_out, penalty))
        for each, penalty in zip(inputs, PENALTIES, strict=True)
    ]
    for name, scores in {"words": logits[0], "vectors": logits[1], "both": sum(logits) / 2}.items():
        kept, lasting = softmax(scores)[held_out, -1] < 0.5, truth[held_out] < len(TOPICS)
        print(f"{name}: precision {lasting[kept].mean():.1%}, recall {kept[lasting].mean():.1%}")

    everything = np.ones_like(held_out)
    weights = [
        fit(each, truth, everything, penalty).astype(np.float16)
        for each, penalty in zip(inputs, PENALTIES, strict=True)
    ]
    names = np.frombuffer("\n".join(known).encode(), np.uint8)
    np.savez_compressed(WEIGHTS_FILE, features=names, of_words=weights[0], of_vectors=weights[1])


class Words:
    """A sparse matrix, as the place and value of each entry."""

    def __init__(self, sentences, known):
        entries = [
            (number, known[feature], value)
            for number, found in enumerate(map(features, sentences))
            for feature, value in found.items()
            if feature in known
        ]
        self.rows, self.columns, self.values = map(np.array, zip(*entries, strict=True))
        self.width = len(known)

    def logits(self, weights):
        return np.stack([np.bincount(self.rows, w[self.columns] * self.values) for w in weights.T], axis=1)

    def gradient(self, errors):
        return np.stack([np.bincount(self.columns, e[self.rows] * self.values) for e in errors.T], axis=1)


class Vectors:
    def __init__(self, sentences):
        with tempfile.TemporaryDirectory() as folder:
            local_models = LocalModels(load_settings(data_dir=folder))
            list(local_models.wait_for_embedder())
            vectors = local_models.embed(sentences, urgent=True, timeout=None)
            local_models.close()
        self.matrix = np.column_stack([vectors, np.ones(len(vectors))])
        self.width = self.matrix.shape[1]

    def logits(self, weights):
        return self.matrix @ weights

    def gradient(self, errors):
        return self.matrix.T @ errors


def fit(inputs, truth, used, penalty):
    """Multinomial logistic regression, by Adam on all the used sentences at once."""
    weights = np.zeros((inputs.width, len(CLASSES)))
    mean = square = 0
    for step in range(1, STEPS + 1):
        errors = (
            (softmax(inputs.logits(weights)) - np.eye(len(CLASSES))[truth]) * used[:, np.newaxis] / used.sum()
        )
        gradient = inputs.gradient(errors) + 2 * penalty * weights
        mean, square = 0.9 * mean + 0.1 * gradient, 0.99 * square + 0.01 * gradient**2
        weights -= 0.3 * (1 - step / STEPS) * mean / (np.sqrt(square) + 1e-8)
    return weights


def softmax(logits):
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


if __name__ == "__main__":
    main()
