"""Writing a file so that it is either whole or not there."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO


@dataclass
class PendingFile:
    file: IO[bytes]
    #: The name that it will take.
    path: Path


@contextmanager
def open_atomically(path: Path) -> Iterator[PendingFile]:
    """A file that takes its name, and the place of any older one, only once it is safely on disk."""
    temporary = path.with_name(f".{secrets.token_hex(8)}.part")
    temporary.touch(mode=0o600, exist_ok=False)
    try:
        with temporary.open("wb") as file:
            yield (pending := PendingFile(file, path))
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(pending.path)
        sync_name(pending.path)
    finally:
        temporary.unlink(missing_ok=True)


def sync_name(path: Path) -> None:
    """A new file's name is a part of its folder, and a power cut can lose it until that is synced too."""
    # Some file systems cannot sync a folder, and a folder may be writable without being readable.
    with suppress(OSError):
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
