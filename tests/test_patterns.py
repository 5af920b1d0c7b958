"""Before 3.11.5, Python loses its place when a round of a possessive group fails, and Debian 12 has 3.11.2.

An atomic group, `(?>...)*+`, puts the place back, and means the same on every version.
"""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
TOKEN = re.compile(r"\\.|\(\)|\[\^?\]?(?:\\.|[^\]\\\n])*\]|\((?:\?.)?|\)(?:(?:[*+?]|\{+[\d,]+\}+)\+)?")


def unsafe_groups(line):
    """Where each possessive group of a line begins, unless it is atomic."""
    opened = []
    for token in TOKEN.finditer(line):
        if token[0].startswith("(") and token[0] != "()":
            opened.append(token)
        elif token[0].startswith(")"):
            opening = opened.pop() if opened else token
            if token[0] != ")" and opening[0] != "(?>":
                yield opening.start()


def test_the_check_tells_the_two_kinds_apart():
    assert list(unsafe_groups(r"(?>[(]|\))*+(?:a|(?>b)++)*+(?:c)*")) == [12]


def test_every_possessive_group_is_atomic():
    files = [file for file in ROOT.glob("[!.]*/**/*.py") if "tests" not in file.relative_to(ROOT).parts]
    lines = (line for file in [*ROOT.glob("*.py"), *files] for line in file.read_text("utf-8").splitlines())

    assert [line for line in lines if "+" in line and list(unsafe_groups(line))] == []
