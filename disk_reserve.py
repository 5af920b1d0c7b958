"""Space set aside on the data folder's disk, because SQLite needs room even to delete."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from config import current_settings

#: Twice what SQLite's journal holds before it starts again from its beginning.
MOST_BYTES = 8 * 2**20


def keep() -> None:
    """Set the space aside, unless it is already or the disk has little to spare."""
    disk = shutil.disk_usage(_file().parent)
    size = min(MOST_BYTES, disk.total // 8)
    if (
        current_settings().database.get_backend_name() == "sqlite"
        and not _file().exists()
        and disk.free > 4 * size
    ):
        # Random, because zeros take no room on a file system that compresses.
        with suppress(OSError):
            _file().write_bytes(os.urandom(size))


def release_if_full() -> None:
    if shutil.disk_usage(_file().parent).free < MOST_BYTES:
        _file().unlink(missing_ok=True)


def _file() -> Path:
    return current_settings().data_dir / "reserved-space"
