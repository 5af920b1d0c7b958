"""Gemini, through google-genai."""

import base64
import hashlib
import re
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from background import off_loop
from parts import File, Signature, Text, Thought
from providers.base import Fault, Message, Model, ProviderError, Request, StreamEvent
from providers.error_responses import classify
from providers.http_provider import Finished, HttpProvider, file_label, token_usage
from providers.request_body import InlineFiles

if TYPE_CHECKING:
    from google.genai import Client, types

    from providers.http_client import CancellableClient

INPUT_TOKENS, OUTPUT_TOKENS = 1_048_576, 65_536
MEDIA_TYPES = frozenset(
    {"application/pdf", "image/png", "image/jpeg", "image/webp", "image/heic", "image/heif"}
)
# A request may hold 100 MB, and base64 adds a third.
FILE_BYTES = 60 * 1024 * 1024
# These make sound, pictures, video or actions, none of which a chat can show.
NOT_FOR_CHAT = re.compile(
    r"tts|audio|speech|transcribe|live|image|banana|omni|video|embedding|robotics|computer-use"
)
#: The 2.5 models take a number of tokens in place of a level. Each of them accepts all of these.
THINKING_BUDGETS = {"low": 1024, "medium": 8192, "high": 24_576}
#: The SDK converts each message in 0.2 ms, on the event loop. More than this many are converted elsewhere.
LONG_HISTORY = 100

