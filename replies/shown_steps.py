"""An answer's steps in the words of the page."""

import json
from dataclasses import dataclass
from itertools import count, pairwise
from typing import Literal

from flask_babel.speaklater import LazyString

from mcp_servers import server_names
from models import Status
from parts import Code, CodeOutput, Part, ToolCall
from replies import error_messages
from replies.steps import Step, steps_of
from tools import BUILT_IN
from tools.base import Tool

EXCERPT_CHARACTERS = 400
#: Longer arguments are folded. A query or an address never is.
LINE_CHARACTERS = 200

State = Literal["running", "done", "failed", "asking", "allowed"]


@dataclass(frozen=True)
class ShownStep:
    #: Its place among the answer's calls, from 1.
    number: int
    state: State
    label: LazyString
    #: Empty for a tool that its label describes.
    name: str
    #: The query or the address. For a tool that has neither, its name and arguments.
    subject: str
    #: Each one's name and value, laid out for someone who must decide.
    arguments: list[tuple[str, str]]
    #: Why it failed, or why it waits for a click.
    explanation: LazyString | None
    flagged_words: tuple[str, ...]
    #: The opening of the result, after any arguments that `subject` had no room for.
    folded: str


@dataclass(frozen=True)
class ShownCode:
    """Code that the model's own service ran."""

    state: Literal["running", "stopped", "ok", "failed", "timed_out"]
    code: str
    output: str


def shown_steps(parts: tuple[Part, ...], status: Status) -> list[ShownStep | ShownCode]:
    is_over = status not in {Status.WAITING, Status.STREAMING, Status.PAUSED}
    calls = zip(count(1), steps_of(parts))
    shown: list[ShownStep | ShownCode] = []
    for part, following in pairwise(
        [*(part for part in parts if isinstance(part, ToolCall | Code | CodeOutput)), None]
    ):
        if isinstance(part, ToolCall):
            shown.append(_shown(*next(calls), is_over))
        elif isinstance(part, Code) and isinstance(following, CodeOutput):
            shown.append(ShownCode(following.outcome, part.text, following.text))
        elif isinstance(part, Code):
            shown.append(ShownCode("stopped" if is_over else "running", part.text, ""))
    return shown


def _shown(number: int, step: Step, is_over: bool) -> ShownStep:
    call, result = step
    tool, arguments = BUILT_IN.get(call.name, Tool), step.arguments
    name = server_names().of_tools.get(call.name, call.name)
    state, explanation = _state(step, is_over)
    subject = "" if tool.shown_argument == "" else (arguments or {}).get(tool.shown_argument or "")
    folded = _opening(result.text.strip(), EXCERPT_CHARACTERS) if result and not result.references else ""
    if not isinstance(subject, str):
        in_line = call.arguments if arguments is None else json.dumps(arguments, ensure_ascii=False)
        subject = name if arguments == {} else f"{name} {_opening(in_line, LINE_CHARACTERS)}"
        if len(in_line) > LINE_CHARACTERS:
            in_full = call.arguments if arguments is None else _laid_out(arguments)
            folded = f"{_visible(in_full)}\n\n{folded}".strip()
    return ShownStep(
        number,
        state,
        tool.done if state == "done" else tool.doing,
        _visible(name) if tool.doing is Tool.doing else "",
        _visible(subject),
        [(_visible(key), _visible(_laid_out(value))) for key, value in (arguments or {}).items()],
        explanation,
        call.flagged_words or (),
        folded,
    )


def _laid_out(value: object) -> str:
    """A text, such as the body of an email, reads as it will be sent."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)


def _opening(text: str, characters: int) -> str:
    return text[:characters] + "…" * (len(text) > characters)


def _state(step: Step, is_over: bool) -> tuple[State, LazyString | None]:
    call, result = step
    if result and not result.is_error:
        return "done", None
    if result or is_over:
        return "failed", error_messages.of_tool_fault(result.fault if result else step.fault_if_ended)
    if call.awaits:
        return "asking", error_messages.APPROVAL_REASONS.get(call.awaits)
    return "allowed" if call.allowed else "running", None


def _visible(text: str) -> str:
    """Spells out the characters that could hide or reorder what a call sends."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() or char in "\n\u3000" else ascii(char)[1:-1] for char in text)
