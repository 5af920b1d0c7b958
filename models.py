"""The tables."""

import hashlib
import secrets
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import date, datetime
from enum import Enum, StrEnum, auto
from pathlib import Path
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from sqlalchemy import (
    JSON,
    BigInteger,
    ColumnElement,
    Double,
    ForeignKey,
    Index,
    LargeBinary,
    Row,
    String,
    UniqueConstraint,
    bindparam,
    false,
    func,
    insert,
    select,
    true,
    types,
    update,
)
from sqlalchemy.ext.hybrid import hybrid_property
from sqlalchemy.orm import Mapped, column_property, mapped_column, relationship

from config import current_settings
from database import FRESH, TABLE_OPTIONS, Base, LongText, by_index, db, now, rows_changed
from parts import Part, from_json, size_of, text_of, to_json

TITLE_CHARACTERS = 120
#: Of a saved prompt's name, or an invitation's label.
LABEL_CHARACTERS = 80
#: How much of the first question names a chat that has no other title.
OPENING_CHARACTERS = 60
#: The origin of a chat that began in Forget-me-not is this, then its first id.
OWN_SOURCE = "forgetmenot:"
#: Past this, an index does better to compare the whole chat than to read each changed turn.
MOST_NAMED_TURNS = 20


def _owner() -> Mapped[int]:
    return mapped_column(ForeignKey("users.id", ondelete="CASCADE"), index=True)


def _words(kind: type[StrEnum]) -> types.Enum:
    return types.Enum(kind, native_enum=False, length=16, values_callable=lambda _: list(map(str, kind)))


class User(Base):
    __tablename__ = "users"
    __table_args__ = TABLE_OPTIONS

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(String(64))
    #: The name with case and width folded away, which is what sign-in compares.
    folded_name: Mapped[str] = mapped_column(unique=True)
    #: Empty for an account that has only single sign-on.
    password_hash: Mapped[str]
    is_admin: Mapped[bool] = mapped_column(default=False)
    disabled: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[datetime] = mapped_column(default=now)

    #: None follows the browser.
    language: Mapped[str | None] = mapped_column(String(16))
    timezone: Mapped[str] = mapped_column(String(64), default="UTC")
    model: Mapped[str | None]
    thinking: Mapped[str | None] = mapped_column(String(16))
    instructions: Mapped[str] = mapped_column(LongText, default="")
    #: The main switch, over `instructions`, notes and `recall_on`.
    memory_on: Mapped[bool] = mapped_column(default=True, server_default=true())
    recall_on: Mapped[bool] = mapped_column(default=True)
    recall_across_providers: Mapped[bool] = mapped_column(default=False)
    #: The user has chosen `recall_across_providers`, one way or the other.
    consent_answered: Mapped[bool] = mapped_column(default=False, server_default=false())
    #: The only provider that was told anything outside private chats, if known. It spares pages a search.
    sole_recipient: Mapped[str | None]

    #: An import or an upgrade may have brought answers that repeat something forgotten.
    repeats_unchecked: Mapped[bool] = mapped_column(default=False, server_default=false())

    #: Raised by whatever changes one of the user's `Statement` rows.
    statements_version: Mapped[int] = mapped_column(default=0, server_default="0")
    #: After an upgrade, the turns with lower ids have yet to be read for statements.
    statements_unread_below: Mapped[int | None]

    #: The number of this user's newest `Change`.
    changes: Mapped[int] = mapped_column(default=0)
    stored_bytes: Mapped[int] = mapped_column(BigInteger, default=0)

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def today(self) -> date:
        return now().astimezone(self.zone).date()

    @staticmethod
    def lock(user_id: int) -> "User | None":
        """The account as it is now, locked until the transaction ends. None if it has been deleted."""
        db.session.flush()
        return db.session.get(User, user_id, with_for_update=True, populate_existing=True)


class StoredProvider(Base):
    """A provider that an admin added; see `providers.stored`."""

    __tablename__ = "providers"
    __table_args__ = TABLE_OPTIONS

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(String(32), unique=True)
    protocol: Mapped[str] = mapped_column(String(16))
    url: Mapped[str]
    encrypted_key: Mapped[str | None] = mapped_column(types.Text)
    #: The names of the models that may be used. With none, all may.
    offered: Mapped[list[str]] = mapped_column(JSON)
    context_tokens: Mapped[int | None]
    #: The model that an admin chose to write titles.
    title_model: Mapped[str | None]
    removed: Mapped[bool]
    #: Drawn at random on every change.
    revision: Mapped[int] = mapped_column(BigInteger)


#: Changes whenever a provider does. Queries that run anyway carry it, so that noticing needs no query.
PROVIDERS_REVISION = select(func.coalesce(func.sum(StoredProvider.revision), 0)).scalar_subquery()


class McpServer(Base):
    """An MCP server that an admin added; see `mcp_servers.stored`."""

    __tablename__ = "mcp_servers"
    __table_args__ = TABLE_OPTIONS

    SWITCH_PREFIX = "mcp_"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(String(32), unique=True)
    #: Its name in `Chat.tools_on`. It is random, so that an imported chat switches on no other server.
    switch: Mapped[str] = mapped_column(String(16))
    url: Mapped[str]
    encrypted_token: Mapped[str | None] = mapped_column(types.Text)
    #: Drawn at random whenever its name or its tools change.
    revision: Mapped[int] = mapped_column(BigInteger)
    #: A call found new or changed tools, and no admin has tested the server since.
    has_unseen_tools: Mapped[bool]
    #: The fingerprints of the tools that run without a click.
    safe: Mapped[list[str]] = mapped_column(JSON)
    #: Each `ToolDefinition`, as last listed, so that no message waits for the list.
    tools: Mapped[list[dict[str, Any]]] = mapped_column(JSON)


