r"""Writes mhchem's `\ce` and `\pu` in plain LaTeX.

Only notation with one reading is translated. Any other command is left in place, where the
converter refuses it and the formula is shown as typed.
"""

import re

_BRACED = r"\{(?>[^{}]|\{[^{}]*+\})*+\}"
_COMMAND = re.compile(rf"\\(ce|pu)\s*+\{{((?>[^{{}}]|{_BRACED})*+)\}}")
_TERM = re.compile(rf"(?>[-<=>]{{2,}}+(?>\[[^\]]*+\])*+|{_BRACED}|\S)++")
_SIGNS = {"+": "+", "-": "-", "=": "=", "^": r"\uparrow", "v": r"\downarrow", "*": r"\cdot", "·": r"\cdot"}
_ARROWS = {
    "->": (r"\longrightarrow", r"\xrightarrow"),
    "<-": (r"\longleftarrow", r"\xleftarrow"),
    "<->": (r"\longleftrightarrow", r"\xleftrightarrow"),
    "<=>": (r"\rightleftharpoons", r"\xrightleftharpoons"),
}
_ARROW = re.compile(r"(<->|<=>|->|<-)(?:\[([^\]]*+)\])?(?:\[([^\]]*+)\])?")
_SYMBOL = re.compile(r"\\[a-zA-Z]++")
_WORDS = re.compile(r"[^\W\d_]*[^\W\x00-\x7f][^\W\d_]*|[a-z]{3,}+|°C")
# `Ca2+` may be an ion with two charges, and `O2-` one with two atoms.
_AMBIGUOUS_ION = re.compile(r"\d*+(?:[A-Z][a-z]?|\[.*\])\d++[+-](?:\(\w++\))?")
_AMOUNT = r"\d++(?:\.\d++)?"
# The parts of a compound, tried in this order, and the LaTeX for each.
_PARTS = [
    (re.compile(pattern), latex)
    for pattern, latex in (
        (r"^(\d++)/(\d++)", r"\\tfrac{\1}{\2}\\,"),
        (rf"^({_AMOUNT}|[nxy](?=[A-Z]))", r"\1\\,"),
        (r"^\^\{?(\d++)\}?_\{?(-?\d++)\}?", r"{}^{\1}_{\2}"),
        (r"^\^\{?(\d++)\}?(?=[A-Z])", r"{}^{\1}"),
        (r"(\((?:aq|s|l|g)\))$", r"\\mathrm{\1}"),
        (r"([A-Za-z]++)", r"\\mathrm{\1}"),
        (r"([(\[\])])", r"{\1}"),
        (r"(?<=[A-Za-z)\]])(\d++)", r"_{\1}"),
        (r"_(?:\{([\w.+-]++)\}|(\d++|[a-z]))", r"_{\1\2}"),
        (r"\^(?:\{(\d*+[+-]|[+-]?\d++)\}|(\d*+[+-]))", r"^{\1\2}"),
        (r"([+-])(?=$|\((?:aq|s|l|g)\)$)", r"^{\1}"),
        (r"(?:[*·]|\.(?=\d*+H2O))(\d*+)", r"{\\cdot}\1"),
        (r"(?<=.)([-=])(?=[A-Z(])", r"{\1}"),
        (r"(?<=.)#(?=[A-Z])", r"{\\equiv}"),
    )
]
_QUANTITY = re.compile(r"([-+]?\d++(?:\.\d++)?)?(?:[eE]\+?(-?\d++))?\s*+(.*)")
_UNIT = re.compile(r"(°?[^\W\d_]++|%)(?:\^?(-?\d++)|\^\{(-?\d++)\})?|([/()])|([ .*·]++)")


class _UnknownNotation(Exception):
    pass


def expand(latex: str) -> str:
    return _COMMAND.sub(_expanded, latex)


def _expanded(command: re.Match[str]) -> str:
    try:
        return "{" + (_equation if command[1] == "ce" else _quantity)(command[2].strip()) + "}"
    except _UnknownNotation:
        return command[0]


def _equation(source: str) -> str:
    terms = _TERM.findall(source)
    # LaTeX ignores spaces, so two words or compounds in a row need one spelled out.
    spaced = [not (term in _SIGNS or _ARROW.match(term)) for term in terms]
    return " ".join(
        (r"\," if index and spaced[index] and spaced[index - 1] else "") + _term(term)
        for index, term in enumerate(terms)
    )


def _term(term: str) -> str:
    if term in _SIGNS:
        return _SIGNS[term]
    if arrow := _ARROW.fullmatch(term):
        plain, labelled = _ARROWS[arrow[1]]
        above, below = (_equation(label or "") for label in arrow.groups()[1:])
        return f"{labelled}[{{{below}}}]{{{above}}}" if above or below else plain
    if _SYMBOL.fullmatch(term) or re.fullmatch(rf"\\text{_BRACED}", term):
        return term
    if _WORDS.fullmatch(term):
        return rf"\text{{{term}}}"
    if re.fullmatch(r"\{[\w ]++\}", term):
        return rf"\text{term}"
    return _compound(term)


def _compound(term: str) -> str:
    if _AMBIGUOUS_ION.fullmatch(term):
        raise _UnknownNotation
    latex, position = "", 0
    while position < len(term):
        for pattern, template in _PARTS:
            if part := pattern.match(term, position):
                latex, position = latex + part.expand(template), part.end()
                break
        else:
            raise _UnknownNotation
    return latex.removesuffix(r"\,")


def _quantity(source: str) -> str:
    if not (quantity := _QUANTITY.fullmatch(source)) or _UNIT.sub("", quantity[3]):
        raise _UnknownNotation
    number, exponent, units = quantity.groups("")
    if exponent and not number:
        raise _UnknownNotation
    power = rf"\times 10^{{{exponent}}}" if exponent else ""
    return number + power + (r"\," if number and units else "") + _UNIT.sub(_unit, units)


def _unit(part: re.Match[str]) -> str:
    name, power, braced_power, bracket, separator = part.groups("")
    if name:
        return rf"\text{{{name}}}" + (f"^{{{power}{braced_power}}}" if power or braced_power else "")
    return bracket or (r"{\cdot}" if separator.strip() else r"\,")
