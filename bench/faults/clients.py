"""Impatient people on bad connections, who write down everything that they are told."""

import math
import random
import time
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass, field

import httpx2

from tests.servers import eventually
from tests.visitor import HTMX

TURNS_PER_CHAT = 25
PATIENCE_SECONDS = 6
# Only long answers have a word with this number.
MID_REPLY = "w10"


@dataclass
class Told:
    """What the server has said about a question, which it has therefore accepted."""

    #: When each word first appeared.
    words: dict[str, float] = field(default_factory=dict)
    #: Every answer that was shown as done.
    finished: list[list[str]] = field(default_factory=list)
    #: A word was ever shown out of place.
    jumbled: bool = False
    #: They pressed Stop on it, which withdraws a question that is still waiting.
    stopped: bool = False


class Person:
    def __init__(self, visitor, name, seed):
        self.visitor, self.name = visitor, name
        self.chance = random.Random(f"{seed} {name}")
        self.sent = 0
        self.told = {}
        #: For each question, the end of the last answer that was on the page as it was sent.
        self.must_remember = {}
        #: The tickets of the calls on which they pressed Allow.
        self.allowed = set()
        self.events = Counter()
        self._mid_reply_at = -math.inf
        self._new_chat()

    @property
    def in_mid_reply(self):
        """Whether they are watching a long answer that has a way to go."""
        return time.monotonic() - self._mid_reply_at < 0.3

    def talk(self, enough):
        while not enough():
            with suppress(httpx2.HTTPError):
                self._send_one()
            self._wait_for_answers()
            while self.tab.turns and self.tab.last.asking and self._click(self.tab.last):
                self._wait_for_answers()
            if len(self.tab.turns) >= TURNS_PER_CHAT:
                self._new_chat()

    def _new_chat(self):
        self.visitor.chat_url = None
        self.tab = self.visitor.tab()

    def _send_one(self):
        self.sent += 1
        question, key = f"{self.name}q{self.sent}", f"key{self.sent}"
        if self.tab.turns and self.tab.last.status == "done":
            self.must_remember[question] = self.tab.last.words[-1]
        habit = self.chance.choices(["watch", "drop", "repeat", "stop", "hurry"], [70, 12, 6, 6, 6])[0]
        self.events[habit] += 1
        with closing(eventually(lambda: self._post(question, key), 120)) as stream:
            self._read(stream, events=math.inf if habit == "watch" else self.chance.randint(0, 4))
        if habit == "repeat":
            self._read(self.tab.send(question, key))
        elif habit == "stop":
            self.told[self.tab.last.question].stopped = True
            self.visitor.post(f"{self.tab.chat_url}/turns/{self.tab.last.id}/stop", headers=HTMX)
        elif habit == "hurry":
            self._send_one()

    def _post(self, question, key):
        """The reply's stream, or None if the question may not have arrived."""
        stream = self.tab.send(question, key)
        try:
            next(stream)
        except (httpx2.HTTPError, StopIteration) as error:
            self._pause_after(error)
            return None
        self._take_notes()
        return stream

    def _click(self, turn):
        """Deal with a call that waits. False if they move on instead, which the next message does."""
        step, arguments = next(iter(turn.asking.items()))
        habit = self.chance.choices(["allow", "allow twice", "deny", "ignore"], [50, 25, 15, 10])[0]
        self.events[habit] += 1
        if habit == "ignore":
            return False
        button = habit.split()[0]
        if button == "allow":
            self.allowed.add(arguments["ticket"])
        try:
            for _ in habit.split():
                url = f"{self.tab.chat_url}/turns/{turn.id}/{button}"
                self.visitor.post(url, data={"step": step}, headers=HTMX).raise_for_status()
            self._read(self.tab.catch_up(), events=1)
        except httpx2.HTTPError as error:
            self._pause_after(error)
            return False
        return True

    def _wait_for_answers(self):
        """Reconnect as often as it takes, but leave a chat that stays busy to the server."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while any(turn.unfinished for turn in self.tab.turns.values()):
            if time.monotonic() > deadline and self.chance.random() < 0.8:
                self._new_chat()
                return
            try:
                self._read(self.tab.catch_up(), seconds=PATIENCE_SECONDS)
            except httpx2.HTTPError as error:
                self._pause_after(error)

    def _read(self, stream, events=math.inf, seconds=math.inf):
        deadline = time.monotonic() + seconds
        with closing(stream):
            while events > 0 and time.monotonic() < deadline and next(stream, None):
                self._take_notes()
                events -= 1

    def _pause_after(self, error):
        if isinstance(error, httpx2.HTTPStatusError):
            self.events[error.response.status_code] += 1
        time.sleep(0.3)

    def _take_notes(self):
        for turn in self.tab.turns.values():
            told, words = self.told.setdefault(turn.question, Told()), turn.words
            for number, word in enumerate(words):
                if word not in told.words and word.endswith(MID_REPLY):
                    self._mid_reply_at = time.monotonic()
                told.words.setdefault(word, time.monotonic())
                told.jumbled |= not word.endswith(f"w{number}")
            if turn.status == "done" and words not in told.finished:
                told.finished.append(words)
