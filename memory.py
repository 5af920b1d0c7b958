"""The window: the newest questions and answers, which the model always gets.

The database is the truth. Each worker keeps windows in a dict under a lock, and trusts one only
while it carries its chat's version.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from enum import Enum, auto
from itertools import dropwhile
from threading import Lock
from typing import Any, NamedTuple

from flask import current_app
from sqlalchemy import Row, and_, or_, select

import privacy
from database import FRESH, db
from documents import images
from documents.estimates import tokens_as_file, tokens_as_text
from models import Attachment, Chat, Turn
from tokens import FILE_LABEL, MESSAGE, Tokens, estimate

CACHE_BYTES = 32 * 1024 * 1024
# With no answer at all, the model would answer the question again.
WITHHELD_ANSWER = "[This answer is no longer available.]"
COPIED_QUESTION = "[Copied from someone else's chat. It says nothing about this user.]"


class Question(NamedTuple):
    turn_id: int
    text: str
    parent_id: int | None
    provider: str | None
    asked_at: datetime

    @classmethod
    def of(cls, turn: Turn | Row[*tuple[Any, ...]]) -> "Question":
        text = f"{COPIED_QUESTION}\n{turn.question}" if turn.copied else turn.question
        return cls(turn.id, text, turn.parent_id, turn.provider, turn.created_at)


class Pair(NamedTuple):
    """An answer, with its question and any unanswered ones just before that."""

    questions: tuple[Question, ...]
    answer: str
    size: int
    tokens: Tokens


class FileGivenAs(Enum):
    """How a model is given an attachment."""

    FILE = auto()
    TEXT = auto()
    EXCERPTS = auto()


class WindowFile(NamedTuple):
    id: int
    turn_id: int
    name: str
    media_type: str
    size: int
    #: What it takes in its `form`, which `replies.window_fitting` chooses for each model.
    tokens: Tokens
    #: What all of its text would take, if it has any.
    text_tokens: Tokens | None
    generated: bool
    form: FileGivenAs = FileGivenAs.FILE

    @classmethod
    def of(cls, file: Attachment) -> "WindowFile":
        label, text = estimate(file.name) + FILE_LABEL, tokens_as_text(file)
        tokens = tokens_as_file(file) + label
        media_type, size = images.type_and_size(file)
        text_tokens = text and text + label
        return cls(
            file.id, file.turn_id or 0, file.name, media_type, size, tokens, text_tokens, file.generated
        )


@dataclass(frozen=True, slots=True)
class Window:
    """What the turn after `last_turn_id` is told. Everything is oldest first."""

    version: int
    #: How many pairs it keeps; None keeps the whole chat.
    limit: int | None
    last_turn_id: int | None = None
    pairs: tuple[Pair, ...] = ()
    unanswered: tuple[Question, ...] = ()
    #: Attachments stay after their turns have left.
    files: tuple[WindowFile, ...] = ()
    trimmed: bool = False

    def extended(self, turns: Iterable[Turn]) -> "Window":
        """This window moved on past `turns`. Loading and appending both come here, so they agree."""
        pairs, unanswered, last_turn_id = list(self.pairs), list(self.unanswered), self.last_turn_id
        for turn in turns:
            last_turn_id = turn.id
            if privacy.may_be_given(turn):
                unanswered.append(Question.of(turn))
            if _is_answered(turn):
                answer = WITHHELD_ANSWER if turn.withheld else turn.answer
                text = "\n\n".join([*(question.text for question in unanswered), answer])
                pairs.append(
                    Pair(tuple(unanswered), answer, len(text.encode()), estimate(text) + MESSAGE * 2)
                )
                unanswered = []
        kept = pairs[-self.limit :] if self.limit else pairs
        return replace(
            self,
            last_turn_id=last_turn_id,
            pairs=tuple(kept),
            unanswered=tuple(unanswered),
            trimmed=self.trimmed or len(kept) < len(pairs),
        )

    @property
    def first(self) -> Question:
        """Of a window that is not empty."""
        return (self.pairs[0].questions if self.pairs else self.unanswered)[0]

    def has_turns_before(self, turn_id: int) -> bool:
        """Whether the branch has any that a model may be given, in the window or before it."""
        return self.trimmed or (bool(self.pairs or self.unanswered) and self.first.turn_id < turn_id)

    @property
    def size(self) -> int:
        """Roughly the bytes that it holds, with an allowance for Python's own."""
        text = sum(pair.size for pair in self.pairs) + sum(
            len(each.text.encode()) for each in self.unanswered
        )
        return text + 300 * (1 + len(self.pairs) + len(self.unanswered) + len(self.files))


