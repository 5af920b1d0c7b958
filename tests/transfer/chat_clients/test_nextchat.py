"""NextChat's backups."""

import json

import pytest

from tests.transfer.chat_clients.samples import KEY, NOON, PNG, PNG_URL, ms


def nextchat(*messages, **more):
    mask = {"context": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Example"}]}
    rows = [{"id": f"m{place}"} | message for place, message in enumerate(messages)]
    session = {"id": "s", "topic": "Tea", "memoryPrompt": "", "messages": rows, "mask": mask} | more
    return {"chat-next-web-store": {"sessions": [session]}, "access-control": {"openaiApiKey": KEY}}


def test_nextchat_keeps_images_and_drops_errors(bring, stored, answer):
    asked = [{"type": "text", "text": "Which?"}, {"type": "image_url", "image_url": {"url": PNG_URL}}]

    def failure(**error):
        return f"\n\n```json\n{json.dumps(error, indent=2)}\n```"

    report = bring(
        nextchat(
            {"role": "user", "content": asked},
            {"role": "assistant", "content": "<think>Hm</think>\nGreen.", "model": "qwq"},
            {"role": "user", "content": "Why?"},
            {"role": "assistant", "content": "It is" + failure(error=True, message=KEY), "isError": True},
            {"role": "user", "content": "Well?"},
            {"role": "assistant", "content": failure(error={"message": f"Incorrect API key: {KEY}"})},
        )
    )

    assert (report.apps, report.skipped) == (["NextChat"], {"hidden": 2})
    assert stored() == {"Tea": [("Which?", "Green."), ("Why?", "It is"), ("Well?", "")]}
    assert answer("Green.") >= {"model": "qwq", "thought": "Hm", "instructions": "Be brief."}.items()
    assert dict(answer("Green."))["files"] == [("image", False, PNG)]
    assert answer("It is") >= {"status": "stopped"}.items()


def test_a_nextchat_answer_that_shows_an_error_as_an_example_is_kept(bring, stored):
    example = 'Like this:\n\n```json\n{\n  "error": {\n    "code": 404\n  }\n}\n```'

    bring(nextchat({"role": "user", "content": "How?"}, {"role": "assistant", "content": example}))

    assert stored() == {"Tea": [("How?", example)]}


@pytest.mark.parametrize(
    "date",
    [
        "3/4/2025, 4:00:00\u202fAM",
        "04/03/2025, 12:00:00",
        "4/3/2025, 5:30:00 PM",
        "2025/3/4 下午8:00:00",
        "4.3.2025, 13:00:00",
    ],
)
def test_nextchats_local_dates_are_read_in_the_browsers_zone_and_order(bring, answer, date):
    said = [{"role": "user", "content": "Which?"}, {"role": "assistant", "content": "Green."}]

    bring(nextchat(*(message | {"date": date} for message in said), lastUpdate=ms() + 400))

    assert answer("Green.") >= {"time": NOON}.items()


def test_nextchats_export_of_one_chat_is_told_from_other_lists_of_messages(bring, stored):
    said = [{"role": "user", "content": "几度？"}, {"role": "assistant", "content": "八十"}]

    bring({"messages": [{"role": "system", "content": "你是一个助手 泡茶"}, *said]})

    assert stored() == {"泡茶": [("几度？", "八十")]}
    assert bring({"messages": [{"role": "system", "content": "Training data"}, *said]}).problems
