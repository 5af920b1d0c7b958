from contextlib import ExitStack, closing

import pytest

from tests.providers.asking import KINDS, make_provider


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.fixture
def connect(stand_in):
    with ExitStack() as stack:

        def connect(kind, url=stand_in.url, **options):
            return stack.enter_context(closing(make_provider(kind, url, **options)))

        yield connect


@pytest.fixture
def provider(connect, kind):
    return connect(kind)


@pytest.fixture
def gemini(connect):
    return connect("gemini")


@pytest.fixture
def openai(connect):
    return connect("openai")
