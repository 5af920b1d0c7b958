import pytest

from local import Unavailable, checksums, download
from local.catalogue import model_folder
from parts import Text
from providers.base import Cancellation, Downloading, Fault, Message, ProviderError, Request
from providers.trial import TrialProvider
from tests.local.hub import TINY_MODEL, tiny_llama

HELLO = Request(TINY_MODEL, "be brief", (Message.of("user", "hello"),))


def first_word(pieces):
    return next(piece.text for piece in pieces if isinstance(piece, Text))


def test_the_first_message_shows_progress_and_the_next_asks_the_hub_for_nothing(hub, bare_models):
    hub.files = tiny_llama()
    hub.flowing.clear()
    pieces = TrialProvider(bare_models).stream(HELLO, Cancellation())

    assert next(pieces) == Downloading(0)
    assert 0 < next(piece.percent for piece in pieces if piece.percent) < 100
    hub.flowing.set()
    assert first_word(pieces)
    assert all(path.startswith(f"/{TINY_MODEL}/") for path in hub.paths), "only the model was asked for"

    pieces.close()
    bare_models.close()
    hub.paths.clear()
    assert isinstance(next(TrialProvider(bare_models).stream(HELLO, Cancellation())), Text)
    assert hub.paths == []


def test_a_broken_download_leaves_nothing_behind_and_retry_tries_again_at_once(
    hub, bare_models, bare_settings
):
    hub.files = tiny_llama() | {"model.safetensors": b"<html>Sign in to this Wi-Fi</html>"}

    with pytest.raises(ProviderError) as raised:
        list(TrialProvider(bare_models).stream(HELLO, Cancellation()))

    assert raised.value.fault is Fault.DOWNLOAD
    assert [path for path in bare_settings.cache_dir.glob("*/*") if path.is_dir()] == []
    hub.files = tiny_llama()
    assert first_word(TrialProvider(bare_models).stream(HELLO, Cancellation()))


def test_embedding_never_waits_for_the_download_and_says_when_it_failed(hub, bare_models):
    with pytest.raises(Unavailable, match="being downloaded") as raised:
        bare_models.embed(["hello"], urgent=True, timeout=None)
    assert not raised.value.failed

    with pytest.raises(Unavailable, match="404"):
        list(bare_models.wait_for_embedder())

    with pytest.raises(Unavailable, match="HF_ENDPOINT") as raised:
        bare_models.embed(["hello"], urgent=True, timeout=None)
    assert raised.value.failed


def test_a_failed_download_is_tried_again_only_after_a_pause_that_doubles(hub, tmp_path, monkeypatch):
    attempts = []

    def refuse(*arguments, **options):
        attempts.append(now)
        raise OSError("Cannot allocate memory")

    monkeypatch.setattr(download.child_process, "start", refuse)
    monkeypatch.setattr(download, "time", type("Clock", (), {"monotonic": lambda: now}))
    model = download.Download(tmp_path, TINY_MODEL)

    for now in range(0, 450, 30):  # noqa: B007
        with pytest.raises(Unavailable):
            model.require()
        model._attempt.join()

    assert attempts == [0, 60, 180, 420]


def test_a_model_that_will_not_load_is_reported_with_the_folder_to_delete(bare_models, bare_settings):
    folder = model_folder(bare_settings.cache_dir, TINY_MODEL)
    folder.mkdir(parents=True)
    checksums.record(folder)

    with pytest.raises(Unavailable, match="Delete it") as raised:
        list(bare_models.reply("", ["hello"]))

    assert raised.value.failed
    assert str(folder) in str(raised.value)
