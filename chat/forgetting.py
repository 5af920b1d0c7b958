"""Forgetting leaves a turn on the page, and keeps it from every model from then on."""

from chat.branches import lock_turn, with_regenerations
from database import writing
from models import Turn
from repeats import removed_items, withholding


def forget(*turns: Turn) -> None:
    """Forget some of one user's turns, with the later answers that repeat them. Their notes rest."""
    versions = {version for turn in turns for version in with_regenerations(turn)}
    with withholding.of_repeats(turns[0].chat.user, list(map(removed_items.of_turn, versions))):
        for turn in turns:
            _set_forgotten(turn, True)


def remember_again(turn: Turn) -> None:
    _set_forgotten(turn, False)
    withholding.release(turn.chat.user, cause_names(turn))


def cause_names(turn: Turn) -> list[str]:
    return list(map(removed_items.name_of_turn, with_regenerations(turn)))


def _set_forgotten(turn: Turn, forgotten: bool) -> None:
    with writing():
        chat = lock_turn(turn)
        if changed := [version for version in with_regenerations(turn) if version.forgotten != forgotten]:
            for version in changed:
                version.forgotten = forgotten
            chat.record_change([version.id for version in changed])
