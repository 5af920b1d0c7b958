"""Among thousands of statements, the quick first look must keep what a full comparison would find."""

from datetime import timedelta
from types import SimpleNamespace

import numpy as np
import pytest

from about_you.ranking import MOST_NEAREST, Ranking, columns_of
from database import now
from local import EMBEDDING_WIDTH
from models import Topic
from recall import vectors

COUNT = 2 * MOST_NEAREST


@pytest.fixture
def meanings():
    return vectors.unit(np.random.default_rng(1).normal(size=(COUNT, EMBEDDING_WIDTH)))


def ranking_of(meanings, texts=None, embedded=COUNT):
    began = now()
    shared = {"corrected_at": None, "topic": Topic.TASTE, "score": 0.9, "kept": True, "pinned": False}
    rows = [
        SimpleNamespace(
            id=number,
            key=f"{number:015x}",
            text=(texts or {}).get(number, "I like it"),
            said_at=began + timedelta(minutes=number),
            vector=vector.tobytes() if number < embedded else None,
            **shared,
        )
        for number, vector in enumerate(vectors.quantise(meanings))
    ]
    return Ranking(columns_of(rows))


def test_the_nearest_statements_come_in_the_order_of_their_cosines(meanings):
    message = vectors.unit(meanings[7] + 0.6 * meanings[4000] + 0.4 * meanings[90])

    assert ranking_of(meanings).nearest({}, message)[:3] == [7, 4000, 90]


def test_statements_that_wait_for_their_vectors_do_not_crowd_out_a_near_one(meanings):
    message = vectors.unit(meanings[7] + meanings[4000])

    assert ranking_of(meanings, embedded=100).nearest({}, message)[0] == 7


def test_a_rare_word_finds_its_statement_without_a_vector(meanings):
    assert ranking_of(meanings, {12: "I like oolong"}).nearest({"oolong": 1}, None)[0] == 12


def test_a_replacement_is_found_by_meaning_or_by_rare_words_and_only_among_the_newer(meanings):
    meanings[[3000, 4500]] = vectors.unit(meanings[3500] + 0.9 * meanings[[3000, 4500]])
    ranking = ranking_of(meanings, {3500: "I like oolong", 3200: "Oolong, please", 4100: "No more oolong"})

    assert sorted(ranking.replacing(3500)) == [4100, 4500]


@pytest.mark.parametrize("size", [0, 5, 6, 100, 50_000])
def test_the_highest_scores_are_found_wherever_they_lie(size):
    scores = np.random.default_rng(size).permutation(size)

    for arranged in (scores, np.sort(scores), np.sort(scores)[::-1]):
        assert sorted(arranged[vectors.highest(arranged, 5)]) == list(range(size))[-5:]
