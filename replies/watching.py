"""Following an unfinished turn: from memory if its reply runs in this worker, or else from the saved text."""

import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from markupsafe import Markup
from sqlalchemy import bindparam, select

from database import OUTAGES, db, release_connection
from models import Chat, Turn
from parts import Part, Text, Thought, from_json, text_of, thoughts_of
from rendering import Frame, StreamReader, is_long
from replies import pacing, steps
from replies.reply import CALLING, THINKING, WRITING, Activity, Reply
from replies.runner import CHECKPOINT_SECONDS, current_runner

#: Thoughts are folded away, so they are sent less often.
THOUGHT_SECONDS = 0.25
HEARTBEAT_SECONDS = 3

_SAVED = (
    select(Turn.answer, Turn.stored_parts)
    .join(Chat)
    .where(Turn.id == bindparam("turn"), Chat.revision == bindparam("revision"))
)


class Progress(NamedTuple):
    frame: Frame
    #: None if it has not changed.
    activity: Activity | None
    #: What has been added to them.
    thoughts: str = ""


class _Written(NamedTuple):
    text: str = ""
    thoughts: str = ""
    #: Calls, results and whatever else comes whole.
    whole_parts: tuple[Part, ...] = ()
    #: What the reply is doing, as far as its parts tell.
    activity: Activity = THINKING

    @staticmethod
    def of(parts: Sequence[Part]) -> "_Written":
        is_writing = bool(text_of(parts[len(steps.up_to_last_result(parts)) :]))
        return _Written(
            text_of(parts),
            thoughts_of(parts),
            tuple(part for part in parts if not isinstance(part, Text | Thought)),
            CALLING if steps.open_calls(parts) else WRITING if is_writing else THINKING,
        )


def activity_of(turn: Turn, parts: Sequence[Part]) -> Activity:
    """What a running reply is doing, as far as this worker can tell. `parts` are its saved ones."""
    return _activity(current_runner().find(turn), _Written.of(parts))


def _activity(reply: Reply | None, written: _Written) -> Activity:
    return reply.activity if reply else written.activity


def html_so_far(turn: Turn) -> Markup:
    """A running answer for a page that does not follow it, from the rendering that its watchers share."""
    text = _text_so_far(turn)
    frame = _reader_of(turn, text).read(text)
    return frame.settled + (frame.tail or "")


def _text_so_far(turn: Turn) -> str:
    return reply.text if (reply := current_runner().find(turn)) else turn.answer


def _reader_of(turn: Turn, text: str) -> StreamReader:
    if is_long(text):
        release_connection()
    return StreamReader((turn.chat_id, turn.id, turn.claim), text)


class Watcher:
    """`first` is the turn so far. `follow` gives the rest, each word once."""

    def __init__(self, chat: Chat, turn: Turn, parts: tuple[Part, ...]) -> None:
        """`parts` are the turn's saved ones."""
        #: Marks this watcher's elements in the page, so that one it has replaced cannot write there too.
        self.name = secrets.token_hex(4)
        self.turn_id = turn.id
        #: Whether this worker is stopping, and the page should turn to another.
        self.gave_up = False
        self._revision = chat.revision
        self._reply = current_runner().find(turn)
        self._sent = _Written()
        self._activity: Activity | None = None
        #: What the turn is to be drawn with.
        self.parts = self._reply.answer.parts if self._reply else parts
        written = _Written.of(self.parts)
        self._reader = _reader_of(turn, written.text)
        self.first = self._progress(written)

    def follow(self) -> Iterator[Progress | None]:
        """None is a heartbeat.

        Ends when the turn must be drawn afresh: the chat has changed, as it does when the turn ends, or a
        step has, or what was shown has turned out to be reasoning, or the thoughts of an attempt that failed.
        """
        # It has been sent, and may hold megabytes.
        self.first, self.parts = Progress(Frame(), None), ()
        return self._from_memory(self._reply) if self._reply else self._from_database()

    def _from_memory(self, reply: Reply) -> Iterator[Progress | None]:
        check_at = time.monotonic() + HEARTBEAT_SECONDS
        while True:
            longest = THOUGHT_SECONDS if self._activity in {THINKING, CALLING} else HEARTBEAT_SECONDS
            reply.wait(len(self._sent.text), self._activity, min(longest, check_at - time.monotonic()))
            if reply.ended.is_set() or not self._can_follow(written := _Written.of(reply.answer.parts)):
                return
            if self._is_behind(written):
                yield self._progress(written)
                # Later words gather into frames, but the first is never held back.
                if written.text:
                    pacing.wait_a_frame(unless=reply.ended)
            if time.monotonic() >= check_at:
                check_at = time.monotonic() + HEARTBEAT_SECONDS
                yield None
                # A reply goes on while the database is away, and so does watching it.
                with suppress(*OUTAGES):
                    if self._saved() is None:
                        return

    def _from_database(self) -> Iterator[Progress | None]:
        while (written := self._saved()) is not None and self._can_follow(written):
            yield self._progress(written) if self._is_behind(written) else None
            if current_runner().draining:
                self.gave_up = True
                return
            time.sleep(CHECKPOINT_SECONDS / 2)

    def _saved(self) -> _Written | None:
        """None once the chat has changed."""
        try:
            row = db.session.execute(_SAVED, {"turn": self.turn_id, "revision": self._revision}).first()
        finally:
            release_connection()
        return _Written.of(from_json(row.stored_parts, row.answer)) if row else None

    def _can_follow(self, written: _Written) -> bool:
        return (
            written.text.startswith(self._sent.text)
            and written.thoughts.startswith(self._sent.thoughts)
            and written.whole_parts == self._sent.whole_parts
            and self._reader.can_follow(written.text)
        )

    def _is_behind(self, written: _Written) -> bool:
        return written != self._sent or _activity(self._reply, written) != self._activity

    def _progress(self, written: _Written) -> Progress:
        activity, thoughts = _activity(self._reply, written), written.thoughts[len(self._sent.thoughts) :]
        news = None if activity == self._activity else activity
        self._activity, self._sent = activity, written
        return Progress(self._reader.read(written.text), news, thoughts)
