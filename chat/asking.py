"""Ways to put a question to the model. Each commits it before the model hears of it."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from flask_babel import gettext as _
from sqlalchemy import bindparam, select
from sqlalchemy.exc import IntegrityError

from chat import (
    attachments,
    branches,
    consent,
    memory_requests,
    model_choice,
    projects,
    tool_switches,
    withdrawing,
)
from chat.allowances import admit_message, checked_text
from chat.model_choice import is_withdrawn, model_of
from chat.titles import automatic_title
from config import MESSAGE_CHARACTERS
from database import db, now, writing
from errors import UserError
from models import Attachment, ChangeScope, Chat, Status, Turn, User
from parts import Part
from providers import catalogue
from providers.base import Model
from replies import prompt, steps
from replies.runner import current_runner
from replies.stopping import stop

ENDED_EARLY = (Status.STOPPED, Status.INTERRUPTED, Status.FAILED)

_SENT = select(Turn).filter_by(chat_id=bindparam("chat"), key=bindparam("key"))


@dataclass(frozen=True)
class SubmittedMessage:
    """A message as it left the composer."""

    text: str
    #: One-time: the same key with the same content is the same turn.
    key: str
    #: The last turn that the sender could see.
    after_id: int | None = None
    files: Sequence[Attachment] = ()
    model: str | None = None
    thinking: str | None = None
    #: What the sender's page showed before they touched it. Only a change from that is a choice.
    shown_model: str | None = None
    shown_thinking: str | None = None
    #: Where that page said that the chat goes.
    shown_recipient: str | None = None
    #: The withdrawn messages that were in the box.
    withdrawn_ids: Sequence[int] = ()
    #: The tools that the sender switched on or off.
    switches: Mapping[str, bool] = field(default_factory=dict)

    @property
    def fingerprint(self) -> str:
        content = (self.key, self.text, [file.name for file in self.files])
        return hashlib.sha256(repr(content).encode()).hexdigest()


def ask(chat: Chat, draft: SubmittedMessage) -> Turn:
    """Add a question to the end of the branch that the sender saw, storing the chat too if it is new."""
    question = _checked_question(draft.text, draft.files)
    prompt.start_embedding(chat, question)
    try:
        return _ask(chat, draft, question)
    except IntegrityError:
        # The same new chat was sent twice at once, and the other request stored it.
        stored = db.session.scalar(select(Chat).filter_by(id=chat.id, user_id=chat.user_id))
        if stored is None:
            raise branches.AlreadyDeleted from None
        return _ask(stored, draft, question)


def _ask(chat: Chat, draft: SubmittedMessage, question: str) -> Turn:
    changes = memory_requests.changes_for(chat, question, chat.last_turn_id)
    with writing():
        if chat in db.session:
            branches.lock(chat)
        else:
            if changes.statements or changes.to_remember or chat.project_id:
                # Storing the chat takes a shared lock on its user, and making that exclusive can deadlock.
                User.lock(chat.user_id)
            projects.require(chat.user, chat.project_id)
            db.session.add(chat)
        if repeated := _already_sent(chat, draft):
            return repeated
        if draft.withdrawn_ids and chat.withdrawn:
            withdrawing.release(chat, draft.withdrawn_ids)
        _apply_choices(chat, draft)
        _move_to_branch_of(chat, draft.after_id)
        turn = Turn(chat=chat, parent_id=chat.last_turn_id, question=question, key=draft.fingerprint)
        _enqueue(turn, model_of(chat), draft.files, changes)
        claimed = current_runner().claim_next(chat)
        chat.last_turn_id = turn.id
        chat.title = chat.title or automatic_title(question.strip() or draft.files[0].name)
    current_runner().run(claimed)
    consent.note_recipient(turn)
    return turn


def edit(turn: Turn, draft: SubmittedMessage, without: Collection[int] = ()) -> None:
    """Ask a new version of a question, with its attachments but for `without`. The old version stays."""
    files = [] if turn.forgotten else [file for file in turn.attachments if file.id not in without]
    _add_version(turn, draft, _checked_question(draft.text, files), files)


def regenerate(turn: Turn, key: str, model: str | None = None) -> None:
    """Answer the same question again, as a new version."""
    _refuse_if_forgotten(turn)
    _add_version(turn, SubmittedMessage(turn.question, key, model=model), turn.question, turn.attachments)


def _add_version(
    turn: Turn,
    draft: SubmittedMessage,
    question: str,
    files: Sequence[Attachment],
    *,
    keeps_steps: bool = False,
) -> None:
    changes = memory_requests.changes_for_version(turn, question)
    with writing():
        chat = branches.lock_turn(turn)
        if _already_sent(chat, draft) or (keeps_steps and turn.status not in ENDED_EARLY):
            return
        version = Turn(chat=chat, parent_id=turn.parent_id, question=question, key=draft.fingerprint)
        version.copied = turn.copied
        if keeps_steps and (kept := _steps_to_keep(turn)):
            version.parts, version.given = kept, turn.given
        db.session.add(version)
        db.session.flush()
        branches.show(chat, version)
        _enqueue(version, catalogue().find(draft.model) if draft.model else model_of(chat), files, changes)
        if turn.status is Status.INTERRUPTED:
            # A worker that was only cut off must not now finish the old version.
            turn.claim = None
    # Only now, so that a version which is refused stops nothing.
    stop(chat, only=range(version.id))
    consent.note_recipient(version)


def retry(turn: Turn, key: str) -> None:
    """Try a branch's last turn again. Any text that it has is kept, as the earlier version.

    Unlike Regenerate, this goes on from the calls that have finished, and does not run them again.
    """
    if turn.status not in ENDED_EARLY:
        return
    if turn.answer.strip() or turn.withheld:
        _refuse_if_forgotten(turn)
        _add_version(
            turn, SubmittedMessage(turn.question, key), turn.question, turn.attachments, keeps_steps=True
        )
    else:
        continue_answer(turn)


def _steps_to_keep(turn: Turn) -> tuple[Part, ...]:
    kept = steps.kept_by_retry(turn.parts)
    return steps.redacted(kept) if turn.withheld else kept


def continue_answer(turn: Turn) -> None:
    """Put a branch's last turn back in the queue, so that its answer goes on from where it ended."""
    with writing():
        chat = branches.lock_turn(turn)
        if turn.status not in ENDED_EARLY:
            return
        _refuse_if_forgotten(turn)
        if turn.withheld:
            raise UserError(
                _("This answer repeats something forgotten, so it cannot be continued. Choose Retry."), 409
            )
        if chat.last_turn_id != turn.id:
            raise UserError(_("Only the last answer can be retried or continued. Choose Regenerate."), 409)
        turn.parts = steps.closed(turn.parts)
        turn.status, turn.claim, turn.fault, turn.refused = Status.WAITING, None, None, False
        chat.record_change([turn.id], scope=ChangeScope.LAST_ANSWER)
        _enqueue(turn, _model_that_began(turn), turn.files_given)
        claimed = current_runner().claim_next(chat)
    current_runner().run(claimed)
    consent.note_recipient(turn)


