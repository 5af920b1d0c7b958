"""An answer that is being written: the stream's fragments, joined into parts."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from database import whole_characters
from parts import Part, Signature, Text, Thought, text_of
from providers.base import Fault, ProviderError

# At four bytes for each of the first and twelve, in JSON, for the second, a row still fits in a MySQL packet.
ANSWER_CHARACTERS = 2_000_000
REASONING_CHARACTERS = 300_000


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
        self._written: list[_OpenPart] = []
        self._reasoning_room = REASONING_CHARACTERS - sum(map(_reasoning_size, self._earlier))
        #: Of the text.
        self.length = len(self._earlier_text)
        #: Raised by every change.
        self.revision = 0

    @property
    def text(self) -> str:
        return self._earlier_text + "".join("".join(p.fragments) for p in self._written if p.kind is Text)

    @property
    def parts(self) -> tuple[Part, ...]:
        written = (part.kind("".join(part.fragments), part.signature) for part in self._written)
        return (*self._earlier, *written)

    def add(self, fragment: Text | Thought) -> None:
        """Too much text raises `ProviderError`. Too much reasoning is only left out."""
        if isinstance(fragment, Thought):
            fragment = replace(fragment, text=fragment.text[: max(self._reasoning_room, 0)])
        elif self.length + len(fragment.text) > ANSWER_CHARACTERS:
            raise ProviderError(Fault.TOKEN_LIMIT)
        if _reasoning_size(fragment) > self._reasoning_room:
            fragment = replace(fragment, signature=None)
        if not (fragment.text or fragment.signature):
            return
        last = self._written[-1] if self._written else None
        # A signature ends its part.
        if last is None or last.kind is not type(fragment) or last.signature:
            self._written.append(last := _OpenPart(type(fragment), []))
        last.fragments.append(whole_characters(fragment.text))
        last.signature = fragment.signature
        self._reasoning_room -= _reasoning_size(fragment)
        self.length += len(last.fragments[-1]) if last.kind is Text else 0
        self.revision += 1

    def take_back(self) -> str:
        """Remove all that was added since the reply began, and return its text."""
        text = self.text[len(self._earlier_text) :]
        self._written, self.length = [], len(self._earlier_text)
        self._reasoning_room = REASONING_CHARACTERS - sum(map(_reasoning_size, self._earlier))
        self.revision += 1
        return text


def _reasoning_size(part: Part) -> int:
    signature = part.signature if isinstance(part, Text | Thought) else None
    return (len(part.text) if isinstance(part, Thought) else 0) + (len(signature.value) if signature else 0)
