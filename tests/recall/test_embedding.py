"""Recall by meaning, with a scripted embedder and at last with the real one."""

import zlib

import numpy as np
import pytest
from sqlalchemy import func, select

import recall
from accounts import find_user
from database import db
from local import EMBEDDING_WIDTH, Helper, Unavailable
from recall.tables import Embedding
from tests.servers import eventually
from tests.visitor import Visitor

CAR = "I bought a Subaru"


class Scripted:
    """Makes texts about cars alike, and all others unrelated."""

    def __init__(self):
        self.stored, self.queries = [], []
        self.error, self.works_for = None, 0

    def __call__(self, texts, *, urgent, timeout):
        if self.error and len(self.stored) >= self.works_for:
            raise self.error
        (self.queries if urgent else self.stored).extend(texts)
        seeds = [0 if "Subaru" in text or "drive" in text else zlib.crc32(text.encode()) for text in texts]
        rows = np.array([np.random.default_rng(seed).normal(size=EMBEDDING_WIDTH) for seed in seeds], "f4")
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@pytest.fixture
def embedder(monkeypatch):
    monkeypatch.setattr(Helper, "embed", scripted := Scripted())
    return scripted


@pytest.fixture
def app(start_app, embedder, monkeypatch):
    """Its background work never comes round, so each test says when to embed."""
    monkeypatch.setattr("recall.extension.POLL_SECONDS", 1000)
    return start_app(embeddings=True)


def embed_all(visitor):
    reports = []
    with visitor.app.app_context():
        finished = recall.embed_all(find_user(visitor.name), lambda *report: reports.append(report))
    return finished and reports


def stored_turns(app):
    with app.app_context():
        return db.session.scalar(select(func.count()).select_from(Embedding))


@pytest.mark.both_databases
def test_vectors_reach_a_warm_index_and_a_cold_one(ada, told, recalled, start_app):
    told(ada, CAR)
    told(ada, ("Explain photosynthesis", "Light."))
    assert recalled(ada, "What do I drive?") == ""

    embed_all(ada)

    for visitor in (ada, ada.on(start_app(embeddings=True))):
        block = recalled(visitor, "What do I drive?")
        assert (CAR in block, "photosynthesis" in block) == (True, False)


def test_meaning_alone_finds_a_passage_in_a_history_too_long_to_score_whole(ada, told, recalled):
    told(ada, CAR)
    told(ada, *((f"Note {n}", f"Reply {n}") for n in range(600)))
    embed_all(ada)

    assert CAR in recalled(ada, "What do I drive?")


@pytest.mark.both_databases
def test_a_server_finishes_what_an_import_left(app, ada, told, embedder, start_app, monkeypatch):
    told(ada, *((f"Note {n}", "") for n in range(120)))
    embedder.error, embedder.works_for = Unavailable("It stopped.", failed=True), 50
    assert not embed_all(ada)
    assert stored_turns(app) == 50

    embedder.error = None
    monkeypatch.setattr("recall.extension.POLL_SECONDS", 0.02)
    for _worker in range(2):
        start_app(embeddings=True)

    eventually(lambda: stored_turns(app) == 120)
    assert sorted(embedder.stored) == sorted(f"Note {n}" for n in range(120))


def test_progress_is_counted_in_turns(ada, told):
    told(ada, *(f"Note {n}" for n in range(70)))

    assert embed_all(ada) == [(0, 70), (50, 70), (70, 70)]


def test_nothing_is_embedded_twice_or_for_no_use(ada, told, recalled, embedder):
    chat = told(ada, CAR)
    embed_all(ada)
    ada.post(f"{chat}/settings", data={"title": "Cars"})
    ada.new_chat(private=True)
    ada.ask("A secret")
    recalled(ada, "Thanks!")
    ada.new_chat()
    ada.ask("What do I drive?")

    embed_all(ada)

    assert embedder.stored == [CAR, "Noted.", "Noted."]
    assert [query for query in embedder.queries if query] == ["What do I drive?"]


def test_vectors_survive_the_bin_but_not_deletion(app, ada, told, recalled):
    chat = told(ada, CAR)
    embed_all(ada)
    ada.post(f"{chat}/delete")
    assert recalled(ada, "What do I drive?") == ""
    ada.post(f"{chat}/restore")
    assert CAR in recalled(ada, "What do I drive?")

    ada.post(f"{chat}/delete")
    ada.post(f"{chat}/erase")

    assert stored_turns(app) == 0


def test_another_models_vectors_are_replaced_and_never_used(app, ada, told, recalled, monkeypatch):
    told(ada, CAR)
    with monkeypatch.context() as earlier:
        for module in ("backlog", "tables"):
            earlier.setattr(f"recall.{module}.EMBEDDING_MODEL", "an earlier model")
        embed_all(ada)
    assert recalled(ada, "What do I drive?") == ""

    embed_all(ada)

    assert CAR in recalled(ada, "What do I drive?")
    assert stored_turns(app) == 1


@pytest.mark.parametrize("failed", [False, True])
def test_without_the_model_recall_goes_by_keywords_and_a_failure_is_shown(
    ada, told, recalled, embedder, failed
):
    told(ada, CAR)
    embed_all(ada)
    embedder.error = Unavailable("The download was refused.", failed=failed)

    assert CAR in recalled(ada, "What have I bought?")
    assert ("The download was refused." in ada.open("/admin").text) is failed


@pytest.mark.models
def test_the_real_model_finds_other_words_and_the_other_language(start_app, add_user, told, recalled):
    ada = Visitor(start_app(embeddings=True), add_user("ada"))
    for fact in ("I have been learning the cello since January", "我家的猫叫豆沙", "How do I sort a list?"):
        told(ada, fact)
    assert embed_all(ada)
    ada.app.extensions["local"].embed(["Wait for the model."], urgent=True, timeout=60)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("recall.embedder.QUERY_SECONDS", 60)
        assert "cello" in recalled(ada, "Which musical instrument do I play?")
        assert "豆沙" in recalled(ada, "What is my cat called?")
        assert recalled(ada, "Why did the Roman Empire fall?") == ""
