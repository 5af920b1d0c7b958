import threading

from hypothesis import given, settings
from hypothesis import strategies as st

from database import now
from recall import index_cache, postings
from recall.index import Index
from recall.indexed_turns import IndexedTurn
from recall.passages import MOST_BYTES, batches, spans
from recall.segment import Segment

TERMS = ["heron", "egret", "白", "鹭", "白鹭", "鹭白", "𠮷", "42"]
texts = st.lists(st.sampled_from([*TERMS, "!"]), max_size=4).map(" ".join)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.lists(texts, max_size=6), st.sets(st.integers(1, 20))), max_size=8))
def test_an_index_finds_what_it_holds_after_any_additions_and_removals(steps):
    index, held, turn = Index(), {}, 0
    for added, removed in steps:
        new = dict(enumerate(added, turn + 1))
        turn += len(added)
        for batch in batches(
            [IndexedTurn("chat", n, now(), text) for n, text in new.items()], 20, index.wants_tail
        ):
            index.add(batch)
        index.remove((), removed)
        held = {number: text for number, text in (held | new).items() if text and number not in removed}

    assert bool(index.segments) == bool(held)
    if held:
        occurrences = index.occurrences(index.locate(postings.ranges((term, False) for term in TERMS)))
        for term, passages in zip(TERMS, occurrences, strict=True):
            assert index.column("turn")[passages].tolist() == [n for n, text in held.items() if term in text]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.tuples(st.text("a长🦊 \n.。", min_size=1, max_size=8), st.integers(1, 400)), max_size=5))
def test_passages_are_small_and_lose_nothing(runs):
    text = "".join(piece * times for piece, times in runs)

    passages = [text[start:end] for start, end in spans(text)]

    assert all(len(passage.encode()) <= MOST_BYTES for passage in passages)
    assert "".join("".join(passages).split()) == "".join(text.split())


def test_in_a_history_too_long_to_score_whole_the_fact_and_its_neighbour_are_found(ada, told, recalled):
    chatter = [(f"My note {n} is about a garden", f"Reply {n}") for n in range(700)]
    told(ada, *chatter[:300], ("Suggest a name for my boat", "Heron."), *chatter[300:])

    assert "AI: Heron." in recalled(ada, "What name did you suggest for my boat?")


def test_a_new_turn_or_a_rename_indexes_only_itself(ada, told, found, monkeypatch):
    ada.chat_url = told(ada, *(f"Turn {n}" for n in range(50)))
    found(ada, "turn")
    indexed, build = [], Segment.of

    def watched(batch, numbers):
        indexed.extend(entry.question for entry, _ in batch)
        return build(batch, numbers)

    monkeypatch.setattr(Segment, "of", watched)
    ada.ask("A heron")
    ada.post(f"{ada.chat_url}/settings", data={"title": "Birds"})

    assert found(ada, "heron")
    assert set(indexed) == {"A heron", "Birds"}


def test_a_cold_index_holds_up_its_own_user_and_nobody_else(ada, bo, told, recalled, stand_in, monkeypatch):
    told(ada, "My boat is called Heron")
    told(bo, "My boat is called Egret")
    building, may_finish, build = threading.Event(), threading.Event(), Segment.of

    def slow_for_ada(batch, numbers):
        if any("Heron" in entry.question for entry, _ in batch):
            building.set()
            assert may_finish.wait(20)
        return build(batch, numbers)

    monkeypatch.setattr(Segment, "of", slow_for_ada)
    ada.send("What is my boat called?")
    assert building.wait(20)

    assert "Egret" in recalled(bo, "What is my boat called?")
    may_finish.set()
    ada.settled()
    assert "Heron" in stand_in.last.text


def test_indexes_past_the_limit_are_dropped_and_built_again(app, ada, bo, told, found, monkeypatch):
    monkeypatch.setattr(index_cache, "MOST_BYTES", 1)
    told(ada, "A heron")
    told(bo, "An egret")

    assert found(ada, "heron")
    assert found(bo, "egret")

    assert [user in app.extensions["recall"].indexes for user in (1, 2)] == [False, True]
    assert found(ada, "heron")
