"""What the servers under comparison have in common."""

import asyncio
import time
from contextlib import closing, suppress
from dataclasses import dataclass, field

import httpx2
import psutil

from tests.servers import HOST

PATIENCE_SECONDS = 120


@dataclass
class Conversation:
    id: str
    #: The id of its newest message, which the next one follows.
    last: object
    revision: int = 0

    @property
    def path(self):
        return f"/c/{self.id}"


@dataclass
class Person:
    name: str
    client: httpx2.Client
    chats: list[Conversation] = field(default_factory=list)


class Contender:
    """Measures a `tests.servers.Program` together with every process that it has started."""

    def new_client(self):
        return httpx2.Client(base_url=self.url, timeout=PATIENCE_SECONDS, trust_env=False, verify=False)

    def processes(self):
        main = psutil.Process(self.process.pid)
        return [main, *main.children(recursive=True)]

    def cpu_seconds(self):
        total = 0
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
        return total

    def megabytes(self, kind):
        """`rss` counts a shared page in each process that has it, and `pss` divides it between them."""
        return sum(getattr(process.memory_full_info(), kind) for process in self.processes()) / 2**20

    def settle(self, seconds=2.5):
        """Wait for background work to end, and return the CPU seconds used so far."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        after = self.cpu_seconds()
        while time.monotonic() < deadline:
            time.sleep(seconds)
            before, after = after, self.cpu_seconds()
            if after - before < 0.04 * seconds:
                return after
        raise TimeoutError(f"{type(self).__name__} never fell idle")

    def restart(self):
        """Returns the seconds from starting the process to its first page."""
        self.stop()
        with self.new_client() as client:
            began = time.perf_counter()
            self.start()
            client.get("/", follow_redirects=True).raise_for_status()
            return time.perf_counter() - began

    async def read_answer(self, request, word):
        """The whole raw response, and the time at which `word` came, if it did."""
        received, shown_at = bytearray(), None
        async for data in self.exchange(request):
            received += data
            if shown_at is None and word.encode() in received:
                shown_at = time.time()
        return received, shown_at

    async def exchange(self, request):
        """Yield the raw response as it comes. An HTTP library would take much of the server's processor."""
        reader, writer = await asyncio.open_connection(HOST, self.port)
        with closing(writer):
            request.headers["Connection"] = "close"
            headers = b"".join(b"%b: %b\r\n" % pair for pair in request.headers.raw)
            writer.write(b"POST %b HTTP/1.1\r\n%b\r\n%b" % (request.url.raw_path, headers, request.read()))
            while data := await reader.read(2**16):
                yield data
