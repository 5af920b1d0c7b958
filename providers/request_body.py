"""Streams attached files from disk into a request's body.

Given a file's bytes, an SDK holds several copies of them and encodes them without a pause. So it is given a
short placeholder, and the file takes the placeholder's place while the body is sent.
"""

import base64
import math
import secrets
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from io import BytesIO
from pathlib import Path

# A multiple of three, so that blocks encoded one by one join into valid base64.
BLOCK_BYTES = 3 * 128 * 1024


class InlineFiles:
    """The files of one request."""

    def __init__(self) -> None:
        self._files: dict[str, Path | bytes] = {}

    def __bool__(self) -> bool:
        return bool(self._files)

    def placeholder(self, content: Path | bytes) -> str:
        """Valid base64 that no message can guess. Ask for them in the order that they have in the body."""
        placeholder = secrets.token_hex(16)
        self._files[placeholder] = content
        return placeholder

    def fill(self, body: bytes) -> tuple[int, Iterator[bytes]]:
        """The length and the blocks of `body` with each file in its place."""
        growth = (4 * math.ceil(_size(file) / 3) - len(key) for key, file in self._files.items())
        return len(body) + sum(growth), self._blocks(body)

    def _blocks(self, body: bytes) -> Iterator[bytes]:
        start = 0
        for placeholder, content in self._files.items():
            end = body.index(placeholder.encode(), start)
            yield body[start:end]
            yield from self._encoded(content)
            start = end + len(placeholder)
        yield body[start:]

    def _encoded(self, content: Path | bytes) -> Iterator[bytes]:
        with BytesIO(content) if isinstance(content, bytes) else content.open("rb") as file:
            while block := file.read(BLOCK_BYTES):
                yield _encoder().submit(_encode, block).result()


def _size(content: Path | bytes) -> int:
    return len(content) if isinstance(content, bytes) else content.stat().st_size


@cache
def _encoder() -> ThreadPoolExecutor:
    """One worker takes all requests' blocks in turn.

    So a small file never waits for the whole of a large one, and many files take no more of the event
    loop's time than one does.
    """
    return ThreadPoolExecutor(max_workers=1)


def _encode(block: bytes) -> bytes:
    # Under gevent the worker is a greenlet, and this lets the event loop turn between blocks.
    time.sleep(0.001)
    return base64.b64encode(block)
