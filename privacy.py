"""The one rule for what a model or a share link may be given, as conditions for queries and loaded rows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import (
    BindParameter,
    ColumnElement,
    Select,
    SQLColumnExpression,
    and_,
    bindparam,
    exists,
    func,
    or_,
    select,
)
from sqlalchemy.orm import aliased

from config import current_settings
from database import db
from models import (
    STATEMENT_IS_KEPT,
    STATEMENT_IS_MENTIONED,
    TITLE_CHARACTERS,
    UNFINISHED,
    ApiToken,
    Attachment,
    Chat,
    Note,
    Project,
    Reach,
    SharedTurn,
    TitleState,
    Tombstone,
    Turn,
    User,
)

#: A turn that its own chat's model may have. Its answer may be `Turn.withheld` even so.
TURN_IN_FORCE = and_(~Turn.forgotten, ~Turn.refused)
#: Anyone may have written any other: it is from a file or a share link. Old turns have no `asked_model`.
ASKED_HERE = ~Turn.copied & (Turn.asked_model.is_not(None) | Turn.given["at"].as_string().is_not(None))
#: A turn whose question any of its owner's chats may have, subject to `has_consent` and `MemoryScope`.
#: One that was copied from a share link would pass there for the user's own words.
_SHARED = and_(
    TURN_IN_FORCE, Turn.on_branch, ~Turn.copied, Chat.recall_on, ~Chat.private, Chat.binned_at.is_(None)
)
RECALLABLE = and_(_SHARED, Turn.status.not_in(UNFINISHED))
STATEMENT_IN_FORCE = and_(_SHARED, STATEMENT_IS_KEPT | STATEMENT_IS_MENTIONED)
#: A note made from a turn rests while that turn is forgotten or in the bin.
NOTE_IN_FORCE = or_(Note.turn_id.is_(None), and_(~Turn.forgotten, Chat.binned_at.is_(None)))
#: In a query that joins a note to its turn's chat, if it has one.
PROJECT_OF_NOTE = func.coalesce(Chat.project_id, Note.project_id)

_NOTES_IN_FORCE = (
    select(Note)
    .outerjoin(Turn)
    .outerjoin(Chat)
    .where(Note.user_id == bindparam("user"), NOTE_IN_FORCE)
    .order_by(Note.created_at, Note.id)
)


def owned_by(user_id: int | BindParameter[int]) -> ColumnElement[bool]:
    """The owner's check for a query that finds its few rows some other way, as by their ids.

    The sum keeps SQLite off the index of owners, by which it would try those ids against each of their chats.
    """
    return Chat.user_id + 0 == user_id


_other = aliased(Turn)
_project = aliased(Project)
_FIRST_TURN = (
    select(_other.id).where(_other.chat_id == Chat.id, _other.on_branch).order_by(_other.id).limit(1)
)
_TITLE_TURN = select(_other.id).where(_other.chat_id == Chat.id, _other.key == Chat.title_turn_key)
_HAS_LOST_A_TURN = or_(
    exists().where(_other.chat_id == Chat.id, _other.forgotten), exists().where(Tombstone.chat_id == Chat.id)
)
_IS_TITLES_SOURCE = Turn.key.is_not_distinct_from(Chat.title_turn_key)
_HAS_LOST_A_PART = or_(Turn.withheld, exists().where(Attachment.turn_id == Turn.id, Attachment.dropped))
#: Our own model's title names its turn. Any other that is not the first question's opening may be a file's
#: name, the user's own, or written by another app's model from any version of the first turn.
_TITLE_IN_DOUBT = _HAS_LOST_A_PART | ~_IS_TITLES_SOURCE & or_(
    _HAS_LOST_A_TURN,
    Chat.title_turn_key.is_not(None),
    exists().where(_other.chat_id == Chat.id, _other.parent_id.is_(None), _other.id != Turn.id),
)
_WITH_TITLES = (
    select(Chat.id, Chat.title, Turn.id, Turn.provider)
    .add_columns(func.substr(Turn.question, 1, 10 * TITLE_CHARACTERS), _TITLE_IN_DOUBT)
    .join_from(
        Chat,
        Turn,
        Turn.id
        == func.coalesce(*(turn.correlate(Chat).scalar_subquery() for turn in (_TITLE_TURN, _FIRST_TURN))),
    )
)
_TITLES = _WITH_TITLES.where(owned_by(bindparam("user")), Chat.id.in_(bindparam("chats")), _SHARED)

#: In a query that joins a share to its chat and its owner.
LINK_IS_OPEN = and_(Chat.binned_at.is_(None), ~Chat.private, ~User.disabled)
#: How many of a turn's later versions are forgotten.
FORGOTTEN_VERSIONS = (
    select(func.count())
    .where(_other.chat_id == Turn.chat_id, _other.forgotten, _other.id > Turn.id)
    .where(_other.parent_id.is_not_distinct_from(Turn.parent_id))
    .scalar_subquery()
)
#: A turn that a link still shows, without its answer if that is `Turn.withheld`. Whoever forgets an edit
#: means the wording on the link too, unless they shared that wording afterwards.
TURN_ON_LINK = ~Turn.forgotten & (SharedTurn.forgotten_versions >= FORGOTTEN_VERSIONS)
_TITLE_STANDS = and_(~_HAS_LOST_A_PART, _IS_TITLES_SOURCE | ~_HAS_LOST_A_TURN)
#: In a query that joins a link's title to its turn and its chat.
TITLE_ON_LINK = TURN_ON_LINK & _TITLE_STANDS

#: Stands for the provider at `/mcp`. Giving a token memory is consent for its client to read all of that.
MCP_CLIENT = "an MCP client"


_Query = TypeVar("_Query", bound=Select[*tuple[Any, ...]])


def separate_project(project_id: SQLColumnExpression[str | None]) -> ColumnElement[str | None]:
    """That id if its project is separate, or else NULL: the `MemoryScope.project_id` of what is in it."""
    separate = select(_project.id).where(_project.id == project_id, _project.separate)
    return separate.correlate_except(_project).scalar_subquery()


@dataclass(frozen=True)
class MemoryScope:
    """The part of a user's memory that a request reaches: one project, or else all that is shared.

    Shared memory is everything outside the separate projects. Queries read that switch as they run.
    """

    project_id: str | None = None
    #: Whether it holds answers, and the titles written from them, or only what the user said and sent.
    has_answers: bool = True

    @classmethod
    def of(cls, project: Project | None) -> "MemoryScope":
        """The scope of the chats in this project, or in none."""
        return cls(project.id if project and project.separate else None)

    def holds(self, project_id: SQLColumnExpression[str | None] = Chat.project_id) -> ColumnElement[bool]:
        """The condition for a chat, or for anything else by its project's id."""
        if self.project_id:
            return project_id == self.project_id
        return or_(project_id.is_(None), separate_project(project_id).is_(None))

    def narrow(self, query: _Query, project_id: SQLColumnExpression[str | None] = Chat.project_id) -> _Query:
        """Adds `holds` to a query that is a constant. The result is cached, for every message needs it."""
        narrowed: _Query = _narrowed(self, query, project_id)
        return narrowed

    def projects(self, user: User) -> Sequence[str]:
        """The ids of the user's projects that it holds."""
        return db.session.scalars(self.narrow(_PROJECTS, Project.id), {"user": user.id}).all()

    def instructions(self, user: User) -> str:
        """Custom instructions often say who the user is, so they are a part of shared memory."""
        return user.instructions if user.memory_on and not self.project_id else ""


