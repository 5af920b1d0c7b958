"""How much of the budget a message deserves. Most messages need little of the past, or none."""

import math
from dataclasses import dataclass

#: What a message about the user gets, however poor its matches.
LEAST_SHARE = 0.15
#: What that share comes to at the least, so that a small budget still holds a quote or two.
LEAST_BYTES = 600


@dataclass(frozen=True)
class Evidence:
    """The best that the history has to offer a message."""

    #: How many rare words' worth the message holds, and how many of them one place in the history does.
    asked: float
    found: float
    #: Of the nearest vector, if vectors were used.
    cosine: float | None
    #: 1 if something was said on a date that the message names.
    dated: float
    personal: bool
    passages: int

    def room(self, budget: int) -> int:
        """The bytes to fill."""
        share = max(0.5 + self._odds() / 5, LEAST_SHARE * self.personal)
        return min(budget, max(int(share * budget), LEAST_BYTES if share >= LEAST_SHARE else 0))

    def _odds(self) -> float:
        """The log odds that the history bears on the message at all.

        A long history or a long message matches more by chance, and so must match better.
        """
        coverage = min(self.found / self.asked, 1) if self.asked else 0
        amount = min(self.found / math.sqrt(max(self.asked / 12, 1)), 3)
        size = math.log10(max(self.passages, 30))
        hints = 2.5 * self.personal + 4 * self.dated
        if self.cosine is None:
            return hints + 7 * coverage + 4 * amount - 1.5 * size - 2.4
        return hints + 5 * coverage + 3 * amount + 15 * self.cosine - 3 * size - 1.5
