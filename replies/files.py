"""How attachments go into a request."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from database import db
from memory import Attached
from models import Attachment
from parts import File


@dataclass
class TurnFiles:
    """What goes ahead of one question."""

    texts: list[str] = field(default_factory=list)
    binaries: list[File] = field(default_factory=list)


def by_turn(files: Sequence[Attached], in_window: Collection[int]) -> dict[int, TurnFiles]:
    """The files' contents by turn. One whose turn has left the window goes with the oldest that remains."""
    found: dict[int, TurnFiles] = {}
    for attached in files:
        if file := db.session.get(Attachment, attached.id):
            turn_id = attached.turn_id if attached.turn_id in in_window else min(in_window)
            _add(file, found.setdefault(turn_id, TurnFiles()))
    return found


def _add(file: Attachment, to: TurnFiles) -> None:
    if not file.path.exists():
        to.texts.append(f"[The attached file {file.name!r} is no longer available.]")
    elif file.is_text:
        to.texts.append(f"[Attached file {file.name!r}]\n{file.read_text()}\n[End of file]")
    else:
        to.binaries.append(File(file.name, file.media_type, file.path))
