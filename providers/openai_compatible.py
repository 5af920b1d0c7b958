"""Any server that speaks OpenAI's chat format, such as Ollama, llama.cpp, vLLM or DeepSeek."""

import base64
import re
from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from providers.base import Fault, Message, Model, Piece, ProviderError, Request, Thinking, TokenUsage
from providers.error_responses import classify
from providers.remote import Finished, Remote, token_usage
from providers.think_tags import ThinkTags

if TYPE_CHECKING:
    from openai import OpenAI

    from providers.connections import Switchboard

MEDIA_TYPES = frozenset({"image/png", "image/jpeg", "image/webp"})
FILE_BYTES = 20 * 1024 * 1024
ANSWER_TOKENS = 8192
ROLES = {"user": "user", "model": "assistant"}
NOT_FOR_CHAT = re.compile(
    r"embed|rerank|whisper|transcribe|dall-e|moderation|realtime|minilm|diffusion|davinci|babbage"
    r"|\b(tts|audio|image|sora|flux|bge|gte|e5)\b",
    re.IGNORECASE,
)
# Servers invent their own words for a good end, so only the bad ones are named.
ENDINGS = {
    "length": Fault.TOKEN_LIMIT,
    "content_filter": Fault.SAFETY,
    "sensitive": Fault.SAFETY,
    "insufficient_system_resource": Fault.OVERLOADED,
    "abort": Fault.CUT,
    "error": Fault.CUT,
}


class OpenAICompatible(Remote["OpenAI"]):
    """A model with no name is the first chat model that the server lists."""

    kind = "openai"

    def __init__(self, key: str | None, base_url: str, silence_seconds: float, context_tokens: int) -> None:
        super().__init__(silence_seconds)
        self._key = key
        self._base_url = base_url
        self._context_tokens = context_tokens
        self._address = urlsplit(base_url).netloc.rpartition("@")[2].lower()
        self.recipient = f"openai:{self._address}"

    def model(self, name: str) -> Model:
        return Model(
            self, name, name or self._address, _readable(self._context_tokens), MEDIA_TYPES, FILE_BYTES
        )

    def _make_client(self, switchboard: "Switchboard") -> "OpenAI":
        from openai import OpenAI, omit

        # The SDK insists on a key, and would otherwise let the environment fill these headers.
        key = self._key or "none"
        headers: dict[str, Any] = {
            "Authorization": f"Bearer {key}",
            "OpenAI-Organization": omit,
            "OpenAI-Project": omit,
        }
        return OpenAI(
            api_key=key,
            base_url=self._base_url,
            http_client=switchboard,
            max_retries=0,
            default_headers=headers,
        )

    def _list(self, client: "OpenAI") -> list[Model]:
        listing: Any = client.get("/models", cast_to=object)
        entries = listing if isinstance(listing, list) else listing["data"] or ()
        return [self._listed(entry) for entry in entries if not NOT_FOR_CHAT.search(entry["id"])]

    def _listed(self, entry: dict[str, Any]) -> Model:
        """vLLM, OpenRouter, Groq and llama.cpp each have their own word for the context."""
        limit = (
            entry.get("max_model_len")
            or entry.get("context_length")
            or entry.get("context_window")
            or (entry.get("meta") or {}).get("n_ctx")
        )
        return replace(self.model(entry["id"]), context_tokens=_readable(int(limit or self._context_tokens)))

    def _reply(self, client: "OpenAI", request: Request) -> Generator[Piece | Finished]:
        from openai import Stream

        name = request.model or self._first_name(client)
        body = _body(request, name)
        # Chunks are read as dictionaries, because other servers add to OpenAI's fields and leave some out.
        chunks = client.post(
            "/chat/completions", body=body, cast_to=object, stream=True, stream_cls=Stream[Any]
        )
        if "html" in chunks.response.headers.get("content-type", ""):
            raise ProviderError(Fault.GARBLED)
        # Some servers never send their usage.
        yield TokenUsage(name, None, None)
        tags = ThinkTags()
        for chunk in chunks:
            yield from _pieces(chunk, tags)
        yield tags.rest()

    def _first_name(self, client: "OpenAI") -> str:
        models = self._list(client)
        if not models:
            raise ProviderError(Fault.MODEL_GONE)
        return models[0].name

    def _error_response(self, error: Exception) -> ProviderError | None:
        from openai import APIError, APIStatusError

        if isinstance(error, APIStatusError):
            return classify(error.status_code, error.body, error.response.headers)
        if isinstance(error, APIError):
            return classify(error.body.get("code") if isinstance(error.body, dict) else None, error.body, {})
        return None


def _readable(context_tokens: int) -> int:
    return context_tokens - min(ANSWER_TOKENS, context_tokens // 4)


def _body(request: Request, model: str) -> dict[str, object]:
    system = [{"role": "system", "content": request.system}] if request.system else []
    body: dict[str, object] = {
        "model": model,
        "messages": [*system, *map(_message, request.messages)],
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    if request.thinking:
        body["reasoning_effort"] = request.thinking
    return body


def _message(message: Message) -> dict[str, object]:
    parts: list[dict[str, object]] = []
    for file in message.files:
        url = f"data:{file.media_type};base64,{base64.b64encode(file.data).decode()}"
        parts.append({"type": "image_url", "image_url": {"url": url}})
    if parts and message.text.strip():
        parts.append({"type": "text", "text": message.text})
    # Servers without vision take only a string.
    return {"role": ROLES[message.role], "content": parts or message.text}


def _pieces(chunk: dict[str, Any], tags: ThinkTags) -> Iterator[Piece | Finished]:
    [choice, *_] = chunk.get("choices") or [{}]
    delta = choice.get("delta") or {}
    if delta.get("reasoning_content") or delta.get("reasoning"):
        yield Thinking()
    if text := delta.get("content") or delta.get("refusal"):
        yield from tags.feed(text)
    reason, usage = choice.get("finish_reason"), chunk.get("usage") or {}
    if usage:
        yield token_usage(chunk.get("model"), usage.get("prompt_tokens"), usage.get("completion_tokens"))
    if reason:
        yield Finished(ENDINGS.get(reason))
