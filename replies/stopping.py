"""Stop, from any worker."""

import time
from collections.abc import Container

from sqlalchemy import select

from database import db, release_connection, writing
from models import Chat, Status, Turn, User
from privacy import owned_by
from replies import queue
from replies.runner import current_runner

OWNER_SECONDS = 1.5


def stop(chat: Chat, only: Container[int] | None = None) -> None:
    """End a chat's unfinished turns, or `only` these, keeping their text. Any next one starts."""
    if running := _request_stop(chat, only):
        _see_it_end(chat, running)


def stop_all(user: User) -> None:
    """End the unfinished turns in all of a user's chats."""
    busy = select(Chat).join(Turn).where(Turn.status.in_(queue.STOPPABLE), owned_by(user.id))
    requested = [(chat, _request_stop(chat, None)) for chat in db.session.scalars(busy).unique().all()]
    for chat, running in requested:
        if running:
            _see_it_end(chat, running)


def _see_it_end(chat: Chat, running: Turn) -> None:
    # The worker that runs the reply ends it, because it alone has the words since the last checkpoint.
    if reply := current_runner().find(running):
        reply.cancellation.set()
        reply.ended.wait(OWNER_SECONDS)
    if not _ends_within(running, 0 if reply else OWNER_SECONDS):
        _take_over(chat, running.id)


def _request_stop(chat: Chat, only: Container[int] | None) -> Turn | None:
    running = None
    with writing():
        Chat.lock(chat.id)
        for turn in queue.stoppable_turns(chat):
            if only is not None and turn.id not in only:
                continue
            if turn.status is Status.WAITING:
                queue.hold_back(chat, turn)
            elif turn.status is Status.PAUSED:
                queue.stop_paused(chat, turn)
            else:
                turn.stop_requested, running = True, turn
        following = current_runner().claim_next(chat)
    current_runner().run(following)
    return running


def _ends_within(turn: Turn, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while db.session.scalar(select(Turn.status).where(Turn.id == turn.id)) is Status.STREAMING:
        release_connection()
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.05)
    return True


def _take_over(chat: Chat, turn_id: int) -> None:
    with writing():
        Chat.lock(chat.id)
        for turn in queue.stoppable_turns(chat):
            if turn.id == turn_id and turn.stop_requested:
                queue.end(chat, turn, Status.STOPPED)
        following = current_runner().claim_next(chat)
    current_runner().run(following)
