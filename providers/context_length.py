"""Asks Ollama, llama.cpp and LM Studio how much their models can read.

They load a model with a context length of their own choosing, often a small part of what it was trained for,
and OpenAI's format has no place to say so.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from providers.base import THINKING_LEVELS, Fault, Overflow, ProviderError

if TYPE_CHECKING:
    from openai import OpenAI

ANSWER_TOKENS = 8192
LEAST_ANSWER_TOKENS = 256
#: The most that a model's template is taken to add to a request.
TEMPLATE_TOKENS = 512
STILL_STARTING = {502, 503, 504}


def readable(context_length: int) -> int:
    """How much of a context the request may fill, so that the answer has room too."""
    return context_length - min(ANSWER_TOKENS, context_length // 4)


class GenericServer:
    """A server that has only OpenAI's format. Its subclasses have an API of their own beside that."""

    #: Whether it cuts a request that is too long, where others refuse it.
    truncates = False

    def __init__(self, client: "OpenAI") -> None:
        self._client = client
        self._root = str(client.base_url).rstrip("/").removesuffix("/v1")

    def is_there(self) -> bool:
        return True

    def context_length(self, model: str) -> int | None:
        """The length that the next request will meet. This loads the model if need be."""
        return None

    def check_fit(
        self, model: str, messages: Sequence[Mapping[str, Any]], tools: Sequence[object], thinking: str | None
    ) -> None:
        """Raise `ProviderError` if the server can tell beforehand that it would cut this request."""

    def _ask(self, path: str, body: object = None, **query: str) -> dict[str, Any]:
        """The JSON object that came back, which is empty if the server has no such address."""
        from openai import APIStatusError

        try:
            if body is None:
                answer = self._client.get(self._root + path, cast_to=object, options={"params": query})
            else:
                answer = self._client.post(self._root + path, cast_to=object, body=body)
        except APIStatusError as error:
            if error.status_code in STILL_STARTING:
                raise
            # Whatever else is wrong, the request itself will meet it and report it.
            return {"error": str(error.body)}
        return answer if isinstance(answer, dict) else {}


class LlamaCpp(GenericServer):
    def is_there(self) -> bool:
        return "default_generation_settings" in self._ask("/props")

    def context_length(self, model: str) -> int | None:
        # This is one slot's share of the context. The name matters only to a server that has several models.
        settings = self._ask("/props", model=model).get("default_generation_settings") or {}
        return _least([settings.get("n_ctx")])


class Ollama(GenericServer):
    """It would cut a long request, but `check_fit` has it refuse instead."""

    def __init__(self, client: "OpenAI") -> None:
        super().__init__(client)
        self._lengths: dict[str, int] = {}

    def is_there(self) -> bool:
        return "models" in self._ask("/api/ps")

    def context_length(self, model: str) -> int | None:
        known = self._lengths.get(model)
        # Another program may have loaded it with a length of its own, which would not outlast our request.
        if not known or self._loaded_length(model) != known:
            self._ask("/api/generate", {"model": model, "stream": False})
            if length := self._loaded_length(model):
                self._lengths[model] = length
        return self._lengths.get(model)

    def check_fit(
        self, model: str, messages: Sequence[Mapping[str, Any]], tools: Sequence[object], thinking: str | None
    ) -> None:
        """Only Ollama's own format can forbid cutting, so it is asked there for the answer's first token.

        What it reads for that stays in its cache, and is not read again for the request itself.
        """
        length, native = self._lengths.get(model), list(map(_in_ollamas_format, messages))
        if not length or _must_fit(native, tools, length):
            return
        # A level that this format lacks would make the check fail, and so let the request be cut.
        think = thinking if thinking in (None, *THINKING_LEVELS) else thinking != "none"
        body = {"model": model, "messages": native, "tools": tools, "think": think, "stream": False}
        answer = self._ask("/api/chat", body | {"truncate": False, "options": {"num_predict": 1}})
        tokens = answer.get("prompt_eval_count")
        # With no room to write in, it would drop the start of the request as soon as it began.
        if "context length" in answer.get("error", "") or (tokens or 0) > length - LEAST_ANSWER_TOKENS:
            raise ProviderError(Fault.TOO_LONG, overflow=Overflow(tokens, length))

    def _loaded_length(self, model: str) -> int | None:
        names = {model.lower(), f"{model.lower()}:latest"}
        loaded = self._ask("/api/ps").get("models") or ()
        own = [entry for entry in loaded if entry["name"].lower() in names]
        if loaded and not own:
            # Models that are made from the same weights share a process, listed under the first to be loaded.
            weights = _weights(self._ask("/api/show", {"model": model}))
            own = [entry for entry in loaded if any(weights) and _weights(entry) == weights]
        return _least(entry.get("context_length") for entry in own)


class LMStudio(GenericServer):
    """Version 0.4 or newer."""

    truncates = True

    def is_there(self) -> bool:
        return any("loaded_instances" in entry for entry in self._ask("/api/v1/models").get("models") or ())

    def context_length(self, model: str) -> int | None:
        if length := self._loaded_length(model):
            return length
        # Loaded by a request, the model gets the same settings and idle time as it would for the real one.
        greeting = [{"role": "user", "content": "Hi"}]
        self._ask("/v1/chat/completions", {"model": model, "messages": greeting, "max_tokens": 1})
        return self._loaded_length(model)

    def _loaded_length(self, model: str) -> int | None:
        return _least(
            instance["config"].get("context_length")
            for entry in self._ask("/api/v1/models").get("models") or ()
            for instance in entry["loaded_instances"]
            if model in {instance["id"], entry["key"]}
        )


class OlderLMStudio(LMStudio):
    def is_there(self) -> bool:
        return any("state" in entry for entry in self._ask("/api/v0/models").get("data") or ())

    def _loaded_length(self, model: str) -> int | None:
        listed = self._ask("/api/v0/models").get("data") or ()
        return _least(entry.get("loaded_context_length") for entry in listed if entry["id"] == model)


def identify(client: "OpenAI") -> GenericServer:
    # llama.cpp is first because servers built on it may imitate a part of Ollama's API as well.
    servers = (kind(client) for kind in (LlamaCpp, Ollama, LMStudio, OlderLMStudio, GenericServer))
    return next(server for server in servers if server.is_there())


def _least(lengths: Iterable[object]) -> int | None:
    return min((length for length in lengths if isinstance(length, int) and length > 0), default=None)


def _weights(model: Mapping[str, Any]) -> list[object]:
    """As much as Ollama's list of loaded models says of them."""
    details = model.get("details") or {}
    return [details.get(name) for name in ("family", "parameter_size", "quantization_level")]


def _in_ollamas_format(message: Mapping[str, Any]) -> dict[str, Any]:
    if calls := message.get("tool_calls"):
        functions = [call["function"] for call in calls]
        parsed = [{"function": each | {"arguments": json.loads(each["arguments"])}} for each in functions]
        return {**message, "thinking": message.get("reasoning"), "tool_calls": parsed}
    if isinstance(parts := message["content"], str):
        return dict(message)
    return {
        "role": message["role"],
        "content": "\n\n".join(part["text"] for part in parts if "text" in part),
        "images": [part["image_url"]["url"].partition(",")[2] for part in parts if "image_url" in part],
    }


def _must_fit(messages: Sequence[Mapping[str, Any]], tools: Sequence[object], length: int) -> bool:
    """No tokenizer makes more than one token of a byte."""
    most = len(json.dumps([messages, tools], ensure_ascii=False).encode()) + TEMPLATE_TOKENS
    return most <= length - LEAST_ANSWER_TOKENS and not any("images" in message for message in messages)
