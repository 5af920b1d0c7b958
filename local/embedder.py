"""Turns text into vectors that lie close together when the meaning does, in any language."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sentencepiece import SentencePieceProcessor

from local.runtime import Floats, LoadedModel

MAX_TOKENS = 128  # What the model was trained on.
MAX_CHARACTERS = 16 * MAX_TOKENS  # No token is longer than 16 characters.
#: Each run reads all the weights, which costs as much as a dozen tokens. Larger runs gain nothing more.
TOKENS_PER_RUN = 256
START, END, UNKNOWN = 0, 2, 3


class Embedder:
    """The embedding model, loaded. Several threads may share it."""

    def __init__(self, folder: Path) -> None:
        self._pieces = SentencePieceProcessor(model_file=str(folder / "sentencepiece.bpe.model"))
        self._network = LoadedModel(folder, threads=1)

    def embed(self, texts: Sequence[str], threads: int = 1) -> Iterator[tuple[list[int], Floats]]:
        """A unit vector for the first 128 tokens of each text: a few at a time, with their texts' places.

        Texts that run together are rounded on one scale, so a vector varies with its neighbours, by about
        as much as 8-bit arithmetic makes it vary from the published model's.
        """
        tokens = [self._tokens(text) for text in texts]

        def run(places: list[int]) -> tuple[list[int], Floats]:
            return places, self._network.run([tokens[place] for place in places])

        if threads == 1:
            yield from map(run, _runs(tokens))
        else:
            with ThreadPoolExecutor(threads) as pool:
                yield from pool.map(run, _runs(tokens))

    def _tokens(self, text: str) -> list[int]:
        pieces = self._pieces.encode(text[:MAX_CHARACTERS].encode(errors="replace"))
        # The model numbers its tokens one higher than SentencePiece, which has unknown as 0.
        return [START, *(piece + 1 if piece else UNKNOWN for piece in pieces[: MAX_TOKENS - 2]), END]


def _runs(tokens: list[list[int]]) -> Iterator[list[int]]:
    """The places of texts that have the same length, since the graph has no mask for padding."""
    by_length = defaultdict(list)
    for place, of_text in enumerate(tokens):
        by_length[len(of_text)].append(place)
    for length, places in sorted(by_length.items(), reverse=True):
        runs = math.ceil(len(places) * length / TOKENS_PER_RUN)
        yield from (places[first::runs] for first in range(runs))
