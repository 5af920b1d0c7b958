"""The stand-in's HTTP server: asyncio in one thread, so that hundreds of streams cost little."""

import asyncio
import json
import math
import socket
import threading
import time
from collections import deque
from http import HTTPStatus

from tests.stand_in.dialects import Gemini, OpenAI
from tests.stand_in.script import CUT, Call, Fail, Finish, Http, Image, RunCode, Thought, echo
from tests.stand_in.tool_rules import WRONG_RESPONSE

STREAM_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"


def gemini_model(name, label, methods=("generateContent",)):
    return {
        "name": f"models/{name}",
        "displayName": label,
        "inputTokenLimit": 1_048_576,
        "outputTokenLimit": 65_536,
        "supportedGenerationMethods": methods,
    }


class StandIn:
    """Speaks Gemini's format at `url`, and OpenAI's at `url + "/v1"`. `tls` is a server's SSL context."""

    def __init__(self, *, port=0, tls=None):
        self._listener = socket.create_server(("127.0.0.1", port))
        self._tls = tls
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._listener.getsockname()[1]}"
        self.connections = set()
        self.reset()

    def reset(self):
        self.requests = []
        #: Why each refused history was refused.
        self.invalid = []
        #: Turns a `Received` into steps, when none are queued.
        self.default = echo
        self.scripts = deque()
        #: Each list holds wire-format entries, and may be replaced by an `Http` to answer with.
        self.gemini_models = [
            gemini_model("gemini-flash-latest", "Gemini Flash Latest"),
            gemini_model("gemini-pro-latest", "Gemini Pro Latest"),
            gemini_model("gemini-embedding-2", "Gemini Embedding 2", ["embedContent"]),
            gemini_model("gemini-3.5-flash-tts", "Gemini 3.5 Flash TTS"),
        ]
        self.openai_models = [
            {"id": name, "object": "model", "created": 0, "owned_by": "library"}
            for name in ("nomic-embed-text", "qwen3:8b", "llama3.2")
        ]
        self.listings = 0
        #: The models that refuse a request with tools. That uses up no script.
        self.without_tools = set()
        #: A longer body for Gemini is only counted, and heard as "N bytes", so that it delays nobody.
        self.longest_body = math.inf
        #: More addresses: each path has a function from the request's JSON to an `Http`.
        self.routes = {}

    def will(self, *steps):
        """Queue the script for one request.

        A `str` is a chunk of text, a number is seconds of silence, an `Event` is waited for, and `bytes`
        go into the stream as they are. `script.py` has the other steps. No header precedes the first chunk.
        """
        self.scripts.append(steps)

    @property
    def last(self):
        return self.requests[-1]

    def __enter__(self):
        listening = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve(listening)], daemon=True)
        self._thread.start()
        listening.wait()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join()

    async def _serve(self, listening):
        self._loop, self._stopping = asyncio.get_running_loop(), asyncio.Event()
        server = await self._loop.create_server(
            lambda: Connection(self), sock=self._listener, ssl=self._tls, backlog=2048
        )
        listening.set()
        await self._stopping.wait()
        server.close()
        for connection in list(self.connections):
            connection.transport.abort()


