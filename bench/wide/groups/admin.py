"""The admin's pages, with 500 accounts, a provider of 500 models and an MCP server of 100 tools."""

from bench.wide.stopwatch import LINEAR
from bench.wide.visit import FEW, soup
from models import OneTimeLink, User


def run(visit):
    # The chart adds up everybody's days.
    visit.read("/admin", "/admin", LINEAR)
    for number in range(FEW):
        _manage_people(visit, f"colleague{number}")
        _set_up_search(visit)
        _add_provider(visit, f"local{number}")
        _add_mcp_server(visit)
        visit.submit("allow public links", "/admin/sharing", public_links=number % 2)


def _manage_people(visit, name):
    page = f"/admin/users/{visit.ids(User, User.name == name)[0]}"
    visit.read("a user's page", page, samples=1)
    for button in "reset", "two-step/delete", "promote", "demote", "disable", "enable":
        visit.submit(f"a user: {button}", f"{page}/{button}")
    visit.submit("invite", "/admin/invitations", label="A friend")
    visit.submit("withdraw the invitation", f"/admin/invitations/{visit.ids(OneTimeLink)[0]}/delete")


def _set_up_search(visit):
    # Only the search service on loopback is ever tested. A saved key would take its place.
    visit.submit("test web search", "/admin/search/test")
    visit.submit("save a search key", "/admin/search", service="brave", api_key="never-used")
    visit.submit("delete it", "/admin/search/delete")


def _add_provider(visit, name):
    visit.model.openai_models = [
        {"id": f"maker/model-{n}", "object": "model"} for n in range(50 * visit.size)
    ]
    url, page = f"{visit.model.url}/v1", f"/admin/providers/{name}"
    visit.read("the form for a provider", "/admin/providers", samples=1)
    visit.submit("add a provider", "/admin/providers", name=name, url=url)
    visit.read("its page", page, LINEAR, samples=1)
    visit.read("a new chat, with its models", "/new", LINEAR, samples=1)
    visit.submit("change it", page, url=url, context_tokens=64_000)
    visit.submit("test it", f"{page}/test", LINEAR)
    visit.submit("remove it", f"{page}/delete")


def _add_mcp_server(visit):
    for number in range(10 * visit.size):
        visit.services.mcp.offer(f"tool{number}")
    form = {"name": "Office", "url": visit.services.mcp.url}
    visit.read("the form for an MCP server", "/admin/mcp", samples=1)
    page = visit.submit("add an MCP server", "/admin/mcp", LINEAR, **form).headers["Location"]
    boxes = soup(visit.read("its tools", page, LINEAR, samples=1)).select("#mcp-tools input[name=safe]")
    visit.submit("mark them safe", f"{page}/safe", LINEAR, safe=[box["value"] for box in boxes])
    visit.submit("change the server", page, LINEAR, **form)
    visit.submit("test the server", f"{page}/test", LINEAR)
    visit.submit("remove the server", f"{page}/delete")
