"""Gemini, through google-genai."""

import re
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from background import off_loop_if
from parts import File, Text, ToolCall
from providers.base import Fault, Model, ProviderError, Request, StreamEvent, ToolsLeftOut
from providers.error_responses import classify
from providers.gemini_parts import from_part, to_content
from providers.http_provider import Finished, HttpProvider, token_usage
from providers.request_body import InlineFiles
from providers.request_messages import RequestMessages
from providers.unsupported_options import Unsupported

if TYPE_CHECKING:
    from google.genai import Client, types

    from providers.http_client import CancellableClient

INPUT_TOKENS, OUTPUT_TOKENS = 1_048_576, 65_536
MEDIA_TYPES = frozenset(
    {"application/pdf", "image/png", "image/jpeg", "image/webp", "image/heic", "image/heif"}
)
# A request may hold 100 MB, and base64 adds a third.
FILE_BYTES = 60 * 1024 * 1024
# These make sound, video or actions, none of which a chat can show.
NOT_FOR_CHAT = re.compile(r"tts|audio|speech|transcribe|live|omni|video|embedding|robotics|computer-use")
IMAGE_MODELS = re.compile(r"image|banana")
#: What the smallest of them reads, with room for its answer.
IMAGE_MODEL_TOKENS = 24_576
#: The 2.5 models take a number of tokens in place of a level. Each of them accepts all of these.
THINKING_BUDGETS = {"minimal": 512, "low": 1024, "medium": 8192, "high": 24_576}
#: The SDK takes 0.1 ms to convert each message. It is given only a few: its types do more far quicker, and
#: many off the event loop.
FEW_MESSAGES, MANY_MESSAGES = 3, 100

SAFETY_STOPS = ("SAFETY", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR", "ESCALATION")
BAD_CALL_STOPS = ("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL")
ENDINGS: dict[str, Fault | None] = {
    "STOP": None,
    "MAX_TOKENS": Fault.TOKEN_LIMIT,
    # The SDK carries on by itself, unless the service gave it no token to do so with.
    "CONTINUATION": Fault.TOKEN_LIMIT,
    "RECITATION": Fault.RECITATION,
    "IMAGE_RECITATION": Fault.IMAGE_BLOCKED,
    "LANGUAGE": Fault.REJECTED,
    "PUP_LIMITED_DISABLED": Fault.REJECTED,
    "MISSING_THOUGHT_SIGNATURE": Fault.REJECTED,
    **dict.fromkeys(SAFETY_STOPS, Fault.SAFETY),
    **dict.fromkeys(("IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT"), Fault.IMAGE_BLOCKED),
    **dict.fromkeys(("NO_IMAGE", "IMAGE_OTHER"), Fault.NO_IMAGE_MADE),
    **dict.fromkeys((*BAD_CALL_STOPS, "TOO_MANY_TOOL_CALLS"), Fault.BAD_CALL),
}


class Gemini(HttpProvider["Client"]):
    default_model = "gemini-flash-latest"

    def model(self, name: str) -> Model:
        name = name.removeprefix("models/")
        model = Model(self, name, name, INPUT_TOKENS - OUTPUT_TOKENS, MEDIA_TYPES, FILE_BYTES)
        if IMAGE_MODELS.search(name):
            return replace(model, context_tokens=IMAGE_MODEL_TOKENS, takes_tools=False, makes_images=True)
        return replace(model, runs_code=name.startswith("gemini"))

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
        self, client: "Client", request: Request, files: InlineFiles, refusals: set[Unsupported]
    ) -> Generator[StreamEvent | Finished]:
        from google.genai import types

        model = self.model(request.model)
        asked, request = request, _within_abilities(request, model)
        if asked.tools and not request.tools:
            yield ToolsLeftOut()
        config = _config(request, model)
        transcript = RequestMessages(
            request, model.id, with_signatures=Unsupported.SIGNATURES not in refusals
        )
        contents = [
            to_content(message, files, must_sign=_must_sign(model)) for message in transcript.messages
        ]
        if len(contents) > FEW_MESSAGES:
            # The extra body takes the place of `contents`.
            as_json = off_loop_if(len(contents) > MANY_MESSAGES, _as_json, contents)
            config.http_options = types.HttpOptions(extra_body={"contents": as_json})
            contents = contents[-1:]
        chunks = client.models.generate_content_stream(model=request.model, contents=contents, config=config)
        has_call = False
        for chunk in chunks:
            has_call = has_call or bool(chunk.function_calls)
            yield from _events(chunk, request, transcript, has_call=has_call)

    def _error_response(self, error: Exception) -> ProviderError | None:
        from google.genai.errors import APIError

        if not isinstance(error, APIError):
            return None
        return classify(error.code, error.details, getattr(error.response, "headers", {}), self._secrets)


def _is_for_chat(entry: "types.Model") -> bool:
    name = (entry.name or "").removeprefix("models/")
    generates = entry.supported_actions is None or "generateContent" in entry.supported_actions
    return generates and name.startswith("gemini") and not NOT_FOR_CHAT.search(name)


