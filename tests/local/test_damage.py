"""A cached model whose files have been damaged is never run."""

import shutil

import pytest

from config import Settings
from local import EMBEDDING_MODEL, LocalModels, Unavailable
from local.catalogue import model_folder
from tests.local.hub import TINY_MODEL, real_model, tiny_llama


def zero_half(file):
    with file.open("r+b") as opened:
        opened.write(bytes(file.stat().st_size // 2))


def cut_short(file):
    file.write_bytes(file.read_bytes()[:100])


def first_words(local_models):
    frames = iter(local_models.reply("", ["hello"]))
    words = [next(frame["text"] for frame in frames if frame.get("text")) for _ in range(5)]
    frames.close()
    return words


@pytest.mark.parametrize(
    ("damage", "name", "restart"),
    [(zero_half, "weights.bin", True), (cut_short, "weights.bin", True), (zero_half, "tokens.npy", False)],
)
def test_it_is_downloaded_again(hub, bare_models, bare_settings, damage, name, restart):
    hub.files = tiny_llama()
    healthy = first_words(bare_models)
    file = model_folder(bare_settings.cache_dir, TINY_MODEL) / name
    original = file.read_bytes()
    if restart:
        bare_models.close()

    damage(file)

    assert first_words(bare_models) == healthy
    assert file.read_bytes() == original


@pytest.fixture
def copied_model(tmp_path):
    """The real embedding model as release 0.1.0 kept it, with no checksum beside it."""
    folder = model_folder(tmp_path / "cache", EMBEDDING_MODEL)
    return shutil.copytree(real_model(EMBEDDING_MODEL), folder, ignore=shutil.ignore_patterns("checksum"))


@pytest.mark.models
def test_a_sound_copy_needs_no_download_and_a_spoilt_one_gives_no_vector(copied_model, hub, tmp_path):
    local_models = LocalModels(Settings(data_dir=tmp_path, cache_dir=tmp_path / "cache"))
    try:
        assert len(local_models.embed(["hello"], urgent=True, timeout=60)) == 1
        assert hub.paths == []

        zero_half(copied_model / "weights.bin")

        with pytest.raises(Unavailable, match="damaged"):
            local_models.embed(["hello"], urgent=False, timeout=60)
    finally:
        local_models.close()


@pytest.mark.models
@pytest.mark.parametrize("damage", [zero_half, cut_short])
def test_check_says_so(copied_model, hub, cli, tmp_path, monkeypatch, damage):
    monkeypatch.setenv("FORGETMENOT_EMBEDDINGS", "true")
    monkeypatch.setenv("FORGETMENOT_CACHE_DIR", str(tmp_path / "cache"))
    damage(copied_model / "weights.bin")

    line = cli("check").stdout.splitlines()[-1]

    assert line.startswith("note  recall:")
    assert "damaged" in line
