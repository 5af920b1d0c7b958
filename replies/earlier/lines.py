"""Old turns as the model reads them. Text is kept as UTF-8, because the budget counts bytes."""

from dataclasses import dataclass, field
from datetime import tzinfo
from typing import Self

import prompt_tags
from memory import Question

USER, AI = b"User: ", b"AI: "
OMITTED = "[…omitted…]"

_OMITTED_MIDDLE, _OMITTED_END = f" {OMITTED} ".encode(), f" {OMITTED}\n".encode()
# A cut inside a word or a number would leave a different one.
_WORD_CHARACTERS = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.,"
_LONGEST_WORD = 24


@dataclass(slots=True)
class Line:
    """A question or an answer, from its label to its last newline. One with no text is false."""

    text: bytes = b""
    is_whole: bool = True
    #: Filled in by `relevance` when it is first needed.
    keyword_hashes: bytes | None = field(default=None, compare=False)

    @classmethod
    def of(cls, label: bytes, said: str) -> Self:
        # Only our own labels start a line, and only our own delimiters have their bracket.
        return cls(label + "\n ".join(prompt_tags.escape(said).splitlines()).encode() + b"\n")

    def __len__(self) -> int:
        return len(self.text)

    def ends(self, most_bytes: int) -> "Line":
        """Without its middle, if it is longer than this."""
        if len(self.text) <= most_bytes:
            return self
        half = (most_bytes - len(_OMITTED_MIDDLE)) // 2
        return Line(_head(self.text, half) + _OMITTED_MIDDLE + _tail(self.text, half), is_whole=False)

    def opening(self, most_bytes: int) -> "Line":
        if len(self.text) <= most_bytes:
            return self
        return Line(_head(self.text, most_bytes - len(_OMITTED_END)) + _OMITTED_END, is_whole=False)

    def starting_at(self, start: int, most_bytes: int) -> "Line":
        """An answer's text from this byte on."""
        rest = AI + _OMITTED_MIDDLE.lstrip() + _tail(self.text, len(self.text) - start)
        return (Line(rest, is_whole=False) if start else self).opening(most_bytes)


def _head(text: bytes, size: int) -> bytes:
    head = text[:size].decode(errors="ignore").encode()
    return head[:-_LONGEST_WORD] + head[-_LONGEST_WORD:].rstrip(_WORD_CHARACTERS)


def _tail(text: bytes, size: int) -> bytes:
    tail = text[-size:].decode(errors="ignore").encode()
    return tail[:_LONGEST_WORD].lstrip(_WORD_CHARACTERS) + tail[_LONGEST_WORD:]


@dataclass(frozen=True, slots=True)
class OldTurn:
    id: int
    parent_id: int | None
    provider: str | None
    #: The line that gives its date.
    heading: bytes
    question: Line
    answer: Line
    size: int

    @classmethod
    def of(cls, question: Question, answer: str, zone: tzinfo) -> Self:
        heading = f"[{question.asked_at.astimezone(zone).date()}]\n".encode()
        asked, answered = Line.of(USER, question.text), Line.of(AI, answer) if answer else Line()
        size = len(asked) + len(answered)
        return cls(question.turn_id, question.parent_id, question.provider, heading, asked, answered, size)

    def with_lines(self, question: Line, answer: Line) -> Self:
        size = len(question.text) + len(answer.text)
        return type(self)(self.id, self.parent_id, self.provider, self.heading, question, answer, size)

    def cut(self, question_bytes: int, answer_bytes: int) -> Self:
        """With its question cut to its ends and its answer to its opening. For 0, the answer is left out."""
        if len(self.question.text) <= question_bytes and len(self.answer.text) <= answer_bytes:
            return self
        answer = self.answer.opening(answer_bytes) if answer_bytes else Line(is_whole=not self.answer)
        return self.with_lines(self.question.ends(question_bytes), answer)

    @property
    def is_whole(self) -> bool:
        return self.question.is_whole and self.answer.is_whole
