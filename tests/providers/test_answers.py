import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import parts
from providers.base import THINKING_LEVELS, Cancellation, Message, TokenUsage
from tests.providers.asking import KEY, ask, event
from tests.servers import eventually
from tests.stand_in import Finish, Thought


def test_the_model_gets_the_history_in_order(provider, stand_in):
    history = [("user", "我的猫叫 𠮷 🐈"), ("model", "Noted."), ("user", "Her name?")]

    outcome = ask(provider, *(Message.of(*turn) for turn in history))

    assert (outcome.text, outcome.fault) == ("Answer to: Her name?", None)
    assert stand_in.last.messages == history
    assert (stand_in.last.model, stand_in.last.system) == ("gemini-4-hydrogen", "Be brief.")


def test_the_answer_arrives_unaltered_and_without_its_thoughts(provider, stand_in):
    chunks = ["勿忘", "我 🌼\n\n", "data: [DONE]\n", " a\u2028b\x85c", '{"error": 1}']
    stand_in.will(Thought("Hmm."), *chunks)

    outcome = ask(provider)

    assert (outcome.text, outcome.thoughts) == ("".join(chunks), "Hmm.")


def test_the_usage_holds_totals_and_counts_thoughts_as_output(gemini, stand_in):
    usage = {"promptTokenCount": 7, "candidatesTokenCount": 20, "thoughtsTokenCount": 300}
    last = {"candidates": [{"finishReason": "STOP"}], "usageMetadata": usage, "modelVersion": "gemini-4-neon"}
    stand_in.will("One", "two", event(last), Finish(None))

    assert ask(gemini).usage == TokenUsage("gemini-4-neon", 7, 320)


def test_a_server_that_reports_no_usage_still_names_its_model(openai, stand_in):
    stand_in.will("Hi", event({"choices": [{"finish_reason": "eos"}]}), Finish(None))

    outcome = ask(openai, model="")

    assert (outcome.usage, outcome.fault) == (TokenUsage("qwen3:8b", None, None), None)


def test_figures_that_cannot_be_stored_are_dropped(openai, stand_in):
    usage = {"prompt_tokens": "many", "completion_tokens": 2**63}
    stand_in.will(
        "Hi", event({"choices": [{"finish_reason": "stop"}], "usage": usage, "model": 1}), Finish(None)
    )

    assert ask(openai).usage == TokenUsage(None, None, None)


def test_a_thinking_level_is_sent_only_when_chosen(gemini, openai, stand_in):
    for provider in (gemini, openai):
        ask(provider, thinking="low")
        ask(provider)

    chosen, unchosen, effort, no_effort = (received.body for received in stand_in.requests)
    assert chosen["generationConfig"]["thinkingConfig"]["thinking_level"] == "LOW"
    assert "thinking_level" not in unchosen["generationConfig"]["thinkingConfig"]
    assert effort["reasoning_effort"] == "low"
    assert "reasoning_effort" not in no_effort


def test_a_model_name_cannot_change_the_address(gemini, stand_in):
    for name in ("../files", "x?key=", "x#", "%2e%2e/files"):
        assert ask(gemini, model=name).fault

    assert stand_in.requests == []


def test_the_environment_changes_neither_backend_nor_key(connect, kind, stand_in, monkeypatch):
    for name in ("GOOGLE_API_KEY", "OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer ambient")
    monkeypatch.setenv("GOOGLE_GENAI_USE_VERTEXAI", "true")
    monkeypatch.setenv("GOOGLE_GENAI_USE_ENTERPRISE", "true")
    monkeypatch.setenv("GOOGLE_GENAI_API_VERSION", "v1alpha")
    monkeypatch.setenv("GOOGLE_GENAI_CLIENT_MODE", "replay")

    assert ask(connect(kind)).text == "Answer to: Hello"
    assert stand_in.last.key == KEY
    assert "ambient" not in str(stand_in.last.headers)


