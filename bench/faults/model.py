"""An unreliable model. No word occurs twice, so a gap, a repeat or a mix of two attempts shows."""

import random
from collections import Counter, defaultdict

from tests.stand_in import CUT, Fail, Finish

FAILURES = [CUT, Finish(None), Finish("MAX_TOKENS"), Fail("overloaded"), Fail("daily_quota")]


def question_in(received):
    """Recalled text and unanswered questions come before the message itself."""
    return received.messages[-1][1].split()[-1]


class Model:
    def __init__(self, seed):
        self.seed = seed
        self.attempts = Counter()
        #: For each question, the words of every attempt that was to end well.
        self.whole_answers = defaultdict(list)

    def __call__(self, received):
        question = question_in(received)
        self.attempts[question] += 1
        name = f"{question}a{self.attempts[question]}"
        chance = random.Random(f"{self.seed} {name}")
        count, pause = (20, 0.2) if chance.random() < 0.25 else (chance.randint(1, 10), 0.02)
        words = [f"{name}w{number}" for number in range(count)]
        if chance.random() < 0.1:
            words, ending = words[: chance.choice([0, count // 2])], chance.choice(FAILURES)
        else:
            self.whole_answers[question].append(words)
            ending = Finish("STOP")
        return [*(step for word in words for step in (f"{word} ", pause)), ending]
