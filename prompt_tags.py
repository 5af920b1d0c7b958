"""Keeps stored text from opening or closing any of the blocks in which a model is given memory or results."""

import re

_BRACKET = re.compile(
    r"[<＜﹤](?=[\W_]{0,20}(?:about.user|earlier.in.this.chat|recalled|tool.result)(?![a-z]))", re.IGNORECASE
)


def escape(text: str) -> str:
    """Other angle brackets stay, so that code reaches the model as it was written."""
    return _BRACKET.sub("&lt;", text)
