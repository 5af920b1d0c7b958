import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import parts
from providers.base import Fault, Message, TokenUsage
from providers.think_tags import ThinkTags
from tests.providers.asking import KEY, ask
from tests.servers import eventually
from tests.stand_in import Finish, Thought


def event(chunk):
    return f"data: {json.dumps(chunk)}\n\n".encode()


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


@pytest.mark.parametrize(
    ("chunks", "answer", "fault"),
    [
        (["<th", "ink>\nHmm</thi", "nk>", "\n\n", "Yes"], "Yes", None),
        (["Write ", "<think>a</think>"], "Write <think>a</think>", None),
        (["<", "table>"], "<table>", None),
        (["<"], "<", None),
        (["    indented"], "    indented", None),
        (["<think>Hmm</think>\n"], "", Fault.EMPTY),
        (["<think>Hmm", Finish("MAX_TOKENS")], "", Fault.TOKEN_LIMIT),
    ],
)
def test_only_a_leading_think_tag_is_a_thought(openai, stand_in, chunks, answer, fault):
    stand_in.will(*chunks)

    outcome = ask(openai)

    assert (outcome.text, outcome.fault) == (answer, fault)


@settings(derandomize=True, deadline=None, database=None)
@given(st.text("<>/think \n"), st.text("<>/think \n"), st.data())
def test_where_chunks_split_never_changes_the_answer(thought, answer, data):
    whole = f"\n<think>{thought.replace('>', '')}</think>\n\nA{answer}"
    cuts = sorted(data.draw(st.sets(st.integers(0, len(whole)))))
    tags = ThinkTags()

    pieces = [
        piece for a, b in zip([0, *cuts], [*cuts, None], strict=True) for piece in tags.feed(whole[a:b])
    ]

    assert parts.text_of(pieces) == f"A{answer}"