MCP_SERVERS_REVISION = select(func.coalesce(func.sum(McpServer.revision), 0)).scalar_subquery()


class WebSearchApiKey(Base):
    """The key of the search service in use; see `web.search_setup`."""

    __tablename__ = "search_keys"
    __table_args__ = TABLE_OPTIONS

    ONLY_ID = 1

    id: Mapped[int] = mapped_column(primary_key=True)
    service: Mapped[str] = mapped_column(String(16))
    encrypted_key: Mapped[str] = mapped_column(types.Text)


class SignIn(Base):
    """One signed-in device. Deleting the row ends its cookie on every worker."""

    __tablename__ = "sign_ins"
    __table_args__ = TABLE_OPTIONS

    id: Mapped[int] = mapped_column(primary_key=True)
    user_id: Mapped[int] = _owner()
    token_hash: Mapped[str] = mapped_column(String(64), unique=True)
    browser: Mapped[str] = mapped_column(default="")
    address: Mapped[str] = mapped_column(String(64), default="")
    created_at: Mapped[datetime] = mapped_column(default=now)
    seen_at: Mapped[datetime] = mapped_column(default=now)
    #: Set by single sign-on: when the identity provider has to be asked again.
    ends_at: Mapped[datetime | None]
    providers_revision: Mapped[int] = column_property(PROVIDERS_REVISION)
    mcp_servers_revision: Mapped[int] = column_property(MCP_SERVERS_REVISION)

    user: Mapped[User] = relationship()


class Identity(Base):
    """Who a user is at the OpenID provider; see `accounts.identities`."""

    __tablename__ = "identities"
    __table_args__ = (UniqueConstraint("issuer", "subject"), TABLE_OPTIONS)

    user_id: Mapped[int] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"), primary_key=True)
    issuer: Mapped[str]
    subject: Mapped[str]
    #: Their email or name there. It is only shown, and never matched.
    label: Mapped[str]
    #: A group or an email domain let them in, so they come in only while one still does.
    needs_membership: Mapped[bool]
    #: When the provider last said who they are.
    checked_at: Mapped[datetime] = mapped_column(default=now)

    user: Mapped[User] = relationship()


class SecondFactor(Base):
    """A user's authenticator app and recovery codes; see `accounts.second_factor`."""

    __tablename__ = "second_factors"
    __table_args__ = TABLE_OPTIONS

    user_id: Mapped[int] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"), primary_key=True)
    encrypted_secret: Mapped[str]
    #: The time step of the newest code that was used. Only later ones are taken.
    last_step: Mapped[int] = mapped_column(BigInteger)
    #: Of the recovery codes that are still unused.
    recovery_digests: Mapped[list[str]] = mapped_column(JSON)


class LinkPurpose(StrEnum):
    SETUP = "setup"
    INVITE = "invite"
    RESET = "reset"
    SIGN_IN = "sign_in"


class OneTimeLink(Base):
    """A one-time link."""

    __tablename__ = "links"
    __table_args__ = TABLE_OPTIONS

    id: Mapped[int] = mapped_column(primary_key=True)
    purpose: Mapped[LinkPurpose] = mapped_column(_words(LinkPurpose))
    token_hash: Mapped[str] = mapped_column(String(64), unique=True)
    #: Whose account a reset link or a sign-in link opens.
    user_id: Mapped[int | None] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"), index=True)
    #: The admin who made it, with whose rights it ends. None if it came from the server's shell.
    maker_id: Mapped[int | None]
    #: Whom an invitation is for.
    label: Mapped[str] = mapped_column(String(LABEL_CHARACTERS), default="", server_default="")
    expires_at: Mapped[datetime]


class Submission(Base):
    """A form that was sent a moment ago; see `views.double_submits`."""

    __tablename__ = "submissions"
    __table_args__ = TABLE_OPTIONS

    digest: Mapped[str] = mapped_column(String(64), primary_key=True)
    expires_at: Mapped[datetime]
    #: Encrypted. None while the first request is still running.
    response: Mapped[str | None] = mapped_column(LongText)


_TurnOrRow = TypeVar("_TurnOrRow", bound="Turn | Row[Any]")


def follow_parents(
    turn_id: int | None,
    read: Callable[[int, int], Sequence[_TurnOrRow]],
    *,
    batch: int,
    largest_batch: int,
    first_id: int = 0,
) -> Iterator[_TurnOrRow]:
    """A turn and its ancestors. `read(id, count)` gives the chat's turns from that id back, on any branch."""
    while turn_id is not None and turn_id >= first_id:
        turns = read(turn_id, batch)
        if not turns or turns[0].id != turn_id:
            return
        for turn in turns:
            if turn.id == turn_id:
                yield turn
                turn_id = turn.parent_id
        batch = min(batch * 2, largest_batch)


class ChangeScope(Enum):
    """How much of a chat a change touches."""

    #: A question joined the queue, or its reply began. Only pages show that.
    QUEUE = auto()
    #: Pages and search show it, and no window holds it.
    TITLE = auto()
    #: An answer at the end of the branch ended, or was taken up again.
    LAST_ANSWER = auto()
    HISTORY = auto()


