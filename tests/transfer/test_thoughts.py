"""An answer's thoughts in imports and exports."""

import json

import pytest

from parts import Text, Thought
from tests import stand_in as steps
from tests.chat.test_answer_parts import stored_parts


def json_export(visitor):
    link = visitor.open().html.select_one("a:-soup-contains('Export as JSON')")
    return json.loads(visitor.get(link["href"]).data)


@pytest.mark.both_databases
def test_parts_come_back_in_order_and_without_signatures(ada, bo, bring, stand_in):
    stand_in.will(steps.Thought("嗯 🤔"), "Tro", steps.Thought("Then"), "msø")
    bo.ask("Where?")

    export = json_export(bo)
    bring(export)

    assert "signature" not in json.dumps(export)
    assert stored_parts(ada) == [
        (Thought, "嗯 🤔", False),
        (Text, "Tro", False),
        (Thought, "Then", False),
        (Text, "msø", False),
    ]
    assert json_export(ada)["turns"] == export["turns"]


def test_a_signature_in_a_file_is_never_sent_to_a_model(ada, bo, bring, stand_in):
    stand_in.will(steps.Thought("First"), "Half", steps.Finish("MAX_TOKENS"))
    bo.ask("Go")
    export = json_export(bo)
    for part in export["turns"][0]["parts"]:
        part["signature"] = {"value": "c2lnbmVk", "model": stand_in.last.model, "prompt_hash": "0"}
    bring(export)
    assert not any(signed for *_, signed in stored_parts(ada))

    ada.open().turns[0].press("Continue")
    ada.settled()

    assert stand_in.last.messages[1] == ("model", "Half")
    assert stand_in.last.signatures == []


def test_odd_parts_cannot_change_the_answer(ada, bo, bring, monkeypatch):
    monkeypatch.setattr("transfer.answer_parts.REASONING_CHARACTERS", 5)
    answer = bo.ask("Go").answer
    export = json_export(bo)
    export["turns"][0]["parts"] = [
        {"kind": "file", "path": "notes.txt"},
        {"kind": "thought", "text": "far too long"},
        {"kind": "text", "length": 9999, "text": "something else"},
        {"kind": "text", "length": 1},
    ]

    bring(export)

    assert stored_parts(ada) == [(Thought, "far t", False), (Text, answer, False)]


def test_an_answer_that_went_on_since_the_last_import_brings_its_new_thoughts(ada, bo, bring, stand_in):
    stand_in.will(steps.Thought("First"), "Half", steps.Finish("MAX_TOKENS"))
    stand_in.will(steps.Thought("Then"), " more")
    turn = bo.ask("Go")
    bring(json_export(bo))
    turn.press("Continue")
    bo.settled()

    bring(json_export(bo))

    assert ada.open().html.select_one(".thoughts div").text.split() == ["First", "Then"]
