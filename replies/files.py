"""How attachments go into a request."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from database import db, release_connection
from documents import images
from memory import Attached
from models import Attachment
from parts import File, Part, Text

EARLIER = "[Files attached earlier in this chat, not to the message that follows:]"
END_OF_EARLIER = "[End of the files from earlier.]"


def by_turn(files: Sequence[Attached], in_window: Collection[int]) -> dict[int, list[Part]]:
    """What goes ahead of each turn's question. Files whose turn has left the window go with the oldest."""
    parts: dict[int, list[Part]] = defaultdict(list)
    earlier: list[Part] = []
    for attached in files:
        if file := db.session.get(Attachment, attached.id):
            (parts[attached.turn_id] if attached.turn_id in in_window else earlier).append(_part(file))
    if earlier:
        parts[min(in_window)][:0] = [Text(EARLIER), *earlier, Text(END_OF_EARLIER)]
    return dict(parts)


def _part(file: Attachment) -> Part:
    if not file.path.exists():
        return Text(f"[The attached file {file.name!r} is no longer available.]")
    if file.is_text:
        return Text(f"[Attached file {file.name!r}]\n{file.read_text()}\n[End of file]")
    return _image(file) if images.is_image(file) else File(file.name, file.media_type, file.path)


def _image(file: Attachment) -> Part:
    """Never the original, which may say where it was taken."""
    copy = images.copy_of(file.path)
    # An image that was imported or restored has no copy until it is first needed.
    if not copy.exists():
        release_connection()
        images.scale(file)
    if media_type := images.media_type_of(copy):
        return File(file.name, media_type, copy)
    return Text(f"[The attached image {file.name!r} could not be opened.]")
