"""A real model server holds a chat that outgrows its default context, and takes our tools.

It is Ollama, unless TEST_MODEL_SERVER is `llama.cpp`. TEST_MODEL_LAYERS=30 uses the whole model.
"""

import os
import random
import re
from contextlib import closing

import pytest
from tokenizers import Tokenizer

from database import db
from models import Turn
from parts import ToolCall, ToolResult
from providers.base import Cancellation, Fault, Message
from providers.openai_compatible import OpenAICompatible
from tests.providers import asking
from tests.real_servers.programs import LlamaCpp, Ollama, fetch_model
from tests.servers import eventually
from tools import BUILT_IN

pytestmark = pytest.mark.models

PATIENCE_SECONDS = 900
#: Each is about 45 tokens to this model, though they differ threefold in bytes.
SENTENCES = [
    "We walked along the river until the path gave out, and then climbed to the old mill, where the "
    "miller's daughter sold us bread and told us which of the bridges had been carried away in the spring. ",
    "2026-03-14,8841.25,90210,4471,0.375,12\n",
    "我们沿着河边一直走到路的尽头，然后爬上了山。",
    "if (rows[i].total > limits.max) { queue.push({ id: rows[i].id, at: Date.now() }); }\n",
]


@pytest.fixture(scope="module")
def model_folder(tmp_path_factory):
    return fetch_model(tmp_path_factory.mktemp("model"), int(os.environ.get("TEST_MODEL_LAYERS", "2")))


@pytest.fixture(scope="module")
def server(tmp_path_factory, model_folder):
    tmp_path = tmp_path_factory.mktemp("servers")
    with Ollama(tmp_path / "ollama", model_folder) as ollama:
        if os.environ.get("TEST_MODEL_SERVER") == "llama.cpp":
            # Ollama has converted the model, and is not asked for anything more.
            with LlamaCpp(tmp_path / "llama.cpp", ollama.gguf) as llama_cpp:
                yield llama_cpp
        else:
            yield ollama


@pytest.fixture
def start_worker(start_app, server):
    return lambda: start_app(
        GEMINI_API_KEY=None, OPENAI_BASE_URL=f"{server.url}/v1", model_timeout=PATIENCE_SECONDS
    )


@pytest.fixture
def app(start_worker):
    return start_worker()


@pytest.fixture
def sent(monkeypatch):
    requests, stream = [], OpenAICompatible.stream
    monkeypatch.setattr(
        OpenAICompatible,
        "stream",
        lambda self, request, cancellation: requests.append(request) or stream(self, request, cancellation),
    )
    return requests


@pytest.fixture
def tokens_of(model_folder):
    """Counts a whole request with the model's own tokenizer and template, independently of the server."""
    tokenizer = Tokenizer.from_file(str(model_folder / "tokenizer.json")).compile()

    def count(request):
        turns = [(message.role.replace("model", "assistant"), message.text) for message in request.messages]
        text = "".join(
            f"<|im_start|>{role}\n{text}<|im_end|>\n" for role, text in [("system", request.system), *turns]
        )
        return len(tokenizer.encode(f"{text}<|im_start|>assistant\n").ids)

    return count


@pytest.fixture
def ask(caplog):
    def ask(visitor, text):
        caplog.clear()
        visitor.send(text)
        # Reloading the page meanwhile would take the processor from the model.
        eventually(lambda: "outcome=" in caplog.text, PATIENCE_SECONDS)
        return visitor.settled().turns[-1]

    return ask


def numbers_in(texts):
    """Each question begins with its number, and may have quotes or earlier turns ahead of it."""
    questions = (re.split("</recalled>|</earlier_in_this_chat>", text)[-1] for text in texts)
    return [int(question.split()[1].rstrip(".")) for question in questions]


def test_what_the_page_says_was_given_is_what_the_server_read(
    ada, app, start_worker, server, ask, sent, tokens_of
):
    def check(turn):
        request = sent[-1]
        *earlier, _ = numbers_in(message.text for message in request.messages if message.role == "user")
        listed = ada.open(turn.url).html.select("details:has(summary:-soup-contains('Latest messages')) li")
        with app.app_context():
            counted = db.session.get(Turn, turn.id).tokens_in
        print(f"{turn.question[:12]!r}: given {earlier}, sent {tokens_of(request)} tokens, read {counted}")
        assert turn.answer
        assert numbers_in(entry.text for entry in listed) == earlier
        # The servers split punctuation more finely, which adds less than a dropped turn would take away.
        assert 1 <= counted / tokens_of(request) < 1.15
        assert not server.has_dropped_text
        return earlier

    for number in range(1, 8):
        text = SENTENCES[number % len(SENTENCES)] * (server.context_length // 220)
        given = check(ask(ada, f"Message {number}. {text}"))
    assert given[0] > 1
    assert tokens_of(sent[-1]) > server.context_length / 2

    # A worker that has only just started knows where the window begins, and keeps to it.
    elsewhere = ada.on(start_worker())
    whole_chat = elsewhere.open(f"{ada.chat_url}?turn={ada.open().turns[-1].id}")
    [marked] = numbers_in([whole_chat.html.select_one("#window-marker + .turn .question").text])
    assert check(ask(elsewhere, "Message 8. Is that all?")) == list(range(marked, 8))

    digits = "".join(random.Random(1).choices("0123456789", k=server.context_length + 16))
    assert "too long for the model" in ask(ada, f"Message 9. {digits}").text
    assert len(sent[-1].messages) == 1
    assert check(ask(ada, "Message 10. And now?"))[-1] == 8


def test_the_server_reads_our_tools_and_their_results(server):
    name, tools = server.model_with_tools(), tuple(tool.declaration for tool in BUILT_IN.values())
    question = Message.of("user", "Where do I live?")
    calls = [ToolCall("a", "search_memory", '{"query": "home"}'), ToolCall("b", "read_chat", '{"chat_')]

    def with_result(text):
        results = [ToolResult("a", "search_memory", text), ToolResult("b", "read_chat", "Bad JSON", True)]
        return asking.ask(provider, question, Message.of("model", *calls, *results), model=name, tools=tools)

    with closing(asking.make_provider("openai", server.url, PATIENCE_SECONDS)) as provider:
        refusals = []
        provider.on_refusal = lambda _, error: refusals.append(error.detail)
        # Ollama then lists both models under the first one's name.
        for each in "smol", name:
            provider.prepare(provider.model(each), Cancellation())
        outcomes = [
            asking.ask(provider, question, model=name),
            asking.ask(provider, question, model=name, tools=tools),
            with_result("Oslo"),
            with_result("Oslo " + "1" * 100),
        ]
        too_long = with_result("1" * server.context_length)

    assert refusals == []
    assert {outcome.fault for outcome in outcomes} <= {None, Fault.TOKEN_LIMIT, Fault.EMPTY}
    bare, declared, short, long = (outcome.usage.tokens_in for outcome in outcomes)
    assert bare + 100 < declared < short <= long - 100
    assert too_long.fault is Fault.TOO_LONG