class Project(Base):
    """Chats with instructions and files in common. Whatever changes what it holds locks its user."""

    __tablename__ = "projects"
    __table_args__ = (UniqueConstraint("user_id", "source"), TABLE_OPTIONS)

    id: Mapped[str] = mapped_column(String(24), primary_key=True, default=lambda: Chat.new_id())
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"))
    name: Mapped[str] = mapped_column(String(TITLE_CHARACTERS))
    #: It has a memory of its own; see `privacy.MemoryScope`.
    separate: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[datetime] = mapped_column(default=now)
    #: The user made it or has changed it, so an import leaves its settings alone.
    edited: Mapped[bool] = mapped_column(default=False)
    #: It was deleted with its chats. It returns with any that is restored, and is erased with the last.
    binned: Mapped[bool] = mapped_column(default=False)
    #: What an imported project was called where it came from.
    source: Mapped[str | None] = mapped_column(String(128))
    instructions: Mapped[str] = mapped_column(LongText, default="")

    user: Mapped[User] = relationship()

    @property
    def origin(self) -> str:
        """What the project is called wherever it is exported to."""
        return self.source or OWN_SOURCE + self.id

    @property
    def stays_shared(self) -> bool:
        """The user has it share their memory, so an import that has it separate does not make it so."""
        return self.edited and not self.separate


def _project() -> Mapped[str | None]:
    """Not a foreign key, which SQLite cannot add to a table. See `chat.projects` for what keeps it valid."""
    return mapped_column(String(24), index=True)


class Reach(StrEnum):
    """How much of its user's memory an API token may read."""

    NONE = "none"
    #: All that is shared, which leaves out separate projects.
    ALL = "all"
    PROJECT = "project"


class ApiToken(Base):
    """Lets a program use the API as its user; see `accounts.api_tokens`."""

    __tablename__ = "api_tokens"
    __table_args__ = TABLE_OPTIONS

    id: Mapped[int] = mapped_column(primary_key=True)
    user_id: Mapped[int] = _owner()
    label: Mapped[str] = mapped_column(String(LABEL_CHARACTERS))
    token_hash: Mapped[str] = mapped_column(String(64), unique=True)
    reach: Mapped[Reach] = mapped_column(_words(Reach))
    #: The token goes with its project, and so never comes to reach anything else.
    project_id: Mapped[str | None] = mapped_column(ForeignKey("projects.id", ondelete="CASCADE"), index=True)
    stores_chats: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[datetime] = mapped_column(default=now)
    used_at: Mapped[datetime | None]
    providers_revision: Mapped[int] = column_property(PROVIDERS_REVISION)

    user: Mapped[User] = relationship()
    project: Mapped[Project | None] = relationship()


class ApiTurn(Base):
    """Knows a stored turn when a program sends it back as history; see `api.v1.stored_chats`."""

    __tablename__ = "api_turns"
    __table_args__ = TABLE_OPTIONS

    digest: Mapped[str] = mapped_column(String(64), primary_key=True)
    turn_id: Mapped[int] = mapped_column(ForeignKey("turns.id", ondelete="CASCADE"), index=True)


class TitleState(StrEnum):
    """A chat has none if it was imported or copied, or if no model was to write its title."""

    WANTED = "wanted"
    #: A model has been asked, and whatever came of that, none will be again.
    ASKED = "asked"
    RENAMED = "renamed"