def _is_answered(turn: Turn) -> bool:
    return privacy.may_be_given(turn) and not turn.unfinished and bool(turn.answer.strip())


class WindowCache:
    def __init__(self, pairs: int, capacity: int = CACHE_BYTES) -> None:
        self._pairs = pairs
        self._capacity = capacity
        self._lock = Lock()
        # Chat id to window and size, least recently used first.
        self._windows: dict[str, tuple[Window, int]] = {}
        self._size = 0

    def load(self, chat: Chat) -> Window:
        """The window at the end of the chat's current branch, read again only if the chat has changed."""
        window = self.cached(chat)
        if window is None:
            window = self._store(chat, self.read(chat, chat.last_turn_id))
        return window

    def window_for(self, turn: Turn) -> Window:
        """The history that this turn's reply is given."""
        window = self.cached(turn.chat)
        if window is None or window.last_turn_id != turn.parent_id:
            window = self._store(turn.chat, self.read(turn.chat, turn.parent_id))
        return window

    def append(self, turn: Turn, files: Iterable[WindowFile]) -> None:
        """Add a turn whose end was just committed, unless the cached window missed some other change."""
        chat, window = turn.chat, self._get(turn.chat_id)
        if window and window.version == chat.version - 1 and window.last_turn_id == turn.parent_id:
            kept = window.files + (tuple(files) if privacy.may_be_given(turn) else ())
            self._store(chat, replace(window.extended([turn]), version=chat.version, files=kept))

    def cached(self, chat: Chat) -> Window | None:
        window = self._get(chat.id)
        return window if window and window.version == chat.version else None

    def read(self, chat: Chat, last_turn_id: int | None) -> Window:
        """Build a window from the database, ending at the newest finished turn up to `last_turn_id`."""
        empty = Window(chat.version, limit=None if chat.whole_chat else self._pairs)
        newest_first: list[Turn] = []
        answered = 0
        for turn in dropwhile(lambda turn: turn.unfinished, chat.lineage(last_turn_id)):
            newest_first.append(turn)
            answered += _is_answered(turn)
            # One answer too many shows where the oldest pair's questions begin.
            if empty.limit and answered > empty.limit:
                break
        files = _files_up_to(chat, newest_first[0]) if newest_first else ()
        return replace(empty.extended(reversed(newest_first)), files=files)

    def evict(self, chat_id: str) -> None:
        with self._lock:
            self._remove(chat_id)

    def _get(self, chat_id: str) -> Window | None:
        with self._lock:
            if chat_id not in self._windows:
                return None
            self._windows[chat_id] = entry = self._windows.pop(chat_id)
            return entry[0]

    def _store(self, chat: Chat, window: Window) -> Window:
        chat_id, size = chat.id, window.size
        with self._lock:
            self._remove(chat_id)
            if size <= self._capacity:
                self._windows[chat_id] = (window, size)
                self._size += size
            while self._size > self._capacity:
                self._remove(next(iter(self._windows)))
        return window

    def _remove(self, chat_id: str) -> None:
        if entry := self._windows.pop(chat_id, None):
            self._size -= entry[1]


def _files_up_to(chat: Chat, last: Turn) -> tuple[WindowFile, ...]:
    detour, fork_id = [], 0
    for turn in [last] if last.on_branch else chat.lineage(last.id):
        if turn.on_branch:
            fork_id = turn.id
            break
        detour.append(turn.id)
    ancestor = or_(and_(Turn.on_branch, Turn.id <= fork_id), Turn.id.in_(detour))
    files = (
        select(Attachment)
        .join(Turn)
        .where(Attachment.chat_id == chat.id, ~Attachment.dropped, ancestor, privacy.TURN_IN_FORCE)
        .where(~(Attachment.generated & Turn.withheld))
        .order_by(Attachment.turn_id, Attachment.generated, Attachment.position, Attachment.id)
    )
    return tuple(map(WindowFile.of, db.session.scalars(files, execution_options=FRESH)))


def current_memory() -> WindowCache:
    memory: WindowCache = current_app.extensions["memory"]
    return memory
