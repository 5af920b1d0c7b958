"""The one rule for what a model may be given, as conditions for queries and for loaded rows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import ColumnElement, Select, SQLColumnExpression, and_, bindparam, exists, func, or_, select
from sqlalchemy.orm import aliased

from config import current_settings
from database import db
from models import (
    STATEMENT_IS_KEPT,
    STATEMENT_IS_MENTIONED,
    TITLE_CHARACTERS,
    UNFINISHED,
    Attachment,
    Chat,
    Note,
    Project,
    Tombstone,
    Turn,
    User,
)

#: A turn that its own chat's model may have. Its answer may be `Turn.withheld` even so.
TURN_IN_FORCE = and_(~Turn.forgotten, ~Turn.refused)
#: A turn whose question any of its owner's chats may have, subject to `has_consent` and `MemoryScope`.
_SHARED = and_(TURN_IN_FORCE, Turn.on_branch, Chat.recall_on, ~Chat.private, Chat.binned_at.is_(None))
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

_other = aliased(Turn)
_FIRST_TURN = (
    select(_other.id).where(_other.chat_id == Chat.id, _other.on_branch).order_by(_other.id).limit(1)
)
#: A title that is not the first question's opening may be a file's name, the user's own, or written by
#: another app's model from any version of the first turn. Nothing records which.
_TITLE_IN_DOUBT = or_(
    Turn.withheld,
    exists().where(_other.chat_id == Chat.id, _other.parent_id.is_(None), _other.id != Turn.id),
    exists().where(_other.chat_id == Chat.id, _other.forgotten),
    exists().where(Tombstone.chat_id == Chat.id),
    exists().where(Attachment.turn_id == Turn.id, Attachment.dropped),
)
_TITLES = (
    select(Chat.id, Chat.title, Turn.id, Turn.provider)
    .add_columns(func.substr(Turn.question, 1, 10 * TITLE_CHARACTERS), _TITLE_IN_DOUBT)
    .join_from(Chat, Turn, Turn.id == _FIRST_TURN.correlate(Chat).scalar_subquery())
    # The sum keeps SQLite from walking all the user's chats to find a few.
    .where(Chat.user_id + 0 == bindparam("user"), Chat.id.in_(bindparam("chats")), _SHARED)
)


_Query = TypeVar("_Query", bound=Select[*tuple[Any, ...]])


def separate_project(project_id: SQLColumnExpression[str | None]) -> ColumnElement[str | None]:
    """That id if its project is separate, or else NULL: the `MemoryScope.project_id` of what is in it."""
    project = aliased(Project)
    separate = select(project.id).where(project.id == project_id, project.separate)
    return separate.correlate_except(project).scalar_subquery()


@dataclass(frozen=True)
class MemoryScope:
    """The part of a user's memory that a request reaches: one project, or else all that is shared.

    Shared memory is everything outside the separate projects. Queries read that switch as they run.
    """

    project_id: str | None = None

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
        """Standing instructions often say who the user is, so they are a part of shared memory."""
        return "" if self.project_id else user.instructions


SHARED_MEMORY = MemoryScope()

_PROJECTS = select(Project.id).where(Project.user_id == bindparam("user"))


@lru_cache(maxsize=1000)
def _narrowed(scope: MemoryScope, query: Any, project_id: SQLColumnExpression[str | None]) -> Any:
    return query.where(scope.holds(project_id))


def scope_of(chat: Chat) -> MemoryScope:
    """Where the chat's requests draw from, which is also where its own words may go."""
    return MemoryScope.of(chat.project)


def instructions_for(chat: Chat) -> list[str]:
    """The user's, the project's and the chat's own, the most particular last."""
    project = chat.project
    standing = MemoryScope.of(project).instructions(chat.user)
    return [standing, project.instructions if project else "", chat.instructions]


class Title(NamedTuple):
    text: str
    #: The chat's first turn. A model that reads the title counts as having been shown it.
    turn_id: int
    #: It only repeats how that turn's question begins.
    is_opening: bool


def may_be_given(turn: Turn) -> bool:
    """`TURN_IN_FORCE`, for a loaded turn."""
    return not (turn.forgotten or turn.refused)


def has_consent(user: User, told_to: str | None, provider: str) -> bool:
    """Whether what one provider was told may go to another. Imported text was told to none of ours."""
    return user.recall_across_providers or told_to in {None, provider}


def uses_memory(chat: Chat) -> bool:
    """Whether the chat's requests get anything from the user's other chats."""
    return not chat.private and chat.recall_on and has_memory(chat.user)


def has_memory(user: User) -> bool:
    """Whether any of the user's requests may. One that belongs to no chat needs no more than this."""
    return user.recall_on and current_settings().recall_tokens > 0


def titles_in_force(user: User, chat_ids: Collection[str], provider: str) -> dict[str, Title]:
    """By chat, the titles that this provider may have. Each stands or falls with its chat's first turn."""
    rows = db.session.execute(_TITLES, {"user": user.id, "chats": list(chat_ids)})
    titles = {}
    for chat_id, title, turn_id, told_to, question, in_doubt in rows:
        is_opening = " ".join(question.split()).startswith(title.removesuffix("…"))
        if title and has_consent(user, told_to, provider) and (is_opening or not in_doubt):
            titles[chat_id] = Title(title, turn_id, is_opening)
    return titles


def notes_in_force(user: User, scope: MemoryScope) -> Sequence[Note]:
    """Oldest first."""
    return db.session.scalars(scope.narrow(_NOTES_IN_FORCE, PROJECT_OF_NOTE), {"user": user.id}).all()


def notes_in_any_scope(user: User) -> Sequence[Note]:
    """Those in force, for showing to the user."""
    return db.session.scalars(_NOTES_IN_FORCE, {"user": user.id}).all()