class Chat(Base):
    __tablename__ = "chats"
    __table_args__ = (
        Index(None, "user_id", "archived", "binned_at", "pinned", "active_at", "id"),
        Index(None, "user_id", "active_at"),
        UniqueConstraint("user_id", "source"),
        TABLE_OPTIONS,
    )

    id: Mapped[str] = mapped_column(String(24), primary_key=True, default=lambda: Chat.new_id())
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"))
    title: Mapped[str] = mapped_column(String(TITLE_CHARACTERS), default="")
    title_state: Mapped[TitleState | None] = mapped_column(_words(TitleState))
    #: The `Turn.key` of the turn from which a model wrote the title.
    title_turn_key: Mapped[str | None] = mapped_column(String(64))
    #: The end of the current branch.
    last_turn_id: Mapped[int | None]
    #: Raised by whatever changes a window, so that every worker's cache notices.
    version: Mapped[int] = mapped_column(default=0)
    #: Raised by whatever changes the turns on the page, so that other tabs notice.
    revision: Mapped[int] = mapped_column(default=0)
    #: The last revision that changed more than the end of the branch.
    redraw_revision: Mapped[int] = mapped_column("reshaped", default=0)

    private: Mapped[bool] = mapped_column(default=False)
    recall_on: Mapped[bool] = mapped_column(default=True)
    whole_chat: Mapped[bool] = mapped_column(default=False)
    model: Mapped[str | None]
    #: The provider, by name and address, that the owner last agreed to send this chat to.
    recipient: Mapped[str | None]
    thinking: Mapped[str | None] = mapped_column(String(16))
    instructions: Mapped[str] = mapped_column(LongText, default="")
    #: The names of the switches that are on; see `chat.tool_switches`.
    tools_on: Mapped[list[str] | None] = mapped_column(JSON(none_as_null=True))

    pinned: Mapped[bool] = mapped_column(default=False)
    archived: Mapped[bool] = mapped_column(default=False)
    #: It has no index of its own, which SQLite would pick for every "not in the bin".
    binned_at: Mapped[datetime | None]
    created_at: Mapped[datetime] = mapped_column(default=now)
    active_at: Mapped[datetime] = mapped_column(default=now)
    #: Messages that are on their way back to the box; see `chat.withdrawing`.
    withdrawn: Mapped[list[dict[str, Any]] | None] = mapped_column(JSON(none_as_null=True))
    #: What an imported chat was called where it came from.
    source: Mapped[str | None] = mapped_column(String(128))
    project_id: Mapped[str | None] = _project()

    user: Mapped[User] = relationship()

    @property
    def project(self) -> Project | None:
        """As it is now. It costs a query only if there is one."""
        return db.session.get(Project, self.project_id, populate_existing=True) if self.project_id else None

    @hybrid_property
    def origin(self) -> str:
        """What the chat is called wherever it is exported to."""
        return self.source or OWN_SOURCE + self.id

    @origin.inplace.expression
    @classmethod
    def _origin(cls) -> ColumnElement[str]:
        return func.coalesce(cls.source, OWN_SOURCE + cls.id)

    @staticmethod
    def new_id() -> str:
        return secrets.token_hex(12)

    @staticmethod
    def lock(chat_id: str) -> "Chat | None":
        """Read a chat afresh and hold it until the transaction ends. Every change to it starts here."""
        return db.session.scalar(_LOCKED_CHAT, {"chat": chat_id}, execution_options=FRESH)

    @property
    def opening(self) -> str:
        """How the chat began, which its title shows unless a model wrote that."""
        if not self.title_turn_key:
            return self.title or ""
        return db.session.scalar(_OPENING, {"chat": self.id}) or ""

    def uses(self, switch: str) -> bool:
        return switch in (self.tools_on or ())

    def find_turn(self, turn_id: int | None) -> "Turn | None":
        return db.session.scalar(_TURN_IN_CHAT, {"chat": self.id, "turn": turn_id}) if turn_id else None

    def lineage(self, turn_id: int | None) -> Iterator["Turn"]:
        """A turn and its ancestors, newest first, fetched only as far as they are read."""

        def read(last_id: int, count: int) -> Sequence[Turn]:
            older = select(Turn).where(Turn.chat_id == self.id, Turn.id <= last_id).order_by(Turn.id.desc())
            older = by_index(older, Turn, "ix_turns_chat_id_id_parent_id")
            return db.session.scalars(older.limit(count), execution_options=FRESH).all()

        return follow_parents(turn_id, read, batch=24, largest_batch=500)

    def record_change(
        self,
        turn_ids: Collection[int] | None = None,
        *,
        scope: ChangeScope = ChangeScope.HISTORY,
        grown: int = 0,
    ) -> None:
        """Tell every tab, window and index about a change to a locked chat. This locks the user's row.

        The defaults have everything read again, and are always right. Naming the turns that changed, or a
        narrower `scope`, only saves work. `grown` is what the change adds to the user's stored bytes.
        """
        self.revision += 1
        if scope is ChangeScope.QUEUE:
            return
        if scope is not ChangeScope.TITLE:
            self.version += 1
        if scope is ChangeScope.HISTORY:
            self.redraw_revision = self.revision
        named = sorted(turn_ids) if turn_ids and len(turn_ids) <= MOST_NAMED_TURNS else [None]
        Change.log(self.user_id, [(self.id, turn_id) for turn_id in named], grown=grown)


class Status(StrEnum):
    WAITING = "waiting"
    STREAMING = "streaming"
    #: A call waits for the user's click. No reply is running, so this is not `UNFINISHED`.
    PAUSED = "paused"
    DONE = "done"
    STOPPED = "stopped"
    INTERRUPTED = "interrupted"
    FAILED = "failed"


UNFINISHED = (Status.WAITING, Status.STREAMING)


