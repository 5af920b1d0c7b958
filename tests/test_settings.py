"""Settings as people write them."""

import os
from unittest import mock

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
