"""Keeps a slow client from holding a database connection, on every route, while it sends or reads."""

from collections.abc import Callable
from tempfile import SpooledTemporaryFile
from threading import Lock
from typing import IO, Any

from flask import Flask, Request, Response, has_app_context
from werkzeug.utils import cached_property
from werkzeug.wsgi import ClosingIterator, get_input_stream

from background import off_loop
from config import current_settings
from database import release_connection

UPLOAD_BYTES_IN_MEMORY = 500 * 1024

_writing = Lock()


def init_app(app: Flask) -> None:
    app.request_class = _Request
    app.after_request(_release_between_chunks)


class _Request(Request):
    @cached_property
    def stream(self) -> IO[bytes]:
        """Forms, files and JSON are all read from here, after the sign-in check has taken a connection."""
        if self.content_length or "Transfer-Encoding" in self.headers:
            release_connection()
        return get_input_stream(self.environ, max_content_length=self.max_content_length)

    def _get_file_stream(self, *_about: Any, **_more: Any) -> IO[bytes]:
        # In the data folder, because the system's temporary folder is often held in memory.
        return _Upload(UPLOAD_BYTES_IN_MEMORY, dir=str(current_settings().data_dir))


class _Upload(SpooledTemporaryFile[bytes]):
    def write(self, data: Any) -> int:
        return write_in_turn(super().write, data)


def write_in_turn(write: Callable[[bytes], int], data: bytes) -> int:
    """Store a piece of an upload. Uploads take turns, so that together they take one request's share.

    Under gevent, reading never yields while data is waiting, and a busy disk would stop the whole worker.
    """
    with _writing:
        return off_loop(write, data)


def _release_between_chunks(response: Response) -> Response:
    """Any other response is sent once its request has ended, and given its connection back."""
    if response.is_streamed and not response.direct_passthrough:
        chunks = response.response
        response.response = ClosingIterator(map(_after_release, chunks), getattr(chunks, "close", None))
    return response


def _after_release(chunk: Any) -> Any:
    if has_app_context():
        release_connection()
    return chunk
