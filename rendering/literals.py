"""Hides from the Markdown parser the punctuation that was meant as text, or as maths.

Where a mark could be either text or markup, it is text: a stray star can be read past, but a lost
one turns `3*4*5` into 345. No rule looks past the block it is in, so blocks render one at a time.
"""

import re

from rendering import delimiters
from rendering.emphasis import hide_false_emphasis
from rendering.fences import CODE_SPAN, hide_nested_fences
from rendering.links import ALLOWED_SCHEME, URL
from rendering.placeholders import BLANK_LINE, MATHS_END, MATHS_START, PLACEHOLDERS, hide, hide_match

_MAY_HOLD_SPANS = re.compile(r"[$\\|]|://")
_SPAN = re.compile(
    rf"""(?=[`$\\h])(?:
        (?P<code>{CODE_SPAN})
      | (?P<url>{URL})
      | {delimiters.FORMULA}
      | \\. | `+ | \$+
    )""",
    re.VERBOSE,
)
_BARE_PIPE = re.compile(r"(?<!\\)\|")
_LINE_WITH_BACKSLASH = re.compile(r"^[^\\\n]*+\\.*", re.MULTILINE)
_CODE_OR_ESCAPE = re.compile(
    rf"""{CODE_SPAN}
      | ^[ \t>]*+(?:\\[-+=]|(?>[#*]++[ ]?)*+\d++\\[.)])  # What would start a list or a rule.
      | (?<![A-Z]:)(?<![.%¯])\\[*_~#] | \\[$`<>\[\]|]    # But `C:\*` and `.\_build` are paths.
    """,
    re.VERBOSE,
)
_CODE_OR_BACKSLASH = re.compile(rf"{CODE_SPAN}|\\\|?")
_ALWAYS_TEXT = re.compile(
    rf"""(?=[<~&:(!\#])(?:
        <(?<!\\<)(?!(?:{ALLOWED_SCHEME}|[\w.+-]++@)[^\s<>]++>)  # HTML.
      | ~(?<![~\\]~)(?!~)                                       # A range, as in 3~5.
      | &(?=\#?\w++;)                                           # An entity.
      | :(?<=\]:)                                               # A link's definition, which is not shown.
      | \((?<=\]\()(?![ ]*+<?(?i:{ALLOWED_SCHEME}))             # A call, as in handlers[0](event).
      | !(?<=\w!)(?=\[)                                         # An exclamation before a link.
      | \#(?<=\w[ ]\#)(?=[ ]*+(?:\n|\Z))                        # The end of a heading such as Order #.
    )""",
    re.VERBOSE,
)
_DEEP_QUOTE = re.compile(r"^((?:[-+*\d.) \t]*+>){20})(.+)", re.MULTILINE)


def hide_literals(text: str, *, growing: bool = False) -> str:
    """Clean text, ready for the parser. Every line keeps its number.

    If the text is `growing`, a formula that has yet to end holds all that follows it.
    """
    text = hide_nested_fences(text)
    if _MAY_HOLD_SPANS.search(text):
        text = _hide_in_spans(text, growing)
    if "\\" in text:
        text = _LINE_WITH_BACKSLASH.sub(_hide_backslashes, text)
    if ">" in text:
        text = _DEEP_QUOTE.sub(lambda line: line[1] + line[2].replace(">", PLACEHOLDERS[">"]), text)
    return _ALWAYS_TEXT.sub(hide_match, hide_false_emphasis(text))


def _hide_in_spans(text: str, growing: bool) -> str:
    parts = []
    position = 0
    while span := _SPAN.search(text, position):
        parts.append(text[position : span.start()])
        position = span.end()
        if span["code"]:
            # A pipe would end a table's cell.
            parts.append(_BARE_PIPE.sub(hide_match, span[0]))
        elif span["url"]:
            parts.append(span[0].replace("_", PLACEHOLDERS["_"]))
        elif not span["formula"]:
            formula = delimiters.block_formula(text, span.start(), growing=growing)
            parts.append(_hide_formula(formula) if formula else span[0])
            position = span.start() + len(formula or span[0])
        elif delimiters.is_maths(span):
            parts.append(_hide_formula(span[0]))
        else:
            # What looked like its end may be the start of a real formula.
            opening = delimiters.opening(span[0])
            parts.append(opening)
            position = span.start() + len(opening)
    return "".join(parts) + text[position:]


def _hide_formula(formula: str) -> str:
    first, *rest = formula.split("\n")
    # Quote marks that every later line starts with belong to the Markdown around the formula.
    margin = " \t>" if all(line.lstrip().startswith(">") for line in rest) else ""
    lines = [hide(first)]
    for line in rest:
        if content := line.lstrip(margin):
            lines.append(line.removesuffix(content) + hide(content))
        else:
            lines.append(line + BLANK_LINE)
        if not line.strip():
            # Indented like its neighbours, or it would end the list item or code block that they are in.
            lines[-1] = _indent_of(rest[-1]) + BLANK_LINE + line
    return MATHS_START + "\n".join(lines) + MATHS_END


def _indent_of(line: str) -> str:
    return line.removesuffix(line.lstrip(" \t"))[:40]


def _hide_backslashes(found: re.Match[str]) -> str:
    """A line with one backslash that escapes no markup, as a path or a pattern has, has no escapes."""
    line = found[0]
    in_table = bool(_BARE_PIPE.search(line))
    if "\\" not in _CODE_OR_ESCAPE.sub("", line) and (in_table or "\\|" not in line):
        return line

    def hidden(part: re.Match[str]) -> str:
        return part[0] if part[0][0] == "`" or (in_table and part[0] == "\\|") else hide(part[0])

    return _CODE_OR_BACKSLASH.sub(hidden, line)
