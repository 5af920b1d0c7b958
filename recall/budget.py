"""How much of the recall budget a message gets. Most messages need little of the past, or none."""

import math
from dataclasses import dataclass

#: What a message about the user gets, however poor its matches.
LEAST_SHARE = 0.15
#: What that share comes to at the least, so that a small budget still holds a quote or two.
LEAST_BYTES = 600
#: The most that keywords can win where vectors see no likeness.
KEYWORDS_SHARE = 0.25


@dataclass(frozen=True)
class MatchStrength:
    """How well the history matches a message."""

    #: The sum of the IDF weights of the message's keywords, and of those that its best match holds.
    query_weight: float
    matched_weight: float
    #: Of the nearest vector, if vectors were used.
    cosine: float | None
    #: The message's mean cosine to all of the user's text, which is high for their usual subjects.
    typicality: float
    #: 1 if something was said on a date that the message names.
    dated: float
    #: The message speaks of the user or of an earlier chat.
    personal: bool
    seeks_advice: bool
    #: How many passages were there to choose from.
    passages: int

    def bytes_allowed(self, budget: int) -> int:
        """How much of the budget to fill with quotes."""
        by_keywords = 0.5 + self._odds_by_keywords() / 5
        if self.cosine is None:
            share = by_keywords
        else:
            # Most of a long text has no vector, so a close match of words must be enough for a quote or two.
            share = max(0.5 + self._odds(self.cosine) / 3, min(by_keywords - 0.5, KEYWORDS_SHARE))
        share = max(share, LEAST_SHARE * self.personal)
        return min(budget, max(int(share * budget), LEAST_BYTES if share >= LEAST_SHARE else 0))

    def _odds(self, cosine: float) -> float:
        """The log odds that the history bears on the message at all.

        Varied chats hold most words somewhere, so meaning counts for more than words do.
        """
        hints = 3.5 * self.personal + 2.5 * self.seeks_advice + 3.5 * self.dated
        words = 2.3 * self._coverage + 1.8 * self._amount
        return hints + words + 13 * cosine + 20 * self.typicality - 1.5 * self._size - 6.6

    def _odds_by_keywords(self) -> float:
        hints = 2.5 * self.personal + 4 * self.dated
        return hints + 7 * self._coverage + 4 * self._amount - 1.5 * self._size - 2.4

    @property
    def _coverage(self) -> float:
        return min(self.matched_weight / self.query_weight, 1) if self.query_weight else 0

    @property
    def _amount(self) -> float:
        """A long message matches more by chance, and so must match better."""
        return min(self.matched_weight / math.sqrt(max(self.query_weight / 12, 1)), 3)

    @property
    def _size(self) -> float:
        """So does a long history."""
        return math.log10(max(self.passages, 30))
