import os
import socket
from contextlib import ExitStack

import pytest

from tests.servers import HOST
from tests.web.sites import Site
from web.search_services import Brave, Tavily


@pytest.fixture(autouse=True)
def dns(monkeypatch):
    """Maps names to addresses. No other name is looked up, and no proxy of the machine's is used."""
    names, real = {"localhost": [HOST]}, socket.getaddrinfo

    def getaddrinfo(host, port, *args, **kwargs):
        known = names.get(host, [host])
        kwargs["flags"] = socket.AI_NUMERICHOST
        return [entry for address in known for entry in real(address, port, *args, **kwargs)]

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    return names


@pytest.fixture
def start_site():
    with ExitStack() as stack:

        def start(**options):
            stack.callback((site := Site(**options)).close)
            return site

        yield start


@pytest.fixture
def website(start_site):
    """The one that `FORGETMENOT_WEB_ALLOW` lists."""
    return start_site()


@pytest.fixture
def search_service(start_site, monkeypatch):
    """SearXNG at /search, Brave at /brave and Tavily at /tavily."""
    service = start_site()
    monkeypatch.setattr(Brave, "url", f"{service.url}/brave")
    monkeypatch.setattr(Tavily, "url", f"{service.url}/tavily")
    return service


@pytest.fixture
def app(start_app, website, search_service):
    return start_app(web_allow=website.host, searxng_url=search_service.url)
