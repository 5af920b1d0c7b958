"""Adding a question to a chat with its answer, which was written outside any chat."""

from collections.abc import Collection, Sequence

from sqlalchemy import ColumnElement, func, select

import privacy
from chat import attachments, branches, consent, memory_requests, projects, suggestions
from chat.titles import automatic_title
from database import db, now, writing
from models import ApiToken, Attachment, Chat, Statement, Turn, User, Withholding
from privacy import MemoryScope
from repeats import withholding
from repeats.tracing import GivenContext
from tools.memory_tool import references_in


def record(
    token: ApiToken,
    chat: Chat,
    turn: Turn,
    files: Sequence[Attachment],
    *,
    answers_given: Collection[int],
    is_typed: bool,
) -> None:
    """Store an ended turn, and the chat too if it is new.

    `answers_given` are the turns of its window whose answers the model had. Only a question that the user
    seems to have typed tells about them, and even then what it asks to remember waits for their click.
    """
    changes = memory_requests.changes_for(chat, turn.question if is_typed else "", turn.parent_id)
    suggestion = changes.to_remember if chat.user.memory_on else None
    if suggestion:
        changes = changes._replace(record={"kind": "remember", "saved": False, "suggested": True})
    with writing():
        if chat in db.session:
            branches.lock(chat)
        User.lock(chat.user_id)
        projects.require(chat.user, chat.project_id)
        db.session.add(chat)
        if turn.parent_id and not chat.find_turn(turn.parent_id):
            turn.parent_id = chat.last_turn_id
        turn.withheld = _lost_a_source(chat, turn, answers_given)
        turn.chat = chat
        db.session.add(turn)
        db.session.flush()
        if turn.withheld:
            db.session.add(Withholding(turn_id=turn.id, cause=withholding.lasting_cause()))
        attachments.attach(turn, files)
        if turn.parent_id != chat.last_turn_id:
            branches.show(chat, turn)
        chat.last_turn_id, chat.active_at, chat.archived = turn.id, now(), False
        chat.model, chat.recipient = turn.asked_model, turn.provider
        chat.title = chat.title or automatic_title(turn.question.strip() or (files[0].name if files else ""))
        chat.record_change([turn.id], grown=turn.measure())
        memory_requests.apply(turn, changes._replace(to_remember=None))
        if suggestion:
            suggestions.add(token, suggestion, source=turn)
    consent.note_recipient(turn)


def _lost_a_source(chat: Chat, turn: Turn, answers_given: Collection[int]) -> bool:
    """Whether something that the model was shown was taken away while it wrote.

    There was no turn then to mark for comparing with it, so the answer is taken to repeat it.
    """
    given = turn.given or {}
    shown, scope = GivenContext.of(0, chat.id, now(), given), privacy.scope_of(chat)
    quotes = [*given.get("quotes", ()), *references_in(turn.parts)]
    answers = [*answers_given, *(turn_id for turn_id, source, *_ in quotes if source == "answer")]
    notes = {note.id for note in privacy.notes_in_force(chat.user, scope)} if shown.note_ids else set()
    return not (
        notes.issuperset(shown.note_ids)
        and _all_stand(Turn, shown.turn_ids, scope, privacy.TURN_IN_FORCE & Chat.binned_at.is_(None))
        and _all_stand(Turn, answers, scope, ~Turn.withheld)
        and _all_stand(Statement, shown.statement_ids, scope, privacy.STATEMENT_IN_FORCE)
    )


def _all_stand(
    table: type[Turn | Statement], ids: Collection[int], scope: MemoryScope, condition: ColumnElement[bool]
) -> bool:
    counted = select(func.count()).select_from(Turn).join(Chat).where(condition, scope.holds())
    if table is Statement:
        counted = counted.join(Statement)
    return not ids or db.session.scalar(counted.where(table.id.in_(set(ids)))) == len(set(ids))
