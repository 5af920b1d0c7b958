"""An answer that is being written: the stream's fragments, joined into parts."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from database import whole_characters
from parts import Code, CodeOutput, Part, Signature, Text, Thought, ToolCall, text_of
from providers.base import Fault, ProviderError
from replies import steps

# At four bytes for each of the first and twelve, in JSON, for the others and for the results of calls, a row
# still fits in a MySQL packet.
ANSWER_CHARACTERS = 2_000_000
REASONING_CHARACTERS = 300_000
CALL_AND_CODE_CHARACTERS = 100_000


class ChangeCounts(NamedTuple):
    """Each is raised by every change to that side of an answer."""

    text: int = 0
    other_parts: int = 0


@dataclass
class _OpenPart:
    kind: type[Text] | type[Thought]
    fragments: list[str]
    signature: Signature | None = None

    def joined(self) -> Text | Thought:
        return self.kind("".join(self.fragments), self.signature)


class Answer:
    """One thread writes, and any may read."""

    def __init__(self, earlier: Iterable[Part] = ()) -> None:
        """`earlier` is what the turn held before it was continued."""
        self._parts: list[Part | _OpenPart] = list(earlier)
        #: The parts before this place cannot be taken back.
        self._kept = len(self._parts)
        self.revision = ChangeCounts()
        self._needs_break = False
        self._measure()

    @property
    def text(self) -> str:
        return text_of(self.parts)

    @property
    def parts(self) -> tuple[Part, ...]:
        return tuple(part.joined() if isinstance(part, _OpenPart) else part for part in self._parts)

    def add(self, fragment: Text | Thought) -> Text | Thought:
        """Returns it as added. Too much text raises `ProviderError`, and too much reasoning is left out."""
        text, signature = whole_characters(fragment.text), fragment.signature
        if isinstance(fragment, Thought):
            text = text[: self._reasoning_room]
        elif self.length + len(text) > ANSWER_CHARACTERS:
            raise ProviderError(Fault.TOKEN_LIMIT)
        elif text and self._needs_break:
            text, self._needs_break = f"\n\n{text}", False
        if signature and _reasoning_size(fragment) > self._reasoning_room:
            signature = None
        added = type(fragment)(text, signature)
        if text or signature:
            self._append(added)
        return added

    def add_part(self, part: Part) -> None:
        """For a part that comes whole. Too much of calls and code raises `ProviderError`."""
        size = _call_or_code_size(part)
        if size and size + sum(map(_call_or_code_size, self.parts)) > CALL_AND_CODE_CHARACTERS:
            raise ProviderError(Fault.TOKEN_LIMIT)
        self._parts.append(part)
        self._changed_whole_parts()

    def update_call(self, call: ToolCall) -> None:
        if call not in self._parts:
            self._parts = list(steps.with_call(self.parts, call))
            self._changed_whole_parts()

    def take_back(self) -> str:
        """Remove the text and thoughts that follow the last whole part, and return that text."""
        text = text_of(self.parts[self._kept :])
        if len(self._parts) > self._kept:
            self._parts = self._parts[: self._kept]
            self._measure()
            self.revision = ChangeCounts(self.revision.text + 1, self.revision.other_parts + 1)
        return text

    def _changed_whole_parts(self) -> None:
        self._kept = len(self._parts)
        self._measure()
        self.revision = self.revision._replace(other_parts=self.revision.other_parts + 1)

    def _measure(self) -> None:
        parts, text = self.parts, self.text
        #: Of the text.
        self.length = len(text)
        self._reasoning_room = max(REASONING_CHARACTERS - sum(map(_reasoning_size, parts)), 0)
        # What a model says after a step does not run on from what it said before.
        follows_step = bool(text.strip()) and not isinstance(parts[-1], Text | Thought)
        self._needs_break = follows_step and not text.endswith("\n\n")

    def _append(self, fragment: Text | Thought) -> None:
        last = self._parts[-1] if self._parts else None
        # A stream ends a part with its signature.
        if not isinstance(last, _OpenPart) or last.kind is not type(fragment) or last.signature:
            self._parts.append(last := _OpenPart(type(fragment), []))
        last.fragments.append(fragment.text)
        last.signature = fragment.signature
        text, reasoning = len(text_of([fragment])), _reasoning_size(fragment)
        self.length += text
        self._reasoning_room -= reasoning
        self.revision = ChangeCounts(
            self.revision.text + bool(text), self.revision.other_parts + bool(reasoning)
        )


def _reasoning_size(part: Part) -> int:
    signature = part.signature if isinstance(part, Text | Thought | ToolCall) else None
    return (len(part.text) if isinstance(part, Thought) else 0) + (len(signature.value) if signature else 0)


def _call_or_code_size(part: Part) -> int:
    if isinstance(part, ToolCall):
        return len(part.id) + len(part.name) + len(part.arguments)
    return len(part.text) if isinstance(part, Code | CodeOutput) else 0
