"""Hides from the Markdown parser the punctuation that it would misread.

Each of ASCII's 32 punctuation marks has a stand-in among Unicode's noncharacters. The swap is
undone after parsing, so nothing here has to know where code blocks are: code comes back as typed.
"""

import re
import string
from html import escape
from urllib.parse import quote

from rendering import delimiters
from rendering.links import URL

STAND_INS = {mark: chr(0xFDD0 + index) for index, mark in enumerate(string.punctuation)}
# The dollar signs keep a formula's ends punctuation, which decides whether `**` beside it is bold.
MATHS_START, MATHS_END = "$\ufffe", "\uffff$"

_HIDE = str.maketrans(STAND_INS)
_REVEAL = {MATHS_START: "", MATHS_END: ""} | {new: old for old, new in STAND_INS.items()}
_REVEAL_IN_HTML = {new: escape(old) for new, old in _REVEAL.items()}
_REVEAL_IN_URL = {quote(new, safe="$"): old for new, old in _REVEAL_IN_HTML.items()}
_HIDDEN = re.compile("\\$\ufffe|\uffff\\$|[\ufdd0-\ufdef]")
_HIDDEN_IN_URL = re.compile("|".join(map(re.escape, _REVEAL_IN_URL)))
_RESERVED = re.compile("[\0\ud800-\udfff\ufdd0-\ufdef\ufffe\uffff]")

_MAY_NEED_SHIELD = re.compile(r"[$\\|]|://")
_SPAN = re.compile(
    rf"""(?=[`$\\h])(?:
        (?P<code>(?P<ticks>`{{1,3}}+)(?!`)(?:[^`\n]++|(?!(?P=ticks)(?!`))`++){{1,40}}+(?P=ticks))
      | (?P<url>{URL})
      | {delimiters.FORMULA}
      | \\. | `+ | \$+
    )""",
    re.VERBOSE,
)
_TAG_START = re.compile(r"<(?<!\\<)(?!(?:https?://|mailto:|[\w.+-]++@)[^\s<>]++>)")
_LONE_TILDE = re.compile(r"~(?<![~\\]~)(?!~)")
# A footnote, or `[注意]: 路滑`, would be taken for a link's definition, which is not shown.
_FALSE_DEFINITION = re.compile(r"(?<=\]):(?![ \t]*+<?(?:https?://|mailto:))")
_BARE_PIPE = re.compile(r"(?<!\\)\|")
_DEEP_QUOTE = re.compile(r"^((?:[-+*\d.) \t]*+>){20})(.+)", re.MULTILINE)
_LINE_RUN = re.compile(r"(?:[^\n]++\n?)++")
_TABLE_RULE = re.compile(r"^[ \t\v\f>|:-]++$", re.MULTILINE)


def clean(text: str) -> str:
    """Drop carriage returns, and replace what is not text, the stand-ins included."""
    return _RESERVED.sub("\ufffd", text.replace("\r", ""))


def shield(text: str) -> str:
    """Hide maths, HTML tags and lone tildes in clean text. Every line keeps its number."""
    if _MAY_NEED_SHIELD.search(text):
        text = _shield_spans(text)
    if "|" in text:
        text = _LINE_RUN.sub(_shield_hollow_table, text)
    if "]:" in text:
        text = _FALSE_DEFINITION.sub(STAND_INS[":"], text)
    if ">" in text:
        text = _DEEP_QUOTE.sub(lambda line: line[1] + _hide(line[2], ">"), text)
    return _LONE_TILDE.sub(STAND_INS["~"], _TAG_START.sub(STAND_INS["<"], text))


def reveal(html: str) -> str:
    """Put hidden punctuation back into HTML, escaped."""
    return _HIDDEN.sub(lambda hidden: _REVEAL_IN_HTML[hidden[0]], html)


def reveal_url(href: str) -> str:
    """Put hidden punctuation back into an address that the parser has percent-encoded."""
    return _HIDDEN_IN_URL.sub(lambda hidden: _REVEAL_IN_URL[hidden[0]], href)


def _hide(text: str, marks: str) -> str:
    for mark in marks:
        text = text.replace(mark, STAND_INS[mark])
    return text


def _shield_spans(text: str) -> str:
    parts = []
    position = 0
    while span := _SPAN.search(text, position):
        parts.append(text[position : span.start()])
        position = span.end()
        if span["code"]:
            # A pipe would end a table's cell, and what overflows the row is dropped.
            parts.append(_BARE_PIPE.sub(STAND_INS["|"], span[0]))
        elif span["url"]:
            parts.append(_hide(span[0], "_"))
        elif not span["formula"]:
            parts.append(span[0])
        elif delimiters.is_maths(span):
            parts.append(_shield_formula(span[0]))
        else:
            # What looked like its end may be the start of a real formula.
            opening = delimiters.opening(span[0])
            parts.append(opening)
            position = span.start() + len(opening)
    return "".join(parts) + text[position:]


def _shield_formula(formula: str) -> str:
    first, *rest = formula.split("\n")
    # Quote marks that every later line starts with belong to the Markdown around the formula.
    margin = " \t>" if all(line.lstrip().startswith(">") for line in rest) else ""
    lines = [first.translate(_HIDE)]
    for line in rest:
        content = line.lstrip(margin)
        lines.append(line.removesuffix(content) + content.translate(_HIDE))
    return MATHS_START + "\n".join(lines) + MATHS_END


def _shield_hollow_table(run: re.Match[str]) -> str:
    """Short rows are padded to the header's width, so 18 kB of them could make 360 MB of cells."""
    lines = run[0]
    columns = max((rule.count("|") for rule in _TABLE_RULE.findall(lines)), default=0)
    if columns * lines.count("\n") <= 2 * len(lines):
        return lines
    return _TABLE_RULE.sub(lambda rule: _hide(rule[0], "|"), lines)
