"""What an import did, as counts that can be stored and then told in the reader's language."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum, auto

from flask_babel import gettext as _

from database import whole_characters
from errors import UserError
from transfer.schema import CHAT_BYTES, TURN_BYTES

MOST_PROBLEMS = 10


class ImportAborted(UserError):
    """The import stops here, whatever other files there are."""


class SkipReason(StrEnum):
    EMPTY = auto()
    DAMAGED = auto()
    TOO_LARGE = auto()
    HIDDEN = auto()
    MEDIA = auto()
    NOT_A_PROMPT = auto()
    ATTACHMENT = auto()
    NOTE = auto()
    SETTING = auto()
    SHARING = auto()
    DELETED = auto()
    NO_ACCOUNT = auto()
    PROJECT = auto()
    DELETED_PROJECT = auto()
    SAVED_PROMPT = auto()
    DELETED_SAVED_PROMPT = auto()


@dataclass
class ImportReport:
    """Chats and turns are counted once they are committed."""

    apps: list[str] = field(default_factory=list)
    new_chats: int = 0
    extended_chats: int = 0
    known_chats: int = 0
    new_turns: int = 0
    extended_turns: int = 0
    known_turns: int = 0
    attachments: int = 0
    projects: int = 0
    notes: int = 0
    saved_prompts: int = 0
    settings: int = 0
    skipped: dict[str, int] = field(default_factory=dict)
    grouped_by_time: bool = False
    #: Why the import is incomplete. Empty if it is not.
    problems: list[str] = field(default_factory=list)
    #: The chats, answers, projects, notes and settings that an undo has left, for they had changed since.
    kept: int = 0

    @property
    def chats(self) -> int:
        return self.new_chats + self.extended_chats + self.known_chats

    def add(self, other: "ImportReport") -> None:
        for name, value in vars(other).items():
            if type(value) is int:
                setattr(self, name, getattr(self, name) + value)
        for reason, count in other.skipped.items():
            self.skip(SkipReason(reason), count)
        self.problems += other.problems

    def saw(self, app: str) -> None:
        if app not in self.apps:
            self.apps.append(app)

    def skip(self, reason: SkipReason, count: int = 1) -> None:
        if count:
            self.skipped[reason] = self.skipped.get(reason, 0) + count

    def fail(self, file: str, problem: UserError) -> None:
        if len(self.problems) < MOST_PROBLEMS or isinstance(problem, ImportAborted):
            self.problems.append(f"{whole_characters(file)}: {problem}")

    def lines(self) -> Iterator[str]:
        if self.apps:
            yield _("Source: %(apps)s", apps=", ".join(self.apps))
        yield _("Chats imported: %(count)d", count=self.new_chats)
        yield _("Messages imported, counting every version: %(count)d", count=self.new_turns)
        counts = {
            _("Existing chats updated"): self.extended_chats,
            _("Existing messages that gained their answer"): self.extended_turns,
            _("Chats already here"): self.known_chats,
            _("Messages already here"): self.known_turns,
            _("Files imported"): self.attachments,
            _("Projects imported"): self.projects,
            _("Saved memories imported"): self.notes,
            _("Saved prompts imported"): self.saved_prompts,
            _("Settings imported"): self.settings,
        }
        counts |= {label: self.skipped.get(reason, 0) for reason, label in _reasons().items()}
        for label, count in counts.items():
            if count:
                yield _("%(label)s: %(count)d", label=label, count=count)
        if self.grouped_by_time:
            yield _(
                "Some messages name no chat, so they were grouped by pauses of 30 minutes. That is a guess."
            )


def _reasons() -> dict[SkipReason, str]:
    sizes = {"turn": TURN_BYTES // 10**6, "chat": CHAT_BYTES // 10**6}
    return {
        SkipReason.EMPTY: _("Skipped chats with no messages"),
        SkipReason.DAMAGED: _("Skipped records that are damaged"),
        SkipReason.TOO_LARGE: _(
            "Skipped chats over %(chat)d MB, or with a message and answer over %(turn)d MB", **sizes
        ),
        SkipReason.HIDDEN: _("Skipped hidden, tool, reasoning and error records"),
        SkipReason.MEDIA: _("Skipped images, files and widgets from other apps"),
        SkipReason.NOT_A_PROMPT: _("Skipped activity that is not a Gemini prompt"),
        SkipReason.ATTACHMENT: _("Skipped files that are missing or of an unsupported type"),
        SkipReason.NOTE: _("Skipped saved memories that are over a limit"),
        SkipReason.SETTING: _("Skipped settings that are not valid here"),
        SkipReason.SHARING: _("Skipped settings and saved memories that would share more than you do now"),
        SkipReason.DELETED: _("Skipped messages and saved memories that you have deleted here"),
        SkipReason.PROJECT: _("Skipped projects that are over the limit"),
        SkipReason.DELETED_PROJECT: _("Skipped projects and project files that you have deleted here"),
        SkipReason.SAVED_PROMPT: _("Skipped saved prompts that are empty or over a limit"),
        SkipReason.DELETED_SAVED_PROMPT: _("Skipped saved prompts that you have changed or deleted here"),
        SkipReason.NO_ACCOUNT: _("Skipped rows whose user has no account here"),
    }
