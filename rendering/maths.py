"""LaTeX to MathML Core, with nothing in it that the content security policy forbids."""

import re
from functools import cache
from itertools import accumulate
from typing import TYPE_CHECKING

from rendering import delimiters, latex
from rendering.cache import cached_html

if TYPE_CHECKING:
    from math_core import LatexToMathML
    from nh3 import Cleaner

# The converter is native code that recurses: past the stack's end it would kill the process.
MAX_COMMANDS = 300
MAX_DEPTH = 40
WIDER_THAN_A_PHONE = 40  # Characters of LaTeX, at a guess.

TAGS = """b code em i math menclose mfrac mi mmultiscripts mn mo mover mpadded mphantom mprescripts mroot
    mrow mspace msqrt mstyle msub msubsup msup mtable mtd mtext mtr munder munderover"""
ATTRIBUTES = """accent accentunder class depth display displaystyle form height largeop linethickness lspace
    mathvariant maxsize minsize movablelimits notation rspace scriptlevel stretchy symmetric voffset width"""
# The converter's inline styles, and the classes of answer.css that replace them.
CLASSES = {
    "text-align: left": "left",
    "text-align: right": "right",
    "padding-left: 0;": "flush-left",
    "padding-right: 0;": "flush-right",
    "padding-top: 0;": "tight",
    "padding-left:1em": "apart",
    "border-left": "rule-left",
    "border-right": "rule-right",
    "border-top": "rule-top",
    "margin-left:-": "back",
    "color:#FF0000": "red",
    "color:#00FF00": "green",
    "color:#0000FF": "blue",
}

# A few lines of macros that call each other can expand to gigabytes.
_DEFINITION = re.compile(r"\\(?:[gex]?def|(?:future)?let|[a-z]*command|Declare[a-zA-Z]*)(?![a-zA-Z])")
_STYLE = re.compile(r'(<\w++[^<>]*?) style="([^"<>]*+)"')
# Chromium draws the combining arrow beside its letter, not over it.
_VECTOR_ARROW = '<mo stretchy="false">\u20d7', '<mo stretchy="false" class="vector">→'
_COMMAND_OR_BRACE = re.compile(r"\\.|[{}]")


@cached_html(megabytes=1)
def to_mathml(formula: str) -> str:
    """The MathML for a formula with its delimiters; empty if it should be shown as typed."""
    from math_core import LatexError

    if not _is_within_limits(formula):
        return ""
    source = latex.strict(delimiters.latex_of(formula))
    display = delimiters.is_displayed(formula)
    try:
        mathml = _converter().convert_with_local_state(source, displaystyle=display)
    except LatexError:
        return ""
    mathml = _cleaner().clean(_STYLE.sub(_as_class, mathml.replace(*_VECTOR_ARROW)))
    if len(source) > WIDER_THAN_A_PHONE:
        # What scrolls sideways must be reachable by keyboard.
        return mathml.replace(">", ' tabindex="0">', 1)
    return mathml


def _is_within_limits(formula: str) -> bool:
    if len(formula) > delimiters.MAX_CHARACTERS or _DEFINITION.search(formula):
        return False
    tokens = _COMMAND_OR_BRACE.findall(formula)
    depths = accumulate({"{": 1, "}": -1}.get(token, 0) for token in tokens)
    commands = sum(token.startswith("\\") for token in tokens)
    return commands <= MAX_COMMANDS and max(depths, default=0) <= MAX_DEPTH


def _as_class(tag: re.Match[str]) -> str:
    names = " ".join(name for style, name in CLASSES.items() if style in tag[2])
    return f'{tag[1]} class="{names}"' if names else tag[1]


@cache
def _converter() -> "LatexToMathML":
    from math_core import LatexToMathML

    return LatexToMathML(macros=latex.MACROS, fancy_error=False, allow_unreliable_rendering=True)


@cache
def _cleaner() -> "Cleaner":
    from nh3 import Cleaner

    return Cleaner(tags=set(TAGS.split()), attributes={"*": set(ATTRIBUTES.split())})
