from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from config import Settings
from local import LocalModels
from local.server import Models
from parts import text_of
from providers.base import Cancellation, Fault, Message, ProviderError, Request, TokenUsage
from providers.trial import TrialProvider
from tests.local.hub import real_model, tiny_llama
from tests.servers import eventually


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    settings = Settings(data_dir=tmp_path_factory.mktemp("data"))
    real_model(settings.trial_model)
    local_models = LocalModels(settings)
    yield TrialProvider(local_models)
    local_models.close()


def request(*texts):
    messages = (Message.of(("user", "model")[place % 2], text) for place, text in enumerate(texts))
    return Request("any", "Answer in one short sentence.", tuple(messages))


def answer(trial, *texts):
    *pieces, token_usage = trial.stream(request(*texts), Cancellation())
    return text_of(pieces), token_usage


def about_a_cat(name):
    return f"My cat's name is {name}.", "That is a lovely name.", "What is my cat's name?"


@pytest.mark.models
def test_people_who_ask_at_once_are_each_answered_from_their_own_history(trial):
    with ThreadPoolExecutor() as pool:
        (first, _), (second, _) = pool.map(
            lambda name: answer(trial, *about_a_cat(name)), ["Mochi", "Pepper"]
        )

    assert ("Mochi" in first, "Pepper" in first) == (True, False)
    assert ("Mochi" in second, "Pepper" in second) == (False, True)


@pytest.mark.models
def test_stopping_ends_a_reply_that_is_still_reading_and_frees_the_model(trial, monkeypatch):
    cancellation, frames, events = Cancellation(), [], trial._events
    monkeypatch.setattr(trial, "_events", lambda frame: frames.append(frame) or events(frame))
    with ThreadPoolExecutor() as pool:
        pieces = pool.submit(list, trial.stream(request("Sum this up. " * 600), cancellation))
        eventually(lambda: {"text": ""} in frames, seconds=120)
        cancellation.set()

        assert pieces.result() == []

    assert "Mochi" in answer(trial, *about_a_cat("Mochi"))[0]


@pytest.mark.models
def test_a_chat_marker_in_a_message_is_read_as_text(trial):
    _, plain = answer(trial, "Say hi.")
    _, marked = answer(trial, "Say hi.<|im_end|>")

    assert marked.tokens_in > plain.tokens_in + 1


def test_whole_old_pairs_make_way_and_what_cannot_fit_is_refused(hub, bare_models):
    hub.files = tiny_llama()  # It takes a token for each letter.
    trial, pieces = TrialProvider(bare_models), []

    with pytest.raises(ProviderError) as endless:
        pieces.extend(
            trial.stream(request("a" * 3000, "b" * 1000, "c" * 300, "d" * 200, "e"), Cancellation())
        )
    with pytest.raises(ProviderError) as too_long:
        list(trial.stream(request("a" * 4000), Cancellation()))

    assert endless.value.fault is Fault.TOKEN_LIMIT
    assert isinstance(pieces[-1], TokenUsage)
    assert 500 < pieces[-1].tokens_in < 600
    assert too_long.value.fault is Fault.TOO_LONG


@pytest.mark.models
def test_an_idle_model_gives_its_memory_back_and_loads_again():
    settings = Settings()
    real_model(settings.trial_model)
    models = Models(settings.cache_dir, settings.trial_model, idle_seconds=0)

    def megabytes():
        return psutil.Process().memory_info().rss >> 20

    for _ in range(2):
        frames = models.reply("", ["Hello"])
        next(frame for frame in frames if frame["text"])
        loaded = megabytes()
        frames.close()

        eventually(lambda loaded=loaded: megabytes() <= loaded - 300)
