"""The heaviest things that one user can do. They speak only HTTP, so they run against any version.

All of this runs in a process of its own, where its work cannot be mistaken for the server's delay.
"""

import os
import random
import secrets
import select
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from threading import Event

from bs4 import BeautifulSoup

from config import ATTACHMENT_BYTES
from replies.answer import ANSWER_CHARACTERS
from tests.remote import Remote
from tests.servers import HOST, eventually
from tests.stand_in import StandIn
from tests.visitor import HTMX
from transfer.archive import UPLOAD_BYTES

MEGABYTE = 2**20
PATIENCE_SECONDS = 300
END_OF_UPLOAD = b"\r\n--x--\r\n"


class Load:
    """`prepare` stores what is needed, the server restarts, and `run` is measured.

    `run` returns what the heavy user was owed, and whether they got it: failing fast is no way to pass.
    """

    accounts = ("ada",)

    def __init__(self, server, model):
        self.server, self.model = server, model
        self.ada = Remote(server, "ada")

    def prepare(self):
        pass

    def browser(self):
        visitor = self.ada.on(self.server)
        visitor.client.timeout = PATIENCE_SECONDS
        return visitor

    def upload(self, name, data):
        response = self.browser().post("/attachments", files={"file": (name, data)}).raise_for_status()
        return BeautifulSoup(response.text, "html.parser").input["value"]

    def ask(self, chat, text, **fields):
        """Whether the reply ended well. Parsing a huge answer would take longer than the server does."""
        form = {"message": text, "new": 1, "revision": 0, **fields}
        response = self.browser().post(f"{chat}/turns", data=form, headers=HTMX)
        return response.text.rpartition('data-status="')[2].startswith("done")

    def begin_upload(self, visitor, path, size):
        """A socket on which all of a file's request has been sent, up to the file's first byte."""
        opening = b'--x\r\nContent-Disposition: form-data; name="file"; filename="large"\r\n\r\n'
        head = (
            f"POST {path} HTTP/1.1\r\nHost: {HOST}:{self.server.port}\r\n"
            f"Cookie: forgetmenot={visitor.client.cookies['forgetmenot']}\r\n"
            "Content-Type: multipart/form-data; boundary=x\r\n"
            f"Content-Length: {len(opening) + size + len(END_OF_UPLOAD)}\r\n\r\n"
        )
        connection = socket.create_connection((HOST, self.server.port), PATIENCE_SECONDS)
        connection.sendall(head.encode() + opening)
        return connection


def new_chat():
    return f"/c/{secrets.token_hex(12)}"


def at_once(work, items):
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(work, items))


def largest_pdf():
    return b"%PDF-1.4\n" + random.randbytes(ATTACHMENT_BYTES - 9)


class LargePdfs(Load):
    """Three 20 MB PDFs in each of 10 chats, and a follow-up in all of them at once."""

    def prepare(self):
        self.model.default = self._count_files
        self.files_seen, self.thinking_seconds = [], 0
        self.chats, data = [new_chat() for _ in range(10)], largest_pdf()
        for chat in self.chats:
            files = [self.upload(f"{number}.pdf", data) for number in range(3)]
            assert self.ask(chat, "Read these", attachment=files)

    def _count_files(self, received):
        self.files_seen.append(len(received.files))
        # The stand-in keeps every request.
        received.files, received.body = [], {}
        return [self.thinking_seconds, "Done"]

    def run(self):
        self.files_seen, self.thinking_seconds = [], 2
        answered = at_once(lambda chat: self.ask(chat, "And now?"), self.chats)
        return "10 answers, each given 3 files", all(answered) and self.files_seen == [3] * 10


class SlowUploads(Load):
    """40 uploads of 20 MB, which trickle for 5 seconds and then all arrive at once."""

    def run(self):
        data = memoryview(largest_pdf())

        def upload(_):
            with closing(self.begin_upload(self.ada, "/attachments", len(data))) as connection:
                for place in range(50):
                    connection.sendall(data[place : place + 1])
                    time.sleep(0.1)
                with suppress(ConnectionError):
                    connection.sendall(data[50:])
                    connection.sendall(END_OF_UPLOAD)
                    return connection.recv(12).endswith(b"201")

        return "40 files stored", all(at_once(upload, range(40)))


