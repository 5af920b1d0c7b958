import socket
import threading
import traceback

import pytest

from providers.base import Fault
from tests.providers.asking import KEY, ask, error
from tests.stand_in import CUT, Fail, Finish, Http, Thought

FAILURES = [
    "bad_key",
    "region",
    "model_gone",
    "minute_quota",
    "daily_quota",
    "overloaded",
    "blocked",
    "too_long",
    "rejected",
]


@pytest.mark.parametrize("before", ["", "Three words first"])
def test_each_failure_is_named_costs_one_request_and_spoils_nothing(provider, stand_in, before):
    for failure in FAILURES:
        stand_in.reset()
        stand_in.will(*filter(None, [before]), Fail(failure))

        outcome = ask(provider)

        assert (outcome.fault, outcome.text) == (Fault(failure), before)
        assert KEY not in "".join(traceback.format_exception(outcome.error))
        assert len(stand_in.requests) == 1
        assert ask(provider).text == "Answer to: Hello"


@pytest.mark.parametrize("seconds", [34, 0.5, None])
def test_the_wait_that_the_service_asks_for_is_passed_on(provider, stand_in, seconds):
    stand_in.will(Fail("minute_quota", retry_after=seconds))

    assert ask(provider).error.retry_after == seconds


@pytest.mark.parametrize(
    ("steps", "text", "fault"),
    [
        (["Half", Finish("MAX_TOKENS")], "Half", Fault.TOKEN_LIMIT),
        ([Thought("Hmm"), Finish("MAX_TOKENS")], "", Fault.TOKEN_LIMIT),
        (["Half", Finish("SAFETY")], "Half", Fault.SAFETY),
        (["Half", Finish(None)], "Half", Fault.CUT),
        (["Half", CUT], "Half", Fault.CUT),
        ([CUT], "", Fault.CUT),
        ([Finish(None)], "", Fault.CUT),
        ([], "", Fault.EMPTY),
        ([Thought("Hmm"), " \n"], " \n", Fault.EMPTY),
        (["Half", b'data: {"candidates": [\n\n'], "Half", Fault.GARBLED),
        (["Half", b'data: {"candidates": 1, "choices": 1}\n\n'], "Half", Fault.GARBLED),
        ([Http(200, "<html>Sign in to the Wi-Fi</html>")], "", Fault.GARBLED),
        ([Http(404, "404 page not found")], "", Fault.GARBLED),
        ([Http(302, "Moved", {"Location": "/elsewhere"})], "", Fault.GARBLED),
        ([Http(502, "<html>Bad Gateway</html>")], "", Fault.OVERLOADED),
        ([Http(413, "<html>Request Entity Too Large</html>")], "", Fault.TOO_LONG),
        ([error(429, "Resource has been exhausted.")], "", Fault.OVERLOADED),
    ],
)
def test_a_bad_end_is_named_and_keeps_the_text_before_it(provider, stand_in, steps, text, fault):
    stand_in.will(*steps)

    outcome = ask(provider)

    assert outcome.fault == fault
    assert outcome.text == text
    assert ask(provider).text == "Answer to: Hello"


def test_the_usage_comes_before_a_bad_end(provider, stand_in):
    stand_in.will("Twelve bytes", Finish("MAX_TOKENS"))

    assert ask(provider).usage.tokens_out == 4


def test_a_connection_dropped_after_the_finish_takes_nothing_away(provider, stand_in):
    finish = b'data: {"candidates": [{"finishReason": "STOP"}], "choices": [{"finish_reason": "stop"}]}\n\n'
    stand_in.will("Whole", finish, CUT)

    outcome = ask(provider)

    assert (outcome.text, outcome.fault) == ("Whole", None)


@pytest.mark.filterwarnings("ignore:NOT_INVENTED_YET")
def test_geminis_other_endings_are_named(gemini, stand_in):
    endings = {
        "CONTINUATION": Fault.TOKEN_LIMIT,
        "RECITATION": Fault.RECITATION,
        "PROHIBITED_CONTENT": Fault.SAFETY,
        "SPII": Fault.SAFETY,
        "MALFORMED_RESPONSE": Fault.GARBLED,
        "NOT_INVENTED_YET": Fault.GARBLED,
    }
    for reason, fault in endings.items():
        stand_in.will("Half", Finish(reason))

        assert ask(gemini).fault == fault
    assert len(stand_in.requests) == len(endings)


def test_geminis_other_refusals_are_named(gemini, stand_in):
    for step, fault in [
        (error(429, "Quota exceeded for metric: requests, limit: 0, model: pro"), Fault.NO_QUOTA),
        (error(429, "Your prepayment credits are depleted."), Fault.NO_CREDIT),
        (error(403, "Your API key was reported as leaked."), Fault.BAD_KEY),
        (error(400, "Thinking level is not supported for this model."), Fault.THINKING_LEVEL),
        (error(400, "Request payload size exceeds the limit."), Fault.TOO_LONG),
        (error(500, "An internal error has occurred."), Fault.OVERLOADED),
        (b'{"error": {"code": 503, "message": "Sent with no data field"}}\n', Fault.OVERLOADED),
    ]:
        stand_in.will(step)

        assert ask(gemini).fault == fault, step


