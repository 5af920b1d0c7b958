"""Vectors at a byte a dimension, and at a bit a dimension for a quick first look."""

import numpy as np

from local import EMBEDDING_WIDTH
from recall.postings import Array

#: A stored vector names its passage by checksum, so it cannot outlive an answer that was rewritten.
RECORD = np.dtype([("checksum", "<u4"), ("vector", "i1", (EMBEDDING_WIDTH,))])


def quantise(vectors: Array) -> Array:
    scaled: Array = np.rint(vectors * (127 / np.abs(vectors).max(axis=-1, keepdims=True)))
    return scaled.astype(np.int8)


def lengths(vectors: Array) -> Array:
    """Never zero, so that a passage with no vector yet is simply like nothing."""
    return np.asarray(np.sqrt(np.einsum("...i,...i", vectors, vectors) + 1e-9))


def unit(vectors: Array) -> Array:
    floats = vectors.astype(np.float32)
    floats /= lengths(floats)[..., np.newaxis]
    return floats


def signs(vectors: Array) -> Array:
    """A column of 64-bit words for each vector."""
    return np.ascontiguousarray(np.packbits(vectors > 0, axis=1).view(np.uint64).T)


def sign_similarity(columns: Array, query: Array) -> Array:
    """From -1 to 1 for each column of `signs`. It orders vectors much as their cosine does."""
    differing: Array = np.bitwise_count(columns ^ signs(query[np.newaxis])).sum(axis=0, dtype=np.uint16)
    return 1 - differing.astype(np.float32) * (2 / EMBEDDING_WIDTH)


def rough_cosines(columns: Array, query: Array) -> Array:
    """The share of signs in which two vectors differ is, on average, their angle over pi."""
    return np.sin(sign_similarity(columns, query) * np.float32(np.pi / 2))


def highest(scores: Array, count: int) -> Array:
    """The places of so many of the highest scores, in the order of their places."""
    if len(scores) <= count:
        return np.arange(len(scores))
    # A sample gives a floor that at least so many reach, and spares partitioning all the rest.
    sample = scores[:: max(len(scores) // (40 * count), 1)]
    places = np.flatnonzero(scores >= np.partition(sample, -count)[-count])
    return np.sort(places[np.argpartition(scores[places], -count)[-count:]])
