"""What is said to be saved under an answer is on the Memory page, and stays there."""

import numpy as np
import pytest

from about_you import classifier
from local import EMBEDDING_WIDTH, LocalModels, Unavailable
from models import Statement
from tests.accounts.steps import change_all

ALLERGY, PUZZLE = "I have a severe shellfish allergy.", "I have 3 apples and my sister has 5."


class Model:
    error = None

    def __call__(self, texts, *, urgent, timeout):
        if self.error:
            raise self.error
        return np.ones((len(texts), EMBEDDING_WIDTH), "f4") / EMBEDDING_WIDTH**0.5


@pytest.fixture
def model(monkeypatch):
    """By their words both sentences are lasting, and by their meaning only the allergy is."""
    judge = classifier.judge

    def by_meaning(sentence, vector=None):
        by_words = judge(sentence)
        return by_words if vector is None else by_words._replace(score=0.9 if sentence == ALLERGY else 0.2)

    monkeypatch.setattr(classifier, "judge", by_meaning)
    monkeypatch.setattr(LocalModels, "embed", model := Model())
    return model


@pytest.fixture
def app(start_app, model, monkeypatch):
    for module in ("recall", "about_you"):
        monkeypatch.setattr(f"{module}.extension.POLL_SECONDS", 1000)
    return start_app(embeddings=True)


def test_an_answer_ends_with_only_what_the_embedding_keeps(ada):
    assert f"Saved to memory {ALLERGY}" in ada.ask(ALLERGY).text
    assert "Saved to memory" not in ada.ask(PUZZLE).text

    page = ada.open("/memory").text
    assert (ALLERGY in page, PUZZLE in page) == (True, False)


def test_nothing_is_said_until_a_slow_model_has_judged(app, ada, model):
    model.error = Unavailable("It is busy.", failed=False)
    assert "Saved to memory" not in ada.ask(ALLERGY).text + ada.ask(PUZZLE).text

    model.error = None
    with app.app_context():
        app.extensions["about_you"].catch_up()

    assert ["Saved to memory" in turn.text for turn in ada.open().turns] == [True, False]


def test_words_alone_decide_while_the_model_is_broken(app, ada, model):
    model.error = Unavailable("It stopped.", failed=True)
    ada.ask("Hello")
    with app.app_context():
        app.extensions["recall"].embedder.embed_backlogs()

    assert f"Saved to memory {ALLERGY}" in ada.ask(ALLERGY).text


def test_what_was_only_mentioned_is_not_offered_to_be_saved_again(app, ada):
    ada.ask(PUZZLE)
    change_all(app, Statement, removed=True)

    assert "Save it again" not in ada.open().text
