"""The body of a request for a chat completion. An option that is not listed here is refused by name."""

import re
from codecs import BOM_UTF8
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Discriminator, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails, from_json

from api.errors import ApiError
from background import off_loop
from providers.base import JsonFormat, Options, ToolDeclaration

#: Options of OpenAI's that we do not have, each with the values that ask for nothing.
NEUTRAL_VALUES: dict[str, list[object]] = {
    "n": [1],
    "logprobs": [False],
    "top_logprobs": [0],
    "logit_bias": [{}],
    "metadata": [{}],
    "modalities": [["text"]],
    "service_tier": ["auto", "default"],
    "verbosity": ["medium"],
}

#: Each takes far more memory and time than its few bytes. A message with a call has about ten.
MOST_VALUES = 200_000
# With the closing quote required, a string that has none would take quadratic time.
_STRING = re.compile(rb'"(?>[^"\\]++|\\.)*+"?', re.DOTALL)

_Item = TypeVar("_Item")
#: Only one flaw is reported, and describing each of many would take a second.
Items = Annotated[list[_Item], Field(fail_fast=True)]
Name = Annotated[str, Field(pattern=r"^[a-zA-Z0-9_-]{1,128}$")]
Count = Annotated[int, Field(ge=1, lt=2**31)]
Penalty = Annotated[float, Field(ge=-2, le=2)]


class _Object(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, fields: object) -> object:
        """Many clients send every option that they know, with null for those that are not set."""
        if not isinstance(fields, dict):
            return fields
        return {name: value for name, value in fields.items() if value is not None}


class _History(_Object):
    """Clients send our answers back with whatever we, or their own library, added to them."""

    model_config = ConfigDict(extra="ignore")


class TextPart(_History):
    type: Literal["text"]
    text: str


class RefusalPart(_History):
    type: Literal["refusal"]
    text: str = Field(alias="refusal")


class ImageUrl(_Object):
    url: str
    detail: Literal["auto", "low", "high"] = "auto"


class ImagePart(_History):
    type: Literal["image_url"]
    image_url: ImageUrl


class FileData(_Object):
    file_data: str
    filename: str = Field("file", max_length=255)


class FilePart(_History):
    type: Literal["file"]
    file: FileData


class FunctionCall(_History):
    name: str = Field(min_length=1)
    arguments: str = "{}"


class Call(_History):
    id: str = Field(min_length=1)
    type: Literal["function"] = "function"
    function: FunctionCall
    #: See `api.v1.signatures`.
    extra_content: Any = None


class _Message(_History):
    @model_validator(mode="before")
    @classmethod
    def _with_parts(cls, fields: object) -> object:
        if isinstance(fields, dict) and isinstance(text := fields.get("content"), str):
            return fields | {"content": [{"type": "text", "text": text}]}
        return fields


class SystemMessage(_Message):
    role: Literal["system", "developer"]
    content: Items[TextPart]


class UserMessage(_Message):
    role: Literal["user"]
    content: Items[Annotated[TextPart | ImagePart | FilePart, Discriminator("type")]]
    name: str = ""


class AssistantMessage(_Message):
    role: Literal["assistant"]
    content: Items[Annotated[TextPart | RefusalPart, Discriminator("type")]] = []
    tool_calls: Items[Call] = []
    #: Leaving these out would change the conversation, so they are refused.
    function_call: None = None
    audio: None = None


class ToolMessage(_Message):
    role: Literal["tool"]
    content: Items[TextPart] = []
    tool_call_id: str


AnyMessage = Annotated[SystemMessage | UserMessage | AssistantMessage | ToolMessage, Discriminator("role")]


class Function(_Object):
    name: Name
    description: str = ""
    parameters: dict[str, Any] = {}
    strict: bool = False


class FunctionTool(_Object):
    type: Literal["function"]
    function: Function


class FunctionName(_Object):
    name: str


class ChosenTool(_Object):
    type: Literal["function"]
    function: FunctionName


class JsonSchema(_Object):
    name: Name = "answer"
    description: str = ""
    definition: dict[str, Any] = Field(alias="schema")
    strict: bool | None = None


class ResponseFormat(_Object):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: JsonSchema | None = None


class StreamOptions(_Object):
    include_usage: bool = False
    include_obfuscation: Literal[False] = False


