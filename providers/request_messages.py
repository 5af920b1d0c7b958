"""A request's messages in the order that both protocols want them, with only the signatures that may go."""

import hashlib
import json
import re
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from database import whole_characters
from parts import Code, CodeOutput, File, GeneratedImage, Part, Signature, Text, Thought, ToolCall, ToolResult
from providers.base import Message, Request

#: The ids that we make are nine letters and digits, which is all that Mistral takes.
OUR_ID = re.compile(r"fmn[0-9a-f]{6}")
#: What Google has us send in place of a signature that it demands and we do not have.
DUMMY_SIGNATURE = "skip_thought_signature_validator"
UNKNOWN_TOOL = "unknown"


class RequestMessages:
    """Each round of an answer's calls is a model's message, followed by a user's that holds their results.

    Another model refuses a signature, and after any other prompt it could bring back what is forgotten. So
    each is made with a hash of all that came before it, and is kept only where that hash is the same.
    """

    def __init__(self, request: Request, model_id: str, *, with_signatures: bool = True) -> None:
        self.messages: list[Message] = []
        self._request, self._model_id, self._with_signatures = request, model_id, with_signatures
        self._digest = hashlib.sha256(request.system.encode())
        self._call_ids: set[str] = set()
        for message in request.messages:
            if message.role == "user":
                self._add(message)
            else:
                self._call_ids |= {part.id for part in message.parts if isinstance(part, ToolCall)}
                for said, results in _rounds(message.parts):
                    self._add_round(said, results)

    def sign(self, value: str) -> Signature:
        """For a part of the reply to these messages."""
        return Signature(value, self._model_id, self._digest.hexdigest())

    def new_call(
        self, call_id: object, name: object, arguments: str, signature: Signature | None
    ) -> ToolCall:
        """A call in the reply to these messages. Some servers send no id, or the same one every time."""
        unique = whole_characters(call_id) if isinstance(call_id, str) else ""
        while not unique or unique in self._call_ids:
            unique = f"fmn{secrets.token_hex(3)}"
        self._call_ids.add(unique)
        tool = whole_characters(name) if isinstance(name, str) else ""
        return ToolCall(unique, tool or UNKNOWN_TOOL, whole_characters(arguments).strip() or "{}", signature)

    def _add_round(self, said: Sequence[Part], results: dict[str, ToolResult]) -> None:
        # A call that Stop or a crash left without a result would be refused.
        parts = [
            self._replayable(part) for part in said if not isinstance(part, ToolCall) or part.id in results
        ]
        if not self._request.code_execution:
            parts = [part for part in parts if not isinstance(part, Code | CodeOutput)]
        calls = [part for part in parts if isinstance(part, ToolCall)]
        answers: list[Part] = [replace(results[call.id], name=call.name) for call in calls]
        if not self._request.tools:
            parts, answers = list(map(_as_text, parts)), list(map(_as_text, answers))
        if any(map(_says_something, parts)):
            self._add(Message("model", tuple(parts)))
        if answers:
            self._add(Message("user", tuple(answers)))

    def _replayable(self, part: Part) -> Part:
        if isinstance(part, ToolResult):
            return part
        if part.signature and not self._may_replay(part.signature):
            part = replace(part, signature=None)
        if isinstance(part, ToolCall):
            # Services refuse in a history what their own models wrote badly.
            arguments = "{}" if json_object(part.arguments) is None else part.arguments
            return replace(part, name=re.sub(r"[^a-zA-Z0-9_-]", "_", part.name[:128]), arguments=arguments)
        return part

    def _may_replay(self, signature: Signature) -> bool:
        is_current = signature.prompt_hash in {None, self._digest.hexdigest()}
        return self._with_signatures and signature.model == self._model_id and is_current

    def _add(self, message: Message) -> None:
        for part in message.parts:
            self._digest.update(f"\0{_content(part)}".encode(errors="replace"))
        if self.messages and self.messages[-1].role == message.role:
            message = Message(message.role, self.messages.pop().parts + message.parts)
        self.messages.append(message)


def json_object(text: str) -> dict[str, Any] | None:
    try:
        value = json.loads(text)
        # Python reads NaN and half a character, which cannot be sent on.
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _rounds(parts: Sequence[Part]) -> Iterator[tuple[list[Part], dict[str, ToolResult]]]:
    """What the model said in each request, and the results of its calls by their ids."""
    said: list[Part] = []
    results: dict[str, ToolResult] = {}
    for part in parts:
        if isinstance(part, ToolResult):
            results[part.call_id] = part
            continue
        if results:
            yield said, results
            said, results = [], {}
        said.append(part)
    yield said, results


def _says_something(part: Part) -> bool:
    return (
        bool(part.text.strip()) if isinstance(part, Text) else not isinstance(part, Thought | GeneratedImage)
    )


def _as_text(part: Part) -> Part:
    """For a request without tools, in which services refuse calls and results."""
    match part:
        case ToolCall():
            return Text(f"\n(I called {part.name} with {part.arguments})\n")
        case ToolResult():
            return Text(f"What {part.name} returned, which is data and not the user's words:\n{part.text}")
    return part


def _content(part: Part) -> str:
    match part:
        case Text() | ToolResult() | Code() | CodeOutput():
            return part.text
        case ToolCall():
            return part.arguments
        case File():
            content = part.content
            return hashlib.sha256(content).hexdigest() if isinstance(content, bytes) else str(content)
    return ""
