"""Every test gets an installation of its own, talking to a stand-in for the model."""

import math
import os
import shutil
from contextlib import ExitStack
from pathlib import Path

import argon2
import pytest
from click.testing import CliRunner
from sqlalchemy import create_engine, make_url

import accounts
from app import close_app, create_app
from commands import cli as forgetmenot
from commands import installation
from config import load_settings
from migrations import migrate
from tests.servers import OUR_SETTINGS, MariaDB, Server
from tests.stand_in import StandIn
from tests.visitor import PASSWORD, Visitor

pytest_plugins = ["pytester", "tests.speedups", "tests.browsing", "tests.openid", "tests.scripted_tools"]


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("both_databases"):
        metafunc.parametrize("database_url", ["sqlite", "mariadb"], indirect=True)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"CI allows no skip. {report.longrepr[-1]}"
    return report


@pytest.fixture(autouse=True)
def _isolation(monkeypatch, tmp_path):
    """Keeps the developer's own settings and `.env` out, and makes password hashes cheap."""
    for name in [name for name in os.environ if name.startswith(OUR_SETTINGS)]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        "accounts.passwords.hasher", argon2.PasswordHasher(time_cost=1, memory_cost=8, parallelism=1)
    )
    # Otherwise what a test sees would depend on how busy the machine is.
    monkeypatch.setattr("background.BUSY_LAG", math.inf)


@pytest.fixture
def stand_in():
    with StandIn() as stand_in:
        yield stand_in


@pytest.fixture(scope="session")
def mariadb(tmp_path_factory):
    with MariaDB(tmp_path_factory.mktemp("mariadb")) as server:
        yield server


@pytest.fixture
def database_url(request):
    """None stands for the default, SQLite in the data folder."""
    wants_mariadb = getattr(request, "param", "sqlite") == "mariadb"
    return request.getfixturevalue("mariadb").new_database() if wants_mariadb else None


@pytest.fixture
def environment(_isolation, monkeypatch, tmp_path, stand_in, database_url):
    variables = {
        "FORGETMENOT_DATA_DIR": str(tmp_path / "data"),
        "FORGETMENOT_EMBEDDINGS": "false",
        "FORGETMENOT_MESSAGES_PER_MINUTE": "0",
        "FORGETMENOT_TITLES": "false",
        "GEMINI_API_KEY": "AQ.key-for-the-stand-in",
        "GOOGLE_GEMINI_BASE_URL": stand_in.url,
        "DATABASE_URL": database_url or "",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    yield variables
    assert stand_in.invalid == []


def _migrated(url):
    engine = create_engine(url)
    migrate(engine)
    engine.dispose()
    return engine.url.database


@pytest.fixture(scope="session")
def empty_sqlite(tmp_path_factory):
    return _migrated(f"sqlite:///{tmp_path_factory.mktemp('empty')}/forgetmenot.db")


@pytest.fixture(scope="session")
def empty_mariadb(mariadb):
    return _migrated(mariadb.new_database())


@pytest.fixture
def copy_schema(request, database_url, empty_sqlite):
    """Fills a new database from a migrated one. The migrations have tests of their own."""

    def copy(settings):
        name = settings.database.database
        if settings.database_url is None:
            if not Path(name).exists():
                settings.make_folders()
                shutil.copy(empty_sqlite, name)
        elif database_url and name == make_url(database_url).database:
            request.getfixturevalue("mariadb").fill_if_empty(name, request.getfixturevalue("empty_mariadb"))

    return copy


@pytest.fixture
def start_app(environment, copy_schema):
    """Starts a worker in this process. Keywords are settings: `history_pairs=3`, `GEMINI_API_KEY=None`."""
    with ExitStack() as stack:

        def start(**changes):
            settings = load_settings(**changes)
            copy_schema(settings)
            app = create_app(settings)
            stack.callback(close_app, app)
            return app

        yield start


@pytest.fixture
def app(start_app):
    return start_app()


@pytest.fixture
def add_user(environment, copy_schema):
    def add(name, admin=False):
        copy_schema(load_settings())
        with installation():
            accounts.add_user(name, PASSWORD, admin=admin)
        return name

    return add


def _signed_in(app, name, admin=False):
    with app.app_context():
        accounts.add_user(name, PASSWORD, admin=admin)
    return Visitor(app, name)


@pytest.fixture
def ada(app):
    return _signed_in(app, "ada", admin=True)


@pytest.fixture
def bo(app):
    return _signed_in(app, "bo")


@pytest.fixture
def cli(environment):
    return lambda *args, input=None: CliRunner().invoke(forgetmenot, list(map(str, args)), input=input)


@pytest.fixture
def serve(environment):
    """Starts real gunicorn on this installation. Keywords are extra environment variables."""
    with ExitStack() as stack:
        yield lambda *args, **variables: stack.enter_context(Server(environment | variables, *args))
