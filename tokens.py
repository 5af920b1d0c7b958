"""Estimates of what a model will count as tokens, made without its tokenizer."""

import string
from collections.abc import Sequence
from dataclasses import dataclass

SAMPLE_SLICES, SLICE_CHARACTERS = 32, 1000

_KINDS = {
    **dict.fromkeys(range(128), "."),
    **dict.fromkeys(string.ascii_lowercase.encode(), "a"),
    **dict.fromkeys(string.ascii_uppercase.encode(), "A"),
    **dict.fromkeys(string.digits.encode(), "0"),
    **dict.fromkeys(b"\r\n\t", "\n"),
    **dict.fromkeys(b" ", " "),
}
_KIND_OF_BYTE = "".join(_KINDS.get(byte, "x") for byte in range(256)).encode()
#: Tokens for each occurrence, in text whose every byte has been replaced by its kind.
_WEIGHTS = {
    b"a": 0.25,
    b"A": 0.6,
    b".": 0.7,
    b"\n": 1.0,
    b" ": 0.04,
    # Many models give every digit a token, and another to the space before a number.
    b"0": 1.0,
    b" 0": 1.0,
    # Identifiers, hashes and base64 break into many short pieces.
    b"aA": 0.9,
    b"0a": 0.9,
    b"a" * 14: 4.0,
}


@dataclass(frozen=True, slots=True)
class Tokens:
    """An estimate in three parts, because models differ far more on some than on others."""

    ascii: float = 0
    #: One for a Chinese character. A tokenizer made for Chinese needs 0.6, and one made for English up to 3.
    non_ascii: float = 0
    #: Images and the pages of PDFs.
    media: float = 0

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(self.ascii + other.ascii, self.non_ascii + other.non_ascii, self.media + other.media)

    def __mul__(self, times: float) -> "Tokens":
        return Tokens(self.ascii * times, self.non_ascii * times, self.media * times)

    @staticmethod
    def sum(sizes: Sequence["Tokens"]) -> "Tokens":
        """Quicker than adding them one by one, which matters in a chat of thousands of turns."""
        return Tokens(
            sum(size.ascii for size in sizes),
            sum(size.non_ascii for size in sizes),
            sum(size.media for size in sizes),
        )

    @property
    def total(self) -> float:
        return self.ascii + self.non_ascii + self.media


#: What marks where a message begins and ends.
MESSAGE = Tokens(ascii=6)
#: The words around a file's name and content.
FILE_LABEL = Tokens(ascii=20)
# Gemini 3's figures. Ollama allows 768 for an image.
IMAGE = Tokens(media=1120)
PDF_PAGE = Tokens(media=560)


def estimate(text: str) -> Tokens:
    """A long text is judged by slices from all over it, so the time taken has a limit."""
    if len(text) > SAMPLE_SLICES * SLICE_CHARACTERS:
        starts = (len(text) * number // SAMPLE_SLICES for number in range(SAMPLE_SLICES))
        sample = "".join(text[start : start + SLICE_CHARACTERS] for start in starts)
        return estimate(sample) * (len(text) / len(sample))
    kinds = text.encode().translate(_KIND_OF_BYTE)
    return Tokens(sum(kinds.count(run) * weight for run, weight in _WEIGHTS.items()), kinds.count(b"x") / 3)