OTHER_SERVERS = {
    "Ollama": [
        (error(404, 'model "qwen" not found, try pulling it first'), Fault.MODEL_GONE),
        (error(400, '"llama3.2" does not support thinking'), Fault.THINKING_LEVEL),
        (error(400, '"nomic-embed-text" does not support chat'), Fault.MODEL_GONE),
        (error(500, "model requires more system memory (9 GiB) than is available"), Fault.REJECTED),
        (Http(503, {"error": "server busy, please try again."}), Fault.OVERLOADED),
    ],
    "vLLM": [
        (Http(400, {"message": "This model's maximum context length is 4096 tokens."}), Fault.TOO_LONG),
        (error(400, "The prompt is longer than the maximum model length of 4096."), Fault.TOO_LONG),
        (Http(401, {"error": "Unauthorized"}), Fault.BAD_KEY),
        (Http(404, {"detail": "Not Found"}), Fault.GARBLED),
        (b'data: {"error": {"message": "Bad value", "code": 400}}\n\n', Fault.REJECTED),
    ],
    "llama.cpp": [
        (error(400, "the request exceeds the available context size"), Fault.TOO_LONG),
        (error(500, "Context size has been exceeded."), Fault.TOO_LONG),
        (error(500, "image input is not supported - hint: provide the mmproj"), Fault.NO_IMAGES),
        (error(503, "Loading model"), Fault.OVERLOADED),
    ],
    "DeepSeek": [
        (error(402, "Insufficient Balance"), Fault.NO_CREDIT),
        (error(400, "Model Not Exist"), Fault.MODEL_GONE),
        (error(400, "messages[1]: unknown variant `image_url`, expected `text`"), Fault.NO_IMAGES),
        (error(400, "Content Exists Risk"), Fault.BLOCKED),
        (error(429, "Rate Limit Reached"), Fault.MINUTE_QUOTA),
        (Finish("insufficient_system_resource"), Fault.OVERLOADED),
    ],
    "OpenRouter": [
        (error(404, "No endpoints found that support image input"), Fault.NO_IMAGES),
        (error(404, "No endpoints found for acme/old-model."), Fault.MODEL_GONE),
        (error(404, "No endpoints found matching your data policy"), Fault.REJECTED),
        (error(403, 'acme/big requires moderation. Your input was flagged for "violence".'), Fault.BLOCKED),
        (error(403, "Key limit exceeded. Manage it in your settings."), Fault.NO_CREDIT),
        (error(403, "This model is for enterprise accounts."), Fault.REJECTED),
        (error(401, "No auth credentials found"), Fault.BAD_KEY),
    ],
    "Qwen": [
        (error(400, "InvalidParameter: Range of input length should be [1, 30720]"), Fault.TOO_LONG),
        (error(400, "Access denied, keep your account in good standing.", code="Arrearage"), Fault.NO_CREDIT),
    ],
    "Kimi": [(error(400, "Your request exceeded model token limit: 8192"), Fault.TOO_LONG)],
    "OpenAI": [(error(429, "You exceeded your current quota.", code="insufficient_quota"), Fault.NO_CREDIT)],
}


@pytest.mark.parametrize("server", OTHER_SERVERS)
def test_the_refusals_of_other_servers_are_named(openai, stand_in, server):
    for step, fault in OTHER_SERVERS[server]:
        stand_in.will(step)

        assert ask(openai).fault == fault, step


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        (f"No seat for {KEY}.", "No seat for …"),
        ("No seat for sk-or-v1-0a1b2c upstream", "No seat for … upstream"),
        ("No seat for AQ.a-****-key or 0123456789abcdef0123456789abcdef", "No seat for … or …"),
        ("密钥sk-0a1b2c没有席位", "密钥…没有席位"),
        ("No seat \ud83d", "No seat \ufffd"),
        ("ab " * 165 + KEY + " cd" * 9, "ab " * 165 + "… cd "),
    ],
    ids=["our key", "a relay's key", "masked and bare keys", "Chinese", "half a character", "at the cut"],
)
def test_an_unknown_refusal_keeps_the_services_words_without_keys(provider, stand_in, said, kept):
    stand_in.will(error(400, said))

    refusal = ask(provider).error

    assert (refusal.fault, refusal.detail.rstrip(".")) == (Fault.REJECTED, kept)
    assert kept not in "".join(traceback.format_exception(refusal))


@pytest.mark.parametrize("before", [[], ["Half"]])
def test_a_silent_model_times_out(connect, kind, stand_in, before):
    stand_in.will(*before, threading.Event())

    outcome = ask(connect(kind, silence_seconds=0.5))

    assert (outcome.fault, outcome.text) == (Fault.TIMEOUT, "".join(before))
    assert stand_in.last.hung_up.wait(5)


def test_the_timeout_limits_silence_and_not_the_whole_reply(connect, stand_in):
    stand_in.will(*["word ", 0.1] * 12)

    assert ask(connect("gemini", silence_seconds=1)).fault is None
    assert "x-server-timeout" not in stand_in.last.headers


def test_a_closed_port_is_unreachable(connect, kind):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))

        assert ask(connect(kind, f"http://127.0.0.1:{reserved.getsockname()[1]}")).fault == Fault.UNREACHABLE


def test_a_host_whose_addresses_all_stay_silent_is_unreachable(provider, monkeypatch):
    test_is_over = threading.Event()
    monkeypatch.setattr("socket.create_connection", lambda *_, **__: test_is_over.wait())
    monkeypatch.setattr("providers.http_client.ALL_ADDRESSES_SECONDS", 0.2)

    assert ask(provider).fault == Fault.UNREACHABLE
    test_is_over.set()
