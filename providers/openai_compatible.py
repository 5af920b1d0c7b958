"""Any server that speaks OpenAI's chat format, such as Ollama, llama.cpp, vLLM or DeepSeek."""

import contextlib
import importlib
import json
import re
from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

from parts import File, Text, Thought, ToolCall, ToolResult
from providers.base import (
    Cancellation,
    Fault,
    JsonFormat,
    Message,
    Model,
    Options,
    ProviderError,
    Request,
    StreamEvent,
    TokenUsage,
    ToolDeclaration,
)
from providers.context_length import GenericServer, identify, readable
from providers.error_responses import classify
from providers.http_provider import Finished, HttpProvider, file_label, token_usage
from providers.openai_calls import StreamedCalls
from providers.request_body import InlineFiles
from providers.request_messages import DUMMY_SIGNATURE, RequestMessages
from providers.think_tags import CLOSING, ThinkTags
from providers.unsupported_options import Unsupported

if TYPE_CHECKING:
    from openai import OpenAI
    from openai.types import ReasoningEffort
    from openai.types.chat import (
        ChatCompletionChunk,
        ChatCompletionContentPartParam,
        ChatCompletionFunctionToolParam,
        ChatCompletionMessageParam,
        ChatCompletionToolChoiceOptionParam,
    )
    from openai.types.chat.chat_completion_chunk import ChoiceDelta
    from openai.types.shared_params import FunctionDefinition

    from providers.http_client import CancellableClient

MEDIA_TYPES = frozenset({"image/png", "image/jpeg", "image/webp"})
FILE_BYTES = 20 * 1024 * 1024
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
    # Google's own route.
    "malformed_function_call": Fault.BAD_CALL,
}
#: As their makers name them. Any other that wants reasoning with each answer says so by refusing once.
DEMANDS_REASONING = re.compile(r"deepseek-(v\d|chat|reasoner)")
DEMANDS_SIGNATURES = re.compile(r"(models/)?gemini-(?!2)")
#: OpenAI's newer models refuse `max_tokens`, and most other servers know nothing else.
DEMANDS_COMPLETION_TOKENS = re.compile(r"o\d|gpt-[5-9]")