SHARED_MEMORY = MemoryScope()

_PROJECTS = select(Project.id).where(Project.user_id == bindparam("user"))


@lru_cache(maxsize=1000)
def _narrowed(scope: MemoryScope, query: Any, project_id: SQLColumnExpression[str | None]) -> Any:
    return query.where(scope.holds(project_id))


def scope_of(chat: Chat) -> MemoryScope:
    """Where the chat's requests draw from, which is also where its own words may go."""
    return MemoryScope.of(chat.project)


def reach_of(token: ApiToken) -> MemoryScope | None:
    """What a token may read, if anything. One for a project gets it alone, whether it is separate or not."""
    if token.reach is Reach.NONE:
        return None
    # The answers in any other project were written with shared memory, and may repeat it.
    return MemoryScope(token.project_id, has_answers=not token.project or token.project.separate)


def instructions_for(chat: Chat) -> list[str]:
    """The user's, the project's and the chat's own, the most particular last."""
    project = chat.project
    custom = MemoryScope.of(project).instructions(chat.user)
    return [custom, project.instructions if project else "", chat.instructions]


class Title(NamedTuple):
    text: str
    #: The turn that it is drawn from, or else the first. A model that reads it counts as shown that turn.
    turn_id: int
    #: It only repeats how that turn's question begins.
    is_opening: bool


