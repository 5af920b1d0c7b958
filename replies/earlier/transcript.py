"""A chat's branch as far back as a request can use it, cached in each worker beside the window.

A cached transcript is brought up to date from the window, so an ordinary message reads nothing. After any
other change, the change log tells from which turn it must be read again.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from threading import Lock
from typing import Any, NamedTuple

from cachetools import LRUCache
from flask import current_app
from sqlalchemy import Row, bindparam, func, select

import privacy
from config import BYTES_PER_TOKEN
from database import by_index, db
from memory import WITHHELD_ANSWER, Question, Window
from models import UNFINISHED, Change, Chat, Turn, User, follow_parents
from replies.earlier.lines import OldTurn

CACHE_BYTES = 48 * 1024 * 1024
#: Python's own bytes for a turn.
TURN_OVERHEAD = 500
OPENING_TURNS = 10
#: Besides its opening, a chat that is past the budget is held for so many turns before the window.
MOST_TURNS = 2000
#: The newest of those are whole. Older ones keep the ends of their question and the opening of their answer.
WHOLE_BYTES, BRIEF_QUESTION_BYTES, BRIEF_ANSWER_BYTES = 1024 * 1024, 2000, 300
LONGEST_TEXT_BYTES, MOST_BYTES_READ = 100_000, 16 * 1024 * 1024
#: A partial transcript that has lost more turns than this is read afresh, to reach as far back as it may.
MOST_TURNS_LOST = 20

TurnRow = Row[*tuple[Any, ...]]

_TURNS = select(
    Turn.id,
    Turn.parent_id,
    Turn.on_branch,
    Turn.status,
    Turn.withheld,
    Turn.copied,
    Turn.provider,
    Turn.created_at,
    privacy.TURN_IN_FORCE.label("in_force"),
    Turn.question,
    Turn.answer,
).where(Turn.chat_id == bindparam("chat"))
_NEWEST_FIRST = by_index(
    _TURNS.where(Turn.id.between(bindparam("first"), bindparam("last"))).order_by(Turn.id.desc()),
    Turn,
    "ix_turns_chat_id_id_parent_id",
)
_OPENING = (
    _TURNS.filter_by(on_branch=True)
    .where(Turn.id <= bindparam("last"))
    .order_by(Turn.id)
    .limit(OPENING_TURNS)
)
_SINCE = (Change.user_id == User.id) & (Change.number > bindparam("since"))
_CHANGES = (
    select(
        Chat.version,
        User.changes,
        select(func.min(Change.number)).where(_SINCE).scalar_subquery(),
        select(func.min(func.coalesce(Change.turn_id, 0)))
        .where(_SINCE, Change.chat_id == Chat.id)
        .scalar_subquery(),
    )
    .join(Chat.user)
    .where(Chat.id == bindparam("chat"))
)


@dataclass(frozen=True)
class Transcript:
    #: Oldest first, up to the end of the window.
    turns: Sequence[OldTurn] = ()
    #: Whether some turns are missing, for lack of room here.
    has_gap: bool = False


class _Cached(NamedTuple):
    transcript: Transcript
    #: A page reads only enough to know whether the chat fits the budget.
    is_for_pages: bool
    timezone: str
    version: int
    redraw_revision: int
    #: The number of the user's newest `Change` when it was last checked against the log.
    change: int
    #: A turn from this id on may change with no new `redraw_revision`: by Continue, or by being refused.
    open_from: int


class Transcripts:
    def __init__(self, tokens: int, capacity: int = CACHE_BYTES) -> None:
        self._budget = tokens * BYTES_PER_TOKEN
        self._lock = Lock()
        self._cache: LRUCache[str, _Cached] = LRUCache(capacity, getsizeof=_size)

    def load(
        self, chat: Chat, window: Window, *, for_page: bool = False, on_branch: bool = True
    ) -> Transcript:
        """The branch that ends with this window, which is not the chat's current one unless `on_branch`."""
        if not on_branch:
            return _Reader(chat, window, self._budget, for_page).read()
        with self._lock:
            cached = self._cache.get(chat.id)
        if cached and (
            cached.version > window.version
            or cached.timezone != chat.user.timezone
            or (cached.is_for_pages and not for_page)
        ):
            cached = None
        if cached and cached.version == window.version and cached.open_from == _open_from(window):
            return cached.transcript

        change, unchanged_below = _changes(chat, window, cached)
        reader = _Reader(chat, window, self._budget, cached.is_for_pages if cached else for_page)
        transcript = reader.update(cached.transcript, unchanged_below) if cached else reader.read()
        if change is not None:
            is_for_pages = reader.for_page and transcript.has_gap
            revisions = (window.version, chat.redraw_revision, change, _open_from(window))
            self._store(chat.id, _Cached(transcript, is_for_pages, chat.user.timezone, *revisions))
        return transcript

    def evict(self, chat_id: str) -> None:
        with self._lock:
            self._cache.pop(chat_id, None)

    def _store(self, chat_id: str, cached: _Cached) -> None:
        if _size(cached) <= self._cache.maxsize:
            with self._lock:
                self._cache[chat_id] = cached


def _size(cached: _Cached) -> int:
    turns = cached.transcript.turns
    # Keywords come later, and are about a quarter of their text.
    return sum(turn.size for turn in turns) * 5 // 4 + TURN_OVERHEAD * (1 + len(turns))


def _open_from(window: Window) -> int:
    return (window.pairs[-1].questions if window.pairs else window.unanswered)[0].turn_id


