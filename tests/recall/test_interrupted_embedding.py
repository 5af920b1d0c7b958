"""A batch can take seconds, during which the server may stop, or one of its users be deleted."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from accounts import find_user
from accounts.management import delete_account
from local import LocalModels
from tests.recall.test_embedding import CAR, Scripted, stored_turns


@pytest.fixture
def app(start_app, monkeypatch):
    """Its background work never comes round, so each test says when to embed."""
    monkeypatch.setattr("recall.extension.POLL_SECONDS", 1000)
    monkeypatch.setattr("about_you.extension.POLL_SECONDS", 1000)
    return start_app(embeddings=True)


def embed_backlogs(app):
    with app.app_context():
        app.extensions["recall"].embedder.embed_backlogs()


def test_a_server_that_stops_hangs_up_on_the_model_and_stores_no_half_batch(app, ada, told, monkeypatch):
    told(ada, CAR)
    ours, silent_model = socket.socketpair()
    silent_model.settimeout(3)
    monkeypatch.setattr(LocalModels, "connect", lambda *_: ours)

    with ThreadPoolExecutor() as pool, silent_model, silent_model.makefile("rb") as requests:
        embedding = pool.submit(embed_backlogs, app)
        assert CAR.encode() in requests.readline()
        app.extensions["recall"].close()
        assert requests.read() == b""

    embedding.result()
    assert stored_turns(app) == 0


@pytest.mark.both_databases
def test_an_account_deleted_during_a_batch_costs_the_others_nothing(app, ada, bo, told, monkeypatch):
    told(ada, CAR)
    told(bo, "Explain photosynthesis")

    def embed_and_delete(_, texts, **how):
        with app.app_context():
            delete_account(find_user("bo"))
        return Scripted()(texts, **how)

    monkeypatch.setattr(LocalModels, "embed", embed_and_delete)
    embed_backlogs(app)

    assert stored_turns(app) == 1
