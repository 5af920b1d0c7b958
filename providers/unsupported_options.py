"""What each model has refused in a request, so that it is asked again, and from then on, without it."""

import re
import time
from collections.abc import Hashable
from dataclasses import replace
from enum import Enum

from parts import ToolCall
from providers.base import Fault, ProviderError, Request

#: A server may be restarted with other options, or a name be given to a newer model.
REMEMBERED_SECONDS = 6 * 3600
#: llama.cpp refuses with a 500.
REFUSING_FAULTS = frozenset({Fault.REJECTED, Fault.OVERLOADED, Fault.THINKING_LEVEL})


class Unsupported(Enum):
    """Each value is how services word it. The first that fits a request decides."""

    MISSING_REASONING = r"reasoning_content.*(must be passed back|is missing)|missing .?reasoning_content"
    SIGNATURES = r"signature|extra_content|reasoning_(content|details)|property .reasoning"
    CODE = r"code.?execution (is not|isn't) (enabled|supported)"
    ALL_TOOLS = (
        r"not support (tool|function)|that support tool use|requires --(jinja|enable-auto-tool)"
        r"|^\W*(tool|function)(s|.call\w*| use)\W* (is|are) not (enabled|supported)"
    )
    #: The fault may lie in one tool's schema, or in what the tools are combined with.
    THESE_TOOLS = r"(?<![a-z])(tool|function)|工具|函数"


def refusal_in(error: ProviderError, request: Request, known: set[Unsupported]) -> Unsupported | None:
    """What to change in `request`, which already allows for `known`, if `error` is cured by that."""
    if error.fault not in REFUSING_FAULTS:
        return None
    may_drop_tools = bool(request.tools) and not request.needs_tools
    possible = {
        Unsupported.MISSING_REASONING: bool(request.tools),
        # With tools go the stand-ins for reasoning and signatures that are missing.
        Unsupported.SIGNATURES: bool(request.tools)
        or any(getattr(part, "signature", None) for m in request.messages for part in m.parts),
        Unsupported.CODE: request.code_execution,
        Unsupported.ALL_TOOLS: may_drop_tools,
        Unsupported.THESE_TOOLS: may_drop_tools and error.fault is not Fault.OVERLOADED,
    }
    untried = (refusal for refusal in Unsupported if possible[refusal] and refusal not in known)
    return next((refusal for refusal in untried if re.search(refusal.value, error.detail.lower())), None)


def without(refusals: set[Unsupported], request: Request) -> Request:
    if refusals & {Unsupported.ALL_TOOLS, Unsupported.THESE_TOOLS} and not request.needs_tools:
        request = replace(request, tools=())
    return replace(request, code_execution=False) if Unsupported.CODE in refusals else request


class KnownUnsupported:
    """Those of one provider's models, in one worker."""

    def __init__(self) -> None:
        self._until: dict[Hashable, float] = {}

    def of(self, request: Request) -> set[Unsupported]:
        now = time.monotonic()
        return {refusal for refusal in Unsupported if self._until.get(_scope(refusal, request), 0) > now}

    def remember(self, refusals: set[Unsupported], request: Request) -> None:
        """Call it once the request has been taken without them, which shows that they were the cause."""
        lasting = refusals - {Unsupported.SIGNATURES}
        if any(isinstance(part, ToolCall) for message in request.messages for part in message.parts):
            # It took these tools a moment ago, so it was something in this answer that it refused.
            lasting -= {Unsupported.THESE_TOOLS}
        for refusal in lasting:
            self._until[_scope(refusal, request)] = time.monotonic() + REMEMBERED_SECONDS


def _scope(refusal: Unsupported, request: Request) -> Hashable:
    """What the requests have in common that would meet the same refusal."""
    if refusal is not Unsupported.THESE_TOOLS:
        return refusal, request.model
    names = frozenset(tool.name for tool in request.tools)
    return refusal, request.model, request.thinking, request.code_execution, names
