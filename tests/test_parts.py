import json
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from parts import File, Signature, Text, Thought, from_json, text_of, to_json

SIGNATURES = st.none() | st.just(Signature("c2lnbmVk", "gemini-4-neon", "0f"))
PARTS = (
    st.builds(Text, st.text(), SIGNATURES, kind=st.just("text"))
    | st.builds(Thought, st.text(), SIGNATURES, kind=st.just("thought"))
    | st.just(File("猫.png", "image/png", Path("0f")))
)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(PARTS))
def test_parts_come_back_from_json(others):
    parts = (Thought("Hmm"), *others)

    assert from_json(json.loads(json.dumps(to_json(parts))), text_of(parts)) == parts


def test_an_answers_text_is_not_stored_twice():
    assert to_json([Thought("Hmm"), Text("勿忘我🌼")]) == [
        {"kind": "thought", "text": "Hmm"},
        {"kind": "text", "length": 4},
    ]
    assert to_json([Text("Plain")]) is None


def test_text_that_no_stored_part_accounts_for_is_kept():
    assert from_json(None, "From an older release") == (Text("From an older release"),)
    assert from_json([{"kind": "text", "length": 2}], "Hi there") == (Text("Hi"), Text(" there"))
