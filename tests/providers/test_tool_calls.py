"""Function calling, through both SDKs."""

import json
import re
from dataclasses import replace

import pytest

from parts import Code, CodeOutput, Text, Thought, ToolCall, ToolResult
from providers.base import Cancellation, Fault, Message, ToolDeclaration
from providers.gemini import MANY_MESSAGES
from tests import stand_in as scripted
from tests.providers.asking import ask, error, event
from tests.stand_in import CUT, Call, Finish, RunCode
from tests.stand_in.tool_rules import signature_of

SCHEMA = {"type": "object", "properties": {"city_name": {"type": "string"}}, "additionalProperties": False}
TOOLS = (ToolDeclaration("weather", "Today's weather.", SCHEMA),)
QUESTION = Message.of("user", "Is it raining?")
MODEL = "gemini-4-hydrogen"
DUMMY = "skip_thought_signature_validator"


@pytest.fixture(autouse=True)
def _no_history_is_invalid(stand_in):
    yield
    assert stand_in.invalid == []


def calls_in(outcome):
    return [part for part in outcome.events if isinstance(part, ToolCall)]


def answered(outcome, text="Rain"):
    """The parts of a reply, with a result for each of its calls, in the opposite order."""
    said = [
        part for part in outcome.events if isinstance(part, Text | Thought | ToolCall | Code | CodeOutput)
    ]
    return (*said, *(ToolResult(call.id, call.name, text) for call in reversed(calls_in(outcome))))


def go_on(provider, *parts, **options):
    answer = [Message("model", parts)] if parts else []
    return ask(provider, QUESTION, *answer, **{"tools": TOOLS} | options)


def delta(**fields):
    return event({"choices": [{"delta": fields}]})


