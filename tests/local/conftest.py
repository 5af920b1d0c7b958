import threading

import pytest

from config import Settings
from local import LocalModels
from tests.local.hub import TINY_MODEL, Hub


@pytest.fixture
def hub(monkeypatch):
    with Hub() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.flowing.set()
        server.shutdown()


@pytest.fixture
def bare_settings(tmp_path, hub):
    """A machine with no models yet, whose data folder is too deep to hold a socket."""
    return Settings(data_dir=tmp_path / ("deep" * 40), cache_dir=tmp_path / "cache", trial_model=TINY_MODEL)


@pytest.fixture
def bare_models(bare_settings):
    local_models = LocalModels(bare_settings)
    yield local_models
    local_models.close()
