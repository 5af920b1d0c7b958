"""Reasoning is kept apart from the answer, and goes back only where it can do no harm."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parts import Signature, Text, Thought
from providers.base import Fault, Message
from providers.think_tags import ThinkTags
from tests.providers.asking import Outcome, ask, event
from tests.stand_in import Finish
from tests.stand_in import Thought as Thinks


@pytest.mark.parametrize(
    ("chunks", "thoughts", "answer", "fault"),
    [
        (["<th", "ink>\nHmm</thi", "nk>", "\n\n", "Yes"], "\nHmm", "Yes", None),
        (["Hmm, ", "so.\n</thi", "nk>\n\n", "Yes"], "Hmm, so.\n", "Yes", None),
        (["嗯。</think>是的"], "嗯。", "是的", None),
        (["Hmm. </think> Yes"], "Hmm. ", " Yes", None),
        (["</think>\n\nYes"], "", "Yes", None),
        (["Hmm\n</think>\nA\n</think>"], "Hmm\n", "A\n</think>", None),
        (["<think>Hmm</think>\n"], "Hmm", "", Fault.EMPTY),
        (["Hmm</think>\n"], "Hmm", "", Fault.EMPTY),
        (["<think>Hmm", Finish("MAX_TOKENS")], "Hmm", "", Fault.TOKEN_LIMIT),
        ([Thinks("Hmm"), "A\n</think>"], "Hmm", "A\n</think>", None),
    ],
)
def test_reasoning_in_tags_is_kept_apart(openai, stand_in, chunks, thoughts, answer, fault):
    stand_in.will(*chunks)

    outcome = ask(openai)

    assert (outcome.thoughts, outcome.text, outcome.fault) == (thoughts, answer, fault)


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("Hi", "Write <think>a</think>"),
        ("Hi", "It ends with `</think>`."),
        ("Hi", "It ends with </think>, a tag."),
        ("Hi", 'Split on "</think>".'),
        ("Hi", "Like so:\n```\n</think>\n```"),
        ("</think>是什么？", "模型用</think>结束思考。"),
        ("Hi", "<table>"),
        ("Hi", "<"),
        ("Hi", "a </thi"),
        ("Hi", "    indented"),
    ],
)
def test_an_answer_that_only_mentions_the_tags_is_whole(openai, stand_in, question, answer):
    stand_in.will(*answer)

    assert ask(openai, Message.of("user", question)).text == answer


@settings(derandomize=True, deadline=None, database=None)
@given(st.sampled_from(["", "<think>"]), st.text("</think \n"), st.text("<>/think \n"), st.data())
def test_where_chunks_split_never_changes_the_answer(opening, thought, answer, data):
    whole = f"\n{opening}T{thought}\n</think>\n\nA{answer}"
    cuts = sorted(data.draw(st.sets(st.integers(0, len(whole)))))
    tags = ThinkTags()

    events = [part for a, b in zip([0, *cuts], [*cuts, None], strict=True) for part in tags.feed(whole[a:b])]

    outcome = Outcome([*events, tags.flush()])
    assert (outcome.thoughts, outcome.text) == (f"T{thought}\n", f"A{answer}")


def test_mistrals_list_of_blocks_is_read(openai, stand_in):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hmm"}]}
    reference = {"type": "reference", "reference_ids": [1]}
    contents = [[thinking], [thinking, {"type": "text", "text": "Oui"}, reference], [], ", bien sûr"]
    stand_in.will(*(event({"choices": [{"delta": {"content": content}}]}) for content in contents))

    outcome = ask(openai)

    assert (outcome.thoughts, outcome.text, outcome.fault) == ("HmmHmm", "Oui, bien sûr", None)


@pytest.mark.parametrize(
    ("question", "changes", "replayed"),
    [
        ("Hello", {}, ["c2lnbmVk"]),
        ("Hello", {"model": "gemini-4-neon"}, []),
        ("Hello", {"system": "A note is gone."}, []),
        ("A quote is gone.", {}, []),
    ],
)
def test_a_signature_goes_back_only_to_its_model_and_prompt(gemini, stand_in, question, changes, replayed):
    [signature] = [part.signature for part in ask(gemini).events if getattr(part, "signature", None)]
    answer = Message.of("model", Text("Half", signature))

    ask(gemini, Message.of("user", question), answer, Message.of("user", "Go on"), **changes)

    assert stand_in.last.signatures == replayed


def test_no_thought_is_sent_back(provider, stand_in):
    answer = Message.of("model", Thought("A secret", Signature("c2VjcmV0", "gemini-4-hydrogen", "")), "Half")

    ask(provider, Message.of("user", "Hello"), answer, Message.of("user", "Go on"))

    assert stand_in.last.messages[1] == ("model", "Half")
    assert "secret" not in str(stand_in.last.body)
