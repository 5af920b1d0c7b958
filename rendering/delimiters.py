"""Finds formulas, and tells them from prices, shell variables and escaped brackets."""

import re

MAX_CHARACTERS = 4000

# These cross no blank line or code fence, so blocks can be rendered one at a time. Each search
# also stops at the next delimiter of its kind, which keeps thousands of them linear.
_BREAK = r"\n(?![ \t>]*+(?:\n|~~~))"
FORMULA = rf"""(?P<formula>
    \$\$(?!\$) (?>[^$\\`\n]++ | \\[^`\n] | \\(?=\n) | \$(?!\$) | {_BREAK})++ \$\$(?!\$)
  | \$ (?>[^$\\`\n]++ | \\[^`\n])++ \$
  | \\\( (?>[^\\`\n]++ | \\[^()`\n] | {_BREAK})++ \\\)
  | \\\[ (?>[^\\`\n]++ | \\[^\[\]`\n] | \\(?=\n) | {_BREAK})++ \\\]
)"""

_ENVIRONMENTS = """(?:align|alignat|aligned|alignedat|array|[bBpvV]?matrix|cases|displaymath|eqnarray|equation
    |flalign|gather|gathered|multline|split)"""
# These may hold blank lines, but nothing that is plainly Markdown.
_LINE_BREAK = r"\n(?![ \t>]*+(?:~~~|\#|\*\*))"
_BLOCK_FORMULA = re.compile(
    rf"""\$\$(?!\$) (?>[^$\\`\n]++ | \\[^`\n] | \\(?=\n) | {_LINE_BREAK})*+
        (?:(?P<dollars>\$\$)(?!\$) | [$\\]?\Z)
      | \\\[ (?>[^$\\`\n]++ | \\[^\[\]`\n] | \\(?=\n) | {_LINE_BREAK})*+
        (?:(?P<bracket>\\\]) | \\?\Z)
      | \\begin(?P<name>\{{{_ENVIRONMENTS}\*?\}})
        (?>[^\\`\n]++ | \\(?!(?:begin|end)(?P=name))[^`\n] | \\(?=\n) | {_LINE_BREAK})*+
        (?:(?P<end>\\end(?P=name)) | \\?\Z)
    """,
    re.VERBOSE,
)
_SENTENCE = re.compile(r"\b[a-zA-Z]{3,}+ [a-z]{2,}+ [a-z]{2,}|[，。：]")
_WORD = re.compile(r"[a-zA-Z]{3}|[^\W\x00-\u03ff]")

_TEX = re.compile(r"[\\_^=]")
_COMMAND = re.compile(r"\\[a-zA-Z%,]")
_ALGEBRA = re.compile(r"(?=.*[a-zA-Z])(?>[a-zA-Z]\b|[\d\s+*/<>(),.'-])++")
_PROSE = re.compile(r"\s[a-z]{3,}+\b(?!\()|\b[a-z]{3,}+\s|[\u3000-\u9fff\uff00-\uffef]")
_CHINESE = re.compile(r"[\u3000-\u9fff\uff00-\uffef]")
_DANGLING = re.compile(r"""[^\\][/(\[{"“（，、]$|\*\*$|^[/)\]},;"”）]""")
_ENDS_WORD = re.compile(r"(?<=[a-zA-Z0-9])")
_WORD_GOES_ON = re.compile(r"(?!(?:th|s)\b)[a-zA-Z0-9{]")
_CITATION = re.compile(r"[\w.,:#-][\w\s.,:#-]*+")


def block_formula(text: str, start: int, *, growing: bool) -> str:
    """The bare environment, or displayed formula with blank lines, that starts here. Empty if none does.

    In `growing` text, one that has not ended yet counts too.
    """
    found = _BLOCK_FORMULA.match(text, start, start + MAX_CHARACTERS)
    if not found:
        return ""
    if not (found["dollars"] or found["bracket"] or found["end"]):
        return found[0] if growing and found.end() == len(text) else ""
    return found[0] if _is_block_maths(found) else ""


def _is_block_maths(found: re.Match[str]) -> bool:
    """It may instead be the paragraphs between two price ratings, or two escaped brackets."""
    if _COMMAND.search(found[0]):
        return True
    latex = latex_of(found[0])
    line_before = found.string[max(found.start() - 40, 0) : found.start()].rpartition("\n")[2]
    if latex.lstrip(" ").startswith("\n") and not line_before.strip(" \t>"):
        return not _SENTENCE.search(latex)
    return any(map(str.isalpha, latex)) and not _WORD.search(latex)


def is_displayed(formula: str) -> bool:
    """Whether a formula takes a line of its own."""
    return formula.startswith(("$$", "\\[", "\\begin"))


def opening(formula: str) -> str:
    """The delimiter that a formula starts with. The one that ends it is as long."""
    return formula[:2] if formula.startswith(("$$", "\\")) else "$"


def latex_of(formula: str) -> str:
    """A formula without its delimiters."""
    if formula.startswith("\\begin"):
        return formula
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
