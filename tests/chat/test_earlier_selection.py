"""Whatever the chat and the budget, the selection fits, and is made of the chat's own words."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from memory import Question
from recall.tokenising import keywords
from replies.earlier.lines import OMITTED, OldTurn
from replies.earlier.selection import TurnChooser

WORDS = ["ferry", "1500", "train", "码头", "出发。", "naïve", "\n", "🙂", "pier", "and"]


def text(chance):
    count = int(chance.choice([3, 3, 30, 300, 3000]) * chance.random())
    return " ".join([f"w{chance.randrange(40)}", *chance.choices(WORDS, k=count)])


@pytest.mark.parametrize("seed", range(40))
def test_a_selection_fits_and_invents_nothing(seed):
    chance, start = random.Random(seed), datetime(2026, 1, 1, tzinfo=UTC)
    turns = [
        OldTurn.of(
            Question(n, text(chance), n - 1, None, start + timedelta(hours=5 * n)),
            text(chance) if chance.random() < 0.9 else "",
            UTC,
        )
        for n in range(chance.choice([1, 4, 20, 90]))
    ]
    chooser = TurnChooser(turns, dict.fromkeys(keywords("w1 w2 w3 码头"), 1.0))

    for room in 254, 700, 2000, 9000, 64_000:
        selection = chooser.choose(room)

        assert len(selection.text) <= room
        assert selection.turns[0].id == 0
        for turn in *selection.turns, *selection.called_for:
            for line, source in (
                (turn.question, turns[turn.id].question),
                (turn.answer, turns[turn.id].answer),
            ):
                assert line.is_whole == (line.text == source.text)
                assert all(
                    piece.strip() in source.text.decode() for piece in line.text.decode().split(OMITTED)
                )
