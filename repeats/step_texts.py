"""An answer's steps, which go back to the model while it writes, and may repeat what its text does not."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from parts import Code, CodeOutput, Part, Text, Thought, ToolCall, ToolResult

WITHHELD = "Withheld: the user has since removed something that this call was made from."


def written_in(parts: Iterable[Part]) -> str:
    """What the model wrote in its calls and code. A result can know of memory only through its call."""
    lines: list[str] = []
    for part in parts:
        if isinstance(part, ToolCall):
            lines.append(_readable(part.arguments))
        elif isinstance(part, Code | CodeOutput):
            lines.append(part.text)
    return "\n".join(lines)


def without_repeats(parts: Sequence[Part], is_repeat: Callable[[str], bool]) -> Iterator[Part]:
    """A call that repeats something keeps its place, empty, so that the model knows it to have been made."""
    withheld_calls, is_code_withheld = set(), False
    for place, part in enumerate(parts):
        match part:
            case Text(text) | Thought(text) if is_repeat(text):
                pass
            case ToolCall() if is_repeat(written_in([part])):
                withheld_calls.add(part.id)
                yield ToolCall(part.id, part.name, "{}")
            case ToolResult() if part.call_id in withheld_calls:
                yield replace(part, text=WITHHELD, sources=(), references=None)
            case Code():
                output = [each for each in parts[place + 1 : place + 2] if isinstance(each, CodeOutput)]
                if not (is_code_withheld := is_repeat(written_in([part, *output]))):
                    yield part
            case CodeOutput() if is_code_withheld:
                pass
            case _:
                yield part


def _readable(arguments: str) -> str:
    """Each value on a line of its own, and without JSON's escapes, in which no word would be recognised."""
    try:
        return "\n".join(_values(json.loads(arguments)))
    except (ValueError, RecursionError):
        return arguments


def _values(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _values(inner)
    else:
        yield str(value).encode(errors="replace").decode()
