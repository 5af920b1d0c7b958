"""Forgetting leaves a turn on the page, and keeps it from every model from then on."""

from chat.branches import lock_turn, with_regenerations
from database import writing
from models import Turn
from repeats import causes, withholding


def forget(turn: Turn) -> None:
    """Forget a turn, with the later answers that repeat it. The notes made from it rest."""
    with withholding.of_repeats(turn.chat.user, list(map(causes.of_turn, with_regenerations(turn)))):
        _set_forgotten(turn, True)


def remember_again(turn: Turn) -> None:
    _set_forgotten(turn, False)
    withholding.release(turn.chat.user, cause_names(turn))


def cause_names(turn: Turn) -> list[str]:
    return list(map(causes.name_of_turn, with_regenerations(turn)))


def _set_forgotten(turn: Turn, forgotten: bool) -> None:
    with writing():
        chat = lock_turn(turn)
        if changed := [version for version in with_regenerations(turn) if version.forgotten != forgotten]:
            for version in changed:
                version.forgotten = forgotten
            chat.record_change([version.id for version in changed])
