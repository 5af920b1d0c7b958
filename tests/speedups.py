"""Costs that come only of building thousands of apps in one process. Real servers in tests still pay them."""

import gc
import os
import sys

import pytest
from flask import Flask
from sqlalchemy.engine.default import DefaultDialect
from werkzeug.routing import Rule

import database


def pytest_configure():
    """Without bytecode files, every server and child process would compile the program again."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False
    gc.set_threshold(30_000)


def pytest_collection_finish():
    """Every discarded app would have the collector walk all the modules and tests again."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _speedups():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Flask, "url_rule_class", RuleCompiledOnce)
        patch.setattr("disk_reserve.MOST_BYTES", 4096)
        _compile_each_statement_once(patch)
        yield


class RuleCompiledOnce(Rule):
    """Werkzeug parses each route of each app, and compiles two functions for it."""

    compiled = {}  # noqa: RUF012

    def compile(self):
        key = repr(vars(self) | {"map": None})
        if key not in self.compiled:
            super().compile()
            self.compiled[key] = vars(self).copy()
        vars(self).update(self.compiled[key], map=self.map)


def _compile_each_statement_once(patch):
    """SQLAlchemy keeps compiled statements by dialect, and gives each engine a dialect of its own."""
    statements, connect = {}, database.connect

    def connect_with_shared_cache(app, url):
        connect(app, url)
        with app.app_context():
            for engine in database.db.engines.values():
                engine.update_execution_options(compiled_cache=statements)

    patch.setattr(database, "connect", connect_with_shared_cache)
    patch.setattr(DefaultDialect, "__eq__", lambda one, other: type(one) is type(other))
    patch.setattr(DefaultDialect, "__hash__", lambda dialect: hash(type(dialect)))