class CompletionRequest(_Object):
    #: Without one, the user's own default answers.
    model: str = ""
    messages: Items[AnyMessage] = Field(min_length=1, max_length=20_000)
    stream: bool = False
    stream_options: StreamOptions | None = None
    store: bool | None = None

    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    top_p: Annotated[float, Field(ge=0, le=1)] | None = None
    presence_penalty: Penalty = 0
    frequency_penalty: Penalty = 0
    seed: Annotated[int, Field(ge=-(2**63), lt=2**63)] | None = None
    max_tokens: Count | None = None
    max_completion_tokens: Count | None = None
    stop: str | Items[str] = []
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    response_format: ResponseFormat | None = None

    tools: Items[FunctionTool] = Field([], max_length=512)
    tool_choice: Literal["none", "auto", "required"] | ChosenTool = "auto"
    parallel_tool_calls: bool = True

    #: These only label a request, and ask nothing of its answer.
    user: str = ""
    safety_identifier: str = ""
    prompt_cache_key: str = ""

    @classmethod
    def parse(cls, body: bytes) -> Self:
        if _most_values_in(body) > MOST_VALUES and off_loop(_has_too_many_values, body):
            raise ApiError(f"The body has more than {MOST_VALUES:,} JSON values. Send fewer messages.", 413)
        try:
            # Editors on Windows put the mark in files, which people then post with curl.
            fields = from_json(body.removeprefix(BOM_UTF8), allow_inf_nan=False, cache_strings=False)
        except ValueError as error:
            raise ApiError(f"The body is not valid JSON in UTF-8: {error}.", code="invalid_json") from None
        if not isinstance(fields, dict):
            raise ApiError("The body must be a JSON object.", code="invalid_json")
        asked = {name: value for name, value in fields.items() if value not in NEUTRAL_VALUES.get(name, ())}
        try:
            request = cls.model_validate(asked)
        except ValidationError as error:
            # Of the ways in which a union fails, the deepest is the one that was meant.
            flaw = max(error.errors(include_input=False), key=lambda flaw: len(flaw["loc"]))
            raise _refusal(flaw, asked) from None
        request._check_together()
        return request

    @property
    def options(self) -> Options:
        stop = [self.stop] if isinstance(self.stop, str) else self.stop
        return Options(
            temperature=self.temperature,
            top_p=self.top_p,
            # Zero is every service's default, and some of Gemini's models refuse any mention of these.
            presence_penalty=self.presence_penalty or None,
            frequency_penalty=self.frequency_penalty or None,
            seed=self.seed,
            max_tokens=self.max_completion_tokens or self.max_tokens,
            stop=list(filter(None, stop)) or None,
            json_format=self._json_format,
        )

    @property
    def option_names(self) -> list[str]:
        """Those that were set and that the model's service has to carry out, as the client spelt them."""
        names = ["temperature", "top_p", "seed", "max_tokens", "max_completion_tokens", "reasoning_effort"]
        optional = {
            "presence_penalty": self.presence_penalty,
            "frequency_penalty": self.frequency_penalty,
            "stop": self.stop,
            "response_format": self._json_format,
        }
        return [name for name in names if getattr(self, name) is not None] + [
            name for name, value in optional.items() if value
        ]

    @property
    def declarations(self) -> tuple[ToolDeclaration, ...]:
        no_arguments = {"type": "object", "properties": {}}
        return tuple(
            ToolDeclaration(each.name, each.description, each.parameters or no_arguments, each.strict)
            for each in (tool.function for tool in self.tools)
        )

    @property
    def must_call(self) -> tuple[str, ...]:
        if isinstance(self.tool_choice, ChosenTool):
            return (self.tool_choice.function.name,)
        return tuple(tool.function.name for tool in self.tools if self.tool_choice == "required")

    @property
    def _json_format(self) -> JsonFormat | None:
        if self.response_format is None or self.response_format.type == "text":
            return None
        if (given := self.response_format.json_schema) is None:
            return JsonFormat()
        # Gemini has no place for a description but the schema itself.
        described = {"description": given.description} if given.description else {}
        return JsonFormat(described | given.definition, given.name, given.strict)

    def _check_together(self) -> None:
        names, wanted = [tool.function.name for tool in self.tools], self.response_format
        if len(set(names)) < len(names):
            raise invalid("tools", "two of them have the same name")
        if not set(self.must_call) <= set(names) or (self.tool_choice == "required" and not names):
            raise invalid("tool_choice", "it asks for a tool that is not in `tools`")
        if len({self.max_tokens, self.max_completion_tokens} - {None}) > 1:
            raise invalid("max_tokens", "it differs from `max_completion_tokens`")
        if wanted and (wanted.type == "json_schema") != bool(wanted.json_schema):
            raise invalid("response_format.json_schema", "it goes with the type json_schema, and no other")


def invalid(param: str, reason: str) -> ApiError:
    return ApiError(f"Invalid `{param}`: {reason}.", param=param, code="invalid_value")


def unsupported(param: str, reason: str) -> ApiError:
    return ApiError(f"Unsupported `{param}`: {reason}.", param=param, code="unsupported_parameter")


def _most_values_in(text: bytes) -> int:
    return sum(map(text.count, (b",", b"[", b"{")))


def _has_too_many_values(body: bytes) -> bool:
    """Each value may have a name, which is a string too."""
    return _most_values_in(_STRING.sub(b"", body, count=2 * MOST_VALUES + 2)) > MOST_VALUES


def _refusal(flaw: ErrorDetails, fields: object) -> ApiError:
    param = _path(flaw, fields)
    if flaw["type"] == "missing":
        return ApiError(f"`{param}` is required.", param=param, code="missing_required_parameter")
    if flaw["type"] in {"extra_forbidden", "none_required"}:
        return unsupported(param, "this server cannot honour it. Leave it out")
    return invalid(param, flaw["msg"][:300].removesuffix("."))


def _path(flaw: ErrorDetails, value: Any) -> str:
    """As in `messages[0].content`. Pydantic's own path also names the members of unions."""
    path, steps = "", flaw["loc"]
    for place, step in enumerate(steps, start=1):
        if isinstance(value, list) and isinstance(step, int):
            path, value = f"{path}[{step}]", value[step]
        elif isinstance(value, dict) and place == len(steps) and (step in value or flaw["type"] == "missing"):
            path = f"{path}.{step}"
        elif isinstance(value, dict) and step in value:
            is_tag = step == value.get("type") == steps[place]
            path, value = (path, value) if is_tag else (f"{path}.{step}", value[step])
    return path.removeprefix(".")[:200]
