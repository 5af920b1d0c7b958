"""The parts that questions and answers are made of, and how an answer's parts are stored.

A new kind of part is a frozen dataclass with a `kind` of its own, added to `Part`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Discriminator, TypeAdapter


@dataclass(frozen=True, slots=True)
class Signature:
    """What a service wants back with a part, such as encrypted reasoning, which may repeat its prompt."""

    #: Only the provider that made it can read it.
    value: str
    model: str
    #: A hash of all that the model was shown. Forgetting any of it changes the hash.
    #: None where whoever sends it back has seen to it that nothing has been forgotten.
    prompt_hash: str | None


@dataclass(frozen=True, slots=True)
class Text:
    text: str
    signature: Signature | None = None
    kind: Literal["text"] = field(default="text", repr=False)


@dataclass(frozen=True, slots=True)
class Thought:
    """The model's reasoning, or its summary of it. It is no part of the answer's text."""

    text: str
    signature: Signature | None = None
    kind: Literal["thought"] = field(default="thought", repr=False)


@dataclass(frozen=True, slots=True)
class File:
    """An image, a PDF or data for code, which is read only while it is being sent. It is never stored."""

    name: str
    media_type: str
    #: Where it is or, for one that must not touch the disk, its bytes.
    content: Path | bytes = field(repr=False)
    #: That of the `GeneratedImage` that it stands for.
    signature: Signature | None = field(default=None, repr=False)
    kind: Literal["file"] = field(default="file", repr=False)


@dataclass(frozen=True, slots=True)
class ToolCall:
    #: Never empty, and no other call in the same answer has it.
    id: str
    name: str
    #: As the model wrote them, which should be a JSON object but may be anything.
    arguments: str
    signature: Signature | None = None
    #: While it waits for the user's click, a `tools.base.ApprovalReason`.
    awaits: str | None = None
    #: What in its arguments gave that reason.
    flagged_words: tuple[str, ...] | None = None
    #: Set from that click until the call begins.
    allowed: bool | None = None
    kind: Literal["tool_call"] = field(default="tool_call", repr=False)


@dataclass(frozen=True, slots=True)
class WebSource:
    """A search result or a page that was read. Its number counts through the whole answer."""

    number: int
    url: str
    title: str


@dataclass(frozen=True, slots=True)
class ToolResult:
    """The results of a round of calls follow the last part of that round, in any order."""

    call_id: str
    name: str
    text: str
    is_error: bool = False
    sources: tuple[WebSource, ...] = ()
    #: What a memory tool returned. It is stored in place of `text`, which is read again from it.
    references: dict[str, Any] | None = None
    #: For an error, a `tools.base.ToolFault`.
    fault: str | None = None
    #: True if it came from a file, which anyone may have written. No address in it is then trusted.
    imported: bool | None = None
    kind: Literal["tool_result"] = field(default="tool_result", repr=False)


@dataclass(frozen=True, slots=True)
class Code:
    """Python that the model's service ran."""

    text: str
    #: The service's own, if it gave one.
    id: str | None = None
    signature: Signature | None = None
    kind: Literal["code"] = field(default="code", repr=False)


@dataclass(frozen=True, slots=True)
class CodeOutput:
    text: str
    outcome: Literal["ok", "failed", "timed_out"] = "ok"
    id: str | None = None
    signature: Signature | None = None
    kind: Literal["code_output"] = field(default="code_output", repr=False)


@dataclass(frozen=True, slots=True)
class GeneratedImage:
    """A picture or a chart that the model made."""

    #: That of the attachment that holds it, among those that were generated for this turn.
    name: str
    #: Its value can be as large as the image, so that is kept in a file beside it.
    signature: Signature | None = None
    kind: Literal["image"] = field(default="image", repr=False)


Part = Text | Thought | File | ToolCall | ToolResult | Code | CodeOutput | GeneratedImage


#: Stands as the text of an answer that has only images, so that it counts as an answer everywhere.
IMAGES_ONLY = "[Image]"


def text_of(parts: Iterable[Part]) -> str:
    """An answer as recall, search and other models see it."""
    return "".join(part.text for part in parts if isinstance(part, Text))


def thoughts_of(parts: Iterable[Part]) -> str:
    """An answer's reasoning, as the page shows it. It only grows while parts are added to."""
    return "\n\n".join(part.text for part in parts if isinstance(part, Thought) and part.text)


def sources_of(parts: Iterable[Part]) -> list[WebSource]:
    """In the order of their numbers. A search result that was then read keeps the title that it came with."""
    sources: dict[int, WebSource] = {}
    for source in (source for part in parts if isinstance(part, ToolResult) for source in part.sources):
        sources.setdefault(source.number, source)
    return [sources[number] for number in sorted(sources)]


def to_json(parts: Sequence[Part]) -> list[dict[str, Any]] | None:
    """What to store beside `text_of(parts)`, of which each `Text` keeps only its length.

    None if that text says it all.
    """
    if all(isinstance(part, Text) and not part.signature for part in parts):
        return None
    stored: list[dict[str, Any]] = _adapter().dump_python(list(parts), mode="json", exclude_none=True)
    for entry in stored:
        if entry["kind"] == "text":
            entry["length"] = len(entry.pop("text"))
    return stored


def from_json(stored: Iterable[dict[str, Any]] | None, text: str) -> tuple[Part, ...]:
    """The reverse of `to_json`. Any of `text` that no part accounts for comes last."""
    entries, start = [], 0
    for entry in stored or ():
        end = start + entry.get("length", 0)
        entries.append(entry | {"text": text[start:end]} if entry["kind"] == "text" else entry)
        start = end
    rest = [Text(text[start:])] if start < len(text) else []
    return (*_adapter().validate_python(entries), *rest)


def size_of(stored: Iterable[dict[str, Any]] | None) -> int:
    """The bytes of text in what `to_json` gave: thoughts, arguments, results, sources, code and output."""
    texts = []
    for entry in stored or ():
        texts += [entry.get("text", ""), entry.get("arguments", "")]
        texts += (source["url"] + source["title"] for source in entry.get("sources", ()))
    return sum(len(text.encode()) for text in texts)


@cache
def _adapter() -> TypeAdapter[list[Part]]:
    return TypeAdapter(list[Annotated[Part, Discriminator("kind")]])