class Turn(Base):
    """A question and its answer. A turn's id is always higher than its parent's."""

    __tablename__ = "turns"
    __table_args__ = (
        Index(None, "chat_id", "id", "parent_id"),
        Index(None, "chat_id", "on_branch", "id"),
        Index(None, "chat_id", "parent_id"),
        Index(None, "chat_id", "forgotten"),
        Index(None, "status", "chat_id"),
        UniqueConstraint("chat_id", "key"),
        TABLE_OPTIONS,
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    chat_id: Mapped[str] = mapped_column(ForeignKey("chats.id", ondelete="CASCADE"))
    #: Not a foreign key: both databases limit how deep a chain of them may be.
    parent_id: Mapped[int | None]
    #: Whether the chat's current branch runs through this turn.
    on_branch: Mapped[bool] = mapped_column(default=True)
    #: What makes a repeated send, or a repeated import, the same turn.
    key: Mapped[str] = mapped_column(String(64), default=lambda: secrets.token_hex(16))
    status: Mapped[Status] = mapped_column(_words(Status), default=Status.WAITING)
    created_at: Mapped[datetime] = mapped_column(default=now)

    #: It came from a share link, or is a version of a turn that did, so someone else wrote its question.
    copied: Mapped[bool] = mapped_column(default=False, server_default=false())
    forgotten: Mapped[bool] = mapped_column(default=False)
    #: Models get the question without the answer, which has a `Withholding` in force.
    withheld: Mapped[bool] = mapped_column(default=False, server_default=false())
    #: Later requests leave this question out: the model refused it, or it was stopped while it waited.
    refused: Mapped[bool] = mapped_column(default=False)
    fault: Mapped[str | None] = mapped_column(String(32))
    #: Recall met an error, so the answer was written without it.
    recall_failed: Mapped[bool] = mapped_column(default=False, server_default=false())
    #: The service's own words, for an error response that we have no explanation of.
    fault_detail: Mapped[str | None] = mapped_column(types.Text)

    #: What became of a request to remember or forget; see `chat.memory_requests`.
    memory_request: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True))

    #: Names the attempt that may write the answer.
    claim: Mapped[str | None] = mapped_column(String(32))
    heartbeat: Mapped[int | None] = mapped_column(BigInteger)
    stop_requested: Mapped[bool] = mapped_column(default=False)

    #: Who was told this text. Imported turns have none, and are recalled to any provider.
    provider: Mapped[str | None]
    #: The model asked for and, once it has answered, the name that it gave.
    model: Mapped[str | None]
    #: The catalogue's id for the model asked for, so that Continue can ask the same one.
    asked_model: Mapped[str | None]
    tokens_in: Mapped[int | None]
    tokens_out: Mapped[int | None]
    duration_ms: Mapped[int | None]
    #: The bytes of this turn's text, thoughts and steps, which `User.stored_bytes` includes.
    size: Mapped[int] = mapped_column(default=0)

    # Long columns come last, so that SQLite reads the others without walking past them.
    question: Mapped[str] = mapped_column(LongText)
    #: The text of `parts`.
    answer: Mapped[str] = mapped_column(LongText, default="")
    #: What `parts` holds besides that text, if anything.
    stored_parts: Mapped[list[dict[str, Any]] | None] = mapped_column(
        "parts", JSON(none_as_null=True), deferred=True
    )
    #: References to what the model was given; see `replies.what_was_given`.
    given: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True), deferred=True)

    chat: Mapped[Chat] = relationship()
    #: The question's files, and then the answer's.
    attachments: Mapped[list["Attachment"]] = relationship(
        primaryjoin="and_(Turn.id == Attachment.turn_id, ~Attachment.generated)",
        order_by="(Attachment.position, Attachment.id)",
        passive_deletes="all",
    )
    generated_images: Mapped[list["Attachment"]] = relationship(
        primaryjoin="and_(Turn.id == Attachment.turn_id, Attachment.generated)",
        order_by="Attachment.id",
        viewonly=True,
    )

    @property
    def unfinished(self) -> bool:
        return self.status in UNFINISHED

    @property
    def parts(self) -> tuple[Part, ...]:
        return from_json(self.stored_parts, self.answer)

    @parts.setter
    def parts(self, parts: Sequence[Part]) -> None:
        self.answer, self.stored_parts = text_of(parts), to_json(parts)

    @property
    def files_given(self) -> list["Attachment"]:
        return [file for file in self.attachments if not file.dropped]

    def measure(self) -> int:
        """Bring `size` up to date, and return by how much it grew."""
        before = self.size or 0
        self.size = len(self.question.encode()) + len(self.answer.encode()) + size_of(self.stored_parts)
        return self.size - before


_LOCKED_CHAT = select(Chat).filter_by(id=bindparam("chat")).with_for_update()
_OPENING = (
    select(func.substr(Turn.question, 1, OPENING_CHARACTERS))
    .where(Turn.chat_id == bindparam("chat"), Turn.parent_id.is_(None), Turn.on_branch)
    .limit(1)
)
_TURN_IN_CHAT = select(Turn).filter_by(chat_id=bindparam("chat"), id=bindparam("turn"))


class Withholding(Base):
    """One reason to keep an answer from models: it repeats something forgotten, deleted or in the bin."""

    __tablename__ = "withholdings"
    __table_args__ = TABLE_OPTIONS

    turn_id: Mapped[int] = mapped_column(ForeignKey("turns.id", ondelete="CASCADE"), primary_key=True)
    #: The name of a `RemovedItem`. It outlives what it names, and holds in another account too.
    cause: Mapped[str] = mapped_column(String(200), primary_key=True, index=True)
    #: The user chose to keep the answer.
    overruled: Mapped[bool] = mapped_column(default=False)
    #: While the answer is still being written, the cause to compare it with when it ends.
    pending: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True))


class Share(Base):
    """A link to one branch of a chat as it stood; see `chat.sharing`."""

    __tablename__ = "shares"
    __table_args__ = TABLE_OPTIONS

    id: Mapped[int] = mapped_column(primary_key=True)
    chat_id: Mapped[str] = mapped_column(ForeignKey("chats.id", ondelete="CASCADE"), index=True)
    #: Kept as it is, so that the owner can copy it again. It opens nothing that the database does not hold.
    token: Mapped[str] = mapped_column(String(40), unique=True, default=lambda: secrets.token_hex(20))
    #: Its readers need not sign in.
    public: Mapped[bool] = mapped_column(default=False)
    #: The newest attachment that it may show. None shows no files.
    last_file_id: Mapped[int | None]
    #: The same for a form that is sent twice.
    fingerprint: Mapped[str] = mapped_column(String(64))
    created_at: Mapped[datetime] = mapped_column(default=now)

    chat: Mapped[Chat] = relationship()


class SharedTurn(Base):
    """How much of a turn a link shows. It copies none of that text, and goes when the turn is deleted."""

    __tablename__ = "shared_turns"
    __table_args__ = TABLE_OPTIONS

    share_id: Mapped[int] = mapped_column(ForeignKey("shares.id", ondelete="CASCADE"), primary_key=True)
    #: From 1. Readers see this in place of an id.
    position: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    turn_id: Mapped[int] = mapped_column(ForeignKey("turns.id", ondelete="CASCADE"), index=True)
    #: Continue adds to an answer and its sources, and an import can rewrite it.
    answer_length: Mapped[int]
    answer_digest: Mapped[str] = mapped_column(String(16))
    source_count: Mapped[int]
    #: A file that was removed from the chat can be put back. None if the link is older than this column.
    file_ids: Mapped[list[int] | None] = mapped_column(JSON(none_as_null=True))
    #: `privacy.FORGOTTEN_VERSIONS` when the link was made.
    forgotten_versions: Mapped[int] = mapped_column(server_default="0")
    #: The link's title, kept with the turn that it stands or falls with.
    title: Mapped[str | None] = mapped_column(String(TITLE_CHARACTERS))


