"""Which addresses become links, and how."""

import re

# Chinese follows an address with no space, so it is part of one only where a name may start.
_URL_PART = r"(?:[-a-zA-Z0-9/#%&+=@$]|(?<=[/=#_])[^\W\x00-\x7f]++|\([-\w%.,]*+\))"
URL = rf"https?://(?:[.,:;!?_~]*+{_URL_PART})++"

_ALLOWED = re.compile(r"https?://|mailto:", re.IGNORECASE)


def link(href: str, label: str) -> str:
    """A link from two pieces of escaped HTML; just the label, unless it is to the web or mail."""
    if not _ALLOWED.match(href):
        return label
    return f'<a href="{href}" rel="noopener noreferrer nofollow" target="_blank">{label or href}</a>'
