"""The things that a model can call, one in each file. `replies.tool_loop` runs them."""

from tools import mcp
from tools.base import Caller, Tool

_BUILT_IN: list[type[Tool]] = []
BUILT_IN = {tool.declaration.name: tool for tool in _BUILT_IN}


def available(caller: Caller) -> list[Tool]:
    """The tools that a request may declare. It is asked again before each round of calls."""
    return [*(tool() for tool in BUILT_IN.values() if tool.is_offered(caller)), *mcp.available(caller)]
