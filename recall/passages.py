"""Cuts text into passages small enough to quote, and gives each a score that needs no query."""

import math
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from documents.texts import SECTION_BREAK
from recall.indexed_turns import IndexedTurn, PassageKind

MOST_BYTES = 900
#: The head of a text is always indexed. The rest is its tail, which `Index` may leave out.
HEAD_CHARACTERS = 50_000

# Embedding is the costliest part of a turn, so only openings get vectors, and answers the least:
# so many passages of each text, and so many bytes of each passage.
EMBEDDED_PASSAGES = {
    PassageKind.QUESTION: 4,
    PassageKind.DOCUMENT: 4,
    PassageKind.ANSWER: 1,
    PassageKind.TITLE: 1,
}
EMBEDDED_BYTES, EMBEDDED_BYTES_OF_ANSWER = 400, 200

# Where to cut, best first: between paragraphs, lines, sentences, clauses and words.
_BREAKS = [
    re.compile(f"(?s).*{mark}")
    for mark in (r"\n[^\S\n]*\n", r"\n", r"(?:[.!?]\s|[。！？])", r"(?:[,;]\s|[，；、])", r"\s")
]
# Patterns that begin with a literal space are searched several times faster than with `\b`.
_SELF = re.compile(r" (?:i|my|me|we|our)\b")
_NEWS = re.compile(r" (?:yesterday|today|tomorrow|last|next|ago|recently|just)\b")
_CHINESE_NEWS = ("今天", "昨天", "明天", "刚", "最近", "上周", "下周")
_NAME = re.compile(r" [A-Z](?<=[a-z] .)[a-z]")
_NUMBER_OR_TITLE = re.compile("[0-9《]")


class Passage(NamedTuple):
    kind: PassageKind
    attachment_id: int
    start: int
    text: str
    #: The next character, where the cut falls inside a word.
    next_character: str
    embedded: bool
    #: A file is found by its name too, through its first passage.
    file_name: str = ""

    @property
    def asks(self) -> bool:
        return "?" in self.text or "？" in self.text

    @property
    def prior(self) -> float:
        """How likely this is to be wanted again, in log odds. People mostly ask about their own news."""
        lowered = f" {self.text.lower()}"
        return (
            0.5 * math.log1p(min(len(_SELF.findall(lowered)) + lowered.count("我"), 4))
            + 0.5 * bool(_NEWS.search(lowered) or any(map(lowered.__contains__, _CHINESE_NEWS)))
            + 0.25 * bool(_NUMBER_OR_TITLE.search(self.text) or _NAME.search(self.text))
            + 0.25 * (self.kind is PassageKind.QUESTION)
            - 0.25 * lowered.rstrip().endswith(("?", "？"))
        )


#: Passages, each with the entry that it is from.
Batch = list[tuple[IndexedTurn, Passage]]


def passages_of(
    entry: IndexedTurn, wants_tail: Callable[[IndexedTurn], bool] = lambda _: False
) -> Iterator[Passage]:
    """Only the head of each text, unless more is asked for."""
    for kind, attachment_id, text in entry.texts():
        document = entry.document(attachment_id) if attachment_id else None
        for number, (start, end) in enumerate(spans(text)):
            if start >= HEAD_CHARACTERS and not wants_tail(entry):
                break
            next_character = text[end : end + 1] if text[end - 1].isalnum() else ""
            embedded = number < EMBEDDED_PASSAGES[kind]
            file_name = document.name if document and not number else ""
            yield Passage(kind, attachment_id, start, text[start:end], next_character, embedded, file_name)


def openings_of(entry: IndexedTurn, most: int) -> dict[int, str]:
    """What is embedded of the entry, by the checksum of each passage."""
    found = {}
    for kind, _, text in entry.texts():
        most_bytes = EMBEDDED_BYTES_OF_ANSWER if kind is PassageKind.ANSWER else EMBEDDED_BYTES
        for start, end in islice(spans(text), EMBEDDED_PASSAGES[kind]):
            if start < HEAD_CHARACTERS:
                found[checksum(text[start:end])] = clip(text[start:end], most_bytes)
    return dict(islice(found.items(), most))


def batches(
    entries: Iterable[IndexedTurn], most_bytes: int, wants_tail: Callable[[IndexedTurn], bool]
) -> Iterator[Batch]:
    """The entries' passages, about so many bytes at a time. A long text runs over several batches."""
    batch, size = [], 0
    for entry in entries:
        for passage in passages_of(entry, wants_tail):
            batch.append((entry, passage))
            size += len(passage.text.encode())
            if size >= most_bytes:
                yield batch
                batch, size = [], 0
    if batch:
        yield batch


def spans(text: str) -> Iterator[tuple[int, int]]:
    """Each passage's start and end. Together they cover all but blank space, and none spans two pages."""
    start = 0
    while start < len(text):
        room = clip(text[start : start + MOST_BYTES], MOST_BYTES)
        room, page_break, _ = room.partition(SECTION_BREAK)
        end = start + (len(room) if page_break or start + len(room) == len(text) else _cut(room))
        if text[start:end].strip():
            yield start, end
        start = end + len(page_break)


def clip(text: str, most_bytes: int) -> str:
    return text.encode()[:most_bytes].decode(errors="ignore")


def checksum(text: str) -> int:
    return zlib.crc32(text.encode())


def _cut(room: str) -> int:
    cuts = (pattern.match(room, len(room) // 2) for pattern in _BREAKS)
    return next((cut.end() for cut in cuts if cut), len(room))
