"""An answer that is being written: the stream's fragments, joined into parts."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from database import whole_characters
from parts import Part, Signature, Text, Thought, text_of
from providers.base import Fault, ProviderError

# At four bytes for each of the first and twelve, in JSON, for the second, a row still fits in a MySQL packet.
ANSWER_CHARACTERS = 2_000_000
REASONING_CHARACTERS = 300_000


class Revision(NamedTuple):
    """Each is raised by every change to that side of an answer."""

    text: int = 0
    reasoning: int = 0


@dataclass
class _OpenPart:
    kind: type[Text] | type[Thought]
    fragments: list[str]
    signature: Signature | None = None


class Answer:
    """One thread writes, and any may read."""

    def __init__(self, earlier: Iterable[Part] = ()) -> None:
        #: What the turn held before it was continued.
        self._earlier = tuple(earlier)
        self._earlier_text = text_of(self._earlier)
        self.revision = Revision()
        self._begin()

    @property
    def text(self) -> str:
        written = ("".join(part.fragments) for part in self._written if part.kind is Text)
        return self._earlier_text + "".join(written)

    @property
    def parts(self) -> tuple[Part, ...]:
        written = (part.kind("".join(part.fragments), part.signature) for part in self._written)
        return (*self._earlier, *written)

    def add(self, fragment: Text | Thought) -> None:
        """Too much text raises `ProviderError`. Too much reasoning is only left out."""
        text, signature = whole_characters(fragment.text), fragment.signature
        if isinstance(fragment, Thought):
            text = text[: self._reasoning_room]
        elif self.length + len(text) > ANSWER_CHARACTERS:
            raise ProviderError(Fault.TOKEN_LIMIT)
        if signature and _reasoning_size(fragment) > self._reasoning_room:
            signature = None
        if text or signature:
            self._append(type(fragment)(text, signature))

    def take_back(self) -> str:
        """Remove all that was added since the reply began, and return its text."""
        text = self.text[len(self._earlier_text) :]
        if self._written:
            self._begin()
            self.revision = Revision(self.revision.text + 1, self.revision.reasoning + 1)
        return text

    def _begin(self) -> None:
        self._written: list[_OpenPart] = []
        #: Of the text.
        self.length = len(self._earlier_text)
        self._reasoning_room = max(REASONING_CHARACTERS - sum(map(_reasoning_size, self._earlier)), 0)

    def _append(self, fragment: Text | Thought) -> None:
        last = self._written[-1] if self._written else None
        # A stream ends a part with its signature.
        if last is None or last.kind is not type(fragment) or last.signature:
            self._written.append(last := _OpenPart(type(fragment), []))
        last.fragments.append(fragment.text)
        last.signature = fragment.signature
        text, reasoning = len(text_of([fragment])), _reasoning_size(fragment)
        self.length += text
        self._reasoning_room -= reasoning
        self.revision = Revision(self.revision.text + bool(text), self.revision.reasoning + bool(reasoning))


def _reasoning_size(part: Part) -> int:
    signature = part.signature if isinstance(part, Text | Thought) else None
    return (len(part.text) if isinstance(part, Thought) else 0) + (len(signature.value) if signature else 0)