class Connection(asyncio.Protocol):
    def __init__(self, stand_in):
        self.stand_in = stand_in
        self.buffer = bytearray()
        self.skipped = 0
        #: The request being answered, and the task that answers it.
        self.received = self.task = None
        self.streaming = False

    def connection_made(self, transport):
        self.transport = transport
        # asyncio does this itself only for sockets that it made.
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.stand_in.connections.add(self)

    def connection_lost(self, error):
        self.stand_in.connections.discard(self)
        if self.received:
            self.received.hung_up.set()
            self.task.cancel()

    def data_received(self, data):
        self.buffer += data
        if (head_end := self.buffer.find(b"\r\n\r\n")) < 0:
            return
        first, *lines = self.buffer[:head_end].decode("latin-1").split("\r\n")
        headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
        start, length = head_end + 4, int(headers.get("content-length", 0))
        if length > self.stand_in.longest_body:
            self.skipped += len(self.buffer) - start
            del self.buffer[start:]
            if self.skipped == length:
                self.buffer, self.skipped = bytearray(), 0
                contents = [{"role": "user", "parts": [{"text": f"{length} bytes"}]}]
                self.route(first.split()[1], headers, json.dumps({"contents": contents}))
        elif len(self.buffer) >= (end := start + length):
            body, self.buffer = self.buffer[start:end], self.buffer[end:]
            self.route(first.split()[1], headers, body)

    def route(self, path, headers, body):
        resource = path.partition("?")[0]
        if resource in self.stand_in.routes:
            self.respond(self.stand_in.routes[resource](json.loads(body or "null")))
        elif resource.endswith("/v1beta/models"):
            self.list_models(Gemini, self.stand_in.gemini_models)
        elif resource.endswith("/v1/models") and resource != "/api/v1/models":
            self.list_models(OpenAI, self.stand_in.openai_models)
        elif "/v1beta/" in resource and resource.endswith((":generateContent", ":streamGenerateContent")):
            self.answer(Gemini, path, headers, body)
        elif resource.endswith("/v1/chat/completions"):
            self.answer(OpenAI, path, headers, body)
        else:
            self.respond(Http(404, "404 page not found"))

    def list_models(self, dialect, models):
        self.stand_in.listings += 1
        self.respond(models if isinstance(models, Http) else Http(200, dialect.listing(models)))

    def answer(self, dialect, path, headers, body):
        stand_in, arrival = self.stand_in, time.time()
        self.received = received = dialect.read(path, headers, json.loads(body))
        received.at, received.path, received.headers = arrival, path, headers
        received.port = self.transport.get_extra_info("peername")[1]
        if flaw := received.flaw:
            stand_in.invalid.append(flaw)
            steps = [] if flaw == WRONG_RESPONSE else [dialect.bad_request(flaw)]
        elif received.tools and received.model in stand_in.without_tools:
            steps = [dialect(received).no_tools()]
        elif refusal := dialect(received).refusal():
            steps = [refusal]
        else:
            steps = stand_in.scripts.popleft() if stand_in.scripts else None
        stand_in.requests.append(received)
        if steps is None:
            steps = stand_in.default(received)
        self.task = asyncio.create_task(self.play(dialect(received), steps))

    async def play(self, reply, steps):
        said = []
        for step in [*steps, Finish("STOP")]:
            match step:
                case str():
                    said.append(step)
                    reply.tokens_out += len(step) // 4 + 1
                    self.send(reply, reply.event(reply.text(step)))
                case Thought(text):
                    self.send(reply, reply.event(reply.thought(text)))
                case Call():
                    self.send(reply, b"".join(map(reply.event, reply.call(step))))
                case RunCode():
                    self.send(reply, b"".join(map(reply.event, reply.code(step))))
                case Image():
                    self.send(reply, reply.event(reply.image(step)))
                case bytes():
                    self.send(reply, step)
                case int() | float():
                    await asyncio.sleep(step)
                case threading.Event():
                    while not step.is_set():
                        await asyncio.sleep(0.005)
                case _:
                    self.conclude(reply, step, "".join(said))
                    return

    def conclude(self, reply, step, said):
        self.received = None
        match step:
            case Finish(reason) if not reply.streams:
                self.respond(Http(200, reply.whole(said, reason)))
            case Finish(reason):
                self.end_stream(reply, reply.ending(reason) if reason else [], reply.last_word)
            case Fail():
                failure = reply.failure(step)
                if self.streaming or (reply.streams and failure.status == 200):
                    self.end_stream(reply, [failure.body])
                else:
                    self.respond(failure)
            case Http():
                self.respond(step)
            case _:
                self.transport.close()
                assert step is CUT, f"{step!r} is not a step"

    def send(self, reply, data, after=b""):
        if reply.streams and not self.transport.is_closing():
            head = b"" if self.streaming else STREAM_HEAD
            self.streaming = True
            self.transport.write(head + (b"%x\r\n%b\r\n" % (len(data), data) if data else b"") + after)

    def end_stream(self, reply, chunks, last_word=b""):
        self.send(reply, b"".join(map(reply.event, chunks)) + last_word, after=b"0\r\n\r\n")
        self.streaming = False

    def respond(self, response):
        is_page = isinstance(response.body, str)
        body = (response.body if is_page else json.dumps(response.body)).encode()
        headers = {"Content-Type": "text/html" if is_page else "application/json", **response.headers}
        lines = [f"HTTP/1.1 {response.status} {HTTPStatus(response.status).phrase}"]
        lines += [f"{name}: {value}" for name, value in {**headers, "Content-Length": len(body)}.items()]
        self.transport.write("\r\n".join([*lines, "", ""]).encode() + body)
