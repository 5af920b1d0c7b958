import contextlib
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from local import EMBEDDING_MODEL, LocalModels, Unavailable, checksums
from local.catalogue import model_folder
from tests.local.hub import tiny_llama
from tests.servers import eventually

WORKER = """
from gevent import monkey; monkey.patch_all()
import sys
import local
from config import Settings

data_dir, cache_dir = sys.argv[1:]
server = local.LocalModels(Settings(data_dir=data_dir, cache_dir=cache_dir))
next(frame for frame in server.reply("", ["hello"]) if frame["percent"])
print(*sorted({"numpy", "onnxruntime", "huggingface_hub"} & set(sys.modules)), flush=True)
sys.stdin.read()
"""


def running(settings):
    """The servers among this process's children that serve these settings."""
    found = []
    for child in psutil.Process().children():
        with contextlib.suppress(psutil.NoSuchProcess):
            if {"local.server", str(settings.cache_dir)} <= set(child.cmdline()):
                found.append(child)
    return found


def has_ended(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.fixture
def answers(bare_settings):
    """Whether a server answers a request that needs no model to be loaded."""
    folder = model_folder(bare_settings.cache_dir, EMBEDDING_MODEL)
    folder.mkdir(parents=True)
    checksums.record(folder)
    return lambda local_models: list(local_models.wait_for_embedder()) == []


def test_workers_that_need_it_at_the_same_moment_share_one_server(bare_settings, answers):
    workers = [LocalModels(bare_settings) for _ in range(8)]
    assert running(bare_settings) == []

    with ThreadPoolExecutor(len(workers)) as pool:
        assert all(pool.map(answers, workers))

    assert len(running(bare_settings)) == 1
    for worker in workers:
        worker.close()
    assert running(bare_settings) == []


def test_a_killed_server_fails_its_request_and_is_started_again_for_the_next(
    bare_models, bare_settings, answers
):
    progress = iter(bare_models.reply("", ["hello"]))
    next(progress)
    [first] = running(bare_settings)

    first.kill()

    with pytest.raises(Unavailable, match="started again"):
        list(progress)
    eventually(lambda: has_ended(first))
    assert answers(bare_models)


def test_a_server_that_does_not_answer_costs_a_query_only_its_timeout(bare_models, bare_settings, answers):
    assert answers(bare_models)
    [process] = running(bare_settings)

    process.suspend()
    try:
        with pytest.raises(Unavailable, match="in time") as raised:
            bare_models.embed(["hello"], urgent=True, timeout=0.05)
    finally:
        process.resume()

    assert not raised.value.failed


def test_the_server_and_its_download_end_when_a_gevent_worker_is_killed(hub, bare_settings):
    hub.files = tiny_llama()
    hub.flowing.clear()
    command = [sys.executable, "-c", WORKER, bare_settings.data_dir, bare_settings.cache_dir]
    root = Path(__file__).parents[2]
    with subprocess.Popen(command, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
        heavy_imports = worker.stdout.readline()
        local_models, download = psutil.Process(worker.pid).children(recursive=True)[:2]

        worker.kill()

    assert heavy_imports == b"\n"
    eventually(lambda: has_ended(local_models) and has_ended(download))


def test_the_socket_is_in_a_folder_that_only_its_owner_can_enter(bare_models):
    with bare_models.connect(timeout=10) as connection:
        address = Path(connection.getpeername())

    assert address.parent.stat().st_mode & 0o777 == 0o700
    bare_models.close()
    assert not address.exists()


def test_a_socket_folder_that_others_can_enter_is_refused(bare_models, monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as temp:
        monkeypatch.setattr(tempfile, "tempdir", temp)
        folder = Path(temp, f"forgetmenot-{os.getuid()}")
        folder.mkdir()
        folder.chmod(0o777)

        with pytest.raises(Unavailable, match="Other users"):
            bare_models.embed(["hello"], urgent=True, timeout=10)
