"""The tests come in two tiers: quick ones, which run by default, and slow ones, which `--all` adds.

A test's fixtures and markers decide its tier. A quick test that starts something slow fails, and says why.
"""

import pytest

from local import child_process

SLOW_FIXTURES = {"browser", "serve", "mariadb", "own_mariadb", "release", "hub"}
#: Hypothesis puts its marker on every `@given` test.
SLOW_MARKERS = {"models", "hypothesis", "slow"}

_quick_test_is_running = False


def is_slow(test):
    parameters = test.callspec.params if hasattr(test, "callspec") else {}
    return bool(
        SLOW_FIXTURES.intersection(test.fixturenames)
        or SLOW_MARKERS.intersection(marker.name for marker in test.iter_markers())
        or parameters.get("database_url") == "mariadb"
    )


def require_slow_tier(what):
    """Fail the running test if it is a quick one. The benchmarks share these helpers, and pass."""
    if _quick_test_is_running:
        pytest.fail(f"{what} is too slow for the quick tier. Mark the test `slow`, or see tests/tiers.py.")


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="add the slow tests: browsers, servers, real models")


def pytest_configure(config):
    config.addinivalue_line("markers", "longest: runs first, so that no process is left to finish alone")


def _runs_both_tiers(config):
    """Whoever names tests means to run them, however slow."""
    has_paths = config.args_source is pytest.Config.ArgsSource.ARGS
    return has_paths or any(config.getoption(name, None) for name in ("all", "keyword", "markexpr", "lf"))


def pytest_report_header(config):
    return [] if _runs_both_tiers(config) else ["tier: quick (--all adds the slow tests)"]


def pytest_collection_modifyitems(config, items):
    if not _runs_both_tiers(config):
        config.hook.pytest_deselected(items=list(filter(is_slow, items)))
        items[:] = [test for test in items if not is_slow(test)]
    items.sort(key=lambda test: not test.get_closest_marker("longest"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    global _quick_test_is_running
    _quick_test_is_running = not is_slow(item)
    return (yield)


@pytest.fixture(autouse=True)
def _no_models_in_a_quick_test(monkeypatch):
    """The app may start its models from a background thread, where failing would go unseen."""
    attempts = []

    def refuse(*arguments, **_):
        attempts.append(arguments)
        raise OSError("A quick test has no models.")

    if _quick_test_is_running:
        monkeypatch.setattr(child_process, "start", refuse)
    yield
    if attempts:
        require_slow_tier("Starting the local models")
