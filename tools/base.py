"""What every tool is given, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from threading import Lock
from typing import Any, ClassVar, NamedTuple

from flask_babel import lazy_gettext as _
from flask_babel.speaklater import LazyString

from database import db
from models import Chat, User
from parts import Part, ToolCall, ToolResult, WebSource
from privacy import SHARED_MEMORY, MemoryScope, scope_of
from providers.base import Cancellation, ToolDeclaration

Arguments = Mapping[str, Any]


class ToolFault(StrEnum):
    """Why a call gave no result. `replies.error_messages` has the page's words for each."""

    UNKNOWN_TOOL = "unknown_tool"
    BAD_ARGUMENTS = "bad_arguments"
    TIMEOUT = "timeout"
    EMPTY = "empty"
    UNREACHABLE = "unreachable"
    #: The model composed it: it stands in no message, search result or page.
    UNKNOWN_ADDRESS = "unknown_address"
    PRIVATE_ADDRESS = "private_address"
    #: Another rule of ours forbids the call.
    NOT_ALLOWED = "not_allowed"
    FAILED = "failed"
    #: The reply had used up its calls or its time.
    LIMIT = "limit"
    DENIED = "denied"
    #: The reply ended before the call began.
    NOT_RUN = "not_run"
    #: The reply ended while the call may have been running.
    CUT_OFF = "cut_off"


class ApprovalReason(StrEnum):
    """Why a call waits for the user's click. `replies.error_messages` has the page's words for each."""

    NOT_MARKED_SAFE = "not_marked_safe"
    CARRIES_MEMORY = "carries_memory"
    UNREADABLE = "unreadable"
    MAY_HAVE_RUN = "may_have_run"


class ApprovalNeeded(NamedTuple):
    reason: ApprovalReason
    #: What in the arguments gave that reason.
    words: tuple[str, ...] = ()


class ToolError(Exception):
    """The message is for the model, in English, and says what it can do next. The user can see it too."""

    def __init__(self, message: str, fault: ToolFault = ToolFault.FAILED) -> None:
        super().__init__(message)
        self.fault = fault


@dataclass(frozen=True, slots=True)
class ToolOutput:
    """With neither text nor references, it counts as an empty result."""

    #: The loop cuts it to size and puts it between delimiters. It is stored, so it holds no memory.
    text: str = ""
    sources: tuple[WebSource, ...] = ()
    #: Where in memory the result is; see `Tool.text_for_model`.
    references: dict[str, Any] | None = None


@dataclass(frozen=True, slots=True)
class Caller:
    """Who a reply is for. It holds ids, because each call has a thread and a database session of its own."""

    user_id: int
    #: The provider that will read the results.
    recipient: str
    #: Both are None for a request that is not stored.
    chat_id: str | None = None
    turn_id: int | None = None
    #: What such a request reaches. One in a chat reaches what its chat does.
    reach: MemoryScope = SHARED_MEMORY

    @property
    def user(self) -> User:
        return db.session.get_one(User, self.user_id)

    @property
    def chat(self) -> Chat | None:
        return db.session.get_one(Chat, self.chat_id) if self.chat_id else None

    @property
    def scope(self) -> MemoryScope:
        return scope_of(chat) if (chat := self.chat) else self.reach


class SourceNumbers:
    """Numbers the web sources of one answer, whose calls may be running side by side."""

    def __init__(self, parts: tuple[Part, ...] = ()) -> None:
        results = (part for part in parts if isinstance(part, ToolResult))
        self._numbers = {source.url: source.number for result in results for source in result.sources}
        self._lock = Lock()

    def source(self, url: str, title: str) -> WebSource:
        """An address that the answer already has keeps its number."""
        with self._lock:
            number = self._numbers.setdefault(url, max(self._numbers.values(), default=0) + 1)
        return WebSource(number, url, title)


@dataclass(frozen=True, slots=True)
class CallContext:
    caller: Caller
    call: ToolCall
    #: The answer so far, with every call of this round and none of their results.
    parts: tuple[Part, ...] = ()
    #: Set on Stop and on timeout. Put in its `interrupt` whatever wakes a blocked read.
    cancellation: Cancellation = field(default_factory=Cancellation)
    #: How long the call has, from its start.
    seconds: float = 30
    numbers: SourceNumbers = field(default_factory=SourceNumbers)


class Tool(ABC):
    declaration: ToolDeclaration
    #: What the page calls a step while it runs, and once it has.
    doing: ClassVar[LazyString] = _("Using a tool")
    done: ClassVar[LazyString] = _("Used a tool")
    #: The argument that is always shown beside those words. With none, the tool's name and all of them are.
    shown_argument: ClassVar[str | None] = None
    #: Whether running a call twice could do something twice.
    has_side_effects: bool = True
    seconds: float = 30

    @classmethod
    def is_offered(cls, caller: Caller) -> bool:
        """Asked of each built-in tool for every message, so it must make no query."""
        return True

    def needs_approval(self, arguments: Arguments, context: CallContext) -> ApprovalNeeded | None:
        """Asked before a call runs, unless the user has allowed it. May raise `ToolError`."""
        return None

    @abstractmethod
    def run(self, arguments: Arguments, context: CallContext) -> ToolOutput:
        """The arguments fit the declaration. Release the connection before any wait. Raises `ToolError`."""

    def text_for_model(self, result: ToolResult, caller: Caller) -> str:
        """Asked before every request for a result with references, so that it can obey forgetting."""
        return result.text
