"""Joins the fragments in which OpenAI's format streams tool calls, and the reasoning that led to them."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from parts import ToolCall
from providers.base import Fault, ProviderError
from providers.request_messages import RequestMessages, json_object

if TYPE_CHECKING:
    from openai.types.chat.chat_completion_chunk import ChoiceDelta, ChoiceDeltaToolCall

#: DeepSeek and llama.cpp use the first; Ollama, vLLM and OpenRouter the second.
REASONING_FIELDS = ("reasoning_content", "reasoning")
#: A small model can repeat itself for ever, and none of it would show on the page.
ARGUMENT_CHARACTERS = 500_000


@dataclass
class _OpenCall:
    id: str | None = None
    name: str | None = None
    arguments: str = ""
    #: Google's signature.
    extra: dict[str, Any] = field(default_factory=dict)

    def is_followed_by(self, call_id: str | None, name: str | None, arguments: str) -> bool:
        """Some servers give all calls one index, or none, and some repeat the name in every fragment."""
        if not (name and self.name):
            return False
        if name != self.name or (call_id and self.id and call_id != self.id):
            return True
        return bool(arguments) and self.arguments.endswith("}") and json_object(self.arguments) is not None


class StreamedCalls:
    """A call's signature holds, as JSON, the fields that go back on its `call` and on its `message`."""

    def __init__(self) -> None:
        self._calls: list[_OpenCall] = []
        self._by_index: dict[int | None, _OpenCall] = {}
        self._characters = 0
        self._reasoning: dict[str, list[str]] = defaultdict(list)
        self._details: list[dict[str, Any]] = []

    def feed(self, delta: "ChoiceDelta") -> None:
        extra = delta.model_extra or {}
        for name in REASONING_FIELDS:
            if isinstance(text := extra.get(name), str) and text:
                self._reasoning[name].append(text)
        for detail in extra.get("reasoning_details") or ():
            self._add_detail(detail)
        for fragment in delta.tool_calls or ():
            self._add_fragment(fragment)

    def whole(self, transcript: RequestMessages) -> Iterator[ToolCall]:
        reasoning: dict[str, Any] = {name: "".join(texts) for name, texts in self._reasoning.items()}
        if self._details:
            reasoning = {"reasoning_details": self._details}
        for call in self._calls:
            returned = {"message": reasoning, "call": call.extra}
            signature = transcript.sign(json.dumps(returned)) if reasoning or call.extra else None
            yield transcript.new_call(call.id, call.name, call.arguments, signature)
            reasoning = {}

    def _add_fragment(self, fragment: "ChoiceDeltaToolCall") -> None:
        name, written = (
            (fragment.function.name, fragment.function.arguments) if fragment.function else ("", "")
        )
        # Some servers send the object itself.
        arguments = written if isinstance(written, str) else "" if written is None else json.dumps(written)
        self._characters += len(arguments) + 1
        if self._characters > ARGUMENT_CHARACTERS:
            raise ProviderError(Fault.TOKEN_LIMIT)
        call = self._by_index.get(fragment.index)
        if call is None or call.is_followed_by(fragment.id, name, arguments):
            call = self._by_index[fragment.index] = _OpenCall()
            self._calls.append(call)
        call.id, call.name = call.id or fragment.id, call.name or name
        call.arguments += arguments
        if content := (fragment.model_extra or {}).get("extra_content"):
            call.extra = {"extra_content": content}

    def _add_detail(self, detail: dict[str, Any]) -> None:
        """OpenRouter streams a block of text in pieces, and its signature is good only for the whole."""
        last = self._details[-1] if self._details else {}
        key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(detail.get("type", ""))
        if key and all(last.get(name) == detail.get(name) for name in ("type", "index")):
            joined = (last.get(key) or "") + (detail.get(key) or "")
            last |= {name: value for name, value in detail.items() if value} | {key: joined}
        else:
            self._details.append(dict(detail))
