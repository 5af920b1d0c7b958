import httpx2
import pytest

from tests.providers.asking import KEY, ask
from tests.stand_in import Fail
from tests.stand_in.tool_rules import signature_of


def post(stand_in, kind, model, history, **options):
    """Past our providers, which would put the history right."""
    if kind == "gemini":
        path, body = f"/v1beta/models/{model}:generateContent", {"contents": history}
    else:
        path, body = "/v1/chat/completions", {"model": model, "messages": history}
    return httpx2.post(stand_in.url + path, json=body | options, trust_env=False, verify=False)


def said(kind, role, text):
    if kind == "gemini":
        return {"role": role, "parts": [{"text": text}]}
    return {"role": role.replace("model", "assistant"), "content": text}


@pytest.mark.parametrize(
    ("history", "flaw"),
    [
        ([("model", "a"), ("user", "b")], "starts with model"),
        ([("user", "a"), ("user", "b")], "fails to alternate"),
        ([("user", "a"), ("model", ""), ("user", "b")], "has an empty turn"),
        ([("user", "a"), ("model", "b")], "ends on model"),
    ],
)
def test_an_invalid_history_is_refused_and_recorded(kind, stand_in, history, flaw):
    response = post(stand_in, kind, "any", [said(kind, *turn) for turn in history])

    assert (response.status_code, stand_in.invalid) == (400, [flaw])


def calling(*ids, signature=signature_of("gemini-4")):  # noqa: B008
    parts = [{"functionCall": {"id": each, "name": "look", "args": {}}} for each in ids]
    parts[0] |= {"thoughtSignature": signature} if signature else {}
    return {"role": "model", "parts": parts}


def responding(*ids, name="look"):
    responses = [{"id": each, "name": name, "response": {"output": "Seen"}} for each in ids]
    return {"role": "user", "parts": [{"functionResponse": each} for each in responses]}


@pytest.mark.parametrize(
    ("steps", "flaw"),
    [
        ([calling("a", "b"), responding("a", "b")], None),
        ([calling("a", signature="skip_thought_signature_validator"), responding("a")], None),
        (
            [
                calling("a", signature=None),
                responding("a"),
                said("gemini", "model", "So"),
                said("gemini", "user", "?"),
            ],
            None,
        ),
        ([calling("a", "b"), responding("a")], "number of function response parts"),
        ([calling("a"), said("gemini", "user", "Go on")], "number of function response parts"),
        ([said("gemini", "model", "Hm"), responding("a")], "immediately after a function call"),
        (
            [calling("a"), responding("a"), calling("b", signature=None), responding("b")],
            "missing a thought_",
        ),
        ([calling("a", signature=signature_of("gemini-3")), responding("a")], "Corrupted"),
    ],
)
def test_geminis_rules_for_calls_are_enforced(stand_in, steps, flaw):
    response = post(stand_in, "gemini", "gemini-4", [said("gemini", "user", "Look"), *steps])

    assert (response.status_code, len(stand_in.invalid)) == ((400, 1) if flaw else (200, 0))
    assert (flaw or "Answer to") in response.text


@pytest.mark.parametrize(
    "wrong", [responding("b", "a"), responding("a", "c"), responding("a", "b", name="x")]
)
def test_gemini_answers_a_response_with_the_wrong_id_or_name_with_nothing(stand_in, wrong):
    response = post(
        stand_in, "gemini", "gemini-4", [said("gemini", "user", "Look"), calling("a", "b"), wrong]
    )

    (candidate,) = response.json()["candidates"]
    assert (candidate["content"]["parts"], candidate["finishReason"]) == ([{"text": ""}], "STOP")
    assert len(stand_in.invalid) == 1


def assistant(*ids, name="look", arguments="{}", **fields):
    calls = [{"id": each, "function": {"name": name, "arguments": arguments}} for each in ids]
    return {"role": "assistant", "tool_calls": calls, **fields}


def tool(call_id):
    return {"role": "tool", "tool_call_id": call_id, "content": "Seen"}


@pytest.mark.parametrize(
    ("model", "steps", "flaw"),
    [
        ("gpt", [assistant("a", "b"), tool("b"), tool("a")], None),
        ("gpt", [assistant("a", "b"), tool("a")], "must be followed by tool messages"),
        ("gpt", [assistant("a"), tool("b")], "must be a response"),
        ("gpt", [assistant("a"), tool("a"), assistant("a"), tool("a")], "an id of its own"),
        ("gpt", [assistant("a", arguments='{"q": '), tool("a")], "invalid tool call arguments"),
        ("gpt", [assistant("a", name="look up"), tool("a")], "Invalid function name"),
        ("deepseek-v4", [assistant("a", reasoning_content="Hm"), tool("a")], None),
        ("deepseek-v4", [assistant("a"), tool("a")], "must be passed back"),
        ("gemini-4", [assistant("a"), tool("a")], "missing a thought_signature"),
        ("anthropic/claude", [assistant("a", reasoning_details=[{"text": "Hm"}]), tool("a")], "Invalid `sig"),
    ],
)
def test_the_rules_for_calls_in_openais_format_are_enforced(stand_in, model, steps, flaw):
    history = [said("openai", "user", "Look"), *steps]

    response = post(stand_in, "openai", model, history, tools=[{"function": {"name": "look"}}])

    assert (response.status_code, len(stand_in.invalid)) == ((400, 1) if flaw else (200, 0))
    assert (flaw or "Answer to") in response.text


def test_scripts_are_played_in_order_and_a_whole_reply_is_no_hang_up(provider, stand_in):
    stand_in.will("One")
    stand_in.will("Two")

    assert [ask(provider).text for _ in range(3)] == ["One", "Two", "Answer to: Hello"]
    assert not any(received.hung_up.is_set() for received in stand_in.requests)


def test_geminis_sdk_gets_a_whole_answer_and_a_refusal_that_repeats_the_key(stand_in):
    from google.genai import Client, errors

    stand_in.will("One ", "two")
    stand_in.will(Fail("bad_key"))
    options = {"base_url": stand_in.url, "api_version": "v1beta"}
    with Client(vertexai=False, api_key=KEY, http_options=options) as client:
        assert client.models.generate_content(model="any", contents="Hello").text == "One two"
        with pytest.raises(errors.ClientError, match=KEY):
            client.models.generate_content(model="any", contents="Hello")


def test_openais_sdk_gets_a_whole_answer_and_a_refusal_that_repeats_the_key(stand_in):
    from openai import AuthenticationError, OpenAI

    stand_in.will("One ", "two")
    stand_in.will(Fail("bad_key"))
    question = {"model": "any", "messages": [{"role": "user", "content": "Hello"}]}
    with OpenAI(api_key=KEY, base_url=f"{stand_in.url}/v1") as client:
        assert client.chat.completions.create(**question).choices[0].message.content == "One two"
        with pytest.raises(AuthenticationError, match=KEY):
            client.chat.completions.create(**question)