def fragment(name=None, arguments=None, **fields):
    return delta(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


def signatures(received):
    """Those on calls, in either format."""
    calls = [call for message in received.body.get("messages", []) for call in message.get("tool_calls", [])]
    extras = [
        call["extra_content"]["google"]["thought_signature"] for call in calls if "extra_content" in call
    ]
    return [each if each == DUMMY else each.replace("_", "/") for each in received.signatures + extras]


def test_parallel_calls_go_back_in_one_turn_with_their_results_in_order(provider, stand_in):
    arguments = {"city_name": "特罗姆瑟", "some_days": [1, None], "unit": None}
    stand_in.will("Looking.", Call("weather", arguments, id="a"), Call("weather", {}, id="b"))
    first = go_on(provider)
    results = (ToolResult("b", "weather", "Which city?", is_error=True), ToolResult("a", "weather", "Rain"))

    second = go_on(provider, Text(first.text), *calls_in(first), *results)

    assert (first.text, first.fault, second.fault) == ("Looking.", None, None)
    assert json.dumps(SCHEMA) in json.dumps(stand_in.last.body["tools"])
    assert stand_in.last.calls == [Call("weather", arguments, "a"), Call("weather", {}, "b")]
    assert stand_in.last.results == [("weather", "Rain", False), ("weather", "Which city?", True)]
    assert signatures(stand_in.last) == [signature_of(MODEL)]


def test_a_request_without_tools_says_nothing_of_them(provider, stand_in):
    ask(provider, may_call=False)

    assert not [name for name in stand_in.last.body if "tool" in name]


def test_at_the_limit_the_tools_stay_declared_but_may_not_be_called(provider, stand_in):
    go_on(provider)
    go_on(provider, may_call=False)

    assert [(each.tools, each.may_call) for each in stand_in.requests] == [
        (["weather"], True),
        (["weather"], False),
    ]


@pytest.mark.parametrize("call_id", [None, "", "call_0"])
def test_missing_and_repeated_ids_are_made_unique_through_the_whole_answer(provider, stand_in, call_id):
    stand_in.default = lambda _: [Call("weather", {"day": day}, id=call_id) for day in (1, 2)]
    parts = answered(go_on(provider))
    parts += answered(go_on(provider, *parts), "Sun")

    go_on(provider, *parts)

    assert len({part.id for part in parts if isinstance(part, ToolCall)} - {"", None}) == 4
    assert [result.text for result in stand_in.last.results] == ["Rain", "Rain", "Sun", "Sun"]
    assert signatures(stand_in.last) == [signature_of(MODEL)] * 2


def test_gemini_is_not_sent_an_id_that_it_did_not_give(gemini, stand_in):
    stand_in.will(Call("weather", id=None))

    go_on(gemini, *answered(go_on(gemini)))

    assert stand_in.last.calls == [Call("weather", {}, None)]


@pytest.mark.parametrize(
    "fragments",
    [
        pytest.param(
            [
                fragment("weather", "", index=0, id="a"),
                fragment("weather", '{"n"', index=1, id="b"),
                fragment(arguments='{"n": 1', index=0),
                fragment(arguments=": 2}", index=1),
                fragment(arguments="}", index=0),
            ],
            id="interleaved",
        ),
        pytest.param([fragment("weather", '{"n": 1}'), fragment("weather", '{"n": 2}')], id="no index or id"),
        pytest.param(
            [fragment("weather", {"n": 1}, index=0, id="a"), fragment("weather", {"n": 2}, index=0, id="b")],
            id="one index, and objects",
        ),
        pytest.param(
            [
                fragment("weather", piece, index=place, id=str(place))
                for place in (1, 2)
                for piece in ('{"n":', f"{place}}}", "")
            ],
            id="name in every fragment",
        ),
    ],
)
def test_fragments_are_joined_into_calls_even_by_a_server_that_ends_with_stop(openai, stand_in, fragments):
    stand_in.will(*fragments, Finish("STOP"))

    outcome = go_on(openai)

    assert [(call.name, json.loads(call.arguments)) for call in calls_in(outcome)] == [
        ("weather", {"n": 1}),
        ("weather", {"n": 2}),
    ]


def test_malformed_arguments_come_as_a_call_that_can_be_answered_with_an_error(provider, stand_in):
    stand_in.will(Call("weather", '{"city_name": "Osl'))
    (call,) = calls_in(go_on(provider))

    outcome = go_on(provider, call, ToolResult(call.id, call.name, "Not JSON", is_error=True))

    assert (call.name, call.arguments.endswith('{"city_name": "Osl')) == ("weather", True)
    assert (outcome.fault, stand_in.last.results) == (None, [("weather", "Not JSON", True)])


@pytest.mark.parametrize("arguments", ["[1]", "null", '{"n": NaN}', '{"n": "\\ud83d"}', "[" * 5000])
def test_a_call_that_no_service_would_take_back_is_put_right(provider, stand_in, arguments):
    outcome = go_on(provider, ToolCall("a", "查 天气", arguments), ToolResult("a", "查 天气", "No such tool"))

    assert (outcome.fault, stand_in.last.calls) == (None, [Call("____", {}, "a")])


@pytest.mark.parametrize(("ending", "fault"), [(CUT, Fault.CUT), (Finish("MAX_TOKENS"), Fault.TOKEN_LIMIT)])
def test_the_calls_of_a_reply_that_did_not_finish_are_not_made(provider, stand_in, ending, fault):
    stand_in.will(Call("weather"), ending)

    outcome = go_on(provider)

    assert (calls_in(outcome), outcome.fault) == ([], fault)


def test_calls_survive_a_connection_that_drops_after_the_model_has_finished(openai, stand_in):
    stand_in.will(Call("weather"), event({"choices": [{"delta": {}, "finish_reason": "tool_calls"}]}), CUT)

    assert [call.name for call in calls_in(go_on(openai))] == ["weather"]


def test_arguments_without_end_are_cut_off(openai, stand_in):
    stand_in.will(*[fragment("weather", "x" * 100_000, index=0)] * 6, 60)

    assert go_on(openai).fault is Fault.TOKEN_LIMIT


@pytest.mark.parametrize("reason", ["MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS"])
def test_a_bad_call_that_cannot_be_answered_is_named(gemini, stand_in, reason):
    stand_in.will(Finish(reason))

    assert ask(gemini).fault is Fault.BAD_CALL


def test_a_call_without_a_result_is_left_out(provider, stand_in):
    stopped = Message.of("model", "Looking.", ToolCall("a", "weather", "{}"))

    outcome = ask(provider, QUESTION, stopped, Message.of("user", "Go on"), tools=TOOLS)

    assert (outcome.fault, stand_in.last.calls) == (None, [])


def test_a_question_may_follow_results_at_once(provider, stand_in):
    stopped = Message.of(
        "model", ToolCall("a", "weather", "{}"), ToolResult("a", "weather", "Rain"), Thought("Hm")
    )

    ask(provider, QUESTION, stopped, Message.of("user", "Go on"), tools=TOOLS)

    assert stand_in.last.messages[-1] == ("user", "Rain\nGo on")


@pytest.mark.parametrize("change", [{"model": "gemini-4-neon"}, {"system": "A note was forgotten."}])
def test_the_dummy_stands_in_for_a_signature_from_another_model_or_prompt(provider, stand_in, change):
    stand_in.will(Call("weather", {"day": 1}), Call("weather", {"day": 2}))

    outcome = go_on(provider, *answered(go_on(provider)), **change)

    assert (outcome.fault, signatures(stand_in.last)) == (None, [DUMMY])


def test_a_signature_is_withheld_once_a_result_that_came_before_it_has_changed(provider, stand_in):
    stand_in.default = lambda _: [Call("weather")]
    call, result = answered(go_on(provider), "A secret")
    later = answered(go_on(provider, call, result))

    go_on(provider, call, replace(result, text="Nothing"), *later)

    assert signatures(stand_in.last) == [signature_of(MODEL), DUMMY]


def test_a_signature_does_not_cross_between_geminis_two_routes(gemini, openai, stand_in):
    stand_in.will(Call("weather"))

    go_on(openai, *answered(go_on(gemini)))

    assert signatures(stand_in.last) == [DUMMY]


def test_a_signature_that_the_service_no_longer_takes_gives_way_to_the_dummy_once(provider, stand_in):
    stand_in.will(Call("weather"))
    parts = answered(go_on(provider))
    stand_in.will(error(400, "Corrupted thought signature."))

    assert [go_on(provider, *parts).fault for _ in range(2)] == [None, None]
    assert list(map(signatures, stand_in.requests[2:])) == [[DUMMY], [signature_of(MODEL)]]


def test_a_long_history_carries_calls_as_a_short_one_does(gemini, stand_in):
    history = [QUESTION, Message.of("model", "No")] * MANY_MESSAGES
    answer = Message.of(
        "model", ToolCall("a", "weather", '{"a_b": null}'), ToolResult("a", "weather", "Rain")
    )

    ask(gemini, *history, QUESTION, answer, tools=TOOLS)
    ask(gemini, QUESTION, answer, tools=TOOLS)

    long, short = stand_in.requests
    assert long.body["contents"][-2:] == short.body["contents"][-2:]


def test_deepseeks_reasoning_goes_back_with_its_calls_and_older_answers_are_padded(openai, stand_in):
    history = (QUESTION, Message.of("model", "No"), QUESTION)
    stand_in.will(scripted.Thought("Ask "), scripted.Thought("the tool"), Call("weather"))
    answer = Message("model", answered(ask(openai, *history, tools=TOOLS, model="deepseek-v4")))

    def reasoning(model):
        ask(openai, *history, answer, tools=TOOLS, model=model)
        return [
            each.get("reasoning_content")
            for each in stand_in.last.body["messages"]
            if each["role"] == "assistant"
        ]

    assert reasoning("deepseek-v4") == [" ", "Ask the tool"]
    assert reasoning("deepseek-v5") == [" ", " "]
    assert reasoning("llama3.2") == [None, None]


def test_a_model_of_any_name_that_demands_reasoning_refuses_only_once(openai, stand_in):
    history = (QUESTION, Message.of("model", "No"), QUESTION)
    stand_in.will(error(400, "The `reasoning_content` in the thinking mode must be passed back to the API."))

    assert [ask(openai, *history, tools=TOOLS, model="ep-2026").fault for _ in range(2)] == [None, None]
    assert ["reasoning_content" in each.body["messages"][2] for each in stand_in.requests] == [
        False,
        True,
        True,
    ]


def test_a_server_that_hosts_deepseek_but_refuses_reasoning_takes_a_second_message(
    openai, stand_in, monkeypatch
):
    # The stand-in would hold a model with such a name to DeepSeek's own rule.
    monkeypatch.setattr("providers.openai_compatible.DEMANDS_REASONING", re.compile("hosted"))
    stand_in.will(error(400, "Extra inputs are not permitted, field: 'messages[2].reasoning_content'"))

    outcome = ask(openai, QUESTION, Message.of("model", "No"), QUESTION, tools=TOOLS, model="hosted")

    assert outcome.fault is None
    assert ["reasoning_content" in each.body["messages"][2] for each in stand_in.requests] == [True, False]


def test_openrouters_reasoning_details_go_back_as_whole_blocks(openai, stand_in):
    model = "anthropic/claude"
    stand_in.will(scripted.Thought("Ask "), scripted.Thought("the tool"), Call("weather"))

    go_on(openai, *answered(go_on(openai, model=model)), model=model)

    assert stand_in.last.body["messages"][2]["reasoning_details"] == [
        {"type": "reasoning.text", "index": 0, "text": "Ask the tool", "signature": signature_of(model)}
    ]


def test_a_model_that_refuses_tools_is_asked_without_them_from_then_on(provider, stand_in):
    stand_in.without_tools.add(MODEL)

    answers = [go_on(provider).text, go_on(provider).text, go_on(provider, model="gemini-4-neon").text]

    assert answers == ["Answer to: Is it raining?"] * 3
    assert [bool(each.tools) for each in stand_in.requests] == [True, False, False, True]
    assert not provider.prepare(provider.model(MODEL), Cancellation()).takes_tools


def test_a_refusal_is_not_remembered_for_ever(provider, stand_in, monkeypatch):
    monkeypatch.setattr("providers.unsupported_options.REMEMBERED_SECONDS", 0)
    stand_in.will(error(500, "tools param requires --jinja flag"))

    go_on(provider)
    go_on(provider)

    assert [bool(each.tools) for each in stand_in.requests] == [True, False, True]


@pytest.mark.parametrize(
    ("status", "wording"),
    [
        (404, "No endpoints found that support tool use."),
        (400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'),
        (400, "Unrecognized request argument supplied: tools"),
        (400, "Function tools with reasoning_effort are not supported for this model"),
    ],
)
def test_other_servers_refusals_of_tools_are_understood(openai, stand_in, status, wording):
    stand_in.will(error(status, wording))

    assert [go_on(openai).fault for _ in range(2)] == [None, None]
    assert [bool(each.tools) for each in stand_in.requests] == [True, False, False]


@pytest.mark.parametrize("wording", ["该模型不支持工具调用", "当前模型不支持函数调用"])
def test_a_refusal_of_tools_in_chinese_is_understood(openai, stand_in, wording):
    stand_in.will(error(400, wording))

    assert (go_on(openai).fault, stand_in.last.tools) == (None, [])


def test_one_tools_bad_schema_does_not_cost_other_requests_their_tools(provider, stand_in):
    stand_in.will(error(400, "Invalid schema for function 'odd'"))

    go_on(provider, tools=(*TOOLS, ToolDeclaration("odd", "", {})))
    go_on(provider)

    assert [each.tools for each in stand_in.requests] == [["weather", "odd"], [], ["weather"]]


def test_an_error_that_leaving_out_tools_does_not_cure_is_reported_and_not_remembered(provider, stand_in):
    stand_in.default = lambda _: [error(400, "This account does not support tools, or anything else")]

    assert [go_on(provider).fault for _ in range(2)] == [Fault.REJECTED] * 2
    assert [bool(each.tools) for each in stand_in.requests] == [True, False] * 2


def test_a_model_without_tools_reads_earlier_results_as_text(provider, stand_in):
    outcome = go_on(provider, ToolCall("a", "weather", "{}"), ToolResult("a", "weather", "Rain"), tools=())

    assert (outcome.text, stand_in.last.calls) == ("Answer to: Rain", [])


def test_code_and_its_output_come_as_parts_and_go_back_signed_beside_calls(gemini, stand_in):
    stand_in.will(
        RunCode("print(1)", "1\n"), RunCode("while 1: pass", "", "OUTCOME_DEADLINE_EXCEEDED"), Call("weather")
    )
    parts = answered(go_on(gemini, code_execution=True))

    outcome = go_on(gemini, *parts, code_execution=True)

    assert [part.text for part in parts[:3]] == ["print(1)", "1\n", "while 1: pass"]
    assert (parts[1].outcome, parts[3].outcome, outcome.fault) == ("ok", "timed_out", None)
    code, output, *_ = stand_in.last.body["contents"][1]["parts"]
    assert code["executableCode"] == {"id": parts[0].id, "language": "PYTHON", "code": "print(1)"}
    assert output["codeExecutionResult"] == {"id": parts[0].id, "outcome": "OUTCOME_OK", "output": "1\n"}
    assert signatures(stand_in.last) == [signature_of(MODEL)] * 5


@pytest.mark.parametrize(
    ("model", "tools", "runs_code"),
    [
        ("gemini-flash-latest", ["weather"], True),
        ("gemini-2.5-flash", [], True),
        ("gemini-3-pro-image", [], False),
    ],
)
def test_each_generation_gets_the_tools_that_it_can_combine(gemini, stand_in, model, tools, runs_code):
    outcome = go_on(gemini, model=model, code_execution=True, thinking="low")

    assert (outcome.fault, [(each.tools, each.runs_code) for each in stand_in.requests]) == (
        None,
        [(tools, runs_code)],
    )


def test_a_model_that_refuses_code_keeps_its_functions(gemini, stand_in):
    stand_in.will(error(400, "Code execution is not enabled for this model"))

    go_on(gemini, code_execution=True)

    assert (stand_in.last.tools, stand_in.last.runs_code) == (["weather"], False)
