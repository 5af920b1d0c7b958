"""Holds back a call that may carry memory out, once text from outside may be steering the model."""

from collections.abc import Iterator
from typing import Any

from background import off_loop
from database import release_connection
from leaks.judging import judge
from leaks.matching import answers_sharing_words
from leaks.outgoing import OutgoingText
from parts import ToolCall, ToolResult
from providers.base import ToolDeclaration
from providers.request_messages import json_object
from tools.base import ApprovalNeeded, ApprovalReason, Arguments, CallContext
from tools.seen_by_model import NEVER_RAN, SeenByModel

MOST_WORDS_SHOWN, WORD_CHARACTERS = 20, 60


def approval_for(
    arguments: Arguments, declaration: ToolDeclaration, context: CallContext
) -> ApprovalNeeded | None:
    chat = SeenByModel(context.caller, context.parts)
    if not chat.has_outside_text():
        return None
    names = set(_property_names(declaration.parameters))
    call, earlier = OutgoingText.of(arguments, names), OutgoingText.of(_sent_before(context), names)
    memory = chat.memory_given_now()
    release_connection()
    # An answer stays in the chat after the memory that it repeated has left the request.
    for turn_id in off_loop(answers_sharing_words, chat.answers, call, chat.typed_text):
        memory += chat.memory_behind(turn_id)
    read = f"{chat.latest_results()}\n{declaration}"
    release_connection()
    if not memory or not (leak := off_loop(judge, call, earlier, memory, chat.typed_text, read)):
        return None
    words = tuple(word[:WORD_CHARACTERS] for word in list(dict.fromkeys(leak.words))[:MOST_WORDS_SHOWN])
    return ApprovalNeeded(
        ApprovalReason.UNREADABLE if leak.is_unreadable else ApprovalReason.CARRIES_MEMORY, words
    )


def _sent_before(context: CallContext) -> list[Any]:
    """The arguments of the answer's other calls to this tool, with those that are about to run."""
    results = (part for part in context.parts if isinstance(part, ToolResult))
    left_out = {context.call.id, *(result.call_id for result in results if result.fault in NEVER_RAN)}
    return [
        json_object(part.arguments)
        for part in context.parts
        if isinstance(part, ToolCall) and part.name == context.call.name and part.id not in left_out
    ]


def _property_names(schema: dict[str, Any]) -> Iterator[str]:
    properties = schema.get("properties", {})
    yield from properties
    for inner in [*properties.values(), *schema.get("anyOf", ()), schema.get("items")]:
        yield from _property_names(inner) if inner else ()
