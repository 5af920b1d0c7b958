"""An unreliable model. No word occurs twice, so a gap, a repeat or a mix of two attempts shows."""

import random
import re
from collections import Counter, defaultdict

from bench.faults.errand import ASKS
from tests.stand_in import CUT, Call, Fail, Finish

FAILURES = [CUT, Finish(None), Finish("MAX_TOKENS"), Fail("overloaded"), Fail("daily_quota")]
#: Recalled text and unanswered questions come before the message itself.
QUESTION = re.compile(r"\b[a-z]+\d+q\d+$")


def place_of_question(received):
    """Which message holds it. The answer so far may follow, with its calls and their results."""
    return max(
        place
        for place, (role, text) in enumerate(received.messages)
        if role == "user" and (place == 0 or QUESTION.search(text))
    )


def question_in(received):
    return received.messages[place_of_question(received)][1].split()[-1]


def errand_of(ticket):
    """A ticket is an errand's name, then the attempt that called for it."""
    return ticket.partition("-")[0]


class Model:
    """For some questions it has errands. It calls for each until the history shows that it has ended."""

    def __init__(self, seed):
        self.seed = seed
        self.attempts = Counter()
        #: For each question, the words of every attempt that was to end well.
        self.whole_answers = defaultdict(list)
        #: The tickets whose good result it has been told, and their errands.
        self.heard, self._finished = set(), set()
        #: The tickets that it issued for a finished errand, because a history lacked the result.
        self.repeats = set()
        #: Makes it answer at once and without fail.
        self.in_a_hurry = False

    def __call__(self, received):
        question = question_in(received)
        self.attempts[question] += 1
        name = f"{question}a{self.attempts[question]}"
        if calls := self._calls(question, received):
            return calls
        if self.in_a_hurry:
            return [f" {name}"]
        chance = random.Random(f"{self.seed} {name}")
        count, pause = (20, 0.2) if chance.random() < 0.25 else (chance.randint(1, 10), 0.02)
        words = [f"{name}w{number}" for number in range(count)]
        if chance.random() < (0.3 if received.results else 0.1):
            words, ending = words[: chance.choice([0, count // 2])], chance.choice(FAILURES)
        else:
            self.whole_answers[question].append(words)
            ending = Finish("STOP")
        return [*(step for word in words for step in (f"{word} ", pause)), ending]

    def _calls(self, question, received):
        ended = set()
        for call, result in zip(received.calls, received.results, strict=False):
            ticket = call.arguments["ticket"]
            if not result.is_error:
                self.heard.add(ticket)
                self._finished.add(errand_of(ticket))
            if not result.is_error or "did not allow" in result.text:
                ended.add(errand_of(ticket))
        for errands in self._rounds(question) if received.may_call else ():
            if calls := [self._call(question, *errand) for errand in errands if errand[0] not in ended]:
                return calls
        return []

    def _rounds(self, question):
        """Each errand has a name, a duration, and whether it needs a click."""
        chance = random.Random(f"{self.seed} {question}")
        sizes = chance.choice([[1], [2], [1, 1], [3, 1]]) if chance.random() < 0.25 else []
        return [
            [(f"{question}r{number}e{n}", chance.uniform(0, 0.5), chance.random() < 0.2) for n in range(size)]
            for number, size in enumerate(sizes)
        ]

    def _call(self, question, errand, seconds, asks):
        ticket = f"{errand}-{self.attempts[question]}{ASKS * asks}"
        if errand in self._finished:
            self.repeats.add(ticket)
        return Call("errand", {"ticket": ticket, "seconds": 0 if self.in_a_hurry else seconds})
