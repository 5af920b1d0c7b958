"""Keeps a token's conversations as ordinary chats.

A client sends its whole history with each request, and no id. So only the question and answer that have
just passed through are stored, and `ApiTurn` holds digests by which they are known when they come back.
"""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from io import BytesIO
from typing import NamedTuple

from sqlalchemy import exists, select

from api.v1.conversation import ClientTurn, Conversation
from api.v1.schema import CompletionRequest
from chat import attachments, recording
from database import db, in_batches, writing
from errors import UserError
from models import ApiToken, ApiTurn, Attachment, Chat, Turn, User
from parts import File, Text
from privacy import SHARED_MEMORY, scope_of

DIGESTS_AT_ONCE = 500


def is_stored(token: ApiToken, asked: CompletionRequest) -> bool:
    return token.stores_chats and asked.store is not False


class StoredTurn(NamedTuple):
    id: int
    chat_id: str
    forgotten: bool
    withheld: bool


class StoredHistory:
    """Which turns of a client's history are ours."""

    def __init__(self, token: ApiToken, conversation: Conversation) -> None:
        self._conversation = conversation
        history = conversation.history if token.stores_chats else []
        digests = list(_digests(token, history))
        alone = [next(_digests(token, [turn])) for turn in history]
        found = _find([*digests, *alone])
        #: By their place in the history.
        self._turns = {place: found[digest] for place, digest in enumerate(digests) if digest in found}
        # What is forgotten stays out even if the client has rearranged the turns around it.
        self._hidden = {
            place: stored
            for place, digest in (*enumerate(alone), *enumerate(digests))
            if (stored := found.get(digest)) and (stored.forgotten or stored.withheld)
        }

    @property
    def window(self) -> set[int]:
        return {turn.id for turn in self._turns.values() if not turn.forgotten}

    @property
    def left_out(self) -> int:
        return len(self._hidden)

    def in_force(self) -> Conversation:
        """The conversation without what the user has since forgotten here, of which the client has a copy."""
        history = []
        for place, turn in enumerate(self._conversation.history):
            if place not in self._hidden:
                history.append(turn)
            elif not self._hidden[place].forgotten:
                history.append(ClientTurn(turn.question))
        return self._conversation._replace(history=history)

    def add(self, token: ApiToken, turn: Turn, files: Sequence[File], *, is_typed: bool) -> str:
        """Store the conversation's current question, with its answer. Returns the id of its chat."""
        history, current = self._conversation.history, self._conversation.current
        answered = ClientTurn(current.question, [Text(current.answered + turn.answer)])
        *_, digest = _digests(token, [*history[-1:], answered])
        chat, turn.parent_id = self._place(token)
        if repeated := _repeated(token, digest, turn.parent_id):
            return repeated.chat_id
        turn.question = current.asked
        answers = [stored.id for stored in self._turns.values() if not (stored.forgotten or stored.withheld)]
        saved = list(_saved_files(token.user, files))
        recording.record(token, chat, turn, saved, answers_given=answers, is_typed=is_typed)
        with writing():
            User.lock(token.user_id)
            # The second is for a client that trims its history, and so may send this turn first.
            for each in sorted({digest, *_digests(token, [answered])}):
                db.session.merge(ApiTurn(digest=each, turn_id=turn.id))
        return chat.id

    def _place(self, token: ApiToken) -> tuple[Chat, int | None]:
        """The chat that the conversation goes on in, and the turn that the new one follows."""
        if self._turns:
            latest = self._turns[place := max(self._turns)]
            chat = db.session.get(Chat, latest.chat_id)
            if chat and _is_open_to(token, chat):
                # If the client has gone back to an earlier turn, this one is a new version of the next.
                is_last = place == len(self._conversation.history) - 1
                return chat, latest.id if is_last and not _went_on_here(latest) else chat.last_turn_id
        return Chat(
            id=Chat.new_id(), user=token.user, user_id=token.user_id, project_id=token.project_id
        ), None


def _is_open_to(token: ApiToken, chat: Chat) -> bool:
    """Not if it has been moved beyond the token's project, or out of shared memory."""
    is_within = chat.project_id == token.project_id if token.project_id else scope_of(chat) == SHARED_MEMORY
    return is_within and not chat.binned_at


def _went_on_here(turn: StoredTurn) -> bool:
    """Whether the user has written after it on the page. A new version would take that out of memory."""
    later = select(Turn.id).filter_by(chat_id=turn.chat_id, on_branch=True).where(Turn.id > turn.id)
    return db.session.scalar(later.where(~exists().where(ApiTurn.turn_id == Turn.id)).limit(1)) is not None


def _repeated(token: ApiToken, digest: str, parent_id: int | None) -> Turn | None:
    """The same question with the same answer, if it is still how its chat ends."""
    last = select(Turn).join(ApiTurn).join(Turn.chat).where(Turn.id == Chat.last_turn_id)
    turn = db.session.scalar(last.where(ApiTurn.digest == digest, Turn.parent_id == parent_id))
    return turn if turn and _is_open_to(token, turn.chat) else None


def _digests(token: ApiToken, turns: Sequence[ClientTurn]) -> Iterator[str]:
    """Each covers the turn before it too, because "Thanks" and its answer come in many conversations.

    Clients trim white space, and drop old images and calls, so none of those count.
    """
    before: list[list[str]] = []
    for turn in turns:
        words = [turn.asked.split(), turn.answered.split()]
        yield hashlib.sha256(repr((token.user_id, token.project_id, before, words)).encode()).hexdigest()
        before = words


def _find(digests: Sequence[str]) -> dict[str, StoredTurn]:
    known = select(ApiTurn.digest, Turn.id, Turn.chat_id, Turn.forgotten, Turn.withheld).join(Turn)
    batches = in_batches(digests, DIGESTS_AT_ONCE)
    rows = (row for some in batches for row in db.session.execute(known.where(ApiTurn.digest.in_(some))))
    return {row.digest: StoredTurn._make(row[1:]) for row in rows}


def _saved_files(user: User, files: Sequence[File]) -> Iterator[Attachment]:
    for file in files[: attachments.FILES_PER_MESSAGE]:
        # The model has answered, so the text is worth keeping even if a file cannot be.
        with suppress(UserError):
            if isinstance(file.content, bytes):
                yield attachments.receive(user, file.name, BytesIO(file.content))
