from io import BytesIO
from pathlib import Path

import pytest


@pytest.fixture
def stored(environment):
    return lambda: sorted(Path(environment["FORGETMENOT_DATA_DIR"], "attachments").iterdir())


@pytest.fixture
def attach(stand_in):
    stand_in.default = lambda _request: ["Noted."]
    return lambda visitor, name, data, text="Read this": visitor.ask(text, files=(BytesIO(data), name))


@pytest.fixture
def on_local_model(ada, start_app, stand_in):
    """Ada, on a worker whose only model cannot take a PDF."""

    def start(**settings):
        return ada.on(start_app(GEMINI_API_KEY=None, OPENAI_BASE_URL=f"{stand_in.url}/v1", **settings))

    return start
