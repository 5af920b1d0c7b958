"""A chat on its way in or out. With their names and rules, these classes are also our export format."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from typing import Annotated, Any

from pydantic import AfterValidator, AwareDatetime, Field, TypeAdapter

from config import MESSAGE_CHARACTERS
from models import UNFINISHED, Status, Topic

FORMAT_VERSION = 1
CHAT_FORMAT = "forgetmenot.chat"
ACCOUNT_FORMAT = "forgetmenot.account"

# A row must fit in MySQL's 16 MB packet even if every byte needs escaping.
TURN_BYTES = 7_000_000
CHAT_BYTES = 250_000_000

#: The switches that mean the same on every installation. That of an MCP server names it by its id here.
PORTABLE_SWITCHES = frozenset({"web", "code"})


def portable_switches(names: Iterable[str] | None) -> list[str] | None:
    return sorted(PORTABLE_SWITCHES.intersection(names or ())) or None


def at_rest(status: Status) -> Status:
    """The status of a turn in a file, which must never be taken for a question or a call to act on."""
    if status is Status.PAUSED:
        return Status.STOPPED
    return Status.INTERRUPTED if status in UNFINISHED else status


def plausible(moment: datetime) -> datetime:
    """Refuse a time so near the calendar's ends that some time zone could not show it."""
    if not 1970 <= moment.year < 9000:
        raise ValueError("implausible time")
    return moment.astimezone(UTC)


Timestamp = Annotated[AwareDatetime, AfterValidator(plausible)]
Key = Annotated[str, Field(pattern=r"^\S{1,64}$")]
Name = Annotated[str, Field(max_length=255)]
ShortString = Annotated[str, Field(max_length=16)]
LongString = Annotated[str, Field(max_length=MESSAGE_CHARACTERS)]
Count = Annotated[int, Field(ge=0, lt=2**31)]


@dataclass(slots=True, kw_only=True)
class AttachmentRecord:
    name: Name
    #: Names its file in the export's `attachments` folder.
    sha256: str
    dropped: bool = False
    #: An image that the model made for the answer.
    generated: bool = False


@dataclass(slots=True, kw_only=True)
class NoteRecord:
    text: LongString
    written_at: Timestamp
    #: The first release wrote neither of these.
    created_at: Timestamp | None = None
    key: Key | None = None


@dataclass(slots=True, kw_only=True)
class WithholdingRecord:
    cause: Annotated[str, Field(max_length=200)]
    overruled: bool = False


@dataclass(slots=True, kw_only=True)
class StatementRecord:
    start: Count
    text: Annotated[str, Field(max_length=1000)]
    topic: Topic
    score: Annotated[float, Field(ge=0, le=1)]
    pinned: bool = False
    removed: bool = False
    corrected_at: Timestamp | None = None
    key: Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")] | None = None


@dataclass(slots=True, kw_only=True)
class SourceRecord:
    number: Count
    url: str
    title: str = ""


@dataclass(slots=True, kw_only=True)
class PartRecord:
    kind: Name
    #: Shared by a call and its result.
    id: str = ""
    #: Of a tool.
    name: str = ""
    #: A thought, a call's arguments, a result, code or its output.
    text: str = ""
    #: Why a call or code failed, if it did.
    fault: str = ""
    sources: tuple[SourceRecord, ...] = ()
    #: Of a text part, which is the next so many characters of the answer.
    length: Count = 0


@dataclass(slots=True, kw_only=True)
class TurnRecord:
    key: Key
    parent: Key | None = None
    question: str
    answer: str = ""
    parts: tuple[PartRecord, ...] = ()
    status: Status
    created_at: Timestamp
    #: Someone else wrote its question; see `Turn.copied`.
    copied: bool = False
    forgotten: bool = False
    refused: bool = False
    fault: Annotated[str, Field(max_length=32)] | None = None
    provider: Name | None = None
    model: Name | None = None
    tokens_in: Count | None = None
    tokens_out: Count | None = None
    duration_ms: Count | None = None
    attachments: tuple[AttachmentRecord, ...] = ()
    notes: tuple[NoteRecord, ...] = ()
    statements: Annotated[tuple[StatementRecord, ...], Field(max_length=100)] = ()
    withholdings: tuple[WithholdingRecord, ...] = ()
    #: The `source` of each other chat from which the model was given something for this answer.
    quoted_chats: Annotated[tuple[Name, ...], Field(max_length=2000)] = ()

    @property
    def size(self) -> int:
        """As `Turn.measure` counts it."""
        texts = [self.question, self.answer]
        for part in self.parts:
            texts += [part.text, *(source.url + source.title for source in part.sources)]
        return sum(len(text.encode()) for text in texts)