def _is_second_generation(model: Model) -> bool:
    """Any other is taken to be newer, as those behind the `-latest` names are."""
    return model.name.startswith("gemini-2")


def _within_abilities(request: Request, model: Model) -> Request:
    runs_code = request.code_execution and model.runs_code
    # Where it must be one or the other, code wins: the user switched it on.
    has_tools = model.takes_tools and not (runs_code and _is_second_generation(model))
    return replace(request, code_execution=runs_code, tools=request.tools if has_tools else ())


def _must_sign(model: Model) -> tuple[type, ...]:
    if _is_second_generation(model):
        return ()
    return (File, Text) if model.makes_images else (ToolCall,)


def _config(request: Request, model: Model) -> "types.GenerateContentConfig":
    from google.genai import types

    options = request.options
    return types.GenerateContentConfig(
        temperature=options.temperature,
        top_p=options.top_p,
        presence_penalty=options.presence_penalty,
        frequency_penalty=options.frequency_penalty,
        seed=options.seed,
        max_output_tokens=options.max_tokens,
        stop_sequences=options.stop,
        response_mime_type="application/json" if options.json_format else None,
        response_json_schema=options.json_format and options.json_format.schema,
        system_instruction=request.system or None,
        thinking_config=_thinking(request, model),
        response_modalities=["TEXT", "IMAGE"] if model.makes_images else None,
        tools=[*_tools(request)] or None,
        tool_config=_tool_config(request),
        automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
    )


def _thinking(request: Request, model: Model) -> "types.ThinkingConfig | None":
    from google.genai import types

    # Some image models, and those of other families, refuse any word of thinking.
    if model.makes_images or not (request.thinking or model.name.startswith("gemini")):
        return None
    if request.thinking == "none":
        # No level says this. A model that has to think refuses it.
        return types.ThinkingConfig(thinking_budget=0)
    # Thoughts are asked for because they show that a long silence is work.
    thinking = types.ThinkingConfig(include_thoughts=True)
    try:
        if request.thinking and _is_second_generation(model):
            thinking.thinking_budget = THINKING_BUDGETS[request.thinking]
        elif request.thinking:
            thinking.thinking_level = types.ThinkingLevel[request.thinking.upper()]
    except KeyError:
        raise ProviderError(Fault.THINKING_LEVEL) from None
    return thinking


def _tools(request: Request) -> "Iterator[types.Tool]":
    from google.genai import types

    if request.tools:
        functions = [
            types.FunctionDeclaration(
                name=tool.name, description=tool.description, parameters_json_schema=tool.parameters
            )
            for tool in request.tools
        ]
        yield types.Tool(function_declarations=functions)
    if request.code_execution:
        yield types.Tool(code_execution=types.ToolCodeExecution())


def _tool_config(request: Request) -> "types.ToolConfig | None":
    from google.genai import types

    modes = types.FunctionCallingConfigMode
    if not request.tools:
        return None
    if not request.may_call:
        mode = modes.NONE
    elif request.must_call:
        mode = modes.ANY
    elif request.code_execution or any(tool.strict for tool in request.tools):
        # Functions go with code only under the flag below, which does not take the default mode.
        mode = modes.VALIDATED
    else:
        return None
    calling = types.FunctionCallingConfig(mode=mode, allowed_function_names=[*request.must_call] or None)
    return types.ToolConfig(
        function_calling_config=calling, include_server_side_tool_invocations=request.code_execution or None
    )


def _as_json(contents: "Sequence[types.ContentDict]") -> list[dict[str, object]]:
    from google.genai import types

    validated = map(types.Content.model_validate, contents)
    return [content.model_dump(mode="json", by_alias=True, exclude_none=True) for content in validated]


def _events(
    chunk: "types.GenerateContentResponse", request: Request, transcript: RequestMessages, *, has_call: bool
) -> Iterator[StreamEvent | Finished]:
    candidate = chunk.candidates[0] if chunk.candidates else None
    for part in (candidate and candidate.content and candidate.content.parts) or ():
        yield from from_part(part, transcript)
    if usage := chunk.usage_metadata:
        # Thoughts are billed as output.
        written = (usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0)
        yield token_usage(chunk.model_version, usage.prompt_token_count, written)
    if candidate and candidate.finish_reason in BAD_CALL_STOPS and request.tools:
        # A call to an undeclared function may come whole, and then gets its own error.
        if not (has_call and candidate.finish_reason == "UNEXPECTED_TOOL_CALL"):
            yield _malformed_call(candidate.finish_message or "", request, transcript)
        yield Finished(None)
    elif candidate and candidate.finish_reason:
        yield Finished(ENDINGS.get(candidate.finish_reason.value, Fault.GARBLED))
    elif chunk.prompt_feedback and chunk.prompt_feedback.block_reason:
        yield Finished(Fault.BLOCKED)


def _malformed_call(report: str, request: Request, transcript: RequestMessages) -> ToolCall:
    """Gemini only reports what it could not read. As a call, it gets an error that the model can act on."""
    declared = {tool.name for tool in request.tools}
    name = next((word for word in re.findall(r"[\w-]+", report) if word in declared), None)
    return transcript.new_call(None, name, f"(unreadable) {report}", None)
