from threading import Event

import pytest

from tests.remote import Remote
from tests.servers import MariaDB


@pytest.fixture
def sign_in(add_user):
    """Signs ada in at a real server, each time as a new device."""
    name = add_user("ada", admin=True)
    return lambda server: Remote(server, name)


@pytest.fixture
def go_on():
    """A step at which the model stays silent until the test sets it."""
    return Event()


@pytest.fixture
def own_mariadb(tmp_path):
    """A server that the test may kill."""
    with MariaDB(tmp_path / "mariadb") as server:
        yield server
