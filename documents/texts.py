"""The text of an attachment. A document's is read once, and kept beside the original."""

import json
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import count
from pathlib import Path
from typing import Literal, NamedTuple, Self

from filelock import FileLock, Timeout

from background import off_loop
from config import current_settings
from documents import converting
from models import Attachment
from providers.base import Cancellation

PDF, OLD_OFFICE, ZIP = "application/pdf", "application/x-ole-storage", "application/zip"
#: What `kind_of` may call a document. Only reading tells what the last two hold.
MEDIA_TYPES = {
    PDF,
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "application/vnd.openxmlformats-officedocument.presentationml.presentation",
    "application/vnd.oasis.opendocument.text",
    "application/vnd.oasis.opendocument.spreadsheet",
    "application/vnd.oasis.opendocument.presentation",
    OLD_OFFICE,
    ZIP,
}
#: Conditions for queries.
IS_DOCUMENT = Attachment.media_type.in_(sorted(MEDIA_TYPES))
MAY_HAVE_TEXT = Attachment.encoding.is_not(None) | IS_DOCUMENT
#: Stands between the pages, slides or sheets of a document's text.
SECTION_BREAK = "\f"
COLUMNS_CHARACTERS = 200

PROGRAM = Path(__file__).with_name("read_document.py")
LIMITS = converting.ProcessLimits(cpu_seconds=30, memory_bytes=600_000_000)
#: How many users' files a machine reads at once.
READERS = 4

Unit = Literal["page", "slide", "sheet"]


class DocumentProblem(StrEnum):
    SCANNED = "scanned"
    NO_TEXT = "no_text"
    LOCKED = "locked"
    DAMAGED = "damaged"
    TOO_LARGE = "too_large"
    ZIP_BOMB = "zip_bomb"
    UNSUPPORTED = "unsupported"
    #: The program was killed or kept waiting, which may not happen again.
    UNFINISHED = "unfinished"


class DocumentSummary(NamedTuple):
    """What reading a document found, apart from its text."""

    problem: str | None = None
    unit: Unit | None = None
    sections: int = 0
    sheets: list[str] | None = None
    scanned_pages: int = 0


class PageOrSheet(NamedTuple):
    """A page, slide or sheet. As a string, it is worded for a model."""

    unit: Unit
    number: int
    sheet: str = ""
    #: A sheet's first row, without which its other rows may mean little.
    columns: str = ""

    def __str__(self) -> str:
        return f"sheet {self.sheet!r}" if self.unit == "sheet" else f"{self.unit} {self.number}"

    @property
    def with_columns(self) -> str:
        return f"{self}, whose first row is {self.columns}" if self.columns else str(self)


@dataclass(frozen=True)
class FileText:
    """Positions in a file, as in a quote from it, count the characters of `text`."""

    text: str = ""
    outline: DocumentSummary = field(default_factory=DocumentSummary)

    def place_at(self, position: int) -> PageOrSheet | None:
        start, _ = self.section_around(position)
        return self._place(self.text.count(SECTION_BREAK, 0, position), start)

    def section_around(self, position: int) -> tuple[int, int]:
        if not self.outline.unit:
            return 0, len(self.text)
        end = self.text.find(SECTION_BREAK, position)
        return self.text.rfind(SECTION_BREAK, 0, position) + 1, len(self.text) if end < 0 else end

    def labelled(self) -> str:
        """All of it, with each page, slide or sheet under its name."""
        if not self.outline.unit:
            return self.text
        sections = enumerate(self.text.split(SECTION_BREAK))
        return "\n\n".join(f"[{self._place(index)}]\n{text or '(no text)'}" for index, text in sections)

    def _place(self, index: int, start: int = 0) -> PageOrSheet | None:
        unit, sheets = self.outline.unit, self.outline.sheets
        if unit and sheets:
            first_row = self.text[start : start + COLUMNS_CHARACTERS].splitlines()[:1]
            return PageOrSheet(unit, index + 1, sheets[index], "".join(first_row))
        return PageOrSheet(unit, index + 1) if unit else None


class StoredFile(NamedTuple):
    """Where an attachment's text is. Unlike the attachment, it can be used on any thread."""

    path: Path
    #: That of a text file.
    encoding: str | None

    @classmethod
    def of(cls, file: Attachment) -> Self:
        return cls(file.path, file.encoding)

    def read(self) -> FileText:
        """It is empty for an image, and for a document that has not been read or could not be."""
        if self.encoding:
            return FileText(self.path.read_text(self.encoding, errors="replace").removeprefix("\ufeff"))
        try:
            with _copy_of(self.path).open("rb") as copy:
                outline = DocumentSummary(**json.loads(copy.readline()))
                return FileText("" if outline.problem else copy.read().decode(), outline)
        except FileNotFoundError:
            return FileText()


def read(file: Attachment) -> FileText:
    return off_loop(StoredFile.of(file).read)


def is_document(file: Attachment) -> bool:
    return file.media_type in MEDIA_TYPES


def is_unread(original: Path) -> bool:
    return not _copy_of(original).exists() and original.exists()


def outline_of(file: Attachment) -> DocumentSummary | None:
    """None for anything but a document that has been read."""
    if is_document(file):
        with suppress(OSError), _copy_of(file.path).open("rb") as copy:
            return DocumentSummary(**json.loads(copy.readline()))
    return None


def extract_upload(file: Attachment) -> str | None:
    with reader_for(file.user_id):
        return extract(file.path)


@contextmanager
def reader_for(user_id: int) -> Iterator[None]:
    """Lets one of each user's files be read at a time, so that nobody's files keep another's waiting."""
    with FileLock(_lock(f"user-{user_id}")), _any_reader():
        yield


def extract(original: Path, cancellation: Cancellation | None = None) -> str | None:
    """Read a document, keep the result, and return any problem. Release the database connection first."""
    status, output = converting.run(PROGRAM, original, limits=LIMITS, cancellation=cancellation)
    if status > 0 or -status in {signal.SIGKILL, signal.SIGTERM, signal.SIGINT}:
        return DocumentProblem.UNFINISHED
    if status < 0:
        # Native code that is refused memory ends itself with one of several signals.
        problem = DocumentProblem.DAMAGED if -status == signal.SIGSEGV else DocumentProblem.TOO_LARGE
        output = json.dumps({"problem": problem}).encode() + b"\n"
    off_loop(converting.keep, output, _copy_of(original), original)
    return DocumentSummary(**json.loads(output[: output.index(b"\n")])).problem


def backlog_lock() -> FileLock:
    """Held by the one process on this machine that is reading documents which were stored unread."""
    return FileLock(_lock("backlog"))


@contextmanager
def _any_reader() -> Iterator[None]:
    for attempt in count(1):
        try:
            held = FileLock(_lock(f"reader-{attempt % READERS}")).acquire(blocking=False)
        except Timeout:
            time.sleep(0.02)
        else:
            with held:
                yield
            return


def _lock(name: str) -> Path:
    return current_settings().data_dir / "locks" / f"documents-{name}.lock"


def _copy_of(original: Path) -> Path:
    return original.with_suffix(converting.TEXT)
