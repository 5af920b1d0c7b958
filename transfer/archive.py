"""Finds the files inside whatever the user brought. No name from an archive ever becomes a path."""

import gzip
import io
import json
import shutil
import sqlite3
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, cast

from flask_babel import gettext as _

from config import current_settings
from errors import UserError
from transfer.report import ImportAborted

UPLOAD_BYTES = 4 * 2**30
# Text shrinks about tenfold in a zip. Anything that would grow far more is not an export.
UNPACKED_RATIO = 100
UNPACKED_AT_LEAST = 2**30
UNPACKED_AT_MOST = 20 * 2**30
ARCHIVE_DEPTH = 3
ARCHIVE_FILES = 200_000
PIECE = 2**19

#: What the standard library raises for an archive that is cut or corrupt.
DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, OSError, NotImplementedError)


@dataclass(frozen=True, slots=True)
class ArchiveMember:
    """A file, on its own or in a folder or archive."""

    path: str
    size: int
    open: Callable[[], IO[bytes]]

    @property
    def name(self) -> str:
        """Without its folders, and safe to print or store."""
        name = PurePosixPath(self.path.replace("\\", "/")).name
        return "".join(character if character.isprintable() else " " for character in name[-255:])

    def head(self) -> bytes:
        with self.open() as file:
            return file.read(512)

    def text(self, advance: Callable[[float], None]) -> Iterator[str]:
        """The text in pieces, telling `advance` what share has been read."""
        encoding = json.detect_encoding(self.head())
        with io.TextIOWrapper(self.open(), encoding) as text:
            while piece := text.read(PIECE):
                yield piece
                advance(text.buffer.tell() / self.size)

    @staticmethod
    def at(path: Path) -> "ArchiveMember":
        return ArchiveMember(str(path), path.stat().st_size, lambda: path.open("rb"))

    @staticmethod
    def of(file: IO[bytes], name: str) -> "ArchiveMember":
        """An open file, which stays open and can be read any number of times, by one reader at a time."""

        def reopen() -> IO[bytes]:
            borrowed = open(file.fileno(), "rb", closefd=False)  # noqa: SIM115
            borrowed.seek(0)
            return borrowed

        return ArchiveMember(name, file.seek(0, io.SEEK_END), reopen)


def folder_members(folder: Path) -> list[ArchiveMember]:
    return [ArchiveMember.at(path) for path in sorted(folder.rglob("*")) if path.is_file()]


def packing(head: bytes) -> str | None:
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return "zip"
    if head.startswith(b"\x1f\x8b"):
        return "gzip"
    return "tar" if head[257:263] in {b"ustar\0", b"ustar "} else None


class Unpacker:
    """Opens the archives of one import, within the limits that they share."""

    def __init__(self, packed_bytes: int) -> None:
        self._limit = min(max(UNPACKED_RATIO * packed_bytes, UNPACKED_AT_LEAST), UNPACKED_AT_MOST)
        self._bytes = self._files = 0

    @contextmanager
    def members(self, archive: ArchiveMember, depth: int) -> Iterator[list[ArchiveMember]]:
        """The files in an archive that lies inside `depth` others."""
        if depth >= ARCHIVE_DEPTH:
            raise UserError(_("It is packed in more than %(limit)d archives. Unpack it first.", limit=depth))
        kind = packing(archive.head())
        with archive.open() as file:
            if kind == "gzip":
                with gzip.open(file) as unpacked, self._copy(cast(IO[bytes], unpacked), archive) as copy:
                    if packing(copy.head()) == "tar":
                        with copy.open() as tar:
                            yield self._tar(tar)
                    else:
                        yield [copy]
            elif depth:
                # Seeking inside a compressed member would unpack it again for every file.
                with self._copy(file, archive) as copy, copy.open() as inner:
                    yield self._zip(inner) if kind == "zip" else self._tar(inner)
            else:
                yield self._zip(file) if kind == "zip" else self._tar(file)

    @contextmanager
    def database(self, member: ArchiveMember) -> Iterator[sqlite3.Connection]:
        """A copy of a SQLite file. It may hold API keys, so its name is removed before it is filled."""
        with tempfile.NamedTemporaryFile(dir=current_settings().data_dir) as named:
            copy = Path(named.name).open("wb")  # noqa: SIM115
            # SQLite takes the size of an immutable file as it opens it.
            copy.truncate(member.size)
            connection = sqlite3.connect(f"{Path(named.name).resolve().as_uri()}?immutable=1", uri=True)
        with closing(connection), copy, member.open() as source:
            self._fill(copy, source)
            copy.flush()
            yield connection

    def _zip(self, file: IO[bytes]) -> list[ArchiveMember]:
        archive = zipfile.ZipFile(_BoundedReader(cast(io.RawIOBase, file)))
        entries = [entry for entry in archive.infolist() if not entry.is_dir()]
        self._spend(sum(entry.file_size for entry in entries), files=len(entries))
        if any(entry.flag_bits & 1 for entry in entries):
            raise UserError(_("It has a password. Unpack it, and zip it again without one."))
        # The other methods unpack without bound in a single read.
        if any(entry.compress_type not in {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED} for entry in entries):
            raise UserError(_("It is compressed in an unusual way. Unpack it, and make an ordinary zip."))
        return [
            ArchiveMember(entry.filename, entry.file_size, partial(archive.open, entry)) for entry in entries
        ]

    def _tar(self, file: IO[bytes]) -> list[ArchiveMember]:
        archive = tarfile.TarFile(fileobj=_BoundedReader(cast(io.RawIOBase, file)))
        members = []
        for entry in archive:
            self._spend(entry.size if entry.issparse() else 0, files=1)
            if entry.isfile():
                opener = cast(Callable[[], IO[bytes]], partial(archive.extractfile, entry))
                members.append(ArchiveMember(entry.name, entry.size, opener))
        return members

    @contextmanager
    def _copy(self, source: IO[bytes], archive: ArchiveMember) -> Iterator[ArchiveMember]:
        with tempfile.TemporaryFile(dir=current_settings().data_dir) as copy:
            self._fill(copy, source)
            yield ArchiveMember.of(copy, archive.path.removesuffix(".gz"))

    def _fill(self, copy: IO[bytes], source: IO[bytes]) -> None:
        while piece := source.read(PIECE):
            self._spend(len(piece))
            if shutil.disk_usage(current_settings().data_dir).free < 100 * PIECE:
                raise ImportAborted(_("The server has no room to unpack it. Tell an admin."))
            copy.write(piece)

    def _spend(self, size: int, files: int = 0) -> None:
        self._bytes += size
        self._files += files
        if self._bytes > self._limit:
            raise ImportAborted(
                _(
                    "It unpacks to more than %(limit)d MB. Zip only the chat files.",
                    limit=self._limit // 2**20,
                )
            )
        if self._files > ARCHIVE_FILES:
            raise _too_many_files()


class _BoundedReader(io.BufferedReader):
    """Refuses one huge read, which is how an archive's list of files is loaded before it can be counted."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > 200 * ARCHIVE_FILES:
            raise _too_many_files()
        return super().read(size)


def _too_many_files() -> ImportAborted:
    return ImportAborted(
        _("It holds more than %(limit)d files. Zip only the chat files.", limit=ARCHIVE_FILES)
    )
