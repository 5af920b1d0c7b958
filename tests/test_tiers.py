"""Which tests a run takes, tried on a small suite with this one's rules."""

import pytest

from tests.servers import ROOT

# Each of these starts pytest afresh.
pytestmark = pytest.mark.slow

SUITE = """
import pytest

@pytest.fixture
def browser(): pass

@pytest.fixture
def page(browser): pass

def test_plain(): pass

def test_page(page): pass

@pytest.mark.models
def test_model(): pass

@pytest.mark.parametrize("database_url", ["sqlite", "mariadb"])
def test_stored(database_url): pass
"""

MISPLACED = """
import threading

from config import Settings
from local import LocalModels, Unavailable
from tests.servers import Server

def test_server():
    Server({})

def test_models_in_the_background(tmp_path):
    def embed():
        try:
            LocalModels(Settings(data_dir=tmp_path, cache_dir=tmp_path)).embed([""], urgent=True, timeout=9)
        except Unavailable:
            pass

    thread = threading.Thread(target=embed)
    thread.start()
    thread.join()
"""


@pytest.fixture
def run(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")

    def run(suite, *arguments):
        pytester.makepyfile(test_suite=suite)
        return pytester.runpytest_subprocess("-p", "tests.tiers", *arguments)

    return run


@pytest.mark.parametrize(
    ("arguments", "passed", "deselected"),
    [("", 2, 3), ("--all", 5, 0), ("test_suite.py", 5, 0), ("-k mariadb", 1, 4)],
)
def test_slow_tests_are_deselected_unless_they_are_asked_for(run, arguments, passed, deselected):
    run(SUITE, *arguments.split()).assert_outcomes(passed=passed, deselected=deselected)


def test_a_quick_test_that_starts_something_slow_fails(run):
    result = run(MISPLACED)

    result.stdout.fnmatch_lines(["*Failed: Server is too slow for the quick tier*"])
    result.stdout.fnmatch_lines(["*Failed: Starting the local models is too slow for the quick tier*"])
