"""Saves the answers of all of a worker's running replies at once, which is also their heartbeat."""

import json
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from threading import Lock
from typing import Any, NamedTuple

from flask import current_app
from sqlalchemy import bindparam, case, literal, select, update

from database import Clock, db, rows_changed, use_reserved_connection, writing
from models import Turn
from parts import text_of, to_json
from replies.answer import ChangeCounts
from replies.reply import Reply

BATCH_CHARACTERS = 1_000_000

# The heartbeat stands in for the status, whose index would make MySQL lock rows in another order.
_RUNNING = update(Turn).where(
    Turn.id.in_(bindparam("turns")), Turn.claim.in_(bindparam("claims")), Turn.heartbeat.is_not(None)
)
_WANTED = select(Turn.claim, Turn.heartbeat).where(Turn.id.in_(bindparam("turns")), ~Turn.stop_requested)


class _Unsaved(NamedTuple):
    """What has changed in an answer since its last checkpoint, by column."""

    revision: ChangeCounts
    columns: dict[str, Any]


class Checkpoints:
    """Whoever writes next does so for all who are waiting, so commits cannot starve the checkpoints."""

    def __init__(self) -> None:
        self._waiting: deque[Reply] = deque()
        # Otherwise an older state of an answer could be written over one that was committed.
        self._one_at_a_time = Lock()

    def save(self, replies: Sequence[Reply]) -> None:
        """Write what is new, and hang up on any reply that was stopped, retried or deleted elsewhere."""
        self._write(replies)

    def commit(self, reply: Reply) -> None:
        """Save one reply now. It is hung up on if that cannot be, because it was taken for dead."""
        with current_app.app_context():
            self._write([reply])
        if reply.was_given_up:
            reply.cancellation.set()

    def _write(self, replies: Sequence[Reply]) -> None:
        use_reserved_connection()
        self._waiting.extend(replies)
        with self._one_at_a_time:
            taken = {self._waiting.popleft() for _ in range(len(self._waiting))}
            try:
                _save(taken)
            except BaseException:
                # Those who are waiting must not take them for saved.
                self._waiting.extend(reply for reply in taken if not reply.ended.is_set())
                raise


def _save(replies: Collection[Reply]) -> None:
    for batch in _batches(sorted(replies, key=lambda reply: reply.turn_id)):
        with writing():
            _save_answers(batch)
            prompts = {reply: reply.prompt for reply in batch if reply.prompt is not reply.saved_prompt}
            for reply, prompt in prompts.items():
                values = {"turns": [reply.turn_id], "claims": [reply.claim], "given": prompt and prompt.given}
                rows_changed(_RUNNING, values)
            ids = [reply.turn_id for reply in batch]
            heartbeats = dict(db.session.execute(_WANTED, {"turns": ids}).all())
        for reply, unsaved in batch.items():
            reply.saved_revision = unsaved.revision
            reply.saved_prompt = prompts.get(reply, reply.saved_prompt)
            if reply.claim not in heartbeats:
                reply.cancellation.set()
            elif heartbeats[reply.claim] is None:
                reply.was_given_up = True


def _save_answers(batch: dict[Reply, _Unsaved]) -> None:
    statement = _RUNNING.values(heartbeat=Clock())
    for column in (Turn.answer, Turn.stored_parts):
        changed = {
            reply.claim: literal(unsaved.columns[column.key], column.type)
            for reply, unsaved in batch.items()
            if column.key in unsaved.columns
        }
        if changed:
            statement = statement.values({column: case(changed, value=Turn.claim, else_=column)})
    # Each batch has its own shape, and SQLAlchemy's cache of statements would keep its text alive.
    running = {"turns": [reply.turn_id for reply in batch], "claims": [reply.claim for reply in batch]}
    db.session.connection().execute(statement, running, execution_options={"compiled_cache": None})


def _batches(replies: Sequence[Reply]) -> Iterator[dict[Reply, _Unsaved]]:
    batch: dict[Reply, _Unsaved] = {}
    characters = 0
    for reply in replies:
        unsaved = _unsaved(reply)
        size = len(unsaved.columns.get("answer", "")) + len(json.dumps(unsaved.columns.get("stored_parts")))
        if batch and characters + size > BATCH_CHARACTERS:
            yield batch
            batch, characters = {}, 0
        batch[reply] = unsaved
        characters += size
    if batch:
        yield batch


def _unsaved(reply: Reply) -> _Unsaved:
    # The revision is read first, so that whatever is written meanwhile counts as unsaved.
    revision, saved = reply.answer.revision, reply.saved_revision
    parts = reply.answer.parts if revision != saved else ()
    columns: dict[str, Any] = {}
    if revision.text != saved.text:
        columns["answer"] = text_of(parts)
    # Text that runs on past the stored parts is read as a last part, so it alone does not rewrite them.
    if revision.other_parts != saved.other_parts:
        columns["stored_parts"] = to_json(parts)
    return _Unsaved(revision, columns)
