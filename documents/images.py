"""The copy of an image that models are given. It is made once, and kept beside the original."""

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
    # The second lock is for the machine's other workers: one large image takes hundreds of megabytes.
    with _scaling.held_for(file.user_id), FileLock(current_settings().data_dir / "images.lock"):
        if copy.exists():
            return None
        data, problem = _run(file.path)
        if problem is not ImageProblem.UNFINISHED:
            off_loop(converting.keep, data, copy, file.path)
        return problem


def media_type_of(copy: Path) -> str | None:
    """None if there is no usable copy."""
    try:
        with copy.open("rb") as file:
            return {b"\x89": "image/png", b"\xff": "image/jpeg"}.get(file.read(1))
    except FileNotFoundError:
        return None


def _run(original: Path) -> tuple[bytes, ImageProblem | None]:
    status, output = converting.run(PROGRAM, original, MOST_BYTES, limits=LIMITS)
    if status == 0:
        return output, None
    return b"", next((known for known in ImageProblem if known.encode() == output), ImageProblem.UNFINISHED)
