"""How much of the recall budget a message gets. Most messages need little of the past, or none."""

import math
from dataclasses import dataclass

#: What a message about the user gets, however poor its matches.
LEAST_SHARE = 0.15
#: What that share comes to at the least, so that a small budget still holds a quote or two.
LEAST_BYTES = 600


@dataclass(frozen=True)
class Evidence:
    """How well the history matches a message."""

    #: The sum of the IDF weights of the message's keywords, and of those that its best match holds.
    query_weight: float
    matched_weight: float
    #: Of the nearest vector, if vectors were used.
    cosine: float | None
    #: 1 if something was said on a date that the message names.
    dated: float
    #: The message speaks of the user or of an earlier chat.
    personal: bool
    #: How many passages were there to choose from.
    passages: int

    def bytes_allowed(self, budget: int) -> int:
        """How much of the budget to fill with quotes."""
        share = max(0.5 + self._odds() / 5, LEAST_SHARE * self.personal)
        return min(budget, max(int(share * budget), LEAST_BYTES if share >= LEAST_SHARE else 0))

    def _odds(self) -> float:
        """The log odds that the history bears on the message at all.

        A long history or a long message matches more by chance, and so must match better.
        """
        coverage = min(self.matched_weight / self.query_weight, 1) if self.query_weight else 0
        amount = min(self.matched_weight / math.sqrt(max(self.query_weight / 12, 1)), 3)
        size = math.log10(max(self.passages, 30))
        hints = 2.5 * self.personal + 4 * self.dated
        if self.cosine is None:
            return hints + 7 * coverage + 4 * amount - 1.5 * size - 2.4
        return hints + 5 * coverage + 3 * amount + 15 * self.cosine - 3 * size - 1.5
