"""Tries whether a real model can call a tool, read a file and think, which no stand-in can show."""

import secrets
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from parts import File, Part, Text, Thought, ToolCall, ToolResult, text_of, thoughts_of
from providers.base import Cancellation, Fault, Message, ProviderError, Request, ToolDeclaration
from providers.configuration import ProviderConfig
from providers.protocols import connect
from providers.unsupported_options import Unsupported

LOOK_UP = ToolDeclaration(
    "look_up_locker",
    "Returns the code of a locker.",
    {"type": "object", "properties": {"owner": {"type": "string"}}, "required": ["owner"]},
)


class MissingAbility(Exception):
    """Says what the model did not do. It can still chat."""


class AbilityCheck:
    """Each method returns what worked, or raises `MissingAbility`."""

    def __init__(self, config: ProviderConfig, model_name: str, silence_seconds: float) -> None:
        self._provider = connect(config, silence_seconds)
        self._provider.on_refusal = self._note_refusal
        self._model = self._provider.model(model_name)
        self._refusal: str | None = None

    def all(self) -> dict[str, Callable[[], str]]:
        """An image model is not tried, because each of its answers may be a picture, and cost as one."""
        if self._model.makes_images:
            return {}
        return {"tools": self.tools, "files": self.files, "thinking": self.thinking}

    def close(self) -> None:
        self._provider.close()

    def tools(self) -> str:
        question = Message.of("user", "Use the tool to look up the code of Ada's locker, and tell me it.")
        said = self._ask(question, tools=(LOOK_UP,))
        if self._refusal:
            raise MissingAbility(f"it refuses tools, so it chats without them. It said: {self._refusal}")
        calls = [part for part in said if isinstance(part, ToolCall)]
        if not calls:
            raise MissingAbility("it accepts tools, but did not call one when told to.")
        code = str(100_000 + secrets.randbelow(900_000))
        results = (ToolResult(call.id, call.name, code) for call in calls)
        answer = self._ask(question, Message.of("model", *said, *results), tools=(LOOK_UP,))
        if self._refusal:
            raise MissingAbility(
                f"it called a tool, but refused the result as first sent. It said: {self._refusal}"
            )
        if code not in text_of(answer):
            raise MissingAbility("it called a tool and accepted the result, but did not use it.")
        return "it called a tool and used the result"

    def files(self) -> str:
        from PIL import Image

        with tempfile.TemporaryDirectory() as folder:
            Image.new("RGB", (64, 64), "blue").save(path := Path(folder, "square.png"))
            question = Message.of("user", File(path.name, "image/png", path), "What colour is this image?")
            if "blue" not in text_of(self._ask(question)).lower():
                raise MissingAbility("it accepts an image, but did not say what the image showed.")
        return "it read an image"

    def thinking(self) -> str:
        answer = self._ask(Message.of("user", "Is 1,147 a prime number?"), thinking="low")
        return "it takes a thinking level, and " + (
            "showed its thoughts" if thoughts_of(answer) else "showed no thoughts"
        )

    def _ask(
        self, *messages: Message, tools: tuple[ToolDeclaration, ...] = (), thinking: str | None = None
    ) -> list[Part]:
        request = Request(self._model.name, "Answer briefly, in English.", messages, thinking, tools)
        try:
            with closing(self._provider.stream(request, Cancellation())) as events:
                return [event for event in events if isinstance(event, Text | Thought | ToolCall)]
        except ProviderError as error:
            known = {
                Fault.NO_IMAGES: "it cannot read images. It still gets the text of documents.",
                Fault.THINKING_LEVEL: "it takes no thinking level. Leave that at the default.",
            }
            said = f" It said: {error.detail}" if error.detail else ""
            raise MissingAbility(
                known.get(error.fault) or f"the request failed ({error.fault}).{said}"
            ) from error

    def _note_refusal(self, refusal: Unsupported, error: ProviderError) -> None:
        # That one is put right with nothing lost.
        if refusal is not Unsupported.MISSING_REASONING:
            self._refusal = error.detail
