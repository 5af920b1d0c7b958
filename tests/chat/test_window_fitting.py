"""A request is fitted to what the model can read, and memory makes way before the message does."""

import io
import random

import pytest
from PIL import Image

import tokens
from providers.base import Fault, Overflow
from providers.error_responses import classify
from tests.seeding import seed_chat
from tests.stand_in import Http
from tests.stand_in.small_servers import LlamaCpp, LMStudio, OlderLMStudio, Ollama, Refusing, count

# Most of these hold a long chat.
pytestmark = pytest.mark.slow

OPENAI_WORDING = (
    "This model's maximum context length is {limit} tokens. However, you requested {tokens} tokens."
)
#: Each is about 500 tokens to the small servers.
TEXTS = {
    "prose": "we walked along the river until the path gave out " * 50,
    "digits": "8841.25,90210,4471 " * 26,
    "chinese": "我们沿着河边一直走到路的尽头。" * 11,
    "code": "if (a[i].n > m) { q.push(i); }\n" * 22,
}


@pytest.fixture(autouse=True)
def _short_answers(stand_in):
    stand_in.default = lambda _: ["Fine."]


@pytest.fixture
def start_worker(start_app, stand_in):
    settings = {"GEMINI_API_KEY": None, "OPENAI_BASE_URL": f"{stand_in.url}/v1", "model": "llama3.2"}
    return lambda **more: start_app(**settings, **more)


@pytest.fixture
def small(ada, start_worker):
    """Ada on a new worker, which is to be asked for once the test has set up its server."""
    return lambda **settings: ada.on(start_worker(**settings))


def hold_a_chat(visitor, text, turns):
    return [visitor.ask(f"q{n} {text}") for n in range(1, turns + 1)]


def window_of(request):
    questions = (text for role, text in request.messages[:-1] if role == "user")
    return [text.rpartition("</earlier_in_this_chat>")[2].split()[0] for text in questions]


def listed_under(turn, heading):
    page = turn.page.visitor.open(turn.url)
    return [
        entry.text.split()[0]
        for entry in page.html.select(f"details:has(summary:-soup-contains('{heading}')) li")
    ]


@pytest.mark.parametrize("kind", [Ollama, LMStudio, OlderLMStudio, LlamaCpp])
def test_the_first_message_after_a_start_fits_the_length_that_the_server_loads(ada, small, stand_in, kind):
    hold_a_chat(ada, TEXTS["prose"], 10)
    server = kind(stand_in, 4096)

    turn = small().ask("last")

    assert server.overflows == []
    assert window_of(stand_in.last)[-2:] == ["q9", "q10"]
    assert listed_under(turn, "Latest messages") == window_of(stand_in.last)


def test_a_length_that_another_program_loaded_the_model_with_is_not_believed(ada, small, stand_in):
    hold_a_chat(ada, TEXTS["prose"], 10)
    server = Ollama(stand_in, 4096)
    visitor = small()

    for _ in range(2):
        server.loaded = 32_768
        visitor.ask("last")

    assert server.overflows == []


def test_a_longer_context_is_used_as_soon_as_the_server_has_it(small, stand_in):
    server = Ollama(stand_in, 2048)
    visitor = small(recall_tokens=0)
    hold_a_chat(visitor, TEXTS["prose"], 6)
    server.limit, server.loaded = 16_384, None

    visitor.ask("last")

    assert len(window_of(stand_in.last)) == 6


@pytest.mark.parametrize("kind", TEXTS)
def test_no_kind_of_text_is_cut_by_a_silent_server_or_wastes_its_context(small, stand_in, kind):
    server = LMStudio(stand_in, 4096)

    hold_a_chat(small(), TEXTS[kind], 10)

    assert server.overflows == []
    assert stand_in.last.tokens > 2048


