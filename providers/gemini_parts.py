"""Turns our parts into Gemini's, and back."""

import base64
import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

from database import whole_characters
from parts import Code, CodeOutput, File, Part, Text, Thought, ToolCall, ToolResult
from providers.base import ImageData, Message, StreamEvent
from providers.http_provider import file_label
from providers.request_body import InlineFiles
from providers.request_messages import DUMMY_SIGNATURE, OUR_ID, RequestMessages

if TYPE_CHECKING:
    from google.genai import types

OUTCOMES: dict[Literal["ok", "failed", "timed_out"], str] = {
    "ok": "OUTCOME_OK",
    "failed": "OUTCOME_FAILED",
    "timed_out": "OUTCOME_DEADLINE_EXCEEDED",
}


def to_content(message: Message, files: InlineFiles, *, must_sign: tuple[type, ...]) -> "types.ContentDict":
    """`must_sign` are the kinds of part that the model refuses unsigned. Of calls, that is only the first."""
    calls = [part for part in message.parts if isinstance(part, ToolCall)]
    parts: list[types.PartDict] = []
    for part in message.parts:
        signature = None if isinstance(part, ToolResult) else part.signature
        if isinstance(part, Thought) and not (signature and calls):
            continue
        if (converted := _to_part(part, files)) is None:
            continue
        if signature:
            converted["thought_signature"] = base64.b64decode(signature.value)
        elif message.role == "model" and isinstance(part, must_sign) and part not in calls[1:]:
            # The SDK encodes this again, and the service must see the words themselves.
            converted["thought_signature"] = base64.urlsafe_b64decode(DUMMY_SIGNATURE)
        if isinstance(part, File) and message.role == "user":
            parts.append({"text": file_label(part)})
        parts.append(converted)
    return {"role": message.role, "parts": parts}


def _to_part(part: Part, files: InlineFiles) -> "types.PartDict | None":
    from google.genai import types

    match part:
        case Text() if part.text.strip():
            return {"text": part.text}
        case Thought() if part.text.strip():
            return {"text": part.text, "thought": True}
        case File():
            data = base64.b64decode(files.placeholder(part.content))
            return {"inline_data": {"mime_type": part.media_type, "data": data}}
        case ToolCall():
            arguments = json.loads(part.arguments)
            return {"function_call": {"id": _their_id(part.id), "name": part.name, "args": arguments}}
        case ToolResult():
            response = {"error" if part.is_error else "output": part.text}
            return {
                "function_response": {"id": _their_id(part.call_id), "name": part.name, "response": response}
            }
        case Code():
            return {"executable_code": {"id": part.id, "language": types.Language.PYTHON, "code": part.text}}
        case CodeOutput():
            outcome = types.Outcome(OUTCOMES[part.outcome])
            return {"code_execution_result": {"id": part.id, "outcome": outcome, "output": part.text}}
    return None


def _their_id(call_id: str) -> str | None:
    """A call that came without an id goes back without one, and is matched by its place."""
    return None if OUR_ID.fullmatch(call_id) else call_id


def from_part(part: "types.Part", transcript: RequestMessages) -> Iterator[StreamEvent]:
    signed = part.thought_signature
    signature = transcript.sign(base64.b64encode(signed).decode()) if signed else None
    if call := part.function_call:
        arguments = json.dumps(call.args or {}, ensure_ascii=False)
        yield transcript.new_call(call.id, call.name, arguments, signature)
    elif code := part.executable_code:
        yield Code(whole_characters(code.code or ""), code.id, signature)
    elif result := part.code_execution_result:
        outcome = next((ours for ours, theirs in OUTCOMES.items() if result.outcome == theirs), None)
        yield CodeOutput(whole_characters(result.output or ""), outcome or "failed", result.id, signature)
    elif blob := part.inline_data:
        # An image among the thoughts is a draft.
        if blob.data and not part.thought and (blob.mime_type or "").startswith("image/"):
            yield ImageData(blob.data, signature)
    else:
        yield (Thought if part.thought else Text)(part.text or "", signature)
