"""Characters that take the place of punctuation while the Markdown parser runs.

Each of ASCII's 32 punctuation marks has a placeholder among Unicode's noncharacters. The swap is
undone after parsing, so it does no harm inside code: code comes back as typed.
"""

import re
import string
from html import escape
from urllib.parse import quote

PLACEHOLDERS = {mark: chr(0xFDD0 + index) for index, mark in enumerate(string.punctuation)}
# The dollar signs keep a formula's ends punctuation, which decides whether `**` beside it is bold.
MATHS_START, MATHS_END = "$\ufffe", "\uffff$"
# Keeps an empty line from ending a paragraph. It is removed with the indentation before it.
BLANK_LINE = "\U0001fffe"

_HIDE = str.maketrans(PLACEHOLDERS)
_RESTORE = {MATHS_START: "", MATHS_END: ""} | {new: old for old, new in PLACEHOLDERS.items()}
_RESTORE_IN_HTML = {new: escape(old) for new, old in _RESTORE.items()}
_RESTORE_IN_URL = {quote(new, safe="$"): old for new, old in _RESTORE_IN_HTML.items()}
_HIDDEN = re.compile("\\$\ufffe|\uffff\\$|[\ufdd0-\ufdef]")
_HIDDEN_IN_URL = re.compile("|".join(map(re.escape, _RESTORE_IN_URL)))
_HIDDEN_BLANK_LINE = re.compile(rf"(?<![ \t])[ \t]*+{BLANK_LINE}")
_RESERVED = re.compile(f"[\0\ud800-\udfff\ufdd0-\ufdef\ufffe\uffff{BLANK_LINE}]")


def clean(text: str) -> str:
    """Drop carriage returns, and replace what is not text, the placeholders included."""
    return _RESERVED.sub("\ufffd", text.replace("\r", ""))


def hide(text: str) -> str:
    """Swap all of the text's punctuation for placeholders."""
    return text.translate(_HIDE)


def hide_match(found: re.Match[str]) -> str:
    return hide(found[0])


def restore(html: str) -> str:
    """Put hidden punctuation back into HTML, escaped."""
    if BLANK_LINE in html:
        html = _HIDDEN_BLANK_LINE.sub("", html)
    return _HIDDEN.sub(lambda hidden: _RESTORE_IN_HTML[hidden[0]], html)


def restore_url(href: str) -> str:
    """Put hidden punctuation back into an address that the parser has percent-encoded."""
    return _HIDDEN_IN_URL.sub(lambda hidden: _RESTORE_IN_URL[hidden[0]], href)
