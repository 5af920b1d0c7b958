"""A reply as a bounded loop: ask the model, run its calls, commit their results, and ask again.

It knows nothing of stored turns. It runs only the calls that the model has just made, or that the user has
just allowed, so an answer that is taken up again must first have its open calls closed by `steps.closed`.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import Protocol

from parts import ToolCall, ToolResult
from providers.base import Cancellation, Fault, ProviderError
from replies import steps, tool_calls
from replies.answer import Answer
from tools.base import CallContext, Caller, SourceNumbers, Tool, ToolError, ToolFault

MOST_ROUNDS = 8
CALLS_PER_ROUND = 8
#: No round begins after this. A wait for the user's click does not count.
LONGEST_SECONDS = 300
RESULT_CHARACTERS = 40_000
#: For all of an answer's results together. Each still gets the few characters that an error needs.
ALL_RESULT_CHARACTERS, FEWEST_RESULT_CHARACTERS = 200_000, 500
CUT_SHORT = "\n[The rest was cut, as it is too long.]"


class ToolUse(Enum):
    """What a request lets the model do."""

    ALLOWED = auto()
    #: The tools stay declared, and the model is asked to answer with what it has.
    ENDED = auto()
    #: For a server that lets its model call even so.
    UNDECLARED = auto()


class LoopHost(Protocol):
    """Whoever the loop works for."""

    answer: Answer
    caller: Caller
    cancellation: Cancellation

    def ask_model(self, tool_use: ToolUse) -> None:
        """Make one request, and add what the model says to the answer. Raises `ProviderError`."""

    def find_tools(self) -> Sequence[Tool]:
        """Those that may be called now."""

    def commit(self) -> None:
        """Return once the answer so far would survive a crash, or else with the cancellation set."""


def run(host: LoopHost) -> None:
    """Until the model has answered, a call waits for a click, or the reply is cancelled."""
    started = time.monotonic()
    while not host.cancellation.is_set():
        if steps.open_calls(host.answer.parts):
            _run_round(host)
            if steps.open_calls(host.answer.parts) or host.cancellation.is_set():
                return
        is_used_up = steps.rounds_in(host.answer.parts) >= MOST_ROUNDS or _result_room(host.answer) <= 0
        if is_used_up or time.monotonic() - started >= LONGEST_SECONDS:
            _ask_for_answer(host)
            return
        if not steps.steps_of(host.answer.parts):
            host.ask_model(ToolUse.ALLOWED)
        elif not _responds(host, ToolUse.ALLOWED):
            _ask_for_answer(host)
        if not steps.open_calls(host.answer.parts):
            return


def shortened(text: str, characters: int) -> str:
    return text if len(text) <= characters else text[: max(characters - len(CUT_SHORT), 0)] + CUT_SHORT


def _ask_for_answer(host: LoopHost) -> None:
    for tool_use in ToolUse.ENDED, ToolUse.UNDECLARED:
        length = host.answer.length
        if _responds(host, tool_use) and (host.answer.text[length:].strip() or host.cancellation.is_set()):
            return
    raise ProviderError(Fault.EMPTY)


def _responds(host: LoopHost, tool_use: ToolUse) -> bool:
    """After results, models often say nothing, or make a call that their own service then refuses."""
    length = host.answer.length
    try:
        host.ask_model(tool_use)
    except ProviderError as error:
        # Asking again would take back any text that it has written.
        if error.fault in {Fault.EMPTY, Fault.BAD_CALL} and not host.answer.text[length:].strip():
            return False
        raise
    return True


def _result_room(answer: Answer) -> int:
    return ALL_RESULT_CHARACTERS - sum(
        len(part.text) for part in answer.parts if isinstance(part, ToolResult)
    )


def _run_round(host: LoopHost) -> None:
    answer, calls = host.answer, steps.open_calls(host.answer.parts)
    characters = min(max(_result_room(answer) // len(calls), FEWEST_RESULT_CHARACTERS), RESULT_CHARACTERS)
    ready = _check(host, calls)
    # From here on, a crash leaves these calls in doubt.
    host.commit()
    if host.cancellation.is_set():
        for checked in ready:
            answer.add_part(steps.error(checked.context.call, ToolFault.NOT_RUN))
        return
    for result in tool_calls.run(ready, host.cancellation):
        answer.add_part(replace(result, text=shortened(result.text, characters)))
        host.commit()


def _check(host: LoopHost, calls: Sequence[ToolCall]) -> list[tool_calls.CheckedCall]:
    """The calls that may run. Each of the others is given an error, or marked as waiting for a click."""
    answer, tools = host.answer, {tool.declaration.name: tool for tool in host.find_tools()}
    if host.cancellation.is_set():
        return []
    parts, numbers = answer.parts, SourceNumbers(answer.parts)
    ready = []
    for place, call in enumerate(calls):
        try:
            checked = _checked(place, tools, CallContext(host.caller, call, parts, numbers=numbers))
            approval = tool_calls.approval_needed(checked)
        except Exception as failure:
            answer.add_part(tool_calls.result_of_failure(call, failure))
            continue
        if approval:
            answer.update_call(replace(call, awaits=approval.reason, flagged_words=approval.words or None))
        else:
            answer.update_call(steps.undecided(call))
            ready.append(checked)
    return ready


def _checked(place: int, tools: Mapping[str, Tool], context: CallContext) -> tool_calls.CheckedCall:
    if place >= CALLS_PER_ROUND:
        raise ToolError(f"At most {CALLS_PER_ROUND} calls run at once, so this did not.", ToolFault.LIMIT)
    tool = tool_calls.find_tool(context.call, tools)
    arguments = tool_calls.checked_arguments(context.call, tool)
    return tool_calls.CheckedCall(tool, arguments, replace(context, seconds=tool.seconds))
