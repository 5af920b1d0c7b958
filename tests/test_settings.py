"""Settings as people write them."""

import os
from unittest import mock

import pytest

from config import load_settings
from tests.accounts.steps import together


def test_a_dot_env_file_from_notepad_gives_the_settings_and_the_mirror(tmp_path):
    lines = ['GEMINI_API_KEY = "AQ.key" ', "FORGETMENOT_MODEL=", "HF_ENDPOINT=http://127.0.0.1:9  # a mirror"]
    (tmp_path / ".env").write_text("\r\n".join(lines), encoding="utf-8-sig")

    with mock.patch.dict(os.environ):
        os.environ.pop("HF_ENDPOINT", None)
        settings = load_settings()

        assert os.environ["HF_ENDPOINT"] == "http://127.0.0.1:9"
        assert "GEMINI_API_KEY" not in os.environ
    assert (settings.gemini_api_key.get_secret_value(), settings.model) == ("AQ.key", None)


@pytest.mark.parametrize(
    ("encoding", "folder"),
    [
        ("utf-8", "α"),
        ("utf-8-sig", "聊天记录"),
        ("utf-16", "聊天记录"),
        ("gbk", "聊天记录"),
        ("cp1252", "Données"),
    ],
)
def test_a_dot_env_file_is_read_however_windows_saved_it(tmp_path, encoding, folder):
    lines = f"GEMINI_API_KEY=AQ.k+AGE-y\r\nFORGETMENOT_DATA_DIR={tmp_path / folder}\r\n"
    (tmp_path / ".env").write_bytes(lines.encode(encoding))

    with mock.patch.dict(os.environ):
        os.environ.pop("FORGETMENOT_DATA_DIR", None)
        settings = load_settings()

    assert (settings.gemini_api_key.get_secret_value(), settings.data_dir.name) == ("AQ.k+AGE-y", folder)


@pytest.fixture
def key_file(tmp_path):
    return tmp_path / "secret-key"


def test_workers_that_start_together_agree_on_a_key_even_without_hard_links(key_file, monkeypatch):
    monkeypatch.setattr(os, "link", mock.Mock(side_effect=PermissionError))
    monkeypatch.setattr(type(key_file), "hardlink_to", mock.Mock(side_effect=PermissionError))

    keys = together(*[load_settings(data_dir=key_file.parent).signing_key] * 4)

    assert set(keys) == {key_file.read_text()}
    assert key_file.stat().st_mode & 0o777 == 0o600


def test_a_new_key_and_its_name_are_on_disk_before_it_is_used(key_file, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append((os.fstat(file).st_ino, key_file.exists())))

    load_settings(data_dir=key_file.parent).signing_key()

    assert synced == [(key_file.stat().st_ino, False), (key_file.parent.stat().st_ino, True)]


def test_a_key_file_that_a_power_cut_left_empty_is_made_again(key_file):
    key_file.touch()

    key = load_settings(data_dir=key_file.parent).signing_key()

    assert (len(key), key_file.read_text()) == (64, key)