def _refuse_if_forgotten(turn: Turn) -> None:
    if turn.forgotten:
        raise UserError(
            _("This message is forgotten, so the AI cannot see it. Choose Remember again first."), 409
        )


def _checked_question(text: str, files: Sequence[Attachment]) -> str:
    if not text.strip() and all(file.dropped for file in files):
        raise UserError(_("The message is empty. Type something, then send it."))
    return checked_text(text, MESSAGE_CHARACTERS)


def _already_sent(chat: Chat, draft: SubmittedMessage) -> Turn | None:
    return db.session.scalar(_SENT, {"chat": chat.id, "key": draft.fingerprint})


def _apply_choices(chat: Chat, draft: SubmittedMessage) -> None:
    """A tab that merely shows an older choice must not undo a newer one from another tab."""
    if draft.model and draft.model != draft.shown_model:
        model_before, chat.model = chat.model, draft.model
        model_choice.accept_picked(chat, model_before)
    elif draft.model and not chat.model:
        chat.model = draft.model
    model_choice.accept_recipient(chat, draft.shown_recipient)
    if draft.thinking and (draft.thinking != draft.shown_thinking or not chat.thinking):
        chat.thinking = draft.thinking
    tool_switches.apply(chat, draft.switches)


def _model_that_began(turn: Turn) -> Model:
    """The chat's model, unless the answer was begun by another that is still set up at the same address."""
    if turn.answer.strip() and turn.asked_model and not is_withdrawn(turn.asked_model):
        model = catalogue().find(turn.asked_model)
        if model.provider.recipient == turn.provider:
            return model
    return model_of(turn.chat)


def _move_to_branch_of(chat: Chat, turn_id: int | None) -> None:
    if turn_id != chat.last_turn_id:
        seen = chat.find_turn(turn_id)
        if seen and not seen.on_branch:
            branches.show(chat, seen)


def _enqueue(
    turn: Turn,
    model: Model,
    files: Sequence[Attachment],
    changes: memory_requests.MemoryChanges | None = None,
) -> None:
    """This locks the user's allowance, which on MySQL must come after any lock on the user."""
    chat = turn.chat
    model_choice.confirm_recipient(chat, model)
    attachments.check_fit(files, model)
    turn.model = turn.asked_model = model.id
    turn.provider = model.provider.recipient
    db.session.add(turn)
    chat.active_at, chat.archived = now(), False
    chat.record_change(scope=ChangeScope.QUEUE)
    db.session.flush()
    if changes:
        memory_requests.apply(turn, changes)
    admit_message(chat.user)
    attachments.attach(turn, files)
