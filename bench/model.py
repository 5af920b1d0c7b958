"""The stand-in model in a process of its own, so that its work is counted for neither server."""

import multiprocessing
import re
from itertools import count

from bench.histories import Author
from tests.stand_in import StandIn

TICKET = re.compile(r"\(#(\d+)\)")


def first_word(ticket):
    return f"Re{ticket}a"


def last_word(ticket):
    return f"Re{ticket}z"


class Model:
    """Each question ends with a ticket, which the answer's first and last words repeat."""

    def __enter__(self):
        self._tickets = count(1)
        self._pipe, theirs = multiprocessing.Pipe()
        self._process = multiprocessing.get_context("spawn").Process(target=_run, args=[theirs], daemon=True)
        self._process.start()
        self.url = self._pipe.recv()
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.join()

    def question(self):
        """A new question and its ticket."""
        ticket = next(self._tickets)
        return f"{Author(ticket).question()} (#{ticket})", ticket

    def pace(self, chunks, seconds_apart):
        """How answers come from now on. The first chunk always comes at once."""
        self._call("pace", chunks, seconds_apart)

    def heard_at(self, ticket):
        return self._call("heard_at", ticket)

    def _call(self, *request):
        self._pipe.send(request)
        return self._pipe.recv()


class _Speaker:
    def __init__(self, stand_in):
        self._stand_in = stand_in
        self._heard_at = {}
        self.pace(1, 0)

    def pace(self, chunks, seconds_apart):
        self._chunks, self._seconds_apart = chunks, seconds_apart

    def heard_at(self, ticket):
        return self._heard_at[ticket]

    def answer(self, received):
        self._stand_in.requests.clear()
        ticket = int(TICKET.findall(f"(#0){received.messages[-1][1]}")[-1])
        self._heard_at[ticket] = received.at
        [(_, text)] = Author(ticket).turns(1)
        steps = [f"{first_word(ticket)} "]
        text += f"\n\n{last_word(ticket)}"
        rest = max(self._chunks - 1, 1)
        for number in range(rest):
            steps += [self._seconds_apart] * bool(self._seconds_apart)
            steps.append(text[len(text) * number // rest : len(text) * (number + 1) // rest])
        return steps


def _run(pipe):
    with StandIn() as stand_in:
        speaker = _Speaker(stand_in)
        stand_in.default = speaker.answer
        pipe.send(stand_in.url)
        while True:
            name, *arguments = pipe.recv()
            pipe.send(getattr(speaker, name)(*arguments))
