"""A regular expression holds the GIL, so one that backtracks would stall everybody on its worker."""

import signal

import pytest

from about_you import finding

MESSAGES = {
    "polite words": "请你" * 60 + "看看笔记",
    "polite words after a comma": "好，" + "请你" * 60 + "看看笔记",
    "one endless sentence": "Remember" + ", so remember that" * 2000 + " x",
    "blank lines": "\n" * 200_000 + "x",
    "lines of punctuation": "-\n" * 100_000 + "x",
}


@pytest.fixture
def _watchdog():
    """Ends a search that would run for minutes or for ever. It counts only this process's CPU time."""
    before = signal.signal(signal.SIGVTALRM, lambda *_: pytest.fail("A regular expression is backtracking"))
    signal.setitimer(signal.ITIMER_VIRTUAL, 8)
    yield
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, before)


@pytest.mark.usefixtures("_watchdog")
@pytest.mark.parametrize("kind", MESSAGES)
def test_a_repetitive_message_is_read_to_its_end(kind):
    found = finding.find(f"I have a severe shellfish allergy.\n{MESSAGES[kind]}")

    assert found[0].text == "I have a severe shellfish allergy."
