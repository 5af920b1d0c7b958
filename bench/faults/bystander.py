"""Measures what one user's load costs another: their waits, their reply's checkpoints, and our memory."""

import multiprocessing
import sqlite3
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from threading import Event
from types import SimpleNamespace

import httpx2
import psutil

from bench.faults import loads
from bench.faults.audit import ALLOWED_LOSS_SECONDS
from tests.remote import Remote
from tests.servers import HOST, Server, eventually, free_port
from tests.stand_in import StandIn
from tests.visitor import HTMX, PASSWORD

ALLOWED_WAIT_SECONDS = 0.5
ALLOWED_GAIN_MB = 400
# The bystander has a model of their own, which the load does not keep busy.
MODEL = "openai:llama3.2"
LONG_QUESTION = "Count without end"


def measure(name, checkout):
    """Run one load against one worker of this checkout, with no proxy, and return whether all was well."""
    began = time.monotonic()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        model, load_port = stack.enter_context(StandIn()), free_port()
        server = _server(checkout, folder, model, load_port, ["bo", *loads.LOADS[name].accounts])
        pipe = _start_load(stack, name, server, load_port)
        stack.enter_context(server)
        pipe.send("prepare")
        pipe.recv()
        # So that no memory which preparing took is there to be used again.
        server.stop()
        server.start()

        bystander = Bystander(server, model, folder / "chats.db")
        before, ended = _memory_mb(server), Event()
        with ThreadPoolExecutor() as pool:
            waits = pool.submit(bystander.longest_waits, ended)
            gap = pool.submit(bystander.longest_checkpoint_gap, ended)
            peak = pool.submit(_peak_memory_mb, server, ended)
            try:
                pipe.send("run")
                owed, delivered = pipe.recv()
            finally:
                ended.set()

    slowest, gain = max(waits.result(), key=waits.result().get), peak.result() - before
    wait = waits.result()[slowest]
    checks = {
        f"another user waited at most {wait:.2f} s ({slowest})": wait < ALLOWED_WAIT_SECONDS,
        f"{bystander.failures} of their {bystander.requests} requests failed": not bystander.failures,
        f"checkpoints were at most {gap.result():.2f} s apart": gap.result() < ALLOWED_LOSS_SECONDS,
        f"our processes gained {gain:.0f} MB": gain < ALLOWED_GAIN_MB,
        owed: delivered,
    }
    print(f"{name} ({time.monotonic() - began:.0f} s): {loads.LOADS[name].__doc__}")
    for check, held in checks.items():
        print(f"  {'ok' if held else 'FAILED':6}  {check}", flush=True)
    return all(checks.values())


def _server(checkout, folder, model, load_port, accounts):
    server = Server(
        {
            "DATABASE_URL": f"sqlite:///{folder / 'chats.db'}",
            "FORGETMENOT_DATA_DIR": folder,
            "FORGETMENOT_EMBEDDINGS": "false",
            "FORGETMENOT_TITLES": "false",
            "FORGETMENOT_MESSAGES_PER_MINUTE": "0",
            "GEMINI_API_KEY": "for-the-stand-in",
            "GOOGLE_GEMINI_BASE_URL": f"http://{HOST}:{load_port}",
            "OPENAI_BASE_URL": f"{model.url}/v1",
        }
    )
    server.command[1] = launcher = checkout / "launcher.py"
    for name in accounts:
        command = [sys.executable, launcher, "user", "add", name, "--password-stdin"]
        options = {"env": server.environment, "cwd": folder, "stdout": subprocess.DEVNULL}
        subprocess.run(command, input=PASSWORD.encode(), check=True, **options)
    return server


def _start_load(stack, name, server, load_port):
    processes = multiprocessing.get_context("spawn")
    ours, theirs = processes.Pipe()
    address = SimpleNamespace(url=server.url, port=server.port)
    process = processes.Process(target=loads.serve, args=(name, address, load_port, theirs))
    process.start()
    stack.callback(process.kill)
    # With this end closed, the load's failure ends our wait for it.
    theirs.close()
    return ours


def _memory_mb(server):
    master, total = psutil.Process(server.process.pid), 0
    for process in [master, *master.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            # A child shares the worker's pages until it has started its own program.
            total += process.memory_full_info().pss
    return total / 1e6


def _peak_memory_mb(server, ended):
    peak = _memory_mb(server)
    while not ended.wait(0.05):
        peak = max(peak, _memory_mb(server))
    return peak


class Bystander:
    """Has one long reply running throughout, and meanwhile signs in, opens a chat and asks, over and over."""

    def __init__(self, server, model, database):
        self.server, self.database = server, database
        self.visitor = Remote(server, "bo")
        self.chat = loads.new_chat()
        self.requests = self.failures = 0
        self.actions = [self.ask, self.open_chat, self.sign_in]
        # A worker's first use of anything is slow, and takes memory, with or without a load.
        for action in self.actions:
            action()
        model.will(*["word ", 0.05] * 20 * 2 * loads.PATIENCE_SECONDS)
        form = {"message": LONG_QUESTION, "new": 1, "model": MODEL}
        self.visitor.post(f"{loads.new_chat()}/turns", data=form)
        eventually(self._saved_length)

    def ask(self):
        form = {"message": "Where did I leave the boat?", "new": 1, "revision": 0, "model": MODEL}
        self.chat = loads.new_chat()
        return 'data-status="done"' in self.visitor.post(f"{self.chat}/turns", data=form, headers=HTMX).text

    def open_chat(self):
        return self.visitor.get(self.chat).status_code == 200

    def sign_in(self):
        with closing(Remote(self.server).client) as browser:
            return browser.post("/login", data={"username": "bo", "password": PASSWORD}).status_code == 303

    def longest_waits(self, ended):
        waits = {}
        while not (waits and ended.is_set()):
            for action in self.actions:
                began, worked = time.monotonic(), False
                with suppress(httpx2.HTTPError):
                    worked = action()
                waits[action.__name__] = max(waits.get(action.__name__, 0), time.monotonic() - began)
                self.requests += 1
                self.failures += not worked
                time.sleep(0.05)
        return waits

    def longest_checkpoint_gap(self, ended):
        longest, length, grew_at = 0, self._saved_length(), time.monotonic()
        while not ended.wait(0.02):
            longest = max(longest, time.monotonic() - grew_at)
            if (saved := self._saved_length()) != length:
                length, grew_at = saved, time.monotonic()
        return longest

    def _saved_length(self):
        with closing(sqlite3.connect(self.database)) as connection:
            query = "SELECT length(answer) FROM turns WHERE status = 'streaming' AND question = ?"
            return (connection.execute(query, [LONG_QUESTION]).fetchone() or [0])[0]
