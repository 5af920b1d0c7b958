"""The things that a model can call, one in each file. `replies.tool_loop` runs them."""

from tools import mcp
from tools.base import Caller, Tool
from tools.read_chat import ReadChat
from tools.read_page import ReadPage
from tools.remember import Remember
from tools.search_memory import SearchMemory
from tools.web_search import WebSearch

_BUILT_IN: list[type[Tool]] = [SearchMemory, ReadChat, Remember, WebSearch, ReadPage]
BUILT_IN = {tool.declaration.name: tool for tool in _BUILT_IN}


def available(caller: Caller) -> list[Tool]:
    """The tools that a request may declare. It is asked again before each round of calls."""
    return [*(tool() for tool in BUILT_IN.values() if tool.is_offered(caller)), *mcp.available(caller)]