def test_a_proxy_is_used_except_for_this_machine(connect, kind, stand_in, monkeypatch):
    monkeypatch.setenv("http_proxy", stand_in.url)
    monkeypatch.setenv("no_proxy", "")

    ask(connect(kind, "http://models.test"))
    ask(connect(kind))

    far, near = stand_in.requests
    assert far.path.startswith("http://models.test/")
    assert near.path.startswith("/")


def test_more_than_a_hundred_replies_run_at_once(provider, stand_in):
    everyone_is_here = threading.Event()
    stand_in.default = lambda received: [everyone_is_here, received.messages[-1][1]]
    questions = [str(number) for number in range(120)]

    with ThreadPoolExecutor(len(questions)) as pool:
        outcomes = pool.map(lambda text: ask(provider, Message.of("user", text)), questions)
        eventually(lambda: len(stand_in.requests) == len(questions))
        everyone_is_here.set()

    assert [outcome.text for outcome in outcomes] == questions


@pytest.mark.parametrize("model", ["gemini-2.5-flash", "gemini-2.5-pro", "gemini-2.5-flash-lite"])
def test_gemini_2_5_is_given_a_budget_in_place_of_a_level(gemini, stand_in, model):
    faults = [ask(gemini, model=model, thinking=level).fault for level in THINKING_LEVELS]

    configs = [received.body["generationConfig"]["thinkingConfig"] for received in stand_in.requests]
    assert faults == [None] * 3
    assert [config["thinking_budget"] for config in configs] == [1024, 8192, 24_576]


def test_a_long_history_reaches_gemini_just_as_a_short_one_does(gemini, stand_in, tmp_path, monkeypatch):
    (path := tmp_path / "lease").write_bytes(b"%PDF")
    question = Message.of("user", parts.File("lease.pdf", "application/pdf", path), "读一下")
    [signature] = [
        part.signature for part in ask(gemini, question).events if getattr(part, "signature", None)
    ]
    answer = Message.of("model", parts.Text("Read.", signature))
    history = [question, answer, Message.of("user", "Go on")]

    short = ask(gemini, *history)
    monkeypatch.setattr("providers.gemini.FEW_MESSAGES", 2)
    long = ask(gemini, *history)

    _, first, second = stand_in.requests
    assert (long.text, long.fault) == (short.text, None)
    assert (second.path, second.key, second.text) == (first.path, first.key, first.text)
    assert (second.files, second.signatures) == (first.files, first.signatures)
    assert (second.files, second.signatures) == ([("application/pdf", b"%PDF")], ["c2lnbmVk"])


def pause_for_continuation(token):
    return [event({"candidates": [{"continuationToken": token}]}), Finish("CONTINUATION")]


def test_gemini_carries_on_after_a_continuation(gemini, stand_in, tmp_path):
    (path := tmp_path / "lease").write_bytes(b"%PDF")
    stand_in.will("One, ", *pause_for_continuation("b25l"))
    stand_in.will("two, ", *pause_for_continuation("dHdv"))
    stand_in.will("three")

    outcome = ask(gemini, Message.of("user", parts.File("lease.pdf", "application/pdf", path), "Count"))

    assert (outcome.text, outcome.fault, outcome.usage.tokens_out) == ("One, two, three", None, 6)
    assert [sent.body.get("continuationToken") for sent in stand_in.requests] == [None, "b25l", "dHdv"]
    assert stand_in.last.files == [("application/pdf", b"%PDF")]


def test_hanging_up_ends_a_continuation(gemini, stand_in):
    stand_in.will("One, ", *pause_for_continuation("b25l"))
    stand_in.will(threading.Event())
    cancellation = Cancellation()

    with ThreadPoolExecutor() as pool:
        asking = pool.submit(ask, gemini, cancellation=cancellation)
        eventually(lambda: len(stand_in.requests) == 2)
        cancellation.set()

    assert stand_in.last.hung_up.wait(5)
    assert (asking.result().text, asking.result().fault, len(stand_in.requests)) == ("One, ", None, 2)