def may_be_given(turn: Turn) -> bool:
    """`TURN_IN_FORCE`, for a loaded turn."""
    return not (turn.forgotten or turn.refused)


def has_consent(user: User, told_to: str | None, provider: str) -> bool:
    """Whether what one provider was told may go to another. Imported text was told to none of ours."""
    return may_have_all(user, provider) or told_to in {None, provider}


def may_have_all(user: User, provider: str) -> bool:
    """Whether it may have what any provider was told."""
    return user.recall_across_providers or provider == MCP_CLIENT


def uses_memory(chat: Chat) -> bool:
    """Whether the chat's requests get anything from the user's other chats."""
    return not chat.private and chat.recall_on and has_memory(chat.user)


def has_memory(user: User) -> bool:
    """Whether any of the user's requests may. One that belongs to no chat needs no more than this."""
    return user.memory_on and user.recall_on and current_settings().recall_tokens > 0


def titles_in_force(user: User, chat_ids: Collection[str], provider: str) -> dict[str, Title]:
    """By chat, the titles that this provider may have. Each stands or falls with its turn."""
    rows = db.session.execute(_TITLES, {"user": user.id, "chats": list(chat_ids)})
    titles = {}
    for chat_id, title, turn_id, told_to, question, in_doubt in rows:
        is_opening = _is_opening(title, question)
        if title and has_consent(user, told_to, provider) and (is_opening or not in_doubt):
            titles[chat_id] = Title(title, turn_id, is_opening)
    return titles


def title_for_link(chat: Chat) -> Title | None:
    """The title that a link may be made with. `TITLE_ON_LINK` says for how long it is shown."""
    current = _WITH_TITLES.where(Chat.id == chat.id, Turn.on_branch, TURN_IN_FORCE, _TITLE_STANDS)
    is_users_own = chat.title_state is TitleState.RENAMED and not chat.title_turn_key
    for _chat_id, title, turn_id, _told_to, question, in_doubt in db.session.execute(current).all():
        if title and (is_users_own or not in_doubt):
            return Title(title, turn_id, _is_opening(title, question))
    return None


def _is_opening(title: str, question: str) -> bool:
    return " ".join(question.split()).startswith(title.removesuffix("…"))


def notes_in_force(user: User, scope: MemoryScope) -> Sequence[Note]:
    """Oldest first. There are none while the user has memory off."""
    return notes_in_scope(user, scope) if user.memory_on else []


def notes_in_scope(user: User, scope: MemoryScope) -> Sequence[Note]:
    """Those that are in force whenever memory is on. They are not for giving to a model."""
    return db.session.scalars(scope.narrow(_NOTES_IN_FORCE, PROJECT_OF_NOTE), {"user": user.id}).all()


def notes_in_any_scope(user: User) -> Sequence[Note]:
    """Those in force, for showing to the user."""
    return db.session.scalars(_NOTES_IN_FORCE, {"user": user.id}).all()
