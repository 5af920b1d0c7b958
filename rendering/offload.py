"""Renders long text in a child process.

A thread would not do: parsing and colouring hold the GIL, and so would slow every other request.
The child ends with its one job, which gives its memory back.
"""

import logging
import subprocess
import sys
import time
import zlib
from pathlib import Path
from threading import Lock, Semaphore
from typing import Literal

from markupsafe import Markup

log = logging.getLogger(__name__)

# Colouring more than this takes long enough to be felt in other people's streams.
LONG_CHARACTERS = 20_000
HUGE_CHARACTERS = 200_000
TIMEOUT_SECONDS = 120
# About what it costs a worker to put a character's HTML in a page and send it.
SENDING_SECONDS_PER_CHARACTER = 1e-7
SEPARATOR = "\0"

# Huge answers have a queue of their own, so that the merely long never wait behind them.
_long_jobs, _huge_jobs = Semaphore(2), Semaphore(1)
_huge_pages = Lock()


class RenderingFailed(Exception):
    pass


def is_long(text: str) -> bool:
    """Whether rendering this text may mean a wait, through which no connection should be held."""
    return len(text) > LONG_CHARACTERS


def run(job: Literal["whole", "growing"], text: str) -> bytes:
    """The job's result, compressed. `unpack` reads it."""
    with _huge_jobs if len(text) > HUGE_CHARACTERS else _long_jobs:
        try:
            return subprocess.run(
                [sys.executable, "-m", "rendering", job],
                cwd=Path(__file__).parents[1],
                input=text.encode(errors="surrogatepass"),
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,  # A traceback could quote the answer.
                timeout=TIMEOUT_SECONDS,
                check=True,
            ).stdout
        except (OSError, subprocess.SubprocessError) as error:
            log.warning("An answer of %d characters is shown as plain text: %s", len(text), error)
            raise RenderingFailed from error


def pack(*fields: str) -> bytes:
    return zlib.compress(SEPARATOR.join(fields).encode(), 1)


def unpack(result: bytes) -> list[str]:
    return zlib.decompress(result).decode().split(SEPARATOR)


def as_plain_text(text: str) -> Markup:
    return Markup('<p class="plain">{}</p>\n').format(text)


def wait_to_send(text: str) -> None:
    """Space out the requests that show huge answers.

    All who waited for one render wake together. Building their pages back to back would keep other
    requests off the event loop, and hold every copy in memory at once.
    """
    if len(text) > HUGE_CHARACTERS:
        with _huge_pages:
            time.sleep(len(text) * SENDING_SECONDS_PER_CHARACTER)