class OpenAICompatible(HttpProvider["OpenAI"]):
    """A model with no name is the first chat model that the server lists."""

    _server: GenericServer | None = None

    def model(self, name: str) -> Model:
        tokens = readable(self._config.context_tokens)
        return Model(self, name, name or self._config.host, tokens, MEDIA_TYPES, FILE_BYTES)

    def list_models(self) -> list[Model]:
        models = super().list_models()
        # Done here, in the background, it keeps no message waiting, and notices a change of server.
        with contextlib.suppress(ProviderError), self._calling(Cancellation()) as (client, _):
            self._identify(client)
        return models

    def prepare(self, model: Model, cancellation: Cancellation) -> Model:
        with self._calling(cancellation) as (client, _):
            server = self._server or self._identify(client)
            if not model.name:
                model = self._first_model(client)
            length = server.context_length(model.name)
        tokens = readable(length) if length else model.context_tokens
        return super().prepare(
            replace(model, context_tokens=tokens, truncates=server.truncates), cancellation
        )

    def _identify(self, client: "OpenAI") -> GenericServer:
        found = identify(client)
        # While it is of the same kind, what has been learnt about its models is kept.
        if self._server is None or type(found) is not type(self._server):
            self._server = found
        return self._server

    def _make_client(self, http: "CancellableClient") -> "OpenAI":
        from openai import OpenAI, omit

        # The SDK uses httpx whenever it finds it in `sys.modules`, so its calls would fail while another
        # thread, such as one that loads Gemini's SDK, was halfway through importing that.
        with contextlib.suppress(ImportError):
            importlib.import_module("httpx")
        # The SDK insists on a key, and would otherwise let the environment fill these headers.
        key = self._config.key or "none"
        headers: dict[str, Any] = {
            "Authorization": f"Bearer {key}",
            "OpenAI-Organization": omit,
            "OpenAI-Project": omit,
        }
        return OpenAI(
            api_key=key,
            base_url=self._config.url,
            http_client=http,
            max_retries=0,
            default_headers=headers,
        )

    def _list(self, client: "OpenAI") -> list[Model]:
        # Read as JSON, because some servers send a bare list, and most add fields of their own.
        listing = client.models.with_raw_response.list().http_response.json()
        entries = listing if isinstance(listing, list) else listing["data"] or ()
        return [self._listed(entry) for entry in entries if _is_for_chat(entry)]

    def _listed(self, entry: dict[str, Any]) -> Model:
        """vLLM, OpenRouter, Groq and llama.cpp each have their own word for the context."""
        limit = (
            entry.get("max_model_len")
            or entry.get("context_length")
            or entry.get("context_window")
            or (entry.get("meta") or {}).get("n_ctx")
        )
        return replace(
            self.model(entry["id"]),
            context_tokens=readable(int(limit or self._config.context_tokens)),
            media_types=MEDIA_TYPES if _handles(entry, "input", "image") else frozenset(),
        )

    def _reply(
        self, client: "OpenAI", request: Request, files: InlineFiles, refusals: set[Unsupported]
    ) -> Generator[StreamEvent | Finished]:
        from openai import omit

        name = request.model or self._first_model(client).name
        transcript = RequestMessages(
            request, self.model(name).id, with_signatures=Unsupported.SIGNATURES not in refusals
        )
        demands_reasoning = Unsupported.MISSING_REASONING in refusals or (
            bool(DEMANDS_REASONING.match(name)) and Unsupported.SIGNATURES not in refusals
        )
        messages: list[ChatCompletionMessageParam] = []
        for message in transcript.messages:
            if message.role == "user":
                messages += _user_messages(message, files)
            else:
                messages.append(
                    _answer(message, name, needs_reasoning=demands_reasoning and bool(request.tools))
                )
        tools = list(map(_declaration, request.tools))
        if request.system:
            messages.insert(0, {"role": "system", "content": request.system})
        if self._server:
            self._server.check_fit(name, messages, tools, request.thinking)
        chunks = client.chat.completions.create(
            model=name,
            messages=[],
            tool_choice=_tool_choice(request) or omit,
            reasoning_effort=cast("ReasoningEffort", request.thinking) or omit,
            stream=True,
            stream_options={"include_usage": True},
            # As arguments, the SDK would check these against its types, which takes longer than sending them.
            extra_body={"messages": messages, "tools": tools or omit, **_options(request.options, name)},
        )
        if "html" in chunks.response.headers.get("content-type", ""):
            raise ProviderError(Fault.GARBLED)
        # Some servers never send their usage.
        yield TokenUsage(name, None, None)
        tags = ThinkTags(asked_about=any(CLOSING in message.text for message in request.messages))
        calls = StreamedCalls()
        try:
            for chunk in chunks:
                yield from _events(chunk, tags, calls)
        except Exception:
            # The model may have finished before the connection dropped, and then its calls count.
            yield from calls.whole(transcript)
            raise
        yield tags.flush()
        yield from calls.whole(transcript)

    def _first_model(self, client: "OpenAI") -> Model:
        models = self._list(client)
        if not models:
            raise ProviderError(Fault.MODEL_GONE)
        return models[0]

    def _error_response(self, error: Exception) -> ProviderError | None:
        from openai import APIError, APIStatusError

        if isinstance(error, APIStatusError):
            return classify(error.status_code, error.body, error.response.headers, self._secrets)
        if isinstance(error, APIError):
            status = error.body.get("code") if isinstance(error.body, dict) else None
            return classify(status, error.body, {}, self._secrets)
        return None


def _is_for_chat(entry: dict[str, Any]) -> bool:
    return _handles(entry, "output", "text") and not NOT_FOR_CHAT.search(entry["id"])


def _handles(entry: dict[str, Any], direction: str, modality: str) -> bool:
    """OpenRouter lists what each model takes and makes. Where a server is silent, it is worth trying."""
    architecture = entry.get("architecture")
    listed = architecture.get(f"{direction}_modalities") if isinstance(architecture, dict) else None
    return not listed or modality in listed


def _declaration(tool: ToolDeclaration) -> "ChatCompletionFunctionToolParam":
    function: FunctionDefinition = {
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.parameters,
    }
    if tool.strict:
        function["strict"] = True
    return {"type": "function", "function": function}


def _tool_choice(request: Request) -> "ChatCompletionToolChoiceOptionParam | None":
    if request.tools and not request.may_call:
        return "none"
    if len(request.must_call) == len(request.tools):
        # More servers know this than know how to name a function.
        return "required" if request.tools else None
    return {"type": "function", "function": {"name": request.must_call[0]}} if request.must_call else None