def _changes(chat: Chat, window: Window, cached: _Cached | None) -> tuple[int | None, int]:
    """The user's newest change, and the id below which the cached turns still hold.

    The first is None if the chat has changed since this window was read.
    """
    if cached and cached.redraw_revision == chat.redraw_revision:
        return cached.change, cached.open_from
    since = cached.change if cached else chat.user.changes
    row = db.session.execute(_CHANGES, {"chat": chat.id, "since": since}).first()
    if row is None:
        return None, 0
    version, newest, oldest_logged, first_changed = row
    is_logged = cached and first_changed is not None and oldest_logged == since + 1
    unchanged_below = min(first_changed, cached.open_from) if cached and is_logged else 0
    return newest if version == window.version else None, unchanged_below


class _Reader:
    """Puts a transcript together from a window, the database and what is left of an older transcript."""

    def __init__(self, chat: Chat, window: Window, budget: int, for_page: bool) -> None:
        self._chat_id, self._zone = chat.id, chat.user.zone
        self._window, self._budget, self.for_page = window, budget, for_page

    def read(self) -> Transcript:
        return self.update(Transcript(), 0)

    def update(self, old: Transcript, unchanged_below: int) -> Transcript:
        unchanged_below = min(unchanged_below, _open_from(self._window))
        kept = list(takewhile(lambda turn: turn.id < unchanged_below, old.turns))
        read, unread_id = self._read_back_to(unchanged_below)
        if unread_id:
            kept = self._opening(unread_id)
        # A gap follows the opening, so reading back as far as that has closed it.
        has_gap = bool(unread_id) or (old.has_gap and len(kept) > (0 if self.for_page else OPENING_TURNS))
        turns = [*kept, *read, *self._in_window(unchanged_below)]
        count = sum(turn.id < self._window.first.turn_id for turn in turns)
        if (
            unchanged_below
            and not unread_id
            and (old.has_gap or not all(turn.is_whole for turn in kept[:count]))
        ):
            # What was left out for lack of room may be needed, now that the chat is shorter.
            has_shrunk = len(turns) < len(old.turns) - MOST_TURNS_LOST or has_gap != old.has_gap
            if has_shrunk or sum(turn.size for turn in turns[:count]) <= self._budget:
                return self.read()
        older = self._within_limits(turns[:count])
        return Transcript((*older, *turns[count:]), has_gap or len(older) < count)

    def _in_window(self, first_id: int) -> Iterator[OldTurn]:
        answered = [(pair.questions, pair.answer) for pair in self._window.pairs]
        for questions, answer in (*answered, (self._window.unanswered, "")):
            for question in questions:
                if question.turn_id >= first_id:
                    yield self._turn(question, answer if question is questions[-1] else "")

    def _read_back_to(self, first_id: int) -> tuple[list[OldTurn], int | None]:
        """The turns from this id up to the window, and the id at which a limit stopped the reading."""
        newest_first: list[OldTurn] = []
        size = 0
        for row in self._ancestors(first_id):
            is_enough = self.for_page or len(newest_first) >= MOST_TURNS or size > MOST_BYTES_READ
            if size > self._budget and is_enough:
                return newest_first[::-1], row.id
            if row.in_force:
                newest_first.append(turn := self._from_row(row))
                size += turn.size
        return newest_first[::-1], None

    def _ancestors(self, first_id: int) -> Iterator[TurnRow]:
        """Newest first. Following the links keeps to one branch, even if another is chosen meanwhile."""

        def read(last_id: int, count: int) -> Sequence[TurnRow]:
            between = {"chat": self._chat_id, "first": first_id, "last": last_id}
            return db.session.execute(_NEWEST_FIRST.limit(count), between).all()

        turn_id = self._window.first.parent_id if self._window.trimmed else None
        return follow_parents(turn_id, read, batch=32, largest_batch=256, first_id=first_id)

    def _opening(self, last_id: int) -> list[OldTurn]:
        if self.for_page or not db.session.scalar(select(Turn.on_branch).filter_by(id=last_id)):
            return []
        rows = db.session.execute(_OPENING, {"chat": self._chat_id, "last": last_id})
        return [self._from_row(row) for row in rows if row.in_force]

    def _from_row(self, row: TurnRow) -> OldTurn:
        is_answered = row.status not in UNFINISHED and row.answer.strip()
        answer = "" if not is_answered else WITHHELD_ANSWER if row.withheld else row.answer
        return self._turn(Question.of(row), answer)

    def _turn(self, question: Question, answer: str) -> OldTurn:
        most = max(self._budget, LONGEST_TEXT_BYTES)
        return OldTurn.of(question, answer, self._zone).cut(most, most)

    def _within_limits(self, older: Sequence[OldTurn]) -> list[OldTurn]:
        newest_first: list[OldTurn] = []
        size, whole_bytes = 0, max(WHOLE_BYTES, self._budget)
        for turn in reversed(older[OPENING_TURNS:]):
            if size > self._budget and len(newest_first) >= MOST_TURNS:
                break
            newest_first.append(
                turn if size <= whole_bytes else turn.cut(BRIEF_QUESTION_BYTES, BRIEF_ANSWER_BYTES)
            )
            size += turn.size
        return [*older[:OPENING_TURNS], *reversed(newest_first)]


def current_transcripts() -> Transcripts:
    transcripts: Transcripts = current_app.extensions["transcripts"]
    return transcripts
