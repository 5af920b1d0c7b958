"""The copy of an image that models are given. It is made once, and kept beside the original."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path

from filelock import FileLock

from background import off_loop
from config import current_settings
from documents import converting
from documents.fair_lock import FairLock
from models import Attachment

MEDIA_TYPES = {
    f"image/{name}" for name in ("avif", "bmp", "gif", "heic", "heif", "jpeg", "png", "tiff", "webp")
}
PROGRAM = Path(__file__).with_name("scale_image.py")
#: The program refuses images that need 350 MB. The rest is for the stacks of decoders' threads.
LIMITS = converting.ProcessLimits(cpu_seconds=60, memory_bytes=2_000_000_000)
#: With this, a message's 20 files fit into any provider's request.
MOST_BYTES = 1_000_000
#: Services scale down anything larger. An area, not a width, keeps a long screenshot readable.
MOST_PIXELS = 2048 * 2048
#: By a copy's first byte.
COPY_TYPES = {b"\x89": "image/png", b"\xff": "image/jpeg"}

_scaling = FairLock()


class ImageProblem(StrEnum):
    DAMAGED = "damaged"
    TOO_LARGE = "too_large"
    SEVERAL_PAGES = "several_pages"
    #: The program was killed or took too long, which may not happen again.
    UNFINISHED = "unfinished"


def copy_of(original: Path) -> Path:
    return original.with_suffix(converting.SCALED)


def is_image(file: Attachment) -> bool:
    return file.media_type in MEDIA_TYPES


def type_and_size(file: Attachment) -> tuple[str, int]:
    """What any file amounts to in a request. An image with no copy yet counts as the largest."""
    if not is_image(file):
        return file.media_type, file.size
    copy = copy_of(file.path)
    try:
        return media_type_of(copy) or "image/jpeg", copy.stat().st_size
    except OSError:
        return "image/jpeg", MOST_BYTES


def scale(file: Attachment) -> ImageProblem | None:
    """Make the image's copy unless it is there. This waits, so release the database connection first.

    An image that cannot be scaled gets an empty copy, and is not tried again.
    """
    copy = copy_of(file.path)
    with _one_at_a_time(file.user_id):
        if copy.exists():
            return None
        data, problem = _run(file.path, MOST_PIXELS)
        if problem is not ImageProblem.UNFINISHED:
            off_loop(converting.keep, data, copy, file.path)
        return problem


def scale_in_memory(original: bytes, user_id: int, most_pixels: int) -> tuple[bytes, ImageProblem | None]:
    """The copy of an image that must not touch the disk. This waits, as `scale` does."""
    with _one_at_a_time(user_id):
        return _run(original, most_pixels)


def media_type_of(copy: Path) -> str | None:
    """None if there is no usable copy."""
    try:
        with copy.open("rb") as file:
            return COPY_TYPES.get(file.read(1))
    except FileNotFoundError:
        return None


@contextmanager
def _one_at_a_time(user_id: int) -> Iterator[None]:
    # The second lock is for the machine's other workers: one large image takes hundreds of megabytes.
    with _scaling.held_for(user_id), FileLock(current_settings().data_dir / "images.lock"):
        yield


def _run(original: Path | bytes, most_pixels: int) -> tuple[bytes, ImageProblem | None]:
    name, stdin = ("-", original) if isinstance(original, bytes) else (original, b"")
    status, output = converting.run(PROGRAM, name, MOST_BYTES, most_pixels, limits=LIMITS, stdin=stdin)
    if status == 0:
        return output, None
    return b"", next((known for known in ImageProblem if known.encode() == output), ImageProblem.UNFINISHED)