SAFETY_STOPS = ("SAFETY", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR", "ESCALATION")
ENDINGS: dict[str, Fault | None] = {
    "STOP": None,
    "MAX_TOKENS": Fault.TOKEN_LIMIT,
    # The SDK carries on by itself, unless the service gave it no token to do so with.
    "CONTINUATION": Fault.TOKEN_LIMIT,
    "RECITATION": Fault.RECITATION,
    "IMAGE_RECITATION": Fault.RECITATION,
    "LANGUAGE": Fault.REJECTED,
    "PUP_LIMITED_DISABLED": Fault.REJECTED,
    **dict.fromkeys((*SAFETY_STOPS, "IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT"), Fault.SAFETY),
}


class Gemini(HttpProvider["Client"]):
    default_model = "gemini-flash-latest"

    def model(self, name: str) -> Model:
        name = name.removeprefix("models/")
        return Model(self, name, name, INPUT_TOKENS - OUTPUT_TOKENS, MEDIA_TYPES, FILE_BYTES)

    def _make_client(self, http: "CancellableClient") -> "Client":
        from google.genai import Client, types
        from google.genai.client import DebugConfig

        options = types.HttpOptions(
            base_url=self._config.url,
            # The `-latest` names are served on v1beta alone.
            api_version="v1beta",
            httpx_client=http,
            # The SDK would otherwise load the certificates twice more, for clients that we never use.
            async_client_args={"verify": http.tls, "ssl": http.tls, "trust_env": False},
        )
        # Whatever is left unsaid here, the SDK takes from the environment.
        return Client(
            vertexai=False,
            api_key=self._config.key,
            http_options=options,
            debug_config=DebugConfig(client_mode=None),
        )

    def _list(self, client: "Client") -> list[Model]:
        listed = client.models.list(config={"page_size": 1000})
        return [self._listed(entry) for entry in listed if _is_for_chat(entry)]

    def _listed(self, entry: "types.Model") -> Model:
        model = self.model(entry.name or "")
        # Some models count the answer against the same limit.
        limit = entry.input_token_limit or INPUT_TOKENS
        room = min(entry.output_token_limit or OUTPUT_TOKENS, limit // 4)
        return replace(model, label=entry.display_name or model.name, context_tokens=limit - room)

    def _reply(
        self, client: "Client", request: Request, files: InlineFiles
    ) -> Generator[StreamEvent | Finished]:
        from google.genai import types

        config = _config(request)
        contents = [_content(request, place, files) for place in range(len(request.messages))]
        if len(contents) > LONG_HISTORY:
            # The extra body takes the place of `contents`.
            config.http_options = types.HttpOptions(extra_body={"contents": off_loop(_as_json, contents)})
            contents = contents[-1:]
        chunks = client.models.generate_content_stream(model=request.model, contents=contents, config=config)
        for chunk in chunks:
            yield from _events(chunk, request)

    def _error_response(self, error: Exception) -> ProviderError | None:
        from google.genai.errors import APIError

        if not isinstance(error, APIError):
            return None
        return classify(error.code, error.details, getattr(error.response, "headers", {}), self._secrets)


def _is_for_chat(entry: "types.Model") -> bool:
    name = (entry.name or "").removeprefix("models/")
    generates = entry.supported_actions is None or "generateContent" in entry.supported_actions
    return generates and name.startswith("gemini") and not NOT_FOR_CHAT.search(name)


def _config(request: Request) -> "types.GenerateContentConfig":
    from google.genai import types

    # Thoughts are asked for because they show that a long silence is work.
    thinking = types.ThinkingConfig(include_thoughts=True)
    if request.thinking and request.model.startswith("gemini-2.5"):
        thinking.thinking_budget = THINKING_BUDGETS[request.thinking]
    elif request.thinking:
        thinking.thinking_level = types.ThinkingLevel(request.thinking.upper())
    return types.GenerateContentConfig(
        system_instruction=request.system or None,
        # A model of another family refuses any word of thinking.
        thinking_config=thinking if request.thinking or request.model.startswith("gemini") else None,
        automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
    )


def _content(request: Request, place: int, files: InlineFiles) -> "types.ContentDict":
    message = request.messages[place]
    parts: list[types.PartDict] = []
    for part in message.parts:
        if isinstance(part, File):
            data = base64.b64decode(files.placeholder(part.path))
            parts += [
                {"text": file_label(part)},
                {"inline_data": {"mime_type": part.media_type, "data": data}},
            ]
        elif isinstance(part, Text) and part.text.strip():
            parts.append({"text": part.text})
            if part.signature and _may_replay(part.signature, request, place):
                parts[-1]["thought_signature"] = base64.b64decode(part.signature.value)
    return {"role": message.role, "parts": parts}


def _as_json(contents: "Sequence[types.ContentDict]") -> list[dict[str, object]]:
    from google.genai import types

    validated = map(types.Content.model_validate, contents)
    return [content.model_dump(mode="json", by_alias=True, exclude_none=True) for content in validated]


def _may_replay(signature: Signature, request: Request, place: int) -> bool:
    """Another model refuses a signature, and after any other prompt it could bring back what is forgotten."""
    earlier = request.messages[:place]
    return signature.model == request.model and signature.prompt_hash == _hash(request.system, earlier)


def _hash(system: str, messages: Sequence[Message]) -> str:
    digest = hashlib.sha256(system.encode())
    for message in messages:
        digest.update(f"\0{message.text}\0{message.files}".encode())
    return digest.hexdigest()


def _events(chunk: "types.GenerateContentResponse", request: Request) -> Iterator[StreamEvent | Finished]:
    candidate = chunk.candidates[0] if chunk.candidates else None
    for part in (candidate and candidate.content and candidate.content.parts) or ():
        signature = None
        if part.thought_signature:
            value = base64.b64encode(part.thought_signature).decode()
            signature = Signature(value, request.model, _hash(request.system, request.messages))
        yield (Thought if part.thought else Text)(part.text or "", signature)
    if usage := chunk.usage_metadata:
        # Thoughts are billed as output.
        written = (usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0)
        yield token_usage(chunk.model_version, usage.prompt_token_count, written)
    if candidate and candidate.finish_reason:
        yield Finished(ENDINGS.get(candidate.finish_reason.value, Fault.GARBLED))
    elif chunk.prompt_feedback and chunk.prompt_feedback.block_reason:
        yield Finished(Fault.BLOCKED)