class Attachment(Base):
    """A file of a turn or a project. Versions of one question have a row each, and share the file."""

    __tablename__ = "attachments"
    __table_args__ = TABLE_OPTIONS

    id: Mapped[int] = mapped_column(primary_key=True)
    user_id: Mapped[int] = _owner()
    project_id: Mapped[str | None] = _project()
    #: Both are None until the message is sent, and for a project's file.
    chat_id: Mapped[str | None] = mapped_column(String(24), index=True)
    turn_id: Mapped[int | None] = mapped_column(ForeignKey("turns.id", ondelete="CASCADE"), index=True)
    name: Mapped[str]
    media_type: Mapped[str] = mapped_column(String().with_variant(String(255), "mysql"))
    #: A text file is kept as it came; this is how to read it.
    encoding: Mapped[str | None] = mapped_column(String(32))
    size: Mapped[int]
    file: Mapped[str] = mapped_column(String(32), index=True, default=lambda: secrets.token_hex(16))
    #: Its place among its turn's files. Ties go by id.
    position: Mapped[int] = mapped_column(default=0)
    #: The user took it out of the model's context.
    dropped: Mapped[bool] = mapped_column(default=False)
    #: An image that the model made for the answer.
    generated: Mapped[bool] = mapped_column(default=False, server_default=false())
    created_at: Mapped[datetime] = mapped_column(default=now)

    @property
    def path(self) -> Path:
        return current_settings().attachments_dir / self.file


class Note(Base):
    """Something that the user wants the model always to know."""

    __tablename__ = "notes"
    __table_args__ = TABLE_OPTIONS

    id: Mapped[int] = mapped_column(primary_key=True)
    user_id: Mapped[int] = _owner()
    #: The turn that it was made from, with which it rests and is deleted. Rewriting it cuts the tie.
    turn_id: Mapped[int | None] = mapped_column(ForeignKey("turns.id", ondelete="CASCADE"), index=True)
    #: Only for a note with no turn. Any other belongs to whichever project its chat is in.
    project_id: Mapped[str | None] = _project()
    text: Mapped[str] = mapped_column(LongText)
    written_at: Mapped[datetime] = mapped_column(default=now)
    #: Orders the notes. An edit leaves it alone, and an import brings it along.
    created_at: Mapped[datetime] = mapped_column(default=now)
    #: The digest of its first wording, by which an import knows it after an edit.
    key: Mapped[str] = mapped_column(
        String(64), default=lambda context: Note.key_for(context.get_current_parameters()["text"])
    )

    @staticmethod
    def key_for(text: str) -> str:
        return hashlib.sha256(text.encode()).hexdigest()


class SavedPrompt(Base):
    """A text that the user can put in the message box by typing `/`."""

    __tablename__ = "saved_prompts"
    __table_args__ = TABLE_OPTIONS

    id: Mapped[int] = mapped_column(primary_key=True)
    user_id: Mapped[int] = _owner()
    name: Mapped[str] = mapped_column(String(LABEL_CHARACTERS))
    text: Mapped[str] = mapped_column(LongText)

    @property
    def key(self) -> str:
        """Tells one wording from another."""
        return self.key_for(self.name, self.text)

    @staticmethod
    def key_for(name: str, text: str) -> str:
        return Note.key_for(f"{name}\n{text}")


class Suggestion(Base):
    """What a program has asked to remember; see `chat.suggestions`."""

    __tablename__ = "suggestions"
    __table_args__ = TABLE_OPTIONS

    id: Mapped[int] = mapped_column(primary_key=True)
    #: It ends with its token, which may have been revoked because someone else was using it.
    token_id: Mapped[int] = mapped_column(ForeignKey("api_tokens.id", ondelete="CASCADE"), index=True)
    #: The stored message that asked for it, with which it rests and is deleted. An MCP client's has none.
    turn_id: Mapped[int | None] = mapped_column(ForeignKey("turns.id", ondelete="CASCADE"), index=True)
    #: None once it is accepted or dismissed. The row stays, so that it is not suggested again.
    text: Mapped[str | None] = mapped_column(LongText)
    #: The text's digest, whatever its case.
    key: Mapped[str] = mapped_column(String(64))
    created_at: Mapped[datetime] = mapped_column(default=now)

    token: Mapped[ApiToken] = relationship()


class Topic(StrEnum):
    HEALTH = "health"
    #: How the user wants to be answered.
    WISH = "wish"
    HOME = "home"
    WORK = "work"
    FAMILY = "family"
    TASTE = "taste"
    OTHER = "other"