def _options(options: Options, model: str) -> dict[str, Any]:
    limit = "max_completion_tokens" if DEMANDS_COMPLETION_TOKENS.match(model) else "max_tokens"
    fields = {
        "temperature": options.temperature,
        "top_p": options.top_p,
        "presence_penalty": options.presence_penalty,
        "frequency_penalty": options.frequency_penalty,
        "seed": options.seed,
        "stop": options.stop,
        limit: options.max_tokens,
        "response_format": options.json_format and _response_format(options.json_format),
    }
    return {name: value for name, value in fields.items() if value is not None}


def _response_format(wanted: JsonFormat) -> dict[str, Any]:
    if wanted.schema is None:
        return {"type": "json_object"}
    strictness = {} if wanted.strict is None else {"strict": wanted.strict}
    return {"type": "json_schema", "json_schema": {"name": wanted.name, "schema": wanted.schema} | strictness}


def _answer(message: Message, model: str, *, needs_reasoning: bool) -> "ChatCompletionMessageParam":
    """Reasoning goes back only with the calls that it led to: several servers refuse it elsewhere."""
    answer: dict[str, Any] = {"role": "assistant", "content": message.text}
    if needs_reasoning:
        # It stands in for reasoning that is gone or withheld, and must not be empty.
        answer["reasoning_content"] = " "
    calls = []
    for call in (part for part in message.parts if isinstance(part, ToolCall)):
        returned = json.loads(call.signature.value) if call.signature else {"message": {}, "call": {}}
        function = {"name": call.name, "arguments": call.arguments}
        calls.append({"id": call.id, "type": "function", "function": function, **returned["call"]})
        answer |= returned["message"]
    if calls and DEMANDS_SIGNATURES.match(model):
        calls[0].setdefault("extra_content", {"google": {"thought_signature": DUMMY_SIGNATURE}})
    return cast("ChatCompletionMessageParam", answer | {"tool_calls": calls} if calls else answer)


def _user_messages(message: Message, files: InlineFiles) -> "Iterator[ChatCompletionMessageParam]":
    results = [part for part in message.parts if isinstance(part, ToolResult)]
    for result in results:
        # The format has no flag for an error.
        content = f"Error: {result.text}" if result.is_error else result.text
        yield {"role": "tool", "tool_call_id": result.call_id, "content": content}
    if not results or len(results) < len(message.parts):
        yield _question(message, files)


def _question(message: Message, files: InlineFiles) -> "ChatCompletionMessageParam":
    # Servers without vision take only a string.
    if not message.files:
        return {"role": "user", "content": message.text}
    content: list[ChatCompletionContentPartParam] = []
    for part in message.parts:
        if isinstance(part, File):
            url = f"data:{part.media_type};base64,{files.placeholder(part.content)}"
            content.append({"type": "text", "text": file_label(part)})
            content.append({"type": "image_url", "image_url": {"url": url}})
        elif isinstance(part, Text) and part.text.strip():
            content.append({"type": "text", "text": part.text})
    return {"role": "user", "content": content}


def _events(
    chunk: "ChatCompletionChunk", tags: ThinkTags, calls: StreamedCalls
) -> Iterator[StreamEvent | Finished]:
    """The SDK checks nothing: a field that a server leaves out is None, and one that it adds is an extra."""
    choice = chunk.choices[0] if chunk.choices else None
    for part in _delta_parts(choice.delta) if choice and choice.delta else ():
        if isinstance(part, Thought):
            tags.reasoning_came_apart()
            yield part
        else:
            yield from tags.feed(part.text)
    if choice and choice.delta:
        calls.feed(choice.delta)
    if chunk.usage:
        yield token_usage(chunk.model, chunk.usage.prompt_tokens, chunk.usage.completion_tokens)
    if choice and choice.finish_reason:
        yield Finished(ENDINGS.get(choice.finish_reason))


def _delta_parts(delta: "ChoiceDelta") -> Iterator[Text | Thought]:
    extra = delta.model_extra or {}
    if reasoning := extra.get("reasoning_content") or extra.get("reasoning"):
        yield Thought(_text_in(reasoning))
    content: Any = delta.content or delta.refusal or []
    # Mistral's reasoning models send a list of blocks.
    for block in content if isinstance(content, list) else [content]:
        is_thinking = isinstance(block, dict) and block.get("type") == "thinking"
        yield Thought(_text_in(block.get("thinking"))) if is_thinking else Text(_text_in(block))


def _text_in(content: object) -> str:
    """The text of a string, a block or a list of blocks."""
    match content:
        case str(text) | {"text": str(text)}:
            return text
        case list():
            return "".join(map(_text_in, content))
    return ""