def test_chinese_gets_the_room_that_the_models_own_count_shows(small, stand_in):
    LMStudio(stand_in, 4096, count=lambda texts, _: sum(len(text.encode()) for text in texts) // 4)

    hold_a_chat(small(recall_tokens=0), TEXTS["chinese"] * 2, 10)

    assert len(window_of(stand_in.last)) == 9


def test_ollama_cuts_nothing_even_when_our_estimate_is_far_too_low(ada, small, stand_in):
    hold_a_chat(ada, TEXTS["prose"], 4)
    server = Ollama(stand_in, 4096, count=lambda texts, _: sum(map(len, texts)))

    turn = small(recall_tokens=0).ask("last")

    assert server.overflows == []
    assert listed_under(turn, "Latest messages") == window_of(stand_in.last) == ["q4"]


@pytest.mark.parametrize("kind", [Ollama, LMStudio])
def test_images_take_room_from_the_window(small, stand_in, kind):
    server = kind(stand_in, 4096)
    visitor = small(recall_tokens=0)
    Image.new("RGB", (8, 8)).save(image := io.BytesIO(), "PNG")

    for n in range(7):
        visitor.ask(f"q{n} {TEXTS['prose']}", files=(io.BytesIO(image.getvalue()), f"{n}.png"))

    assert server.overflows == []
    assert len(stand_in.last.files) == 2


@pytest.mark.parametrize("kind", [Ollama, LlamaCpp, Refusing])
def test_a_question_that_cannot_fit_says_so_and_spoils_no_other(small, stand_in, kind):
    server = kind(stand_in, 4096)
    visitor = small()
    visitor.ask("q1")

    assert "too long for the model" in visitor.ask("7" * 4200).text

    server.overflows.clear()
    assert visitor.ask("q3").answer == "Fine."
    assert window_of(stand_in.last) == ["q1"]
    assert server.overflows == []


@pytest.mark.parametrize("kind", [Ollama, LlamaCpp, Refusing])
def test_a_question_that_fits_only_without_its_quotes_is_answered(small, stand_in, kind):
    server = kind(stand_in, 32_000)
    visitor = small()
    for n in range(6):
        visitor.new_chat()
        visitor.ask(f"The lighthouse keeper's ledger, page {n}: {TEXTS['digits'][:200]}")
    question = "What did the lighthouse keeper's ledger say? " + "and then " * 900
    visitor.new_chat()
    visitor.ask(question)
    assert "<recalled>" in stand_in.last.messages[-1][1]
    server.limit, server.loaded = count([question]) + 400, None
    visitor.open().turns[-1].press("Regenerate")

    turn = visitor.settled().turns[-1]

    assert turn.answer == "Fine."
    assert stand_in.last.messages == [("user", question)]
    assert listed_under(turn, "From past chats") == []


def test_quotes_of_digits_fill_only_the_room_that_is_left(small, stand_in):
    server = LMStudio(stand_in, 32_000)
    visitor = small()
    for n in range(12):
        visitor.new_chat()
        visitor.ask(f"The lighthouse keeper's ledger, page {n}: {TEXTS['digits'][:200]}")
    server.limit, server.loaded = 4096, None
    visitor.new_chat()
    hold_a_chat(visitor, TEXTS["prose"], 4)

    visitor.ask("What did the lighthouse keeper's ledger say?")

    assert len(window_of(stand_in.last)) == 4
    assert "ledger, page" in stand_in.last.messages[-1][1]
    assert stand_in.last.tokens <= 3072


def test_quotes_go_first_then_the_oldest_pairs_then_files_and_then_notes(small, stand_in):
    server = LlamaCpp(stand_in, 32_000)
    visitor = small(chat_tokens=0)
    visitor.ask("The lighthouse keeper is called Sunniva.")
    visitor.post("/memory/notes", data={"text": f"A note: {TEXTS['prose']}"})
    visitor.new_chat()
    visitor.ask("q0", files=(io.BytesIO(f"A file: {TEXTS['prose']}".encode()), "a.txt"))
    hold_a_chat(visitor, TEXTS["prose"], 2)
    visitor.ask("What is the lighthouse keeper called?")
    whole, stages = stand_in.last.tokens, []

    # Each of the four long texts is about 500 tokens, and a quarter of the context is kept for the answer.
    for short_by in -200, 80, 550, 1050, 1550, 2000:
        server.limit = (whole - short_by) * 4 // 3
        visitor.open().turns[-1].press("Regenerate")
        assert visitor.settled().turns[-1].answer == "Fine."
        stages.append(
            [part for part in ("Sunniva", "q1", "q2", "A file", "A note") if part in stand_in.last.text]
        )

    rest = ["q1", "q2", "A file", "A note"]
    assert stages[:2] == [["Sunniva", *rest], rest]
    # A quote may come back, into the gap that something larger has left.
    assert [[part for part in stage if part in rest] for stage in stages[2:]] == [
        rest[n:] for n in range(1, 5)
    ]
    assert server.overflows == []


@pytest.mark.parametrize("wording", [OPENAI_WORDING, "Context size has been exceeded."])
def test_a_small_overflow_costs_only_the_pairs_that_leave_room_for_the_answer(small, stand_in, wording):
    server = Refusing(stand_in, 32_000, wording)
    visitor = small(recall_tokens=0)
    hold_a_chat(visitor, TEXTS["digits"], 10)
    visitor.ask("last")
    server.limit = stand_in.last.tokens - 16

    visitor.open().turns[-1].press("Regenerate")

    assert visitor.settled().turns[-1].answer == "Fine."
    assert len(server.overflows) == 1
    assert len(window_of(stand_in.last)) == 7


def test_a_stated_limit_is_met_at_the_second_try(ada, small, stand_in):
    hold_a_chat(ada, TEXTS["chinese"], 10)
    server = Refusing(stand_in, 1700, OPENAI_WORDING)

    small(recall_tokens=0).ask("last")

    assert len(server.overflows) == 1
    assert window_of(stand_in.last) == ["q9", "q10"]


@pytest.mark.both_databases
def test_the_marker_is_true_on_a_worker_that_has_not_met_the_server(small, stand_in):
    Ollama(stand_in, 4096)
    visitor = small()
    visitor.post("/memory/notes", data={"text": TEXTS["prose"]})
    hold_a_chat(visitor, TEXTS["chinese"], 8)
    elsewhere = visitor.on(small().app)

    page = elsewhere.open()
    assert "Use the whole chat" not in page.text
    elsewhere.ask("last")

    assert (
        page.html.select_one("#window-marker + .turn .question").text.split()[0]
        == window_of(stand_in.last)[0]
    )


def test_the_marker_follows_the_last_turn_when_not_even_that_fits(small, stand_in):
    LlamaCpp(stand_in, 2048)
    visitor = small(recall_tokens=0)

    page = visitor.ask("7" * 1700).page
    visitor.ask("last")

    assert page.html.select(".turn + #window-marker:last-child")
    [(_, message)] = stand_in.last.messages
    assert "7 […omitted…] 7" in message


def test_a_server_that_is_still_starting_is_asked_again(ada, small, stand_in, monkeypatch):
    monkeypatch.setattr("replies.reply.RETRY_WAITS", (0,))
    monkeypatch.setattr("providers.ProviderCatalogue.warm", lambda _: None)
    monkeypatch.setattr("providers.ProviderCatalogue.choices", lambda self: [self.find(None)])
    hold_a_chat(ada, TEXTS["prose"], 6)
    server = LlamaCpp(stand_in, 2048)
    starting, ready = [Http(503, {"error": {"message": "Loading model"}})], stand_in.routes["/props"]
    stand_in.routes["/props"] = lambda body: starting.pop() if starting else ready(body)

    assert small().ask("last").answer == "Fine."
    assert (starting, server.overflows) == ([], [])


def test_fitting_a_long_chat_to_gemini_counts_only_what_is_new(ada, app, stand_in, monkeypatch):
    ada.chat_url = seed_chat(app, 300, answer="word " * 200)
    ada.post(f"{ada.chat_url}/settings", data={"whole_chat": 1})
    ada.ask("first")
    counted = []
    monkeypatch.setattr("memory.estimate", lambda text: counted.append(text) or tokens.estimate(text))

    ada.ask("second")

    assert len(stand_in.last.messages) == 603
    assert counted == ["second\n\nFine."]


def test_a_long_text_is_estimated_from_all_over_it():
    parts = [text * 100 for text in TEXTS.values()]
    random.Random(1).shuffle(parts)
    whole = sum(tokens.estimate(text).total * 100 for text in TEXTS.values())

    assert tokens.estimate("".join(parts)).total == pytest.approx(whole, rel=0.15)


@pytest.mark.parametrize(
    ("status", "body", "tokens", "limit"),
    [
        (
            400,
            {"message": "request exceeds the available context size", "n_prompt_tokens": 4409, "n_ctx": 2048},
            4409,
            2048,
        ),
        (400, "the input length exceeds the context length", None, None),
        (
            400,
            "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).",
            1200000,
            1048576,
        ),
        (
            400,
            "Maximum context length is 8192 tokens. However, your messages resulted in 8208 tokens.",
            8208,
            8192,
        ),
        (
            400,
            "Maximum context length is 4096 tokens. However, your request has 5000 input tokens.",
            5000,
            4096,
        ),
        (
            400,
            "Maximum context length is 8192 tokens. However, you requested about 9000 tokens.",
            9000,
            8192,
        ),
        (
            400,
            "Trying to keep the first 6547 tokens. It has a context length of only 4096",
            6547,
            4096,
        ),
        (400, "Cannot truncate prompt with n_keep (15028) >= n_ctx (7424)", 15028, 7424),
        (400, "Range of input length should be [1, 30720]", None, 30720),
        (400, "prompt is too long: 208000 tokens > 200000 maximum", 208000, 200000),
        (413, "Request too large on tokens per minute (TPM): Limit 6000, Requested 8000", 8000, 6000),
        (400, "Request payload size exceeds the limit: 20971520 bytes.", None, None),
    ],
)
def test_the_figures_of_a_refusal_for_length_are_read(status, body, tokens, limit):
    error = classify(status, body, {}, ())

    assert (error.fault, error.overflow) == (Fault.TOO_LONG, Overflow(tokens, limit))
