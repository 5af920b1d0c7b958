"""The model calls tools, hears their results, and answers."""

from tests.scripted_tools import steps_in
from tests.stand_in import Call


def look(query, name="look", **more):
    return Call(name, {"query": query}, **more)


def test_a_result_reaches_the_model_and_the_step_shows_beside_the_answer(ada, stand_in, add_tool):
    add_tool("look")
    stand_in.will("Let me look.", look("rates <b>today</b>"))
    stand_in.will("It is 7.1.")

    turn = ada.ask("What is the rate?")

    assert (turn.status, turn.question) == ("done", "What is the rate?")
    assert [line.text for line in turn.element.select(".answer p")] == ["Let me look.", "It is 7.1."]
    assert steps_in(turn) == ["Used a tool rates <b>today</b>"]
    assert not turn.element.select(".answer .step, .step details[open]")
    assert "<tool_result>\nFound rates <b>today</b>.\n</tool_result>" in stand_in.last.results[0].text
    assert stand_in.last.signatures[0] != "skip_thought_signature_validator"
