"""Following an unfinished turn: from memory if its reply runs in this worker, or else from the saved text."""

import secrets
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from markupsafe import Markup
from sqlalchemy import bindparam, select

from database import OUTAGES, db, release_connection
from models import Chat, Turn
from rendering import Frame, Reader, is_long
from replies.reply import THINKING, WRITING, Activity, Reply
from replies.runner import CHECKPOINT_SECONDS, current_runner

FRAME_SECONDS = 0.06
HEARTBEAT_SECONDS = 3

_SAVED = (
    select(Turn.answer).join(Chat).where(Turn.id == bindparam("turn"), Chat.revision == bindparam("revision"))
)


class Progress(NamedTuple):
    frame: Frame
    #: None if it has not changed.
    activity: Activity | None


def activity_of(turn: Turn) -> Activity:
    """What a running reply is doing, as far as this worker can tell."""
    return _activity(current_runner().find(turn), turn.answer)


def _activity(reply: Reply | None, text: str) -> Activity:
    return reply.activity if reply else WRITING if text else THINKING


def html_so_far(turn: Turn) -> Markup:
    """A running answer for a page that does not follow it, from the rendering that its watchers share."""
    text = _text_so_far(turn)
    frame = _reader_of(turn, text).read(text)
    return frame.settled + (frame.tail or "")


def _text_so_far(turn: Turn) -> str:
    return reply.text if (reply := current_runner().find(turn)) else turn.answer


def _reader_of(turn: Turn, text: str) -> Reader:
    if is_long(text):
        release_connection()
    return Reader((turn.chat_id, turn.id, turn.claim), text)


class Watcher:
    """`first` is the turn so far. `follow` gives the rest, each word once."""

    def __init__(self, chat: Chat, turn: Turn) -> None:
        #: Marks this watcher's elements in the page, so that one it has replaced cannot write there too.
        self.name = secrets.token_hex(4)
        self.turn_id = turn.id
        #: Whether this worker is stopping, and the page should turn to another.
        self.gave_up = False
        self._revision = chat.revision
        self._reply = current_runner().find(turn)
        self._text = ""
        self._activity: Activity | None = None
        text = _text_so_far(turn)
        self._reader = _reader_of(turn, text)
        self.first = self._progress(text)

    def follow(self) -> Iterator[Progress | None]:
        """None is a heartbeat.

        Ends when the turn must be drawn afresh: the chat has changed, as it does when the turn ends, or
        what was shown has turned out to be reasoning.
        """
        # It has been sent, and may hold megabytes.
        self.first = Progress(Frame(), None)
        return self._from_memory(self._reply) if self._reply else self._from_database()

    def _from_memory(self, reply: Reply) -> Iterator[Progress | None]:
        check_at = time.monotonic() + HEARTBEAT_SECONDS
        while True:
            reply.wait(len(self._text), self._activity, check_at - time.monotonic())
            if reply.ended.is_set() or not self._can_follow(text := reply.text):
                return
            if self._is_behind(text):
                yield self._progress(text)
                # Later words gather into frames, but the first is never held back.
                reply.ended.wait(FRAME_SECONDS if text else 0)
            if time.monotonic() >= check_at:
                check_at = time.monotonic() + HEARTBEAT_SECONDS
                yield None
                # A reply goes on while the database is away, and so does watching it.
                with suppress(*OUTAGES):
                    if self._saved_text() is None:
                        return

    def _from_database(self) -> Iterator[Progress | None]:
        while (text := self._saved_text()) is not None and self._can_follow(text):
            yield self._progress(text) if self._is_behind(text) else None
            if current_runner().draining:
                self.gave_up = True
                return
            time.sleep(CHECKPOINT_SECONDS / 2)

    def _saved_text(self) -> str | None:
        """None once the chat has changed."""
        try:
            return db.session.scalar(_SAVED, {"turn": self.turn_id, "revision": self._revision})
        finally:
            release_connection()

    def _can_follow(self, text: str) -> bool:
        return text.startswith(self._text) and self._reader.can_follow(text)

    def _is_behind(self, text: str) -> bool:
        return len(text) != len(self._text) or _activity(self._reply, text) != self._activity

    def _progress(self, text: str) -> Progress:
        before, self._activity, self._text = self._activity, _activity(self._reply, text), text
        return Progress(self._reader.read(text), None if self._activity == before else self._activity)
