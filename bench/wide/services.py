"""What the app talks to, all on loopback: a model, a web site that also searches, MCP and OpenID."""

from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

from bench.wide.inputs import Writer
from tests.browsing import serving
from tests.mcp_server import LoopbackMcpServer
from tests.openid import OpenIDProvider
from tests.stand_in import StandIn
from tests.web.sites import Site, searxng_answer


@dataclass
class Services:
    model: StandIn
    site: Site
    mcp: LoopbackMcpServer
    openid: OpenIDProvider


@contextmanager
def running():
    with ExitStack() as stack:
        model, site = stack.enter_context(StandIn()), stack.enter_context(closing(Site()))
        writer = Writer("the model")

        def answer(received):
            # A request may hold megabytes, and only the last is ever read.
            model.requests[:] = [received]
            return [writer.answer()]

        model.default = answer
        site.serve("/search", searxng_answer(*((f"{site.url}/{n}", writer.sentence()) for n in range(8))))
        openid = OpenIDProvider()
        openid.url = stack.enter_context(serving(openid.app)).url
        yield Services(model, site, stack.enter_context(LoopbackMcpServer()), openid)
