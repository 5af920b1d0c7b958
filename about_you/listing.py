"""A user's statements as the Memory page lists them: by topic, repeats once, and a few hundred at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from math import ceil
from typing import Any, NamedTuple

from sqlalchemy import Select, case, select

import privacy
from background import off_loop
from database import db
from models import STATEMENT_DATE, STATEMENT_IS_KEPT, Chat, Statement, Topic, Turn, User
from recall.normalising import fold

#: With the most notes that there can be, a page's form stays under Flask's limit of 1,000 fields.
PAGE = 300
#: Stands in for the topic of what was only mentioned in passing, which is listed when asked for.
MENTIONED = "mentioned"
SECTIONS = (*Topic, MENTIONED)


class StatementFilter(NamedTuple):
    search: str = ""
    #: Without one, every topic shows its first statements.
    topic: str | None = None
    #: Of the topic, from 1.
    page: int = 1

    def matches(self, text: str) -> bool:
        """Whether the text holds every word of the search, in any spelling."""
        words = fold(self.search).split()
        return not words or all(map(fold(text).__contains__, words))


class ListedStatement(NamedTuple):
    id: int
    text: str
    pinned: bool
    corrected_at: datetime | None
    said_at: datetime
    turn_id: int
    chat_id: str
    title: str
    project_id: str | None


@dataclass(frozen=True)
class TopicGroup:
    topic: str
    #: The pinned ones first, and then the newest.
    statements: list[ListedStatement]
    #: How many match the search, shown or not.
    count: int
    page: int = 1

    @property
    def pages(self) -> int:
        return ceil(self.count / PAGE)


def groups(user: User, wanted: StatementFilter) -> list[TopicGroup]:
    """The topics that have anything to show."""
    everything = _in_force(
        Statement.id,
        Statement.key,
        case((STATEMENT_IS_KEPT, Statement.topic), else_=None),
        Statement.text,
        privacy.separate_project(Chat.project_id),
    )
    everything = everything.where(Statement.user_id == user.id)
    order = (Statement.pinned.desc(), STATEMENT_DATE.desc(), Statement.id.desc())
    by_topic = off_loop(_ids_by_topic, db.session.execute(everything.order_by(*order)).all(), wanted)
    if wanted.topic and wanted.topic in by_topic:
        page = min(max(wanted.page, 1), ceil(len(by_topic[wanted.topic]) / PAGE))
        shown = {wanted.topic: by_topic[wanted.topic][(page - 1) * PAGE : page * PAGE]}
    else:
        page, share = 1, _fair_share([len(ids) for ids in by_topic.values()])
        shown = {topic: ids[:share] for topic, ids in by_topic.items()}
        if MENTIONED in shown and not wanted.search:
            shown[MENTIONED] = []
    found = with_ids(user, [statement_id for ids in shown.values() for statement_id in ids])
    return [
        TopicGroup(topic, [found[each] for each in ids if each in found], len(by_topic[topic]), page)
        for topic, ids in shown.items()
    ]


def with_ids(user: User, ids: Sequence[int]) -> dict[int, ListedStatement]:
    """Those of the statements that are in force."""
    if not ids:
        return {}
    own = (Statement.id, Statement.text, Statement.pinned, Statement.corrected_at, Statement.said_at)
    listed = _in_force(*own, Statement.turn_id, Chat.id, Chat.title, Chat.project_id).where(
        Statement.id.in_(ids)
    )
    return {
        row[0]: ListedStatement._make(row)
        for row in db.session.execute(listed.where(privacy.owned_by(user.id)))
    }


def _in_force(*columns: Any) -> Select[*tuple[Any, ...]]:
    joined = select(*columns).join_from(Statement, Turn, Turn.id == Statement.turn_id).join(Chat)
    return joined.where(privacy.STATEMENT_IN_FORCE)


def _ids_by_topic(rows: Sequence[Any], wanted: StatementFilter) -> dict[str, list[int]]:
    by_topic: dict[str, list[int]] = {topic: [] for topic in SECTIONS}
    seen = set()
    for statement_id, key, topic, text, scope in rows:
        if (key, scope) not in seen and wanted.matches(text):
            by_topic[topic or MENTIONED].append(statement_id)
        seen.add((key, scope))
    return {topic: ids for topic, ids in by_topic.items() if ids}


def _fair_share(counts: list[int]) -> int:
    """The most that each topic can show within a page. Small topics leave their room to the large."""
    return next(most for most in range(PAGE, 0, -1) if sum(min(count, most) for count in counts) <= PAGE)
