"""Long answers and big files are indexed in bounded memory."""

import random
import tracemalloc

import pytest
from sqlalchemy import select

from database import db, writing
from models import Attachment, Turn
from recall import index, index_cache, passages

VOCABULARY = ["".join(random.Random(n).choices("bcdfgklmnprstvz", k=6)) for n in range(500)]


def prose(characters):
    return " ".join(random.Random(characters).choices(VOCABULARY, k=characters // 7))


def attach(app, turn_id, text):
    with app.app_context(), writing():
        turn = db.session.get(Turn, turn_id)
        file = Attachment(user_id=turn.chat.user_id, chat_id=turn.chat_id, turn_id=turn_id, size=len(text))
        file.name, file.media_type, file.encoding = "notes.txt", "text/plain", "utf-8"
        db.session.add(file)
        db.session.flush()
        file.path.write_text(text)
        turn.chat.record_change([turn_id])
        return file.path


def peak_bytes_to_index(app):
    with app.app_context():
        tracemalloc.start()
        try:
            with app.extensions["recall"].indexes.open(1) as built:
                return tracemalloc.get_traced_memory()[1] - built.nbytes
        finally:
            tracemalloc.stop()


@pytest.fixture
def small_batches(monkeypatch):
    """Scales the limits down, so that a megabyte here stands for fifty."""
    monkeypatch.setattr(index_cache, "BATCH_BYTES", 10_000)
    monkeypatch.setattr(index, "SEGMENT_PASSAGES", 200)


@pytest.mark.parametrize(("files", "answers", "size"), [(20, 0, 50_000), (0, 20, 50_000), (1, 0, 1_000_000)])
def test_memory_for_building_does_not_grow_with_the_text(app, ada, told, small_batches, files, answers, size):
    told(ada, *["Read this"] * files, *[("Write", prose(size))] * answers)
    for turn_id in range(1, files + 1):
        attach(app, turn_id, prose(size))

    assert peak_bytes_to_index(app) < 4_000_000


def test_a_text_indexed_in_many_batches_is_searched_and_recalled_whole(
    app, ada, told, found, recalled, small_batches
):
    told(ada, ("Write", f"A heron.\n\n{prose(300_000)}\n\nAn egret."), "Read this")
    attach(app, 2, f"{prose(300_000)}\n\nMy deposit is 1,840 euros.")

    assert len(found(ada, "heron egret")) == 1
    assert "1,840 euros" in recalled(ada, "How much is my deposit?")


@pytest.mark.parametrize("warm", [False, True])
def test_past_their_limit_the_oldest_long_texts_keep_only_their_start(
    app, ada, told, found, small_batches, monkeypatch, warm
):
    monkeypatch.setattr(passages, "HEAD_CHARACTERS", 2000)
    monkeypatch.setattr(index, "MOST_TAIL_BYTES", 300_000)
    for number in range(20):
        told(ada, ("Write", f"Start{number}x {prose(100_000)} finish{number}x"))
        if warm:
            found(ada, "write")

    assert [len(found(ada, word)) for word in ("start0x", "finish0x", "start19x", "finish19x")] == [
        1,
        0,
        1,
        1,
    ]
    with app.app_context(), app.extensions["recall"].indexes.open(1) as built:
        assert built.nbytes < 450_000


@pytest.mark.parametrize("damage", ["missing", "a folder", "an unknown encoding"])
def test_an_unreadable_file_costs_only_its_own_text(app, ada, told, recalled, damage):
    told(ada, "My boat is called Heron", "Read this")
    path = attach(app, 1, "My boat is green.")
    attach(app, 2, "My boat is six metres long.")
    if damage == "an unknown encoding":
        with app.app_context(), writing():
            db.session.scalar(select(Attachment).filter_by(turn_id=1)).encoding = "no-such-encoding"
    else:
        path.unlink()
        if damage == "a folder":
            path.mkdir()

    block = recalled(ada, "Tell me about my boat")

    assert ("Heron" in block, "six metres" in block, "green" in block) == (True, True, False)
