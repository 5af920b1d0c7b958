"""Turns text into vectors that lie close together when the meaning does, in any language."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sentencepiece import SentencePieceProcessor

from local.runtime import Floats, LoadedModel

MAX_TOKENS = 128  # What the model was trained on.
MAX_CHARACTERS = 16 * MAX_TOKENS  # No token is longer than 16 characters.
START, END, UNKNOWN = 0, 2, 3


class Embedder:
    """The embedding model, loaded. It works on the calling thread, and several may share it."""

    def __init__(self, folder: Path) -> None:
        self._pieces = SentencePieceProcessor(model_file=str(folder / "sentencepiece.bpe.model"))
        self._network = LoadedModel(folder, threads=1)

    def embed(self, texts: Sequence[str]) -> Floats:
        """A unit vector for the first 128 tokens of each text."""
        # One text at a time needs no padding, and no vector depends on its neighbours.
        return np.array([self._network.run(self._tokens(text)) for text in texts])

    def _tokens(self, text: str) -> list[int]:
        pieces = self._pieces.encode(text[:MAX_CHARACTERS].encode(errors="replace"))
        # The model numbers its tokens one higher than SentencePiece, which has unknown as 0.
        return [START, *(piece + 1 if piece else UNKNOWN for piece in pieces[: MAX_TOKENS - 2]), END]
