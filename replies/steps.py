"""An answer's steps: the calls among its parts, each with its result once it has one."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

from parts import GeneratedImage, Part, ToolCall, ToolResult
from providers.request_messages import json_object
from tools.base import ToolFault

_ERRORS = {
    ToolFault.DENIED: "The user did not allow this call. Do not make it again: go on without it.",
    ToolFault.NOT_RUN: "The reply was interrupted, and this call was not made. Make it again if you need it.",
    ToolFault.CUT_OFF: "The reply was interrupted during this call, which may or may not have taken effect.",
}
_WITHHELD = "This call has ended. Its arguments and result are withheld, as the user has deleted something."


class Step(NamedTuple):
    call: ToolCall
    result: ToolResult | None

    @property
    def arguments(self) -> dict[str, Any] | None:
        """None unless the model wrote a JSON object."""
        return json_object(self.call.arguments)

    @property
    def fault_if_ended(self) -> ToolFault:
        """What became of a call that has no result, if its reply is over."""
        return ToolFault.NOT_RUN if self.call.awaits or self.call.allowed else ToolFault.CUT_OFF


def steps_of(parts: Sequence[Part]) -> list[Step]:
    results = {part.call_id: part for part in parts if isinstance(part, ToolResult)}
    return [Step(part, results.get(part.id)) for part in parts if isinstance(part, ToolCall)]


def open_calls(parts: Sequence[Part]) -> list[ToolCall]:
    return [call for call, result in steps_of(parts) if result is None]


def rounds_in(parts: Sequence[Part]) -> int:
    is_result = [isinstance(part, ToolResult) for part in parts]
    return sum(now and not before for before, now in pairwise([False, *is_result]))


def error(call: ToolCall, fault: ToolFault, message: str = "") -> ToolResult:
    return ToolResult(call.id, call.name, message or _ERRORS[fault], is_error=True, fault=fault)


def with_call(parts: Sequence[Part], call: ToolCall) -> tuple[Part, ...]:
    """With this call in place of the one that has its id."""
    return tuple(call if isinstance(part, ToolCall) and part.id == call.id else part for part in parts)


def undecided(call: ToolCall) -> ToolCall:
    return replace(call, awaits=None, flagged_words=None, allowed=None)


def closed(parts: Sequence[Part]) -> tuple[Part, ...]:
    """With an error for each call that was left without a result, so that none of them can run."""
    errors = [error(step.call, step.fault_if_ended) for step in steps_of(parts) if step.result is None]
    return (*(undecided(part) if isinstance(part, ToolCall) else part for part in parts), *errors)


def up_to_last_result(parts: Sequence[Part]) -> tuple[Part, ...]:
    last = max((place for place, part in enumerate(parts) if isinstance(part, ToolResult)), default=-1)
    return tuple(parts[: last + 1])


def kept_by_retry(parts: Sequence[Part]) -> tuple[Part, ...]:
    """All but the answer that followed the last call. An image belongs to the turn that made it."""
    return tuple(part for part in up_to_last_result(closed(parts)) if not isinstance(part, GeneratedImage))


def redacted(parts: Sequence[Part]) -> tuple[Part, ...]:
    """Which calls were made, with nothing that could repeat what the model had been shown.

    A result from memory stays, because it is read again for each request.
    """
    kept: list[Part] = []
    for part in parts:
        if isinstance(part, ToolCall):
            kept.append(ToolCall(part.id, part.name, "{}"))
        elif isinstance(part, ToolResult):
            kept.append(part if part.references else replace(part, text=_WITHHELD, sources=()))
    return tuple(kept)
