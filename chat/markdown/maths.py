"""LaTeX to MathML Core, with nothing in it that the content security policy forbids."""

import re
from functools import cache
from typing import TYPE_CHECKING

from chat.markdown import delimiters

if TYPE_CHECKING:
    from math_core import LatexToMathML
    from nh3 import Cleaner

MAX_CHARACTERS = 4000


def to_mathml(formula: str) -> str | None:
    """The MathML for a formula with its delimiters, or None if it should be shown as typed."""
    from math_core import LatexError

    if len(formula) > MAX_CHARACTERS or re.search(r"\\(?:[gex]?def|let|\w*command)\b", formula):
        return None
    display = delimiters.opening(formula) in ("$$", "\\[")
    try:
        mathml = _converter().convert_with_local_state(delimiters.latex_of(formula), displaystyle=display)
    except LatexError:
        return None
    return _cleaner().clean(mathml)


@cache
def _converter() -> "LatexToMathML":
    from math_core import LatexToMathML

    return LatexToMathML(fancy_error=False, allow_unreliable_rendering=True)


@cache
def _cleaner() -> "Cleaner":
    from nh3 import Cleaner

    tags = """math menclose mfrac mi mmultiscripts mn mo mover mpadded mphantom mprescripts mroot mrow
        mspace msqrt mstyle msub msubsup msup mtable mtd mtext mtr munder munderover"""
    attributes = """accent accentunder depth display displaystyle form height largeop linethickness
        lspace mathvariant maxsize minsize movablelimits notation rspace scriptlevel stretchy
        symmetric voffset width"""
    return Cleaner(tags=set(tags.split()), attributes={"*": set(attributes.split())})
