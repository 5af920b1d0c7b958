"""Chooses the statements that a request gets, and words them for the model."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime, tzinfo
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from sqlalchemy import bindparam, select

import privacy
import prompt_tags
from about_you import finding
from about_you.extension import current_about_you
from database import db
from models import STATEMENT_DATE, STATEMENT_IS_KEPT, Chat, Statement, Turn, User
from recall.extension import current_recall
from recall.recall_query import RecallQuery

if TYPE_CHECKING:
    from about_you.ranking import Ranking

INSTRUCTIONS = (
    "The <about_user> block holds things that the user has said about themselves, word for word and oldest "
    "first. Honour their needs and wishes, and where two disagree go by the newer. Do not bring them up "
    "unless they bear on the message."
)
OPENING, CLOSING = "<about_user>\n", "</about_user>"
#: With no more than so many in force, ranking is tried only once they have proved not to fit.
FEW = 150
CHECKED_AT_ONCE, MOST_CHECKED, MOST_TRIED = 60, 2400, 120
#: The most of the budget that the core may take from the statements nearest the message.
CORE_SHARE = 0.4
DATE_BYTES, SHORTEST_LINE = len("2026-01-31 \n"), 40
BATCHES_WAITED_FOR = 5

_IN_FORCE = (
    select(
        Statement.id,
        Statement.turn_id,
        Statement.key,
        Statement.text,
        STATEMENT_DATE,
        Turn.provider,
        STATEMENT_IS_KEPT,
    )
    .join(Turn, Turn.id == Statement.turn_id)
    .join(Chat)
    .where(privacy.STATEMENT_IN_FORCE)
)
# The sum keeps SQLite from walking all the user's statements to find a few.
_WITH_IDS = _IN_FORCE.where(Statement.id.in_(bindparam("ids")), Statement.user_id + 0 == bindparam("user"))
_OF_USER = _IN_FORCE.where(Statement.user_id == bindparam("user"))
_HAS_MANY = _OF_USER.with_only_columns(Statement.id).offset(FEW).limit(1)


class DatedStatement(NamedTuple):
    id: int
    turn_id: int
    key: str
    text: str
    at: datetime
    provider: str | None
    #: False if it was only mentioned in passing.
    is_kept: bool


def choose(
    user: User,
    query: RecallQuery | None,
    *,
    scope: privacy.MemoryScope,
    provider: str,
    turn_id: int | None,
    window: Collection[int],
    most_bytes: int,
) -> list[DatedStatement]:
    """What fits in so many bytes of `present`, oldest first: the nearest to the query, or else the surest.

    `turn_id` is the message's own turn, if it has one.
    """
    if user.statements_unread_below is not None:
        all(finding.read_older_turns(user.id) for _ in range(BATCHES_WAITED_FOR))
        db.session.refresh(user)
    if not user.statements_version:
        return []
    choice = _Choice(user, scope, provider, most_bytes, {turn_id})
    has_many = db.session.scalar(scope.narrow(_HAS_MANY), {"user": user.id})
    rows = () if has_many else db.session.execute(scope.narrow(_OF_USER), {"user": user.id})
    few = list(map(DatedStatement._make, rows))
    allowed = sorted(filter(choice.may_have, few), key=_age, reverse=True)
    kept_fit = not has_many and all(choice.add(said) for said in allowed if said.is_kept)
    if not (kept_fit and choice.add(*(said for said in reversed(allowed) if not said.is_kept))):
        if not kept_fit:
            # The model has the window anyway.
            choice = _Choice(user, scope, provider, most_bytes, {turn_id, *window})
        choice.known = {said.id: said for said in few}
        choice.fill(current_about_you().rankings.ranking_for(user, scope, choice.skipped_turns), query)
    return sorted(choice.chosen.values(), key=_age)


def present(statements: Sequence[DatedStatement], zone: tzinfo) -> str:
    return "".join([OPENING, *(_line(said, zone) for said in statements), CLOSING]) if statements else ""


def _line(said: DatedStatement, zone: tzinfo) -> str:
    return f"{said.at.astimezone(zone).date()} {_escaped(said)}\n"


def _escaped(said: DatedStatement) -> str:
    return prompt_tags.escape(" ".join(said.text.split()))


def _age(said: DatedStatement) -> tuple[datetime, int]:
    return said.at, said.id


class _Choice:
    def __init__(
        self,
        user: User,
        scope: privacy.MemoryScope,
        provider: str,
        most_bytes: int,
        skipped_turns: Collection[int | None],
    ) -> None:
        self._user, self._provider, self.skipped_turns = user, provider, skipped_turns
        self._with_ids = scope.narrow(_WITH_IDS)
        self._left = most_bytes - len(f"{OPENING}{CLOSING}\n\n")
        #: By key, so that repeats count once.
        self.chosen: dict[str, DatedStatement] = {}
        #: By id, what the database has said. None is a statement that is out of force.
        self.known: dict[int, DatedStatement | None] = {}

    def may_have(self, said: DatedStatement) -> bool:
        return said.turn_id not in self.skipped_turns and privacy.has_consent(
            self._user, said.provider, self._provider
        )

    def add(self, *statements: DatedStatement) -> bool:
        """All of them, or none if they do not fit."""
        new = {said.key: said for said in statements if said.key not in self.chosen}
        size = sum(map(self._size, new.values()))
        if size > self._left:
            return False
        self._left -= size
        self.chosen |= new
        # What was said again is dated by the last time.
        for said in statements:
            if said.text == self.chosen[said.key].text:
                self.chosen[said.key] = max(said, self.chosen[said.key], key=_age)
        return True

    def fill(self, ranking: "Ranking", query: RecallQuery | None) -> None:
        from about_you.ranking import CORE

        pinned, core = ranking.pinned(), {topic: ranking.core(topic) for topic in CORE}
        self._check([*pinned, *(i for topic, ids in core.items() for i in ids[: 2 * CORE[topic]])])
        for said in self._allowed(pinned):
            self.add(said)
        floor = self._left * (1 - CORE_SHARE)
        # The topics take turns, so that a long medical history cannot crowd out the newest job.
        newest = [list(islice(self._distinct(ids), CORE[topic])) for topic, ids in core.items()]
        for place in range(max(CORE.values())):
            for of_topic in newest:
                if place < len(of_topic) and (place == 0 or self._left > floor):
                    self.add(of_topic[place])
        # The vector is waited for last, so that the model works while the rest is done.
        vector = current_recall().embedder.embed_query(query.text) if query and ranking.has_vectors else None
        nearest = ranking.nearest(query.keywords if query else {}, vector)
        self._add_nearest(ranking, nearest)

    def _add_nearest(self, ranking: "Ranking", nearest: list[int]) -> None:
        """The ranking knows their sizes, so the database is asked only about those that may fit."""
        sizes = dict(zip(nearest, (ranking.sizes(nearest[:MOST_TRIED]) + DATE_BYTES).tolist(), strict=False))
        self._check(ranking.likely_chosen(nearest, self._left, DATE_BYTES))

        def may_fit(statement_id: int) -> bool:
            return statement_id in self.known or sizes.get(statement_id, 0) <= self._left

        tried = 0
        for place, statement_id in enumerate(nearest[:MOST_CHECKED]):
            if self._left < SHORTEST_LINE or tried == MOST_TRIED:
                return
            if not may_fit(statement_id):
                tried += 1
                continue
            if statement_id not in self.known:
                self._check(filter(may_fit, nearest[place : place + CHECKED_AT_ONCE]))
            for said in self._allowed([statement_id]):
                tried += 1
                if self._size(said) <= self._left or said.key in self.chosen:
                    self.add(*self._allowed(ranking.replacing(said.id)), said)

    def _size(self, said: DatedStatement) -> int:
        return DATE_BYTES + len(_escaped(said).encode())

    def _distinct(self, ids: Sequence[int]) -> Iterator[DatedStatement]:
        keys = set()
        for said in self._allowed(ids):
            if said.key not in keys:
                keys.add(said.key)
                yield said

    def _allowed(self, ids: Sequence[int]) -> Iterator[DatedStatement]:
        for place, statement_id in enumerate(ids[:MOST_CHECKED]):
            if statement_id not in self.known:
                self._check(ids[place : place + CHECKED_AT_ONCE])
            if (said := self.known[statement_id]) and self.may_have(said):
                yield said

    def _check(self, ids: Iterable[int]) -> None:
        if unknown := [statement_id for statement_id in ids if statement_id not in self.known]:
            self.known |= dict.fromkeys(unknown)
            rows = db.session.execute(self._with_ids, {"ids": unknown, "user": self._user.id})
            self.known |= {said.id: said for said in map(DatedStatement._make, rows)}
