"""What the real services demand of a history with tool calls in it, in their own words."""

import base64
import json
import re
from itertools import pairwise

DUMMY_SIGNATURES = {"skip_thought_signature_validator", "context_engineering_is_the_way_to_go"}
#: The one flaw that Gemini does not report. It sends an empty answer.
WRONG_RESPONSE = "A function response has another id or name than its call."
MISSING_SIGNATURE = "Function call is missing a thought_signature in functionCall parts."


def signature_of(model):
    """It ends in the characters in which the two alphabets of base64 differ."""
    return base64.b64encode(f"signed by {model}".encode() + b"\xff" * 6).decode()


def is_signed_by(model, signature):
    return signature in DUMMY_SIGNATURES or signature.replace("_", "/") == signature_of(model)


def is_gemini_2(model):
    return model.startswith("gemini-2")


def is_image_model(model):
    return "image" in model or "banana" in model


def is_behind_openrouter(model):
    return model.startswith("anthropic/")


def fields(parts, name):
    return [part[name] for part in parts if name in part]


def gemini_flaws(model, body):
    turns = [content.get("parts", []) for content in body.get("contents", [])]
    for asked, answered in pairwise([[], *turns, []]):
        calls, responses = fields(asked, "functionCall"), fields(answered, "functionResponse")
        if responses and not calls:
            yield "Please ensure that function response turn comes immediately after a function call turn."
        elif len(calls) != len(responses):
            yield "Please ensure that the number of function response parts is equal to that of call parts."
        elif list(map(_identity, calls)) != list(map(_identity, responses)):
            yield WRONG_RESPONSE
    if not is_gemini_2(model):
        yield from _gemini_signature_flaws(model, body.get("contents", []))


def _identity(call):
    return call.get("id"), call["name"]


def _gemini_signature_flaws(model, contents):
    is_current_turn = True
    for content in reversed(contents):
        parts = content.get("parts", [])
        if content.get("role") == "user":
            is_current_turn = is_current_turn and not fields(parts, "text")
            continue
        calls = [part for part in parts if "functionCall" in part]
        images = [part for part in parts if "inlineData" in part]
        if is_current_turn and calls and "thoughtSignature" not in calls[0]:
            yield MISSING_SIGNATURE
        if is_image_model(model) and len(fields(images, "thoughtSignature")) < len(images):
            yield "Image part is missing a thought_signature."
        if not all(is_signed_by(model, signed) for signed in fields(calls + images, "thoughtSignature")):
            yield "Corrupted thought signature."


def openai_flaws(model, body):
    unanswered = []
    for message in [*body.get("messages", []), {"role": "user"}]:
        if message["role"] == "tool":
            if message.get("tool_call_id") in unanswered:
                unanswered.remove(message["tool_call_id"])
            else:
                yield "Messages with role 'tool' must be a response to a preceding message with 'tool_calls'."
            continue
        if unanswered:
            yield "An assistant message with 'tool_calls' must be followed by tool messages for each id."
        unanswered = [call.get("id") for call in message.get("tool_calls", [])]
        if unanswered:
            yield from _call_flaws(model, message)
    messages = body.get("messages", [])
    ids = [call.get("id") for message in messages for call in message.get("tool_calls", [])]
    if not all(ids) or len(set(ids)) < len(ids):
        yield "Each tool call needs an id of its own."
    if "tool_choice" in body and not body.get("tools"):
        yield "'tool_choice' is only allowed when 'tools' are specified."
    answers = [message for message in messages if message["role"] == "assistant"]
    lacks_reasoning = not all(answer.get("reasoning_content") for answer in answers)
    if model.startswith("deepseek") and body.get("tools") and lacks_reasoning:
        yield "The `reasoning_content` in the thinking mode must be passed back to the API."


def _call_flaws(model, message):
    for function in fields(message["tool_calls"], "function"):
        if not re.fullmatch(r"[\w-]+", function["name"], re.ASCII):
            yield "Invalid function name: string does not match pattern."
        if not _is_json_object(function["arguments"]):
            yield "invalid tool call arguments"
    if model.startswith("gemini"):
        google = message["tool_calls"][0].get("extra_content", {}).get("google", {})
        if "thought_signature" not in google:
            yield MISSING_SIGNATURE
        elif not is_signed_by(model, google["thought_signature"]):
            yield "Corrupted thought signature."
    for block in message.get("reasoning_details", []):
        if block.get("signature") != signature_of(model) or not block.get("text"):
            yield "Invalid `signature` in `thinking` block"


def _is_json_object(text):
    try:
        return isinstance(json.loads(text), dict)
    except ValueError:
        return False
