"""Tools that do what a test tells them to, and count how often they ran."""

from threading import Event

import pytest

import tools
from providers.base import ToolDeclaration
from tests.stand_in import Call
from tools.base import ApprovalNeeded, ApprovalReason, Tool, ToolOutput

SCHEMA = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}


@pytest.fixture
def add_tool(monkeypatch):
    """Registers a tool in this process. `work(query, context)` gives its text, and `runs` its queries."""

    def add(
        name, work=lambda query, _: f"Found {query}.", *, asks=False, description="For tests.", **settings
    ):
        class Scripted(Tool):
            declaration = ToolDeclaration(name, description, SCHEMA)
            shown_argument, has_side_effects = "query", False

            def needs_approval(self, arguments, context):
                return ApprovalNeeded(ApprovalReason.NOT_MARKED_SAFE) if asks else None

            def run(self, arguments, context):
                self.runs.append(arguments["query"])
                return ToolOutput(work(arguments["query"], context))

        tool = type(name, (Scripted,), {"runs": []} | settings)
        monkeypatch.setitem(tools.BUILT_IN, name, tool)
        return tool

    return add


class Gate:
    """A tool's work, which goes on until the test opens the gate or the call is cancelled."""

    def __init__(self):
        self.reached, self.cancelled, self._open = Event(), Event(), Event()

    def __call__(self, query, context):
        context.cancellation.interrupt = lambda: (self.cancelled.set(), self._open.set())
        if context.cancellation.is_set():
            context.cancellation.interrupt()
        self.reached.set()
        assert self._open.wait(30)
        return f"Found {query}."

    def open(self):
        self._open.set()


def call(query, name="look"):
    return Call(name, {"query": query})


def steps_in(turn):
    return [" ".join(step.select_one("summary, p").text.split()) for step in turn.element.select(".step")]


def arguments_in(element):
    """Those of the call that waits for a click."""
    return {name.text: name.find_next("dd").text for name in element.select(".asking dt")}