class Statement(Base):
    """A sentence of a question that may say something lasting about the user. See `about_you`."""

    __tablename__ = "statements"
    __table_args__ = (Index(None, "user_id", "version"), Index(None, "user_id", "key"), TABLE_OPTIONS)

    #: To be kept as lasting, and to count as mentioned in passing once its embedding has been judged too.
    LEAST_SCORE, LEAST_MENTIONED_SCORE = 0.5, 0.05

    id: Mapped[int] = mapped_column(primary_key=True)
    user_id: Mapped[int] = _owner()
    turn_id: Mapped[int] = mapped_column(ForeignKey("turns.id", ondelete="CASCADE"), index=True)
    #: Where it begins in the question.
    start: Mapped[int]
    said_at: Mapped[datetime]
    #: Shared by its repeats.
    key: Mapped[str] = mapped_column(String(32))
    topic: Mapped[Topic] = mapped_column(_words(Topic))
    #: The probability that it is lasting.
    score: Mapped[float] = mapped_column(Double)
    pinned: Mapped[bool] = mapped_column(default=False)
    removed: Mapped[bool] = mapped_column(default=False)
    #: When the user last rewrote `text`, if they have.
    corrected_at: Mapped[datetime | None]
    #: The `User.statements_version` at which it last changed.
    version: Mapped[int]
    embedded: Mapped[bool] = mapped_column(default=False, index=True)
    text: Mapped[str] = mapped_column(LongText)
    vector: Mapped[bytes | None] = mapped_column(LargeBinary, deferred=True)


STATEMENT_IS_CONFIRMED = Statement.pinned | Statement.corrected_at.is_not(None)
#: The user has pinned, removed or corrected it.
STATEMENT_IS_CHOSEN = STATEMENT_IS_CONFIRMED | Statement.removed
STATEMENT_IS_LASTING = (Statement.score >= Statement.LEAST_SCORE) | STATEMENT_IS_CONFIRMED
STATEMENT_IS_KEPT = ~Statement.removed & STATEMENT_IS_LASTING
#: It may say something lasting, and goes to the model only in the room that kept statements leave.
STATEMENT_IS_MENTIONED = (
    ~Statement.removed & Statement.embedded & (Statement.score >= Statement.LEAST_MENTIONED_SCORE)
)
STATEMENT_DATE = func.coalesce(Statement.corrected_at, Statement.said_at)


class Change(Base):
    """Tells every worker's index to read a turn, or without one a whole chat, again. It may be gone."""

    __tablename__ = "changes"
    __table_args__ = TABLE_OPTIONS

    user_id: Mapped[int] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    chat_id: Mapped[str] = mapped_column(String(24))
    turn_id: Mapped[int | None]

    @staticmethod
    def log(user_id: int, changed: Sequence[tuple[str, int | None]], *, grown: int = 0) -> None:
        """Add entries, each a chat and a turn. For a stored chat, call `Chat.record_change` instead."""
        rows_changed(_COUNT_CHANGES, {"user": user_id, "added": len(changed), "grown": grown})
        rows = [
            {"user": user_id, "back": back, "chat_id": chat_id, "turn_id": turn_id}
            for back, (chat_id, turn_id) in enumerate(reversed(changed))
        ]
        db.session.connection().execute(_LOG_CHANGE, rows)


_COUNT_CHANGES = (
    update(User)
    .filter_by(id=bindparam("user"))
    .values(changes=User.changes + bindparam("added"), stored_bytes=User.stored_bytes + bindparam("grown"))
)
NEWEST_CHANGE = select(User.changes).filter_by(id=bindparam("user"))
_LOG_CHANGE = insert(Change).values(
    user_id=bindparam("user"), number=NEWEST_CHANGE.scalar_subquery() - bindparam("back")
)


class Usage(Base):
    """What one user spent on one provider's model in one UTC day. It outlives the chats that it counts."""

    __tablename__ = "usage_days"
    __table_args__ = TABLE_OPTIONS

    user_id: Mapped[int] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"), primary_key=True)
    day: Mapped[date] = mapped_column(primary_key=True, index=True)
    model: Mapped[str] = mapped_column(primary_key=True)
    #: Its name. Empty for days before providers were told apart.
    provider: Mapped[str] = mapped_column(String(32), primary_key=True, default="", server_default="")
    messages: Mapped[int] = mapped_column(default=0)
    failures: Mapped[int] = mapped_column(default=0)
    tokens_in: Mapped[int] = mapped_column(BigInteger, default=0)
    tokens_out: Mapped[int] = mapped_column(BigInteger, default=0)

    @staticmethod
    def count(user_id: int, turn: Turn) -> None:
        """Add an ended reply. The user's row must be locked, as `Chat.record_change` leaves it."""
        Usage.add(
            user_id,
            (turn.provider or "").partition(":")[0],
            turn.model or "",
            messages=int(turn.status is not Status.PAUSED),
            failures=int(turn.status in {Status.FAILED, Status.INTERRUPTED}),
            tokens_in=turn.tokens_in or 0,
            tokens_out=turn.tokens_out or 0,
        )

    @staticmethod
    def add(user_id: int, provider: str, model: str, **spent: int) -> None:
        """Raise these of today's counts. The user's row must be locked."""
        row = {"user_id": user_id, "day": now().date(), "model": model, "provider": provider}
        added = dict.fromkeys(_USAGE_COUNTS, 0) | spent
        if not rows_changed(_ADD_USAGE, {f"new_{name}": value for name, value in (row | added).items()}):
            db.session.execute(insert(Usage).values(row | spent))


_USAGE_COUNTS = ("messages", "failures", "tokens_in", "tokens_out")
_ADD_USAGE = (
    update(Usage)
    .filter_by(**{name: bindparam(f"new_{name}") for name in ("user_id", "day", "model", "provider")})
    .values({name: getattr(Usage, name) + bindparam(f"new_{name}") for name in _USAGE_COUNTS})
)


