import pytest

from tests.visitor import Visitor


@pytest.fixture
def stranger(app):
    """Someone who has never signed in."""
    return Visitor(app)
