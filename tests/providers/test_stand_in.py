import pytest

from providers.base import Fault, Message
from tests.providers.asking import KEY, ask
from tests.stand_in import Fail


@pytest.mark.parametrize(
    ("history", "flaw"),
    [
        ([("model", "a"), ("user", "b")], "starts with model"),
        ([("user", "a"), ("user", "b")], "fails to alternate"),
        ([("user", "a"), ("model", ""), ("user", "b")], "has an empty turn"),
        ([("user", "a"), ("model", "b")], "ends on model"),
    ],
)
def test_an_invalid_history_is_refused_and_recorded(provider, stand_in, history, flaw):
    outcome = ask(provider, *(Message.of(*turn) for turn in history))

    assert (outcome.fault, stand_in.invalid) == (Fault.REJECTED, [flaw])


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
