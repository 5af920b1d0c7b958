"""The tools that a user switches on for one chat, from the composer."""

from collections.abc import Mapping
from dataclasses import dataclass

from flask_babel import gettext as _

from mcp_servers import server_names
from models import Chat
from providers import catalogue
from providers.configuration import GEMINI


@dataclass(frozen=True)
class ToolSwitch:
    #: Its form field, and what `Chat.uses` is asked.
    name: str
    label: str
    hint: str


def offered() -> list[ToolSwitch]:
    has_gemini = any(config.protocol == GEMINI for config in catalogue().configs.values())
    return [
        ToolSwitch("web", _("Web"), _("Search the web and read links")),
        *(
            [ToolSwitch("code", _("Code"), _("Let Gemini run code to calculate and draw charts"))]
            if has_gemini
            else []
        ),
        *(ToolSwitch(switch, name, _("MCP server")) for switch, name in server_names().by_switch.items()),
    ]


def chosen_in(form: Mapping[str, str]) -> dict[str, bool]:
    """The switches that a form sets: `web=1` is on, and `web=0` is off.

    The composer also sends `shown_web=1` if its page was loaded with the box ticked. Only a difference from
    that is a choice, so a tab that merely shows an older choice does not undo a newer one.
    """
    chosen = {}
    for name in (switch.name for switch in offered()):
        value, shown = form.get(name), form.get(f"shown_{name}")
        if value != shown:
            chosen[name] = value == "1"
    return chosen


def apply(chat: Chat, chosen: Mapping[str, bool]) -> bool:
    """Set switches of a locked or new chat, and return whether any changed."""
    before = set(chat.tools_on or ())
    after = {name for name in before | chosen.keys() if chosen.get(name, True)}
    if after != before:
        chat.tools_on = sorted(after) or None
    return after != before
