import socket
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest

from config import load_settings
from local import LocalModels
from providers import ProviderCatalogue
from providers.base import Fault
from tests.providers.asking import KEY, KINDS, ask
from tests.servers import eventually
from tests.stand_in import Http
from tests.stand_in.server import gemini_model

TRIAL = "trial:HuggingFaceTB/SmolLM2-360M-Instruct"


@pytest.fixture
def open_catalogue(stand_in):
    with ExitStack() as stack:

        def open_catalogue(*kinds, url=stand_in.url, **overrides):
            if "gemini" in kinds:
                overrides |= {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": url}
            if "openai" in kinds:
                overrides |= {"OPENAI_BASE_URL": f"{url}/v1"}
            settings = load_settings(**overrides)
            return stack.enter_context(closing(ProviderCatalogue(settings, LocalModels(settings))))

        yield open_catalogue


def ids(catalogue):
    return [model.id for model in catalogue.choices()]


@pytest.mark.parametrize(
    ("kinds", "model", "default"),
    [
        ((), None, TRIAL),
        ((), "gemini-4-neon", TRIAL),
        (["gemini"], None, "gemini:gemini-flash-latest"),
        (["gemini"], "models/gemini-4-neon", "gemini:gemini-4-neon"),
        (["gemini"], "openai:llama3.2", "gemini:gemini-flash-latest"),
        (["openai"], None, "openai:"),
        (["openai"], "qwen3:8b", "openai:qwen3:8b"),
        (KINDS, None, "gemini:gemini-flash-latest"),
        (KINDS, "gemini-4-neon", "gemini:gemini-4-neon"),
        (KINDS, "qwen3:8b", "openai:qwen3:8b"),
        (KINDS, "openai:gemini-4-neon", "openai:gemini-4-neon"),
    ],
)
def test_the_settings_decide_the_default_with_no_request(open_catalogue, stand_in, kinds, model, default):
    assert open_catalogue(*kinds, model=model).find(None).id == default
    assert stand_in.listings == 0


@pytest.mark.parametrize("model_id", [TRIAL, "openai:llama3.2", "gemini:", ""])
def test_a_model_whose_provider_is_gone_gives_way_to_the_default(open_catalogue, model_id):
    assert open_catalogue("gemini").find(model_id).id == "gemini:gemini-flash-latest"


def test_the_choices_are_chat_models_with_the_default_first(open_catalogue, stand_in):
    catalogue = open_catalogue(*KINDS, model="llama3.2")

    catalogue.warm()

    eventually(lambda: stand_in.listings == 2 and len(ids(catalogue)) == 4)
    assert ids(catalogue) == [
        "openai:llama3.2",
        "gemini:gemini-flash-latest",
        "gemini:gemini-pro-latest",
        "openai:qwen3:8b",
    ]
    assert stand_in.listings == 2


def test_only_models_whose_output_can_be_shown_are_offered(gemini, openai, stand_in):
    names = ["nano-banana-3", "omni-flash", "3.1-flash-image", "4-hydrogen"]
    stand_in.gemini_models = [gemini_model(f"gemini-{name}", name) for name in names]
    stand_in.openai_models = [
        {"id": name, "architecture": {"input_modalities": takes, "output_modalities": makes}}
        for name, takes, makes in [
            ("painter", ["text"], ["image"]),
            ("reader", ["text"], ["text"]),
            ("viewer", ["text", "image"], ["text"]),
        ]
    ]

    assert {model.name: model.makes_images for model in gemini.list_models()} == {
        "gemini-nano-banana-3": True,
        "gemini-3.1-flash-image": True,
        "gemini-4-hydrogen": False,
    }
    offered = {model.name: "image/png" in model.media_types for model in openai.list_models()}
    assert offered == {"reader": False, "viewer": True}


def test_a_bare_list_of_models_is_read(openai, stand_in):
    stand_in.openai_models = Http(200, [{"id": "llama3.2"}])

    assert [model.name for model in openai.list_models()] == ["llama3.2"]


def test_listed_limits_replace_assumed_ones_and_leave_room_for_the_answer(open_catalogue, stand_in):
    stand_in.gemini_models[1] |= {"inputTokenLimit": 40_000, "outputTokenLimit": 1000}
    stand_in.openai_models[1] |= {"max_model_len": 4000}
    catalogue = open_catalogue(*KINDS, openai_context_tokens=8000)
    assert catalogue.find("qwen3:8b").context_tokens == 6000

    eventually(lambda: len(ids(catalogue)) == 4)

    limits = [catalogue.find(name).context_tokens for name in ("gemini-pro-latest", "qwen3:8b", "llama3.2")]
    assert limits == [39_000, 3000, 6000]


def test_the_first_chat_model_listed_answers_before_and_after_the_list_has_come(open_catalogue, stand_in):
    catalogue = open_catalogue("openai")
    model = catalogue.find(None)

    ask(model.provider, model=model.name)

    assert stand_in.last.model == "qwen3:8b"
    eventually(lambda: ids(catalogue) == ["openai:qwen3:8b", "openai:llama3.2"])
    assert catalogue.find(model.id).name == "qwen3:8b"


def test_a_server_with_no_models_says_so(openai, stand_in):
    stand_in.openai_models = []

    assert ask(openai, model="").fault == Fault.MODEL_GONE


@pytest.mark.parametrize("failure", [Http(401, {"error": {"message": KEY}}), Http(200, "<html>")])
def test_a_failing_list_keeps_the_last_good_one(open_catalogue, kind, stand_in, failure, monkeypatch, caplog):
    monkeypatch.setattr("providers.model_list.FRESH_SECONDS", 0)
    catalogue = open_catalogue(kind)
    listed = eventually(lambda: ids(catalogue)[1:])

    stand_in.gemini_models = stand_in.openai_models = failure
    eventually(lambda: ids(catalogue) and "Could not list" in caplog.text)

    assert ids(catalogue)[1:] == listed
    assert KEY not in caplog.text


def test_a_list_that_never_comes_delays_nobody(open_catalogue):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        catalogue = open_catalogue("gemini", url=f"http://127.0.0.1:{mute.getsockname()[1]}")
        catalogue.warm()
        with mute.accept()[0]:
            assert ids(catalogue) == ["gemini:gemini-flash-latest"]


def test_importing_the_providers_imports_no_sdk(pytestconfig):
    script = "import sys, providers; print(*sys.modules)"

    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=pytestconfig.rootpath, text=True)

    assert not {"google.genai", "openai", "httpx2"} & set(loaded.split())


def test_one_sdk_works_while_another_is_being_imported(pytestconfig, stand_in, tmp_path):
    # We do not install httpx, but another package may have.
    (tmp_path / "httpx.py").write_text("from httpx2 import *")
    script = """
import sys, types
sys.path.append(sys.argv[2])
from providers.configuration import ProviderConfig
from providers.openai_compatible import OpenAICompatible

provider = OpenAICompatible(ProviderConfig("local", "openai", sys.argv[1], None, 4096), 30)
provider.list_models()
# This is how it looks from here when another thread has begun to import it.
sys.modules.setdefault("httpx", types.ModuleType("httpx"))
print(*(model.name for model in provider.list_models()))
"""
    command = [sys.executable, "-c", script, f"{stand_in.url}/v1", str(tmp_path)]

    listed = subprocess.check_output(command, cwd=pytestconfig.rootpath, text=True)

    assert listed.split() == ["qwen3:8b", "llama3.2"]
