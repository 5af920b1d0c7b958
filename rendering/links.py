"""Which addresses become links, and how."""

import re

# Chinese follows an address with no space, so it is part of one only where a name may start.
_URL_PART = r"(?:[-a-zA-Z0-9/#%&+=@$]|(?<=[/=#_])[^\W\x00-\x7f]++|\([-\w%.,]*+\))"
URL = rf"https?://(?>[.,:;!?_~]*+{_URL_PART})++"
ALLOWED_SCHEME = "https?://|mailto:"

_ALLOWED = re.compile(ALLOWED_SCHEME, re.IGNORECASE)


def link(href: str, label: str, title: str = "") -> str:
    """A link from pieces of escaped HTML; just the label, unless it is to the web or mail."""
    if not _ALLOWED.match(href):
        return label
    tooltip = f' title="{title}"' if title else ""
    return f'<a href="{href}"{tooltip} rel="noopener noreferrer nofollow" target="_blank">{label or href}</a>'
