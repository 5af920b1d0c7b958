"""OpenAI's protocol at /v1, through the real client and on both protocols of provider."""

import base64
import json

import openai
import pytest
from pydantic import BaseModel
from sqlalchemy import select

from database import db
from models import Usage
from tests.api.openai_client import GEMINI, OPENAI, Program, assistant, user
from tests.api.tokens import bearer
from tests.stand_in import CUT, Call, Fail, Finish, Http, Thought, small_servers
from tests.stand_in.server import gemini_model
from tests.stand_in.tool_rules import signature_of

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
CITY = {"type": "object", "properties": {"city": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": name, "parameters": CITY}} for name in ("weather", "time")]

both_protocols = pytest.mark.parametrize("model", [GEMINI, OPENAI])


@pytest.fixture
def app(start_app, stand_in):
    return start_app(OPENAI_BASE_URL=f"{stand_in.url}/v1")


@pytest.fixture
def program(ada):
    return Program(ada)


def image(url):
    return user([{"type": "text", "text": "What is it?"}, {"type": "image_url", "image_url": {"url": url}}])


def data_url(content, media_type="image/png"):
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def result(call_id, text):
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def calling(call_id, name="weather"):
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": "{}"}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def refusal(program, *messages, **options):
    with pytest.raises(openai.APIStatusError) as caught:
        program.complete(*(messages or ["hello"]), **options)
    return caught.value


def test_models_are_listed_and_no_other_answers_in_the_place_of_one(program, stand_in):
    ids = [model.id for model in program.client.models.list()]

    assert ids == [GEMINI, "gemini:gemini-pro-latest", "openai:qwen3:8b", OPENAI]
    assert program.client.models.retrieve("openai:qwen3:8b").owned_by == "openai"
    assert program.complete("hello", model="gemini-pro-latest").model == "gemini:gemini-pro-latest"
    for unknown in ("gpt-9", "gemini:../x", "gemini:gemini-3-pro-image", "elsewhere:llama3.2"):
        error = refusal(program, model=unknown)
        assert (error.status_code, error.code) == (404, "model_not_found")
    assert len(stand_in.requests) == 1


@both_protocols
def test_an_answer_comes_whole_or_streamed_with_its_usage(app, program, stand_in, model):
    stand_in.default = lambda _: [Thought("Hmm."), "你好", ", Ada"]
    messages = [
        {"role": "system", "content": "Be brief."},
        assistant("Hi!"),
        "one",
        "two",
        assistant("2"),
        "3",
    ]

    whole = program.complete(*messages, model=model)
    *chunks, last = program.complete(
        *messages, model=model, stream=True, stream_options={"include_usage": True}
    )
    plain = list(program.complete("hello", model=model, stream=True))

    message = whole.choices[0].message
    assert (message.content, message.reasoning_content) == ("你好, Ada", "Hmm.")
    assert [chunk.choices[0].delta.content for chunk in chunks] == ["", None, "你好", ", Ada", None]
    assert whole.choices[0].finish_reason == chunks[-1].choices[0].finish_reason == "stop"
    assert (last.choices, last.usage) == ([], whole.usage)
    assert whole.usage.total_tokens == whole.usage.prompt_tokens + 3
    assert all(chunk.choices and not chunk.usage for chunk in plain)
    assert "Be brief." in stand_in.requests[0].system
    assert [text for _, text in stand_in.requests[0].messages][1:] == ["Hi!", "one\n\ntwo", "2", "3"]
    with app.app_context():
        assert db.session.execute(select(Usage.messages, Usage.tokens_out)).all() == [(3, 9)]


def test_options_reach_each_protocol_in_its_own_words(program, stand_in):
    class Answer(BaseModel):
        city: str

    options = {"temperature": 0, "top_p": 0.5, "seed": 7, "presence_penalty": 1, "frequency_penalty": -1}
    stand_in.default = lambda _: ['{"city": "Oslo"}']

    for model in GEMINI, OPENAI:
        parsed = program.client.chat.completions.parse(
            model=model,
            messages=[user("Where?")],
            response_format=Answer,
            max_completion_tokens=50,
            stop="END",
            reasoning_effort="low",
            **options,
        )
        assert parsed.choices[0].message.parsed == Answer(city="Oslo")
    program.complete("JSON, please", model=OPENAI, response_format={"type": "json_object"})

    gemini, other, any_json = (request.body for request in stand_in.requests)
    config = gemini["generationConfig"]
    assert config.pop("responseJsonSchema") == other["response_format"]["json_schema"]["schema"]
    assert "LOW" in config.pop("thinkingConfig").values()
    assert config == {
        "temperature": 0,
        "topP": 0.5,
        "seed": 7,
        "presencePenalty": 1,
        "frequencyPenalty": -1,
        "maxOutputTokens": 50,
        "stopSequences": ["END"],
        "responseMimeType": "application/json",
    }
    assert other.items() >= (options | {"max_tokens": 50, "stop": ["END"], "reasoning_effort": "low"}).items()
    assert any_json["response_format"] == {"type": "json_object"}
    assert not any(request.tools for request in stand_in.requests)


def test_efforts_that_the_chat_page_lacks_are_left_to_the_model(program, stand_in):
    older = "gemini-2.5-flash"
    stand_in.gemini_models.append(gemini_model(older, "Older"))

    def sent(model, effort):
        program.complete("hello", model=model, reasoning_effort=effort)
        return stand_in.last.body

    for effort in "none", "minimal", "xhigh", "max":
        assert sent(OPENAI, effort)["reasoning_effort"] == effort
    for model, effort, config in [
        (GEMINI, "none", {"thinking_budget": 0}),
        (GEMINI, "minimal", {"include_thoughts": True, "thinking_level": "MINIMAL"}),
        (GEMINI, "xhigh", {"include_thoughts": True, "thinking_level": "XHIGH"}),
        (older, "minimal", {"include_thoughts": True, "thinking_budget": 512}),
    ]:
        assert sent(model, effort)["generationConfig"]["thinkingConfig"] == config

    stand_in.will(Http(400, {"error": {"code": 400, "message": "This model only works in thinking mode."}}))
    for model, effort in (GEMINI, "none"), (older, "xhigh"):
        error = refusal(program, model=model, reasoning_effort=effort)
        assert (error.status_code, error.param) == (400, "reasoning_effort")


def test_ollama_cuts_no_request_whatever_its_effort(program, stand_in):
    small_servers.Ollama(stand_in, 4096, count=lambda *_: 5000)

    for effort in "none", "minimal", "low":
        error = refusal(program, "word " * 1500, model=OPENAI, reasoning_effort=effort)
        assert error.code == "context_length_exceeded"
    assert stand_in.requests == []


def test_a_client_of_the_responses_api_is_told_what_to_change(program):
    with pytest.raises(openai.NotFoundError, match="set it to Chat Completions"):
        program.client.responses.create(model=GEMINI, input="hello")


def test_the_account_page_names_a_model_that_programs_can_use(ada, program):
    named = ada.open("/account").html.select_one("#tokens input[aria-label=Model]")["value"]

    assert program.complete("hello", model=named).model == named == GEMINI


def test_what_cannot_be_honoured_or_is_wrong_is_refused_by_name(program, stand_in):
    audio = user([{"type": "input_audio", "input_audio": {"data": "", "format": "wav"}}])
    choice = {"type": "function", "function": {"name": "other"}}
    cases = [
        *(({name: value}, name) for name, value in [("n", 2), ("logprobs", True), ("logit_bias", {"1": 1})]),
        *(({name: value}, name) for name, value in [("top_k", 4), ("store", True), ("stop", [1])]),
        ({"functions": []}, "functions"),
        ({"temperature": 3}, "temperature"),
        ({"max_tokens": "5"}, "max_tokens"),
        ({"max_tokens": 5, "max_completion_tokens": 6}, "max_tokens"),
        ({"reasoning_effort": "some"}, "reasoning_effort"),
        ({"reasoning_effort": "max", "model": GEMINI}, "reasoning_effort"),
        ({"stream_options": {"chunk_size": 1}}, "stream_options.chunk_size"),
        ({"response_format": {"type": "json_schema"}}, "response_format.json_schema"),
        ({"tools": [{"type": "custom"}]}, "tools[0].type"),
        ({"tools": [{"type": "function", "function": {"name": "a b"}}]}, "tools[0].function.name"),
        ({"tools": TOOLS * 2}, "tools"),
        ({"tools": TOOLS, "tool_choice": choice}, "tool_choice"),
        ({"tool_choice": "required"}, "tool_choice"),
        ({"messages": []}, "messages"),
        ({"messages": [{"role": "user"}]}, "messages[0].content"),
        ({"messages": [{"role": "function", "content": "x"}]}, "messages[0]"),
        ({"messages": [audio]}, "messages[0].content[0]"),
        ({"messages": [user([{"type": "image_url", "image_url": "x"}])]}, "messages[0].content[0].image_url"),
        ({"messages": [user("a"), calling("c")]}, "messages[1].tool_calls"),
        ({"messages": [user("a"), result("c", "x")]}, "messages[1].tool_call_id"),
        *(
            ({"messages": [image(url)]}, "messages[0].content[1].image_url.url")
            for url in (f"{stand_in.url}/a.png", "data:image/png;base64,é", data_url(b"text"), data_url(b""))
        ),
    ]

    for fields, param in cases:
        error = refusal(program, extra_body=fields)
        name = error.param.partition("[")[0] if param == "stop" else error.param
        assert (error.status_code, error.type, name) == (400, "invalid_request_error", param)
        assert param in error.message
    assert stand_in.requests == []

    neutral = {"n": 1, "logprobs": False, "audio": None, "store": False, "user": "ada", "presence_penalty": 0}
    assert program.complete("hello", extra_body=neutral).choices[0].message.content == "Answer to: hello"


@both_protocols
def test_an_image_in_the_history_reaches_the_model_as_what_it_is(program, stand_in, model):
    program.complete(image(data_url(PNG, "image/jpeg")), assistant("A dot."), "Sure?", model=model)

    assert [(media_type, content[:8]) for media_type, content in stand_in.last.files] == [
        ("image/png", PNG[:8])
    ]


@both_protocols
@pytest.mark.parametrize("stream", [False, True])
def test_the_clients_own_tools_are_called_and_answered(program, stand_in, model, stream):
    long = {"city": "x" * 150_000}
    stand_in.will("Looking.", Call("weather", {"city": "北京"}), Call("time", long))
    asked = {"model": model, "messages": [user("Weather?")], "tools": TOOLS}

    if stream:
        with program.client.chat.completions.stream(**asked) as events:
            choice = events.get_final_completion().choices[0]
    else:
        choice = program.client.chat.completions.create(**asked).choices[0]
    first, second = choice.message.tool_calls
    results = result(second.id, ""), result(first.id, "Sunny")
    program.complete("Weather?", choice.message, *results, model=model, tools=TOOLS)

    assert (choice.finish_reason, choice.message.content) == ("tool_calls", "Looking.")
    assert [json.loads(call.function.arguments) for call in (first, second)] == [{"city": "北京"}, long]
    assert stand_in.last.tools == ["weather", "time"]
    assert [(each.name, each.text) for each in stand_in.last.results] == [
        ("weather", "Sunny"),
        ("time", "(no output)"),
    ]
    if model == GEMINI:
        assert stand_in.last.signatures == [signature_of("gemini-flash-latest").replace("/", "_")]


def test_a_client_may_drop_or_spoil_signatures_and_reuse_ids(program, stand_in):
    spoilt = calling("call_0", "time")
    spoilt["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": "bm9uc2Vuc2U="}}
    history = ["Weather?", calling("call_0"), result("call_0", "Sunny"), spoilt, result("call_0", "Noon")]

    for model in OPENAI, GEMINI:
        assert (
            program.complete(*history, model=model, tools=TOOLS).choices[0].message.content.endswith("Noon")
        )

    assert stand_in.last.signatures == ["skip_thought_signature_validator"] * 2


def test_tool_choice_reaches_each_protocol(program, stand_in):
    named = {"type": "function", "function": {"name": "time"}}
    modes = [
        ("auto", None, None),
        ("none", {"mode": "NONE"}, "none"),
        ("required", {"mode": "ANY", "allowedFunctionNames": ["weather", "time"]}, "required"),
        (named, {"mode": "ANY", "allowedFunctionNames": ["time"]}, named),
    ]
    for choice, of_gemini, of_others in modes:
        program.complete("hello", tools=TOOLS, tool_choice=choice)
        assert stand_in.last.body.get("toolConfig", {}).get("functionCallingConfig") == of_gemini
        program.complete("hello", model=OPENAI, tools=TOOLS, tool_choice=choice)
        assert stand_in.last.body.get("tool_choice") == of_others

    stand_in.will(Call("weather"), Call("time"))
    message = program.complete("hello", tools=TOOLS, parallel_tool_calls=False).choices[0].message
    assert (message.content, [call.function.name for call in message.tool_calls]) == (None, ["weather"])


def test_what_the_service_refuses_is_never_quietly_dropped(program, stand_in):
    stand_in.without_tools.add("llama3.2")
    # This teaches us to leave our own tools out.
    program.complete("hello", model=OPENAI)
    stand_in.will(Http(400, {"error": {"code": 400, "message": "Penalty is not enabled for this model"}}))

    assert refusal(program, model=OPENAI, tools=TOOLS).param == "tools"
    assert refusal(program, temperature=1, frequency_penalty=1).param == "frequency_penalty"


def test_the_trial_model_refuses_what_it_cannot_do(start_app, ada):
    program = Program(ada.on(start_app(GEMINI_API_KEY=None)))
    [trial] = program.client.models.list()

    assert refusal(program, model=trial.id, temperature=0).param == "temperature"
    assert refusal(program, model=trial.id, tools=TOOLS).param == "tools"
    assert refusal(program, model="gpt-9").status_code == 404


@both_protocols
def test_a_services_failures_become_statuses_and_finish_reasons(program, stand_in, model):
    failures = [
        ("minute_quota", 429, "rate_limit_exceeded"),
        ("overloaded", 503, "overloaded"),
        ("bad_key", 502, "bad_key"),
        ("blocked", 400, "content_filter"),
        ("too_long", 400, "context_length_exceeded"),
        ("rejected", 400, "rejected"),
    ]
    for kind, status, code in failures:
        stand_in.default = lambda _, kind=kind: [Fail(kind, retry_after=7)]
        error = refusal(program, model=model, stream=True)
        assert (error.status_code, error.code) == (status, code)
        assert "key-for-the-stand-in" not in error.message
        assert status != 429 or error.response.headers["Retry-After"] == "7"

    for reason, finish_reason in ("MAX_TOKENS", "length"), ("SAFETY", "content_filter"):
        stand_in.will("Half", Finish(reason))
        [choice] = program.complete("hello", model=model).choices
        assert (choice.message.content, choice.finish_reason) == ("Half", finish_reason)

    stand_in.will("Half", CUT)
    with pytest.raises(openai.APIError, match="was cut"):
        list(program.complete("hello", model=model, stream=True))


def test_errors_outside_a_completion_have_the_same_shape(app, program, monkeypatch):
    client, headers = app.test_client(), bearer(program.token)
    monkeypatch.setattr("api.v1.model_ids.listed", lambda: 1 / 0)
    monkeypatch.setattr("api.v1.routes.REQUEST_BYTES", 1000)
    bodies = [b"", b"[]", b"{", b'{"messages": NaN}', b'{"model": "\\ud800"}', b"[" * 900]

    responses = [
        client.post("/v1/embeddings", headers=headers),
        client.get("/v1/chat/completions", headers=headers),
        client.post("/v1/chat/completions", headers=headers, data="x" * 1001),
        client.get("/v1/models", headers=headers),
        *(client.post("/v1/chat/completions", headers=headers, data=body) for body in bodies),
    ]

    assert [response.status_code for response in responses] == [404, 405, 413, 500, *[400] * len(bodies)]
    assert all(each.json["error"].keys() == {"message", "type", "param", "code"} for each in responses)


def test_a_body_of_countless_values_is_refused_unread_and_text_is_not_counted(program, monkeypatch):
    monkeypatch.setattr("api.v1.schema.MOST_VALUES", 50)

    assert refusal(program, user([{"type": "text", "text": "a"}] * 20)).status_code == 413
    assert program.complete('\\", [{' * 100).choices


def test_a_desktop_client_and_plain_curl_are_let_in(app, program):
    headers = bearer(program.token) | {"Origin": "app://editor", "Sec-Fetch-Site": "cross-site"}
    form = {
        "data": json.dumps({"messages": [user("hi")]}).encode("utf-8-sig"),
        "content_type": "application/x-www-form-urlencoded",
    }

    response = app.test_client().post("/v1/chat/completions", headers=headers, **form)

    assert (response.json["model"], response.headers.get("Set-Cookie")) == (GEMINI, None)


def test_the_page_and_the_api_share_the_users_limit(start_app, ada, bo):
    limited = start_app(messages_per_minute=2)
    hers, his = Program(ada := ada.on(limited)), Program(bo.on(limited))
    ada.ask("one")
    hers.complete("two")

    error = refusal(hers)

    assert (error.status_code, error.type) == (429, "rate_limit_error")
    assert int(error.response.headers["Retry-After"]) > 0
    assert ada.send("three").status_code == 429
    assert his.complete("one").choices
