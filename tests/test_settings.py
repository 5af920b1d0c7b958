"""Settings as people write them."""

import os
from unittest import mock

import pytest

from config import load_settings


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
