"""Reads a client's messages as questions and answers, made of our own parts."""

import binascii
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from api.v1 import schema, signatures
from api.v1.schema import invalid, unsupported
from background import off_loop
from config import ATTACHMENT_BYTES
from documents import images
from documents.file_types import kind_of
from parts import File, Part, Text, ToolCall, ToolResult, text_of
from providers.base import Message, Model
from replies import steps

NO_OUTPUT = "(no output)"
#: Enough to tell an image or a PDF by.
SNIFFED_BYTES = 4096
#: In a whole request. Each image that is new takes a process to scale.
MOST_FILES = 100


@dataclass(frozen=True, slots=True, kw_only=True)
class ClientImage(File):
    """As it came, perhaps saying where it was taken. Models get a copy; see `api.v1.images`."""

    content: bytes = field(repr=False)
    is_low_detail: bool
    param: str


@dataclass
class ClientTurn:
    """The user's messages in a row, and all that the assistant and its tools said to them."""

    question: list[Part] = field(default_factory=list)
    answer: list[Part] = field(default_factory=list)

    @property
    def asked(self) -> str:
        return Message("user", tuple(self.question)).text

    @property
    def files(self) -> list[File]:
        return [part for part in self.question if isinstance(part, File)]

    @property
    def answered(self) -> str:
        """The text that follows its last call."""
        return text_of(self.answer[len(steps.up_to_last_result(self.answer)) :])


class Conversation(NamedTuple):
    #: Its system and developer messages, wherever they stood.
    instructions: str
    history: list[ClientTurn]
    #: The one to answer. It may hold calls and their results already.
    current: ClientTurn

    @property
    def files(self) -> list[File]:
        return [file for turn in (*self.history, self.current) for file in turn.files]


def read(messages: Sequence[schema.AnyMessage], model: Model) -> Conversation:
    parts = (part for message in messages for part in message.content)
    if sum(isinstance(part, schema.ImagePart | schema.FilePart) for part in parts) > MOST_FILES:
        raise invalid("messages", f"they hold more than {MOST_FILES} images and files")
    instructions: list[str] = []
    turns, calls = [ClientTurn()], _Calls()
    for place, message in enumerate(messages):
        param = f"messages[{place}]"
        match message:
            case schema.SystemMessage():
                instructions += (part.text for part in message.content)
            case schema.ToolMessage():
                turns[-1].answer.append(calls.result(message, param))
            case schema.AssistantMessage():
                calls.require_results()
                if text := "".join(part.text for part in message.content):
                    answer = turns[-1].answer
                    answer.append(Text(f"\n\n{text}" if answer and isinstance(answer[-1], Text) else text))
                turns[-1].answer += (calls.add(call, param) for call in message.tool_calls)
            case schema.UserMessage():
                calls.require_results()
                if turns[-1].answer:
                    turns.append(ClientTurn())
                turns[-1].question += _question(message, model, param)
    calls.require_results()
    return Conversation("\n\n".join(instructions), turns[:-1], turns[-1])


def size_of_files(files: Sequence[File]) -> int:
    return sum(len(file.content) for file in files if isinstance(file.content, bytes))


class _Calls:
    """Pairs calls with their results."""

    def __init__(self) -> None:
        self._ids: set[str] = set()
        #: By the client's id.
        self._open: dict[str, ToolCall] = {}
        self._param = ""

    def add(self, call: schema.Call, param: str) -> ToolCall:
        if call.id in self._open:
            raise invalid(f"{param}.tool_calls", "two of them have the same id")
        # Some clients number each round's calls afresh, and services refuse an id that comes twice.
        unique = f"fmn{len(self._ids):06x}" if call.id in self._ids else call.id
        self._ids.add(unique)
        signature = signatures.from_extra_content(call.extra_content)
        made = self._open[call.id] = ToolCall(unique, call.function.name, call.function.arguments, signature)
        self._param = param
        return made

    def result(self, message: schema.ToolMessage, param: str) -> ToolResult:
        if (call := self._open.pop(message.tool_call_id, None)) is None:
            raise invalid(f"{param}.tool_call_id", "it answers no call of the assistant's last message")
        text = "\n".join(part.text for part in message.content)
        return ToolResult(call.id, call.name, text if text.strip() else NO_OUTPUT)

    def require_results(self) -> None:
        if self._open:
            raise invalid(f"{self._param}.tool_calls", "each must be followed by a tool message with its id")


def _question(message: schema.UserMessage, model: Model, param: str) -> Iterator[Part]:
    if message.name:
        # Gemini has no field for the speaker.
        yield Text(f"{message.name}:")
    for place, part in enumerate(message.content):
        where = f"{param}.content[{place}]"
        match part:
            case schema.TextPart():
                yield Text(part.text)
            case schema.ImagePart(image_url=image):
                is_low = image.detail == "low"
                yield _file("image", image.url, model, f"{where}.image_url.url", is_low_detail=is_low)
            case schema.FilePart():
                yield _file(part.file.filename, part.file.file_data, model, f"{where}.file.file_data")


def _file(name: str, url: str, model: Model, param: str, *, is_low_detail: bool = False) -> File:
    """It stays in memory, so that nothing of a chat that is not stored touches the disk."""
    head, _, encoded = url.partition(",")
    if not (head.startswith("data:") and head.endswith(";base64")):
        raise unsupported(param, "this server fetches no addresses. Send a base64 `data:` URL")
    try:
        content = off_loop(binascii.a2b_base64, encoded)
    except ValueError:
        raise invalid(param, "it is not valid base64") from None
    if len(content) > ATTACHMENT_BYTES:
        raise invalid(param, "it is larger than 20 MB")
    media_type = kind_of(content[:SNIFFED_BYTES]).media_type
    if media_type in images.MEDIA_TYPES and model.media_types.issuperset(images.COPY_TYPES.values()):
        return ClientImage(name, media_type, content=content, is_low_detail=is_low_detail, param=param)
    if media_type is None or media_type not in model.media_types:
        taken = ", ".join(sorted(model.media_types)) or "no images or files"
        raise unsupported(param, f"{model.id} takes {taken}")
    return File(name, media_type, content)
