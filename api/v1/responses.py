"""A completion on the wire, whole or as a stream of chunks."""

import json
import secrets
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from queue import Empty
from typing import Any

from flask import Response, jsonify, stream_with_context

from api.errors import error_body
from api.v1 import signatures
from api.v1.completion import Completion
from api.v1.hang_ups import has_hung_up
from parts import Text, Thought, ToolCall, thoughts_of

POLL_SECONDS = 0.25
#: Well within the minute that proxies wait.
HEARTBEAT_SECONDS = 15

Json = dict[str, Any]


def whole(completion: Completion) -> Response:
    for _fragment in _follow(completion):
        pass
    if completion.error:
        raise completion.error
    text, calls = completion.answer.text, completion.calls
    message: Json = {"role": "assistant", "content": text if text or not calls else None, "refusal": None}
    if thoughts := thoughts_of(completion.answer.parts):
        message["reasoning_content"] = thoughts
    if calls:
        message["tool_calls"] = list(map(_call, calls))
    choices = [_choice(completion.finish_reason, message=message)]
    head = _head(completion, "chat.completion")
    return jsonify(head | {"choices": choices, "usage": _usage(completion), "memory": completion.memory})


def streamed(completion: Completion) -> Response:
    fragments = _follow(completion)
    # The status waits for the model to begin, so that a refusal can still be an HTTP error.
    begun = list(islice(fragments, 1))
    if not begun and completion.error:
        raise completion.error
    events = stream_with_context(_events(completion, chain(begun, fragments)))
    response = Response(events, mimetype="text/event-stream", headers={"X-Accel-Buffering": "no"})
    response.call_on_close(completion.close)
    return response


def _follow(completion: Completion) -> Iterator[Text | Thought | None]:
    """Each fragment until the answer ends or the client leaves, and None after each long silence."""
    heard_at = checked_at = time.monotonic()
    while True:
        with suppress(Empty):
            if (fragment := completion.fragments.get(timeout=POLL_SECONDS)) is None:
                return
            heard_at = time.monotonic()
            yield fragment
        if time.monotonic() - checked_at >= POLL_SECONDS:
            checked_at = time.monotonic()
            if has_hung_up():
                completion.cancellation.set()
            elif checked_at - heard_at >= HEARTBEAT_SECONDS:
                heard_at = checked_at
                yield None


def _events(completion: Completion, fragments: Iterator[Text | Thought | None]) -> Iterator[str]:
    options = completion.asked.stream_options
    counts = bool(options and options.include_usage)
    head = _head(completion, "chat.completion.chunk") | ({"usage": None} if counts else {})
    # Some clients take the role only from the first chunk, and add up any that follow.
    role = [{"role": "assistant", "content": ""}]

    def chunk(delta: Json, finish_reason: str | None = None, **more: Any) -> str:
        opening = _event(head | {"choices": [_choice(None, delta=role.pop())]}) if role else ""
        return opening + _event(head | {"choices": [_choice(finish_reason, delta=delta)], **more})

    for fragment in fragments:
        if fragment is None:
            yield ": waiting for the model\n\n"
        else:
            yield chunk({"content" if isinstance(fragment, Text) else "reasoning_content": fragment.text})
    if completion.error:
        yield _event(error_body(completion.error))
        return
    for place, call in enumerate(completion.calls):
        yield chunk({"tool_calls": [{"index": place, **_call(call)}]})
    yield chunk({}, completion.finish_reason, memory=completion.memory)
    if counts:
        yield _event(head | {"choices": [], "usage": _usage(completion)})
    yield "data: [DONE]\n\n"


def _event(data: Json) -> str:
    # In ASCII, because some clients split lines at Unicode's other separators too.
    return f"data: {json.dumps(data, separators=(',', ':'))}\n\n"


def _head(completion: Completion, kind: str) -> Json:
    made = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time())}
    return made | {"object": kind, "model": completion.model.id}


def _choice(finish_reason: str | None, **content: Json) -> Json:
    return {"index": 0, **content, "logprobs": None, "finish_reason": finish_reason}


def _call(call: ToolCall) -> Json:
    made = {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
    return made | {"extra_content": signatures.as_extra_content(call.signature)} if call.signature else made


def _usage(completion: Completion) -> Json | None:
    """None if the service gave no counts."""
    read, written = completion.usage.tokens_in, completion.usage.tokens_out
    if read is None and written is None:
        return None
    read, written = read or 0, written or 0
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
