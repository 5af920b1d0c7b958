"""What the stand-in hears, and the steps that it can be told to take."""

import threading
import time
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

#: Drop the connection.
CUT = object()


@dataclass(frozen=True)
class Thought:
    text: str


@dataclass(frozen=True)
class Call:
    """Calls in one script are parallel. `arguments` in a `str` are sent as they are, however malformed."""

    name: str
    arguments: dict | str = field(default_factory=dict)
    #: By default a new one. None is no id at all.
    id: object = ...


@dataclass(frozen=True)
class RunCode:
    """Gemini's code execution."""

    code: str
    output: str = ""
    outcome: str = "OUTCOME_OK"


@dataclass(frozen=True)
class Image:
    """A picture or a chart from Gemini."""

    content: bytes
    media_type: str = "image/png"
    is_draft: bool = False


class Result(NamedTuple):
    name: str
    text: str
    is_error: bool


@dataclass(frozen=True)
class Finish:
    """End with one of Gemini's finish reasons, or cleanly with none."""

    reason: str | None


@dataclass(frozen=True)
class Fail:
    """An HTTP error before any text, and an error in the stream after. Its message repeats the key."""

    kind: str
    retry_after: float | None = None


@dataclass(frozen=True)
class Http:
    """A whole response of the test's own making. A `str` body is sent as HTML, any other as JSON."""

    status: int
    body: object
    headers: dict = field(default_factory=dict)


@dataclass
class Received:
    model: str
    system: str
    #: (role, text), where the roles are `user` and `model` in both wire formats. A call's arguments
    #: count as the model's text, and its result as the user's.
    messages: list[tuple[str, str]]
    #: (media type, content)
    files: list[tuple[str, bytes]]
    body: dict = field(repr=False)
    has_empty_turn: bool
    #: The names of the functions that are declared, and whether the model may call them now.
    tools: list[str] = field(default_factory=list)
    may_call: bool = False
    #: Every `Call` in the history, and every `Result`.
    calls: list[Call] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    runs_code: bool = False
    #: Which of the service's rules for tools the history breaks.
    tool_flaws: list[str] = field(default_factory=list)
    key: str = ""
    path: str = ""
    headers: dict = field(default_factory=dict, repr=False)
    #: The client's port, which tells one connection from another.
    port: int = 0
    #: What the reply reports as the request's tokens, if not one for every four characters.
    tokens: int | None = None
    at: float = field(default_factory=time.time)
    hung_up: threading.Event = field(default_factory=threading.Event, repr=False)

    @property
    def text(self):
        return "\n".join([self.system, *(text for _, text in self.messages)])

    @property
    def signatures(self):
        parts = (part for content in self.body.get("contents", []) for part in content["parts"])
        return [part["thoughtSignature"] for part in parts if "thoughtSignature" in part]

    @property
    def flaw(self):
        """Why the service would refuse this history, if it would."""
        roles = [role for role, _ in self.messages]
        if not roles or self.has_empty_turn:
            return "has an empty turn"
        if set(roles) - {"user", "model"}:
            return "has an unknown role"
        if roles[0] != "user":
            return "starts with model"
        if any(earlier == later for earlier, later in pairwise(roles)):
            return "fails to alternate"
        if roles[-1] != "user":
            return "ends on model"
        return next(iter(self.tool_flaws), None)


def echo(received):
    return ["Answer to: " + received.messages[-1][1].rstrip().rpartition("\n")[2]]