def code(name):
    """As much as an answer can hold."""
    line = "def {0}_{1:06}(rows):\n    return [row['total'] * {1:<6} for row in rows if row]  # sum\n"
    count = (ANSWER_CHARACTERS - 100) // len(line.format(name, 0))
    return "```python\n" + "".join(line.format(name, number) for number in range(count))


class LongAnswers(Load):
    """Twelve tabs join a running answer of 2,000,000 characters of code, and twelve load a finished one."""

    def prepare(self):
        self.finished = new_chat()
        self.model.will(*self._pieces(code("old")), "```\n\nOLD_END")
        assert self.ask(self.finished, "Write it all")

    @staticmethod
    def _pieces(text):
        return [text[start : start + 20_000] for start in range(0, len(text), 20_000)]

    def run(self):
        running, may_end = new_chat(), Event()
        self.model.will(*self._pieces(code("new") + "# so far\n"), may_end, "```")
        # The tab that asks stays until the answer has all but ended.
        form = {"message": "Write it all", "new": 1, "revision": 0}
        with self.browser().client.stream("POST", f"{running}/turns", data=form, headers=HTMX) as stream:
            assert any("so far" in line for line in stream.iter_lines())

        def join(_):
            seen = {"unfinished": 1, "revision": 0, "since": 1}
            with self.browser().client.stream("GET", f"{running}/updates", params=seen) as stream:
                return any("so far" in line for line in stream.iter_lines())

        try:
            joined = at_once(join, range(12))
        finally:
            may_end.set()
        loaded = at_once(lambda _: "OLD_END" in self.browser().get(self.finished).text, range(12))
        return "24 tabs shown the whole answer", all(joined + loaded)


class LargeIndex(Load):
    """Twenty text attachments of 2 MB, the most that Gemini takes, are indexed after a restart."""

    def prepare(self):
        chance = random.Random(1)
        words = ["".join(chance.choices("etaoinshrdlucmfw", k=chance.randint(3, 9))) for _ in range(50_000)]
        weights = [1 / rank for rank in range(1, len(words) + 1)]
        for number in range(20):
            text = " ".join(chance.choices(words, weights, k=350_000))[:2_000_000]
            text += f"\n\nThe zebra{'x' * number}q locker opens with code{number}z."
            file = self.upload(f"{number}.txt", text.encode())
            assert self.ask(new_chat(), "Keep this", attachment=file)
            self.model.requests.clear()

    def run(self):
        def recalled(number):
            time.sleep(0.5)
            self.ask(new_chat(), f"What opens the zebra{'x' * number}q locker?")
            return f"code{number}z" in self.model.last.text

        both = eventually(lambda: recalled(0) and recalled(19), PATIENCE_SECONDS)
        return "the ends of the first and the last file recalled", both


class LargeImports(Load):
    """Three users each begin two 4 GB imports at once, and send the first 256 MB of any that is taken."""

    accounts = ("ada", "chen", "dara")

    def run(self):
        zeros = bytes(MEGABYTE)

        def is_taken(connection):
            with suppress(ConnectionError):
                for _ in range(256):
                    if select.select([connection], [], [], 0)[0]:
                        return False
                    connection.sendall(zeros)
                return True
            return False

        with ExitStack() as stack:
            visitors = [Remote(self.server, name) for name in self.accounts] * 2
            uploads = [self.begin_upload(visitor, "/import", UPLOAD_BYTES - 1000) for visitor in visitors]
            taken = sum(at_once(is_taken, list(map(stack.enter_context, uploads))))
        return f"two taken and the rest refused first ({taken} taken)", taken == 2


LOADS = {
    "pdfs": LargePdfs,
    "uploads": SlowUploads,
    "answers": LongAnswers,
    "index": LargeIndex,
    "imports": LargeImports,
}


def serve(name, server, model_port, pipe):
    """The process's main function. It reports on `pipe` after each half, and waits there between them."""
    with StandIn(port=model_port) as model:
        pipe.recv()
        load = LOADS[name](server, model)
        load.prepare()
        pipe.send("prepared")
        pipe.recv()
        # On a small machine, the load's own work must not take the cores from what is being measured.
        os.nice(5)
        pipe.send(load.run())
