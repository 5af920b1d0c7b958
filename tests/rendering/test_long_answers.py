"""A long answer is rendered once, in another process, however many people load or watch it."""

import secrets
import subprocess
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier, Event

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from database import db
from rendering import StreamReader, blocks, offload, parsing, render
from tests.remote import Remote, to_the_end, until
from tests.rendering.answers import CHINESE, ENGLISH, Html, Page, uncoloured
from tests.seeding import seed_chat


def long_answer():
    """Different each time, so that no other test has had it cached."""
    return (
        f"{secrets.token_hex()}\n\n" + "Step\n\n```py\nif a < 1:\n    b = '注'\n```\n\n" * 600 + "Last words"
    )


@pytest.fixture
def children(monkeypatch):
    """The job of each child process that is started."""
    jobs, run = [], subprocess.run
    monkeypatch.setattr(
        subprocess, "run", lambda command, **how: jobs.append(command[-1]) or run(command, **how)
    )
    return jobs


@pytest.fixture
def parsed_here(monkeypatch):
    """The length of each text that this process parses."""
    lengths, hide = [], parsing.hide_literals
    monkeypatch.setattr(
        parsing, "hide_literals", lambda text, **how: lengths.append(len(text)) or hide(text, **how)
    )
    return lengths


def at_once(count, work):
    start = Barrier(count)
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda _: (start.wait(), work())[1], range(count)))


def test_loads_at_the_same_time_share_one_render_in_another_process(children, parsed_here):
    answer = long_answer()

    pages = [*at_once(8, lambda: render(answer)), render(answer)]

    assert (children, parsed_here) == (["whole"], [])
    assert set(pages) == {blocks.answer_to_html(answer)}


def test_no_database_connection_is_held_while_a_long_answer_renders(app, ada, monkeypatch):
    held, run = [], offload.run
    monkeypatch.setattr(offload, "run", lambda *job: held.append(db.session().in_transaction()) or run(*job))

    assert "Last words" in ada.get(seed_chat(app, 1, answer=long_answer())).text
    assert held == [False]


def test_refreshing_and_joining_a_running_answer_render_only_what_is_new(
    ada, stand_in, children, parsed_here
):
    stand_in.will(long_answer(), go_on := Event(), " and more")
    ada.send("Write")
    try:
        ada.until(lambda page: "Last words" in page.text)
        for _ in range(3):
            assert "Last words" in ada.get(ada.chat_url).text
            joined = ada.get(f"{ada.chat_url}/updates?unfinished=1")
            assert b"Last words" in next(iter(joined.response))
            joined.close()
    finally:
        go_on.set()

    assert children.count("growing") == 1
    assert "whole" not in children
    assert sum(parsed_here) < 1000


@settings(derandomize=True, database=None, deadline=None, max_examples=30)
@given(
    st.sampled_from([ENGLISH, CHINESE]),
    st.lists(st.integers(1, 90), min_size=2, max_size=4),
    st.integers(0, 400),
)
def test_readers_who_share_a_rendering_each_see_all_of_it_at_their_own_pace(answer, steps, joins_at):
    key, pages = object(), {}
    for end in range(1, len(answer) + 1):
        for number, step in enumerate(steps):
            if end >= min(number * joins_at, len(answer)) and (end % step == 0 or end == len(answer)):
                if number not in pages:
                    pages[number] = Page(StreamReader(key, answer[:end]).read)
                pages[number].feed(answer[:end])
                if not answer[:end].endswith("`"):
                    assert uncoloured(pages[number].html) == uncoloured(render(answer[:end]))


def test_an_answer_that_was_replaced_is_rendered_afresh():
    key = object()
    first = StreamReader(key, "")
    first.read("Okay, thinking")

    assert not first.can_follow("Okay then")
    assert StreamReader(key, "Okay then").read("Okay then").tail == "<p>Okay then</p>\n"
    assert StreamReader(key, "").read("").tail is None


def test_an_answer_is_shown_as_plain_text_if_the_child_process_fails(monkeypatch):
    answer = long_answer()
    with monkeypatch.context() as broken:
        broken.setattr(offload, "TIMEOUT_SECONDS", 0)
        assert Html(render(answer)).text.strip() == answer
        assert Html(Page().feed(answer).tail).text.strip() == answer

    assert len(Html(render(answer)).all("pre")) == 600


def test_a_long_answer_streams_and_ends_under_gunicorn(serve, add_user, stand_in):
    ada = Remote(serve(), add_user("ada"))
    stand_in.will(long_answer(), go_on := Event(), " and **more**")
    stream = ada.tab().send("Write")

    assert until(stream, "words").words.count("Step") == 600
    go_on.set()
    assert to_the_end(stream).words[-4:] == ["Last", "words", "and", "more"]
