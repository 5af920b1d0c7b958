"""Checks a model's calls and runs them side by side. Whatever goes wrong becomes a result."""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread
from typing import NamedTuple

from flask import Flask, current_app, g

from database import release_connection, whole_characters
from parts import ToolCall, ToolResult
from providers.base import Cancellation
from providers.request_messages import json_object
from replies import steps
from tools.base import ApprovalNeeded, ApprovalReason, Arguments, CallContext, Tool, ToolError, ToolFault

log = logging.getLogger(__name__)

ARGUMENT_CHARACTERS = 20_000
COMPLAINT_CHARACTERS = 300
#: After these, nobody knows whether the call took effect.
IN_DOUBT = {ToolFault.CUT_OFF, ToolFault.TIMEOUT}


class CheckedCall(NamedTuple):
    tool: Tool
    arguments: Arguments
    context: CallContext


def find_tool(call: ToolCall, tools: Mapping[str, Tool]) -> Tool:
    if call.name not in tools:
        advice = f"The tools are: {', '.join(tools)}." if tools else "Answer without tools."
        raise ToolError(f"There is no tool of that name. {advice}", ToolFault.UNKNOWN_TOOL)
    return tools[call.name]


def checked_arguments(call: ToolCall, tool: Tool) -> Arguments:
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match
    from jsonschema.validators import validator_for
    from referencing import Registry

    schema, arguments = tool.declaration.parameters, json_object(call.arguments)
    if len(call.arguments) >= ARGUMENT_CHARACTERS:
        complaint = "they are too long"
    elif arguments is None:
        complaint = "they are not a JSON object"
    else:
        if not tool.has_side_effects:
            # Models write null for what they leave out. To any other tool it might mean "clear this".
            arguments = {name: value for name, value in arguments.items() if value is not None}
        # With a registry of its own, the validator fetches no address that a schema refers to.
        validator = validator_for(schema, default=Draft202012Validator)(schema, registry=Registry())
        if (flaw := best_match(validator.iter_errors(arguments))) is None:
            return arguments
        complaint = f"at {flaw.json_path}, {flaw.message}"[:COMPLAINT_CHARACTERS]
    raise ToolError(
        f"The arguments are wrong: {complaint}. Call again with arguments that fit the tool's schema.",
        ToolFault.BAD_ARGUMENTS,
    )


def approval_needed(checked: CheckedCall) -> ApprovalNeeded | None:
    tool, arguments, context = checked
    if context.call.allowed:
        return None
    approval = tool.needs_approval(arguments, context)
    results = (part for part in context.parts if isinstance(part, ToolResult))
    in_doubt = any(result.name == context.call.name and result.fault in IN_DOUBT for result in results)
    if tool.has_side_effects and in_doubt and not (approval and approval.words):
        return ApprovalNeeded(ApprovalReason.MAY_HAVE_RUN)
    return approval


def result_of_failure(call: ToolCall, failure: Exception) -> ToolResult:
    if isinstance(failure, ToolError):
        return steps.error(call, failure.fault, whole_characters(str(failure)) or "The tool failed.")
    # Its message could hold a key or a path, so the model is not told it.
    log.error("A tool failed", exc_info=failure)
    return steps.error(call, ToolFault.FAILED, "The tool failed unexpectedly. Go on without it.")


def run(calls: Sequence[CheckedCall], cancellation: Cancellation) -> Iterator[ToolResult]:
    """Each result as it comes. A call that is overdue or stopped is told to end, and is not waited for."""
    finished: SimpleQueue[ToolResult | None] = SimpleQueue()
    running = {checked.context.call.id: checked.context for checked in calls}
    app, started = current_app._get_current_object(), time.monotonic()  # type: ignore[attr-defined]
    release_connection()
    cancellation.interrupt = lambda: finished.put(None)
    for checked in calls:
        Thread(target=_run_one, args=(app, g.get("request_id"), checked, finished), daemon=True).start()
    try:
        while running and not (cancellation.is_set() and finished.empty()):
            soonest = min(running.values(), key=lambda context: context.seconds)
            try:
                result = finished.get(timeout=max(started + soonest.seconds - time.monotonic(), 0))
            except Empty:
                _cancel(soonest)
                late = f"The tool did not answer within {soonest.seconds:.0f} seconds. Try another way."
                result = steps.error(soonest.call, ToolFault.TIMEOUT, late)
            if result and running.pop(result.call_id, None):
                yield result
    finally:
        cancellation.interrupt = None
        for context in running.values():
            _cancel(context)


def _cancel(context: CallContext) -> None:
    # What the tool is blocked on may be closing just now.
    with suppress(OSError):
        context.cancellation.set()


def _run_one(
    app: Flask, request_id: str | None, checked: CheckedCall, finished: SimpleQueue[ToolResult | None]
) -> None:
    tool, arguments, context = checked
    call = context.call
    with app.app_context():
        g.request_id = request_id
        try:
            output = tool.run(arguments, context)
            if not (output.text.strip() or output.references):
                raise ToolError("The tool returned nothing. Try other arguments, or go on.", ToolFault.EMPTY)
            text = whole_characters(output.text)
            result = ToolResult(
                call.id, call.name, text, sources=output.sources, references=output.references
            )
        except Exception as failure:
            if context.cancellation.is_set():
                return
            result = result_of_failure(call, failure)
    finished.put(result)
