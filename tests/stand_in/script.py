"""What the stand-in hears, and the steps that it can be told to take."""

import threading
import time
from dataclasses import dataclass, field
from itertools import pairwise

#: Drop the connection.
CUT = object()


@dataclass(frozen=True)
class Thought:
    text: str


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
    #: (role, text), where the roles are `user` and `model` in both wire formats.
    messages: list[tuple[str, str]]
    #: (media type, content)
    files: list[tuple[str, bytes]]
    body: dict = field(repr=False)
    has_empty_turn: bool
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
        """Why Gemini would refuse this history, if it would."""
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
        return None


def echo(received):
    return ["Answer to: " + received.messages[-1][1].rstrip().rpartition("\n")[2]]
