"""What `forgetmenot check` says of a model's tools, files and thinking."""

from contextlib import closing

import pytest

from providers.abilities import AbilityCheck, MissingAbility
from providers.configuration import ProviderConfig
from tests.providers.asking import KEY, error
from tests.stand_in import Call, Fail, Thought


def capable(received):
    if received.results:
        return [f"It is {received.results[0].text}."]
    if received.tools:
        return [Call("look_up_locker", {"owner": "Ada"})]
    return ["Blue."] if received.files else [Thought("31 × 37"), "No."]


@pytest.fixture
def check(kind, stand_in):
    url = stand_in.url + ("/v1" if kind == "openai" else "")
    with closing(AbilityCheck(ProviderConfig(kind, kind, url, KEY, 32_000), "gemini-4", 30)) as check:
        yield check


def test_a_capable_model_passes_in_four_requests(check, stand_in):
    stand_in.default = capable

    assert {name: run() for name, run in check.all().items()} == {
        "tools": "it called a tool and used the result",
        "files": "it read an image",
        "thinking": "it takes a thinking level, and showed its thoughts",
    }
    assert (len(stand_in.requests), stand_in.invalid) == (4, [])


@pytest.mark.parametrize(
    ("ability", "replies", "verdict"),
    [
        ("tools", [error(400, "It does not support tools")], "refuses tools.*It said: It does not support"),
        ("tools", ["1234"], "did not call one"),
        ("tools", [Call("look_up_locker"), "1234"], "did not use it"),
        ("tools", [Call("look_up_locker"), error(400, "Bad signature")], "refused the result.*Bad signature"),
        ("files", [error(400, "It does not support image input")], "cannot read images"),
        ("files", ["I see nothing."], "did not say what the image showed"),
        ("thinking", [error(400, "It does not support thinking")], "takes no thinking level"),
        ("thinking", [Fail("daily_quota")], r"failed \(daily_quota\)"),
    ],
)
def test_what_a_model_lacks_is_said(check, stand_in, ability, replies, verdict):
    for reply in replies:
        stand_in.will(reply)

    with pytest.raises(MissingAbility, match=verdict) as lacking:
        check.all()[ability]()
    assert KEY not in str(lacking.value)
