"""Finds formulas, and tells them from prices, shell variables and escaped brackets."""

import re

# No formula crosses a blank line or a code fence, so blocks can be rendered one at a time. Each
# search also stops at the next delimiter of its kind, which keeps thousands of them linear.
_BREAK = r"\n(?![ \t>]*+(?:\n|~~~))"
FORMULA = rf"""(?P<formula>
    \$\$(?!\$) (?:[^$\\`\n]++ | \\[^`\n] | \\(?=\n) | \$(?!\$) | {_BREAK})++ \$\$(?!\$)
  | \$ (?:[^$\\`\n]++ | \\[^`\n])++ \$
  | \\\( (?:[^\\`\n]++ | \\[^()`\n] | {_BREAK})++ \\\)
  | \\\[ (?:[^\\`\n]++ | \\[^\[\]`\n] | \\(?=\n) | {_BREAK})++ \\\]
)"""

_TEX = re.compile(r"[\\_^=]")
_COMMAND = re.compile(r"\\[a-zA-Z%,]")
_ALGEBRA = re.compile(r"(?=.*[a-zA-Z])(?:[a-zA-Z]\b|[\d\s+*/<>(),.'-])++")
_PROSE = re.compile(r"\s[a-z]{3,}+\b(?!\()|\b[a-z]{3,}+\s|[\u3000-\u9fff\uff00-\uffef]")
_CHINESE = re.compile(r"[\u3000-\u9fff\uff00-\uffef]")
_DANGLING = re.compile(r"""[^\\][/(\[{"“（，、]$|\*\*$|^[/)\]},;"”）]""")
_ENDS_WORD = re.compile(r"(?<=[a-zA-Z0-9])")
_WORD_GOES_ON = re.compile(r"(?!(?:th|s)\b)[a-zA-Z0-9{]")
_CITATION = re.compile(r"[\w.,:#-][\w\s.,:#-]*+")


def opening(formula: str) -> str:
    """The delimiter that a formula starts with. The one that ends it is as long."""
    return formula[:2] if formula.startswith(("$$", "\\")) else "$"


def latex_of(formula: str) -> str:
    """A formula without its delimiters."""
    width = len(opening(formula))
    return formula[width:-width]


def is_maths(found: re.Match[str]) -> bool:
    """Whether a match of FORMULA was meant as maths, judging by it and its neighbours."""
    latex = latex_of(found[0])
    match opening(found[0]):
        case "$":
            return _is_inline_maths(latex, found)
        case "$$":  # Also how guides rate a restaurant's prices, often in a table.
            between_two = latex.lstrip().startswith(("| ", "|\n", ",", ";", "，", "、"))
            return not between_two and bool(_TEX.search(latex) or not _PROSE.search(latex))
        case "\\[":  # Also Markdown's way to write a plain bracket.
            return bool(_TEX.search(latex)) or not _CITATION.fullmatch(latex)
        case _:
            return True


def _is_inline_maths(latex: str, found: re.Match[str]) -> bool:
    if latex[0].isspace() != latex[-1].isspace() or _DANGLING.search(latex):
        return False
    if _COMMAND.search(latex) or latex.startswith(("^", "_")):
        return True
    # From here on it may be the text between two prices (US$5, 5$) or two variables ($a.$b).
    if _ENDS_WORD.match(found.string, found.start()) or _WORD_GOES_ON.match(found.string, found.end()):
        return False
    if latex[0].isdigit() and _PROSE.search(latex):
        return False
    if _TEX.search(latex):
        return True
    return bool(_ALGEBRA.fullmatch(latex)) if latex[0].isspace() else not _CHINESE.search(latex)
