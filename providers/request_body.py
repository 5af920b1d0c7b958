"""Streams attached files from disk into a request's body.

Given a file's bytes, an SDK holds several copies of them and encodes them without a pause. So it is given a
short placeholder, and the file takes the placeholder's place while the body is sent.
"""

import base64
import math
import secrets
import threading
import time
from collections.abc import Iterator
from pathlib import Path

# A multiple of three, so that blocks encoded one by one join into valid base64.
BLOCK_BYTES = 3 * 128 * 1024


class InlineFiles:
    """The files of one request. All of a client's requests share `encoding`."""

    def __init__(self, encoding: threading.Lock) -> None:
        self._encoding = encoding
        self._paths: dict[str, Path] = {}

    def __bool__(self) -> bool:
        return bool(self._paths)

    def placeholder(self, path: Path) -> str:
        """Valid base64 that no message can guess. Ask for them in the order that they have in the body."""
        placeholder = secrets.token_hex(16)
        self._paths[placeholder] = path
        return placeholder

    def fill(self, body: bytes) -> tuple[int, Iterator[bytes]]:
        """The length and the blocks of `body` with each file in its place."""
        growth = (4 * math.ceil(path.stat().st_size / 3) - len(key) for key, path in self._paths.items())
        return len(body) + sum(growth), self._blocks(body)

    def _blocks(self, body: bytes) -> Iterator[bytes]:
        start = 0
        for placeholder, path in self._paths.items():
            end = body.index(placeholder.encode(), start)
            yield body[start:end]
            yield from self._encoded(path)
            start = end + len(placeholder)
        yield body[start:]

    def _encoded(self, path: Path) -> Iterator[bytes]:
        with path.open("rb") as file:
            while block := file.read(BLOCK_BYTES):
                # However many files are on their way, the event loop turns once for each block.
                with self._encoding:
                    block = base64.b64encode(block)
                    time.sleep(0.001)
                yield block
