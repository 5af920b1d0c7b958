"""Another user, who keeps saving a setting while a job runs. That needs both the worker and the write lock.

They have a process of their own, so that the benchmark's work does not count as their wait.
"""

import multiprocessing
import time
from itertools import cycle

import httpx2

from bench.contender import PATIENCE_SECONDS
from tests.visitor import HTMX

#: A job that is shorter than this is left in peace.
PAUSE_SECONDS = 0.1


class Bystander:
    def __init__(self, url, cookies):
        self._pipe, theirs = multiprocessing.Pipe()
        spawning = multiprocessing.get_context("spawn")
        self._process = spawning.Process(target=_run, args=[theirs, url, cookies], daemon=True)

    def __enter__(self):
        self._process.start()
        self._pipe.recv()
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.join()

    def start(self):
        self._pipe.send("start")

    def stop(self):
        """Returns their longest wait, in seconds."""
        self._pipe.send("stop")
        return self._pipe.recv()


def _run(pipe, url, cookies):
    # The server may close a connection that is left open between jobs.
    headers = HTMX | {"Connection": "close"}
    client = httpx2.Client(
        base_url=url, cookies=cookies, headers=headers, timeout=PATIENCE_SECONDS, trust_env=False
    )
    choices = cycle("01")
    pipe.send("ready")
    while pipe.recv():
        longest = 0
        while not pipe.poll(PAUSE_SECONDS):
            began = time.perf_counter()
            client.post("/consent", data={"allow": next(choices)}).raise_for_status()
            longest = max(longest, time.perf_counter() - began)
        pipe.recv()
        pipe.send(longest)
