"""Saves the text of all of a worker's running replies at once, which is also their heartbeat."""

from collections.abc import Collection, Iterator, Sequence

from sqlalchemy import Update, case, select, update

from database import Clock, db, rows_changed, use_reserved_connection, writing
from models import Turn
from replies.reply import Reply

BATCH_CHARACTERS = 1_000_000


def save(replies: Sequence[Reply]) -> None:
    """Write what is new, and hang up on any reply that was stopped, retried or deleted elsewhere."""
    use_reserved_connection()
    for batch in _batches(sorted(replies, key=lambda reply: reply.turn_id)):
        with writing():
            _save_text(batch)
            prompts = {reply: reply.prompt for reply in batch if reply.prompt is not reply.saved_prompt}
            for reply, prompt in prompts.items():
                rows_changed(_running([reply]).values(given=prompt and prompt.given))
            ids = [reply.turn_id for reply in batch]
            wanted = set(db.session.scalars(select(Turn.claim).where(Turn.id.in_(ids), ~Turn.stop_requested)))
        for reply, text in batch.items():
            reply.saved_length = len(text)
            reply.saved_prompt = prompts.get(reply, reply.saved_prompt)
            if reply.claim not in wanted:
                reply.cancellation.set()


def _running(replies: Collection[Reply]) -> Update:
    # The heartbeat stands in for the status, whose index would make MySQL lock rows in another order.
    return update(Turn).where(
        Turn.id.in_([reply.turn_id for reply in replies]),
        Turn.claim.in_([reply.claim for reply in replies]),
        Turn.heartbeat.is_not(None),
    )


def _save_text(batch: dict[Reply, str]) -> None:
    statement = _running(batch).values(heartbeat=Clock())
    if grown := {reply.turn_id: text for reply, text in batch.items() if len(text) != reply.saved_length}:
        statement = statement.values(answer=case(grown, value=Turn.id, else_=Turn.answer))
    # Each batch has its own shape, and SQLAlchemy's cache of statements would keep its text alive.
    db.session.connection().execute(statement, execution_options={"compiled_cache": None})


def _batches(replies: Sequence[Reply]) -> Iterator[dict[Reply, str]]:
    batch: dict[Reply, str] = {}
    characters = 0
    for reply in replies:
        batch[reply] = reply.text
        characters += len(batch[reply])
        if characters > BATCH_CHARACTERS:
            yield batch
            batch, characters = {}, 0
    if batch:
        yield batch
