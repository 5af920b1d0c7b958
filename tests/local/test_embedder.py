import numpy as np
import pytest

from config import Settings
from local import EMBEDDING_MODEL, LocalModels
from local.client import PendingCall
from tests.local.hub import real_model

pytestmark = pytest.mark.models

TEXTS = [
    "My cat is called Mochi.",
    "我的猫叫麻糬。",
    "When is the tax return due?",
    "报税的截止日期是什么时候？",
]

# Their cosines by the published 32-bit weights and tokenizer.
REFERENCE = [
    [1.000, 0.832, 0.031, 0.053],
    [0.832, 1.000, 0.052, 0.062],
    [0.031, 0.052, 1.000, 0.787],
    [0.053, 0.062, 0.787, 1.000],
]


@pytest.fixture(scope="module")
def local_models(tmp_path_factory):
    real_model(EMBEDDING_MODEL)
    local_models = LocalModels(Settings(data_dir=tmp_path_factory.mktemp("data")))
    yield local_models
    local_models.close()


def embed(local_models, *texts):
    return local_models.embed(texts, urgent=True, timeout=60)


def test_vectors_agree_with_the_full_precision_model(local_models):
    vectors = embed(local_models, *TEXTS)

    assert vectors.dtype == np.float32
    np.testing.assert_allclose(vectors @ vectors.T, REFERENCE, atol=0.02)


def test_each_text_of_a_backlog_gets_much_the_vector_that_it_would_alone(local_models):
    texts = [f"{text} {animal}" for text in TEXTS for animal in ("dog", "horse", "fish", "tiger")] * 4

    indexed = local_models.embed(texts, urgent=False, timeout=None)

    cosines = indexed @ np.vstack([embed(local_models, text) for text in texts[:16]]).T
    assert cosines.argmax(axis=1).tolist() == [*range(16)] * 4
    assert cosines.max(axis=1).min() > 0.997


@pytest.mark.parametrize("text", ["", " \n", "\0", "\ud800", "🙂𠀀", "</s>", "很长。" * 70_000], ids=range(7))
def test_any_text_gets_a_unit_vector(local_models, text):
    assert np.linalg.norm(embed(local_models, text)) == pytest.approx(1, abs=1e-4)


def test_no_texts_give_no_vectors(local_models):
    assert embed(local_models).shape == (0, 384)


def test_a_query_does_not_wait_for_indexing_to_finish(local_models):
    backlog = ["word " * 128] * 5000
    indexing = iter(
        PendingCall(local_models, {"action": "embed", "texts": backlog, "urgent": False, "timeout": None})
    )
    next(indexing)

    assert len(embed(local_models, "What is my cat called?")) == 1

    indexing.close()
    assert len(local_models.embed(["The abandoned work has made way."], urgent=False, timeout=60)) == 1