class Import(Base):
    """One import, where every worker and node can see how it is going. It stays while it can be undone."""

    __tablename__ = "imports"
    __table_args__ = TABLE_OPTIONS

    id: Mapped[int] = mapped_column(primary_key=True)
    user_id: Mapped[int] = _owner()
    file_name: Mapped[str]
    percent: Mapped[int] = mapped_column(default=0)
    #: When the importing process last spoke, by the database's clock. None once it has ended.
    heartbeat: Mapped[int | None] = mapped_column(BigInteger)
    #: The counts so far; see `transfer.report.ImportReport`.
    report: Mapped[dict[str, Any]] = mapped_column(JSON, default=dict)
    #: None if it is older than this column.
    started_at: Mapped[datetime | None] = mapped_column(default=now)
    undone_at: Mapped[datetime | None]


class ImportItem(Base):
    """One thing that an import added or changed. It goes with the chat, turn or note that it describes."""

    __tablename__ = "import_items"
    __table_args__ = TABLE_OPTIONS

    class Kind(StrEnum):
        NEW_CHAT = auto()
        MERGED_CHAT = auto()
        ANSWER = auto()
        NOTE = auto()
        SAVED_PROMPT = auto()
        SETTING = auto()
        PROJECT = auto()
        #: A new chat that an undo has put in the bin.
        BINNED_CHAT = auto()

    id: Mapped[int] = mapped_column(primary_key=True)
    import_id: Mapped[int] = mapped_column(ForeignKey("imports.id", ondelete="CASCADE"), index=True)
    kind: Mapped[Kind] = mapped_column(_words(Kind))
    chat_id: Mapped[str | None] = mapped_column(ForeignKey("chats.id", ondelete="CASCADE"), index=True)
    turn_id: Mapped[int | None] = mapped_column(ForeignKey("turns.id", ondelete="CASCADE"), index=True)
    note_id: Mapped[int | None] = mapped_column(ForeignKey("notes.id", ondelete="CASCADE"), index=True)
    #: What an undo needs; see `transfer.undo_log`.
    details: Mapped[dict[str, Any]] = mapped_column(JSON)


class Tombstone(Base):
    """Something that the user removed or changed, so that importing an export does not bring it back."""

    __tablename__ = "tombstones"
    __table_args__ = (Index(None, "user_id", "kind", "key"), TABLE_OPTIONS)

    class Kind(StrEnum):
        TURN = auto()
        #: A turn that was forgotten when an undone import took it out of its chat.
        FORGOTTEN_TURN = auto()
        NOTE = auto()
        SAVED_PROMPT = auto()
        SETTING = auto()
        #: A project, or one of its files.
        PROJECT = auto()

    id: Mapped[int] = mapped_column(primary_key=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"))
    chat_id: Mapped[str | None] = mapped_column(ForeignKey("chats.id", ondelete="CASCADE"), index=True)
    kind: Mapped[Kind] = mapped_column(_words(Kind))
    #: The key of the turn or note, or the name of the setting.
    key: Mapped[str] = mapped_column(String(64))

    @staticmethod
    def keys(user_id: int, kind: Kind, chat_id: str | None = None) -> set[str]:
        found = select(Tombstone.key).filter_by(user_id=user_id, kind=kind, chat_id=chat_id)
        return set(db.session.scalars(found))

    @staticmethod
    def leave(user_id: int, kind: Kind, keys: Iterable[str], chat_id: str | None = None) -> None:
        """Call this in the transaction that removes what `keys` name."""
        for key in sorted(set(keys) - Tombstone.keys(user_id, kind, chat_id)):
            db.session.add(Tombstone(user_id=user_id, kind=kind, key=key, chat_id=chat_id))


class LongJob(Base):
    """Work that goes on after its request; see `long_jobs`. It has no owner, because it may delete them."""

    __tablename__ = "long_jobs"
    __table_args__ = TABLE_OPTIONS

    class Kind(StrEnum):
        DELETE_ACCOUNT = auto()
        EMPTY_BIN = auto()
        UNDO_IMPORT = auto()
        #: Deleting a project with its chats, and without them.
        BIN_PROJECT = auto()
        DISSOLVE_PROJECT = auto()

    token: Mapped[str] = mapped_column(String(64), primary_key=True)
    kind: Mapped[Kind] = mapped_column(_words(Kind))
    #: The id of the user, import or project.
    subject: Mapped[str] = mapped_column(String(24))
    #: How much work there was at the start.
    size: Mapped[int]
    locale: Mapped[str] = mapped_column(String(16))
    alive_at: Mapped[datetime] = mapped_column(default=now)
    ended: Mapped[bool] = mapped_column(default=False)
    #: How many of its runs ended in an unexpected error.
    failures: Mapped[int] = mapped_column(default=0, server_default="0")
    #: Why it ended unfinished.
    problem: Mapped[str | None] = mapped_column(types.Text)

    @staticmethod
    def under_way(kind: Kind, subject: int | str) -> "LongJob | None":
        running = select(LongJob).filter_by(kind=kind, subject=str(subject), ended=False)
        return db.session.scalar(running.limit(1))


class RateCounter(Base):
    """How often something has happened lately, for limits that hold across workers and nodes."""

    __tablename__ = "tallies"
    __table_args__ = TABLE_OPTIONS

    key: Mapped[str] = mapped_column(String(128), primary_key=True)
    count: Mapped[int]
    #: Seconds since 1970.
    resets_at: Mapped[int] = mapped_column(BigInteger, index=True)


class SharedValue(Base):
    """Something that all nodes of an installation must agree on."""

    __tablename__ = "facts"
    __table_args__ = TABLE_OPTIONS

    name: Mapped[str] = mapped_column(String(64), primary_key=True)
    value: Mapped[str]
