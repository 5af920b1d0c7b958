"""Files go from the disk to the service, named and in order, without being held in memory."""

import random
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from parts import File
from providers.base import Cancellation, Fault, Message
from providers.request_body import BLOCK_BYTES
from tests.providers.asking import ask

MEGABYTE = 1024 * 1024


@pytest.fixture
def picture(tmp_path):
    def picture(name, size):
        (path := tmp_path / str(size)).write_bytes(random.Random(size).randbytes(size))
        return File(name, "image/png", path)

    return picture


class Reader(BaseHTTPRequestHandler):
    """Reads a body without keeping it, once the test allows, and then refuses it."""

    def do_POST(self):
        self.server.has_begun.set()
        self.server.may_read.wait()
        left = int(self.headers["Content-Length"])
        with suppress(OSError):
            while left and (block := self.rfile.read(min(left, 65_536))):
                left -= len(block)
            self.send_error(413)

    def log_message(self, *_):
        pass


@pytest.fixture
def reader():
    with HTTPServer(("127.0.0.1", 0), Reader) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.has_begun, server.may_read = threading.Event(), threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.may_read.set()
        server.shutdown()


def test_files_arrive_whole_named_and_in_order(provider, stand_in, picture):
    sizes = [2 * BLOCK_BYTES + 1, 2, BLOCK_BYTES]
    old, new, last = (
        picture(name, size) for name, size in zip(["旧.png", "b.png", "a.png"], sizes, strict=True)
    )

    ask(
        provider,
        Message.of("user", old),
        Message.of("model", "Seen."),
        Message.of("user", new, "Between", last, old, "What changed?"),
    )

    assert stand_in.last.files == [("image/png", file.content.read_bytes()) for file in (old, new, last, old)]
    assert stand_in.last.messages[0] == ("user", "[Attached file '旧.png']")
    assert stand_in.last.messages[2][1].split("\n") == [
        "[Attached file 'b.png']",
        "Between",
        "[Attached file 'a.png']",
        "[Attached file '旧.png']",
        "What changed?",
    ]
    assert ask(provider).text == "Answer to: Hello"


def test_sending_a_file_takes_little_memory(connect, kind, reader, picture):
    provider, question = connect(kind, reader.url), Message.of("user", picture("big.png", 30 * MEGABYTE))
    reader.may_read.set()
    ask(provider)

    tracemalloc.start()
    try:
        fault = ask(provider, question).fault
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert fault is Fault.TOO_LONG
    assert peak < 5 * MEGABYTE


def test_hanging_up_ends_an_upload_that_the_service_is_not_reading(connect, kind, reader, picture):
    question, cancellation = Message.of("user", picture("big.png", 30 * MEGABYTE)), Cancellation()

    with ThreadPoolExecutor() as pool:
        asking = pool.submit(ask, connect(kind, reader.url), question, cancellation=cancellation)
        assert reader.has_begun.wait(30)
        cancellation.set()

        assert asking.result(10).error is None
