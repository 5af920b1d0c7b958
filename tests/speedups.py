"""Costs that come only of building thousands of apps in one process. Together they are a quarter of a run."""

import gc

import pytest
from werkzeug.routing import Rule


def pytest_collection_finish():
    """Every discarded app would have the collector walk all the modules and tests again."""
    gc.freeze()
    gc.set_threshold(30_000)


@pytest.fixture(scope="session", autouse=True)
def _url_builders_compiled_once():
    """Werkzeug compiles two functions for each route of each app. Real servers in tests still do."""
    compiled, compile_builder = {}, Rule._compile_builder

    def once(rule, append_unknown):
        key = (rule.rule, repr(rule.defaults), append_unknown)
        if key not in compiled:
            compiled[key] = compile_builder(rule, append_unknown)
        return compiled[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Rule, "_compile_builder", once)
        yield
