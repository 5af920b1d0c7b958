"""How many tokens a stored file comes to."""

from io import BufferedReader, FileIO
from pathlib import Path
from threading import Condition

from cachetools import LRUCache, cached

from background import off_loop
from tokens import IMAGE, PDF_PAGE, Tokens, estimate

#: For a PDF that is locked, damaged or too costly to read.
BYTES_PER_PAGE = 50_000
#: Enough for a PDF of some thousands of objects.
MOST_READS, MOST_BYTES_READ = 30_000, 2_000_000


def tokens_in(path: Path, media_type: str, encoding: str | None) -> Tokens:
    """`encoding` is that of a text file. A file that cannot be read is never sent, so it costs nothing."""
    if media_type.startswith("image/"):
        return IMAGE
    try:
        return _measured(path, encoding)
    except OSError:
        return Tokens()


# A stored file never changes.
@cached(LRUCache(10_000), condition=Condition())
def _measured(path: Path, encoding: str | None) -> Tokens:
    if encoding:
        return off_loop(lambda: estimate(path.read_text(encoding, errors="replace")))
    return PDF_PAGE * off_loop(_pages, path)


def _pages(path: Path) -> int:
    from pypdf import PdfReader

    with _BoundedReader(FileIO(path)) as file:
        try:
            # Reading strictly, and only the stated count, keeps the library from walking the whole file.
            return max(1, int(PdfReader(file, strict=True).root_object["/Pages"]["/Count"]))  # type: ignore[index]
        except Exception:  # A damaged file makes it raise errors of any kind.
            return 1 + path.stat().st_size // BYTES_PER_PAGE


class _BoundedReader(BufferedReader):
    """The library would spend seconds searching a PDF that was cut short for its end, stalling the worker."""

    reads = bytes_read = 0

    def read(self, size: int | None = -1, /) -> bytes:
        if self.reads > MOST_READS or self.bytes_read > MOST_BYTES_READ:
            raise ValueError("This PDF takes too much reading")
        data = super().read(size)
        self.reads += 1
        self.bytes_read += len(data)
        return data
