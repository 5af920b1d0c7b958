"""Saves the answers of all of a worker's running replies at once, which is also their heartbeat."""

import json
from collections.abc import Collection, Iterator, Sequence
from threading import Lock
from typing import Any, NamedTuple

from flask import current_app
from sqlalchemy import Update, case, literal, select, update

from database import Clock, db, rows_changed, use_reserved_connection, writing
from models import Turn
from parts import text_of, to_json
from replies.answer import Revision
from replies.reply import Reply

BATCH_CHARACTERS = 1_000_000


class _Unsaved(NamedTuple):
    """What has changed in an answer since its last checkpoint, by column."""

    revision: Revision
    columns: dict[str, Any]


class Checkpoints:
    def __init__(self) -> None:
        # Otherwise an older state of an answer could be written over one that was committed.
        self._one_at_a_time = Lock()

    def save(self, replies: Sequence[Reply]) -> None:
        """Write what is new, and hang up on any reply that was stopped, retried or deleted elsewhere."""
        with self._one_at_a_time:
            use_reserved_connection()
            _save(replies)

    def commit(self, reply: Reply) -> None:
        """Save one reply now. It is hung up on if that cannot be, because it was taken for dead."""
        with self._one_at_a_time, current_app.app_context():
            use_reserved_connection()
            if _save([reply]) == 0:
                reply.was_given_up = True
                reply.cancellation.set()


def _save(replies: Sequence[Reply]) -> int:
    """Returns how many of them are still running, as far as the database knows."""
    saved = 0
    for batch in _batches(sorted(replies, key=lambda reply: reply.turn_id)):
        with writing():
            saved += _save_answers(batch)
            prompts = {reply: reply.prompt for reply in batch if reply.prompt is not reply.saved_prompt}
            for reply, prompt in prompts.items():
                rows_changed(_running([reply]).values(given=prompt and prompt.given))
            ids = [reply.turn_id for reply in batch]
            wanted = set(db.session.scalars(select(Turn.claim).where(Turn.id.in_(ids), ~Turn.stop_requested)))
        for reply, unsaved in batch.items():
            reply.saved_revision = unsaved.revision
            reply.saved_prompt = prompts.get(reply, reply.saved_prompt)
            if reply.claim not in wanted:
                reply.cancellation.set()
    return saved


def _running(replies: Collection[Reply]) -> Update:
    # The heartbeat stands in for the status, whose index would make MySQL lock rows in another order.
    return update(Turn).where(
        Turn.id.in_([reply.turn_id for reply in replies]),
        Turn.claim.in_([reply.claim for reply in replies]),
        Turn.heartbeat.is_not(None),
    )


def _save_answers(batch: dict[Reply, _Unsaved]) -> int:
    statement = _running(batch).values(heartbeat=Clock())
    for column in (Turn.answer, Turn.stored_parts):
        changed = {
            reply.turn_id: literal(unsaved.columns[column.key], column.type)
            for reply, unsaved in batch.items()
            if column.key in unsaved.columns
        }
        if changed:
            statement = statement.values({column: case(changed, value=Turn.id, else_=column)})
    # Each batch has its own shape, and SQLAlchemy's cache of statements would keep its text alive.
    return db.session.connection().execute(statement, execution_options={"compiled_cache": None}).rowcount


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
