"""The user's click on a call that waits for one. The answer goes on once none is left waiting."""

from dataclasses import replace

from flask_babel import gettext as _

from chat import branches
from database import now, writing
from errors import UserError
from models import ChangeScope, Status, Turn
from replies import steps
from replies.runner import current_runner
from tools.base import ToolFault

_NEVER_RAN = {ToolFault.DENIED, ToolFault.NOT_RUN}


def decide(turn: Turn, number: int | None, *, allow: bool) -> None:
    """`number` counts the answer's calls from 1. Only the first click on a call counts."""
    with writing():
        chat = branches.lock_turn(turn)
        step = dict(enumerate(steps.steps_of(turn.parts), start=1)).get(number or 0)
        if step is None:
            raise UserError(_("This answer has no such step. Reload the page."), 404)
        if step.result or not step.call.awaits:
            was_allowed = not (step.result and step.result.fault in _NEVER_RAN)
            if allow != was_allowed:
                raise _no_longer_waiting()
            return
        if turn.status is not Status.PAUSED or chat.last_turn_id != turn.id:
            raise _no_longer_waiting()
        if turn.forgotten or turn.withheld:
            raise UserError(
                _("This answer uses something that was forgotten, so it cannot go on. Choose Stop."), 409
            )
        call = steps.undecided(step.call)
        if allow:
            turn.parts = steps.with_call(turn.parts, replace(call, allowed=True))
        else:
            turn.parts = (*steps.with_call(turn.parts, call), steps.error(call, ToolFault.DENIED))
        if any(other.awaits for other in steps.open_calls(turn.parts)):
            chat.record_change(scope=ChangeScope.QUEUE)
            return
        turn.status, turn.model = Status.WAITING, turn.asked_model
        # The model now sees today's memory, and forgetting looks only in the chats that were active since.
        chat.active_at, chat.archived = now(), False
        chat.record_change([turn.id], scope=ChangeScope.LAST_ANSWER)
        claimed = current_runner().claim_next(chat)
    current_runner().run(claimed)


def _no_longer_waiting() -> UserError:
    return UserError(_("This step is no longer waiting for you. Reload the page to see what happened."), 409)
