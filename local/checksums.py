"""Tells a sound copy of a model from a damaged one, which may well load and then give wrong results."""

import hashlib
from pathlib import Path

from local.catalogue import KNOWN_CHECKSUMS

CHECKSUM_FILE = "checksum"

#: Each file's name, size and time of change. While these stay the same, the folder need not be read again.
Version = tuple[tuple[str, int, int], ...]


def record(folder: Path) -> None:
    (folder / CHECKSUM_FILE).write_text(_checksum(folder))


def is_sound(folder: Path) -> bool:
    try:
        checksum = _checksum(folder)
        return checksum in KNOWN_CHECKSUMS or checksum.encode() == (folder / CHECKSUM_FILE).read_bytes()
    except OSError:
        return False


def version_of(folder: Path) -> Version:
    """Empty if the folder is missing, or is being replaced."""
    try:
        found = {file.name: file.stat() for file in _files(folder)}
    except OSError:
        return ()
    return tuple((name, status.st_size, status.st_ctime_ns) for name, status in found.items())


def _checksum(folder: Path) -> str:
    whole = hashlib.sha256()
    for file in _files(folder):
        if file.name != CHECKSUM_FILE:
            with file.open("rb") as opened:
                whole.update(hashlib.file_digest(opened, "sha256").digest())
    return whole.hexdigest()


def _files(folder: Path) -> list[Path]:
    # A file manager may leave hidden files in a folder that was copied.
    return sorted(file for file in folder.iterdir() if not file.name.startswith("."))
