"""Gemini, through google-genai."""

import base64
import re
from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from providers.base import Fault, Message, Model, Piece, ProviderError, Request, Thinking
from providers.error_responses import classify
from providers.remote import Finished, Remote, token_usage

if TYPE_CHECKING:
    from google.genai import Client, types

    from providers.connections import Switchboard

DEFAULT_MODEL = "gemini-flash-latest"
GOOGLE = "https://generativelanguage.googleapis.com/"
INPUT_TOKENS, OUTPUT_TOKENS = 1_048_576, 65_536
MEDIA_TYPES = frozenset(
    {"application/pdf", "image/png", "image/jpeg", "image/webp", "image/heic", "image/heif"}
)
# A request may hold 100 MB, and base64 adds a third.
FILE_BYTES = 60 * 1024 * 1024
NOT_FOR_CHAT = re.compile(r"tts|audio|speech|transcribe|image|live|embedding|robotics|computer-use")

SAFETY_STOPS = ("SAFETY", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR", "ESCALATION")
ENDINGS: dict[str, Fault | None] = {
    "STOP": None,
    "MAX_TOKENS": Fault.TOKEN_LIMIT,
    "CONTINUATION": Fault.TOKEN_LIMIT,
    "RECITATION": Fault.RECITATION,
    "IMAGE_RECITATION": Fault.RECITATION,
    "LANGUAGE": Fault.REJECTED,
    "PUP_LIMITED_DISABLED": Fault.REJECTED,
    **dict.fromkeys((*SAFETY_STOPS, "IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT"), Fault.SAFETY),
}


class Gemini(Remote["Client"]):
    kind = "gemini"
    recipient = "gemini"

    def __init__(self, key: str, base_url: str | None, silence_seconds: float) -> None:
        super().__init__(silence_seconds)
        self._key = key
        self._base_url = base_url or GOOGLE

    def model(self, name: str) -> Model:
        name = name.removeprefix("models/")
        return Model(self, name, name, INPUT_TOKENS - OUTPUT_TOKENS, MEDIA_TYPES, FILE_BYTES)

    def _make_client(self, switchboard: "Switchboard") -> "Client":
        from google.genai import Client, types
        from google.genai.client import DebugConfig

        options = types.HttpOptions(
            base_url=self._base_url,
            # The `-latest` names are served on v1beta alone.
            api_version="v1beta",
            httpx_client=switchboard,
            # The SDK would otherwise load the certificates twice more, for clients that we never use.
            async_client_args={"verify": switchboard.tls, "ssl": switchboard.tls, "trust_env": False},
        )
        # Whatever is left unsaid here, the SDK takes from the environment.
        return Client(
            vertexai=False,
            api_key=self._key,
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

    def _reply(self, client: "Client", request: Request) -> Generator[Piece | Finished]:
        from google.genai.errors import APIError

        # These are the calls beneath `generate_content_stream`, which builds a tree of pydantic objects from
        # every chunk and every turn of history, at twice the CPU or more. The SDK's version is pinned.
        api = client._api_client
        path = f"models/{quote(request.model, safe='')}:streamGenerateContent?alt=sse"
        response = api._request(api._build_request("post", path, _body(request)), stream=True)
        for chunk in response.segments():
            if "error" in chunk:
                APIError.raise_error(chunk["error"].get("code"), chunk, response)
            yield from _pieces(chunk)

    def _error_response(self, error: Exception) -> ProviderError | None:
        from google.genai.errors import APIError

        if not isinstance(error, APIError):
            return None
        return classify(error.code, error.details, getattr(error.response, "headers", {}))


def _is_for_chat(entry: "types.Model") -> bool:
    name = (entry.name or "").removeprefix("models/")
    generates = entry.supported_actions is None or "generateContent" in entry.supported_actions
    return generates and name.startswith("gemini") and not NOT_FOR_CHAT.search(name)


def _body(request: Request) -> dict[str, object]:
    # Thoughts are asked for because they show that a long silence is work.
    thinking: dict[str, object] = {"includeThoughts": True}
    if request.thinking:
        thinking["thinkingLevel"] = request.thinking.upper()
    body: dict[str, object] = {"contents": [_content(message) for message in request.messages]}
    if request.system:
        body["systemInstruction"] = {"parts": [{"text": request.system}]}
    # A model of another family refuses any word of thinking.
    if request.thinking or request.model.startswith("gemini"):
        body["generationConfig"] = {"thinkingConfig": thinking}
    return body


def _content(message: Message) -> dict[str, object]:
    parts: list[dict[str, object]] = [
        {"inlineData": {"mimeType": file.media_type, "data": base64.b64encode(file.data).decode()}}
        for file in message.files
    ]
    if message.text.strip():
        parts.append({"text": message.text})
    return {"role": message.role, "parts": parts}


def _pieces(chunk: dict[str, Any]) -> Iterator[Piece | Finished]:
    [candidate, *_] = chunk.get("candidates") or [{}]
    for part in (candidate.get("content") or {}).get("parts") or ():
        yield Thinking() if part.get("thought") else str(part.get("text") or "")
    if usage := chunk.get("usageMetadata"):
        # Thoughts are billed as output.
        written = (usage.get("candidatesTokenCount") or 0) + (usage.get("thoughtsTokenCount") or 0)
        yield token_usage(chunk.get("modelVersion"), usage.get("promptTokenCount"), written)
    if reason := candidate.get("finishReason"):
        yield Finished(ENDINGS.get(reason, Fault.GARBLED))
    elif (chunk.get("promptFeedback") or {}).get("blockReason"):
        yield Finished(Fault.BLOCKED)
