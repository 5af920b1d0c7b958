"""Rewrites the loose LaTeX that models write into the strict kind that the converter reads."""

import re

from rendering import chemistry

_OPERATORS = ("arccot", "csch", "diag", "lcm", "rank", "sech", "sgn", "tr", "Tr")
_IGNORED = ("allowbreak", "hfill", "nobreak", "strut")
# No macro uses an argument twice, which would let nested calls double a formula again and again.
MACROS = {
    **{name: rf"\operatorname{{{name}}}" for name in _OPERATORS},
    **dict.fromkeys(_IGNORED, "{}"),
    **dict.fromkeys(("ensuremath", "mathclap", "mathllap", "mathnormal", "mathrlap", "smash"), "{#1}"),
    **dict.fromkeys(("mathbbm", "mathds"), r"\mathbb{#1}"),
    **dict.fromkeys(("overarc", "wideparen"), r"\overset{\frown}{#1}"),
    **dict.fromkeys(("dotsb", "dotsc"), r"\dots"),
    **{letter: rf"\mathbb{{{letter}}}" for letter in "CEQ"},
    "abs": r"\left|#1\right|",
    "cancelto": r"\overset{#1}{\cancel{#2}}",
    "centerdot": r"\cdot",
    "dd": r"\mathrm{d}",
    "LaTeX": r"\text{LaTeX}",
    "norm": r"\left\|#1\right\|",
    "pmb": r"\boldsymbol{#1}",
    "qed": r"\square",
    "substack": r"\begin{subarray}{c}#1\end{subarray}",
    "TeX": r"\text{TeX}",
}

# Formulas are converted one by one, so the numbered environments would call every line (1).
_ENVIRONMENTS = {
    **dict.fromkeys(("align", "alignat", "alignedat", "eqnarray", "flalign", "split"), "aligned"),
    **dict.fromkeys(("displaymath", "equation", "gather", "multline"), "gathered"),
    "smallmatrix": "matrix",
}
_ENVIRONMENT = re.compile(r"\\(begin|end)\{([a-zA-Z]++)\*?\}(?:(?:(?<=at\})|(?<=at\*\}))\{\d\})?")
_TEXT = re.compile(r"\\(?:(text(?:bf|it|rm|sf|tt)?)|textnormal|textup|[hm]box)\{((?>[^{}]|\{[^{}]*+\})*+)\}")
_MATHS_IN_TEXT = re.compile(r"\$(?<!\\\$)([^$]++)\$|(\\(?:mu|Omega|pi|times|cdot|degree|circ)\b) ?")
_SPECIAL_IN_TEXT = re.compile(r"(?<!\\)([_&#%])")
_REWRITES = (
    (r"(?m)(?<!\S)%.*+\n|\\label\{[^{}]*+\}|\\(?:nonumber|notag)\b", " "),
    (r"\\(?:tiny|scriptsize|footnotesize|small|normalsize|[lL]arge|LARGE|[hH]uge)\b", " "),
    (r"(?<!\\)%", r"\\%"),  # A percentage, not a comment that would hide the rest of the line.
    (r"\\\\\[-?[\d.]++ ?[a-z]{2}\]", r"\\\\"),
    (r"\\\\\s*+(?=\\end\b|\Z)", ""),
    (r"\\tag\*?\{([^{}]*+)\}", r"\\qquad\\text{(\1)}"),
    (r"\\mathop\{(?:\\(?:mathrm|text)\{([a-zA-Z ]++)\}|\\rm ([a-zA-Z]++))\}", r"\\operatorname*{\1\2}"),
    (r"\\mathop\{\\(arg)\s*+\\(max|min)\}", r"\\operatorname*{\1\\,\2}"),
    (r"@\{[^{}]*+\}", ""),
    (r"&\s*+=\s*+&", "&="),
)
_OWN_ROWS = re.compile(r"\\begin\b.*\\end\b|\\substack\{(?>[^{}]|\{[^{}]*+\})*+\}", re.DOTALL)


def strict(latex: str) -> str:
    """The same formula, in the commands and environments that the converter knows."""
    latex = chemistry.expand(latex)
    latex = _TEXT.sub(_text, latex)
    latex = _ENVIRONMENT.sub(lambda m: rf"\{m[1]}{{{_ENVIRONMENTS.get(m[2], m[2])}}}", latex)
    for pattern, replacement in _REWRITES:
        latex = re.sub(pattern, replacement, latex)
    if "\\\\" in latex and "\\\\" in (outside := _OWN_ROWS.sub("", latex)):
        rows = "aligned" if "&" in outside else "gathered"
        return rf"\begin{{{rows}}}{latex}\end{{{rows}}}"
    return latex


def _text(command: re.Match[str]) -> str:
    """Text may hold neither maths nor a bare `_`, so the one moves out and the other is escaped."""
    pieces = _MATHS_IN_TEXT.split(command[2])
    words = [_SPECIAL_IN_TEXT.sub(r"\\\1", piece) for piece in pieces[::3]]
    pieces[::3] = [rf"\{command[1] or 'text'}{{{piece}}}" for piece in words]
    joined = "".join(filter(None, pieces))
    return joined if len(pieces) == 1 else f"{{{joined}}}"
