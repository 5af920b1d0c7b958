"""Runs the released program, taken from this repository's history, on the test's installation."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.servers import ROOT, Server

RELEASE = "f2acece"


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, check=True, capture_output=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


@pytest.fixture
def released_account(release, environment):
    """Leaves a full account in the database, in `export.zip` and in `backup.zip`."""
    script = Path(__file__).with_name("use_the_release.py")
    variables = os.environ | {"PYTHONPATH": str(release)}
    subprocess.run([sys.executable, script, release], env=variables, check=True)
    return SimpleNamespace(**json.loads(Path("account.json").read_text()))


@pytest.fixture
def released_server(release, environment):
    server = Server(environment)
    server.command[1] = release / "launcher.py"
    with server:
        yield server
