"""Chooses what of the older turns fits in so many bytes.

Lengths come from a fixed series, and what depends on the message is kept apart. So from one message to the
next the text mostly only grows at its end, and a service can cache it.
"""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

from replies.earlier import relevance
from replies.earlier.lines import Line, OldTurn
from replies.earlier.transcript import OPENING_TURNS

CALLED_FOR_HEADING = b"[Again at more length, as they may bear on the newest message]\n"
#: The lengths that a text may be cut to, longest first.
LENGTHS = [int(100 * 1.15**step) for step in reversed(range(76))]
#: A message of a paragraph or two has no middle to spare. In a small budget, fewer count as that short.
SHORT_BYTES, SHORT_SHARE = 1000, 1 / 8
SHORTEST_ENDS = 300
#: When not every answer has room for an opening, the oldest lose theirs so many at a time.
OPENINGS_DROPPED_AT_ONCE = 8
#: What is kept for the turns that the message calls for: from answers' openings, and from long questions.
CALLED_FOR_SHARE, LEAST_CALLED_FOR_SHARE = 1 / 4, 1 / 8
MOST_CALLED_FOR = 4
#: Each must score so much of the best, and have so much room.
CALLED_FOR_SCORE, LEAST_CALLED_FOR_BYTES = 0.6, 400
#: Past the budget: the shares of the chat's opening, and of the questions that match the message.
OPENING_SHARE, MATCHING_SHARE = 1 / 6, 2 / 3


class Selection(NamedTuple):
    #: Oldest first, each cut as it is to be given.
    turns: Sequence[OldTurn]
    called_for: Sequence[OldTurn] = ()

    @property
    def text(self) -> bytes:
        again = CALLED_FOR_HEADING + _dated(self.called_for) if self.called_for else b""
        return _dated(self.turns) + again


def _dated(turns: Iterable[OldTurn]) -> bytes:
    lines = []
    for heading, of_day in groupby(turns, lambda turn: turn.heading):
        lines += [heading, *(turn.question.text + turn.answer.text for turn in of_day)]
    return b"".join(lines)


def whole_size(turns: Sequence[OldTurn]) -> int:
    return _size_of_headings(turns) + sum(turn.size for turn in turns)


def _size_of_headings(turns: Sequence[OldTurn]) -> int:
    return sum(len(heading) for heading, _ in groupby(turn.heading for turn in turns))


class TurnChooser:
    """For one message. The turns are scored once, however many sizes are tried."""

    def __init__(self, turns: Sequence[OldTurn], keywords: Mapping[str, float]) -> None:
        self._turns, self._keywords = turns, keywords

    @cached_property
    def scores(self) -> relevance.Scores:
        return relevance.score(self._turns, self._keywords)

    def choose(self, room: int) -> Selection:
        if whole_size(self._turns) <= room:
            return Selection(self._turns)
        short = max(min(SHORT_BYTES, int(room * SHORT_SHARE)), 2 * LENGTHS[-1])
        chosen = self._every_question(room, short) or self._some_questions(room, short)
        return Selection(chosen, self._called_for(chosen, room - whole_size(chosen), short))

    def _every_question(self, room: int, short: int) -> list[OldTurn]:
        """Every question, and the openings of answers if there is room left. Nothing if they cannot fit."""
        sizes = [len(turn.question.text) for turn in self._turns]
        available = room - _size_of_headings(self._turns)
        if (left := available - sum(sizes)) >= 0:
            return self._with_openings(left - min(left // 2, int(room * CALLED_FOR_SHARE)))

        long = [size for size in sizes if size > short]
        available -= sum(sizes) - sum(long)
        least = min(SHORTEST_ENDS, short * 3 // 4)
        length = _longest(long, available - int(room * LEAST_CALLED_FOR_SHARE), least)
        if not (length := length or _longest(long, available, least)):
            return []
        return [
            turn.cut(length if size > short else size, 0)
            for turn, size in zip(self._turns, sizes, strict=True)
        ]

    def _with_openings(self, room: int) -> list[OldTurn]:
        sizes = [len(turn.answer.text) for turn in self._turns]
        length, first = _longest(sizes, room, LENGTHS[-1]), 0
        if not length:
            length = LENGTHS[-1]
            saved = [0, *accumulate(min(size, length) for size in sizes)]
            first = bisect_left(saved, saved[-1] - room)
            first += -first % OPENINGS_DROPPED_AT_ONCE
        return [
            turn.cut(len(turn.question), length if place >= first else 0)
            for place, turn in enumerate(self._turns)
        ]

    def _some_questions(self, room: int, short: int) -> list[OldTurn]:
        """The chat's opening, the questions that match the message, and then the newest."""
        turns, scores = self._turns, self.scores
        room -= int(room * LEAST_CALLED_FOR_SHARE) if any(scores.answers) else 0
        days = [0, *accumulate(one.heading != other.heading for one, other in pairwise(turns))]
        chosen: dict[int, OldTurn] = {}
        dated: set[int] = set()
        left = room

        def take(places: Iterable[int], share: float) -> None:
            nonlocal left
            floor = max(left - room * share, 0)
            for place in places:
                turn = turns[place]
                heading = 0 if days[place] in dated else len(turn.heading)
                most = min(len(turn.question.text), short)
                if place not in chosen and left - heading - most >= (floor if chosen else 0):
                    chosen[place] = turn.cut(short, 0)
                    dated.add(days[place])
                    left -= heading + chosen[place].size

        take(range(min(OPENING_TURNS, len(turns))), OPENING_SHARE)
        take(_best_first(scores.questions), MATCHING_SHARE)
        take(reversed(range(len(turns))), 1)
        return [chosen[place] for place in sorted(chosen)]

    def _called_for(self, chosen: Sequence[OldTurn], room: int, short: int) -> list[OldTurn]:
        """The turns that best match the message, with what was cut from them."""
        room -= len(CALLED_FOR_HEADING)
        if room < LEAST_CALLED_FOR_BYTES:
            return []
        given = {turn.id: turn for turn in chosen}
        scores, found = self.scores.answers, []
        best_first = _best_first(scores)[:MOST_CALLED_FOR]
        for place in best_first:
            turn = self._turns[place]
            if scores[place] < CALLED_FOR_SCORE * scores[best_first[0]] or room < LEAST_CALLED_FOR_BYTES:
                break
            if (held := given.get(turn.id)) and held.size == turn.size:
                continue
            room -= len(turn.heading)
            # A question that is there already need only be recognised.
            is_there = held and held.question.is_whole
            question_bytes = min(short, SHORTEST_ENDS) if is_there else room - len(turn.answer)
            question = turn.question.ends(max(min(question_bytes, room), min(room // 3, short)))
            answer = self._fitted(turn.answer, room - len(question))
            found.append(turn.with_lines(question, answer))
            room -= found[-1].size
        return sorted(found, key=lambda turn: turn.id)

    def _fitted(self, answer: Line, room: int) -> Line:
        return answer if len(answer) <= room else relevance.best_part(answer, self._keywords, room)


def _longest(sizes: Sequence[int], room: int, least: int) -> int | None:
    """The greatest of `LENGTHS`, down to `least`, at which texts of these sizes fit together."""
    lengths = [length for length in LENGTHS if length >= least]
    place = bisect_left(lengths, True, key=lambda length: sum(min(size, length) for size in sizes) <= room)
    return lengths[place] if place < len(lengths) else None


def _best_first(scores: Sequence[float]) -> list[int]:
    """The places of those that score at all. Of equals, the newer comes first."""
    places = (place for place in reversed(range(len(scores))) if scores[place])
    return sorted(places, key=scores.__getitem__, reverse=True)