@dataclass(slots=True, kw_only=True)
class ProjectRecord:
    """A chat may give only its project's `source`, `name` and `separate`, and another record the rest."""

    source: Annotated[str, Field(pattern=r"^\S{1,128}$")]
    name: str = ""
    separate: bool = False
    created_at: Timestamp | None = None
    instructions: LongString = ""
    files: tuple[AttachmentRecord, ...] = ()
    #: Those that are tied to no turn.
    notes: tuple[NoteRecord, ...] = ()
    binned: bool = False


@dataclass(slots=True, kw_only=True)
class ChatRecord:
    """Parents come before their children in `turns`, and versions in order."""

    source: Annotated[str, Field(pattern=r"^\S{1,128}$")]
    title: str = ""
    #: The turn from which a model wrote the title.
    title_turn_key: Key | None = None
    created_at: Timestamp
    active_at: Timestamp
    binned_at: Timestamp | None = None
    pinned: bool = False
    archived: bool = False
    private: bool = False
    recall_on: bool = True
    whole_chat: bool = False
    model: Name | None = None
    thinking: ShortString | None = None
    instructions: LongString = ""
    tools_on: list[str] | None = None
    project: ProjectRecord | None = None
    turns: list[TurnRecord]
    #: The end of the current branch.
    current: Key | None = None
    #: The keys of turns that the user has deleted.
    deleted: tuple[Key, ...] = ()
    #: Its turns list every statement, so their questions are not to be read for more.
    has_all_statements: bool = False


@dataclass(slots=True, kw_only=True)
class SettingsRecord:
    language: ShortString | None = None
    timezone: str = "UTC"
    model: Name | None = None
    thinking: ShortString | None = None
    instructions: LongString = ""
    memory_on: bool = True
    recall_on: bool = True
    recall_across_providers: bool = False


@dataclass(slots=True, kw_only=True)
class SavedPromptRecord:
    name: str
    text: str


@dataclass(slots=True, kw_only=True)
class AccountRecord:
    """What a user has outside their chats."""

    settings: SettingsRecord
    notes: list[NoteRecord]
    projects: tuple[ProjectRecord, ...] = ()
    saved_prompts: tuple[SavedPromptRecord, ...] = ()


@dataclass(slots=True)
class ParsedChat:
    """A chat as a reader hands it to the writer."""

    chat: ChatRecord
    #: Gives the bytes of an attachment by its `sha256`, or None if they did not come along.
    fetch: Callable[[str], bytes | None] = field(default=lambda _: None)
    #: By `sha256`, how another app refers to each attachment that it packed apart from the chat.
    references: dict[str, str] = field(default_factory=dict)
    #: How many hidden, tool and reasoning records the reader left out.
    hidden: int = 0
    #: How many pictures, files and widgets it left out.
    media: int = 0
    #: By a turn's key, others that it may be stored under, if less of its answer was imported then.
    other_keys: dict[str, list[str]] = field(default_factory=dict)
    #: It comes from a log, whose oldest entries may have gone since the last import.
    from_log: bool = False
    #: Its app names the file after the chat, in place of storing a title.
    titled_by_file: bool = False


#: Gives what checks, and writes out, one of the classes above.
adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


class TooLarge(Exception):
    """A turn is over `TURN_BYTES`, or a chat over `CHAT_BYTES`."""


def digest(*parts: object) -> str:
    """A short name for `parts`, the same in every import."""
    return hashlib.sha256("\0".join(map(str, parts)).encode()).hexdigest()[:28]
