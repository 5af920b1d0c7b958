"""Runs the Markdown parser, and mends the tables and numbered lists in which it would lose text.

The parser escapes all text, so every `<` in its output starts one of its own few tags. That is
what makes it sound to read that output with regular expressions.
"""

import re
from functools import cache

import comrak

from rendering.literals import hide_literals
from rendering.placeholders import PLACEHOLDERS, hide_match

MAX_MARGIN = 40

_POSITION = re.compile(r' data-sourcepos="[^"]*+"')
_TOP_LEVEL_BLOCK = re.compile(
    r'^<(?:p|h\d|hr|ul|ol|pre|table|blockquote) [^>]*?data-sourcepos="(\d+):1-', re.MULTILINE
)
_CODE_OR_TABLE = re.compile(r'<(?:pre|table) data-sourcepos="(\d+):\d+-(\d+):')
_ROW = re.compile(r'<tr data-sourcepos="(\d+):[^>]*+>(.*?)</tr>', re.DOTALL)
_LIST_TAG = re.compile(r'<(/?[ou]l)\b|<li data-sourcepos="(\d+):(\d+)[^"]*+"')
_ITEM_NUMBER = re.compile(r"(\d{1,9})[.)]")
_MARGIN = re.compile(r"(?>[ \t>]|(?P<marker>[-+*]|\d++[.)])(?= ))*+")
_TABLE_RULE = re.compile(r"^(?=[^|\n]*+\|)(?=[^-\n]*+-)[ \t\v\f>|:-]++$", re.MULTILINE)
_PIPE = re.compile(r"(?<!\\)\|")
_LINE_RUN = re.compile(r"(?>[^\n]++\n?)++")


def parse(text: str) -> str:
    """The parser's HTML for clean text, with placeholders still in it."""
    text = _with_mended_tables(hide_literals(text))
    html = _run_parser(text, positions=False)
    return _with_typed_numbers(text) if "<ol" in html else html


def block_starts(text: str) -> list[int]:
    """The lines of a growing answer, counted from 0, on which an unindented top-level block starts."""
    html = _run_parser(_with_mended_tables(hide_literals(text, growing=True)), positions=True)
    return [int(line) - 1 for line in _TOP_LEVEL_BLOCK.findall(html)]


def _run_parser(text: str, *, positions: bool) -> str:
    extensions, output = _options(positions)
    return comrak.render_markdown(text, extensions, None, output)


@cache
def _options(positions: bool) -> tuple[comrak.ExtensionOptions, comrak.RenderOptions]:
    # The parser's own maths and bare links stay off: both take quadratic time on some input,
    # its formulas break at a line starting with `-`, and its links swallow the Chinese after them.
    extensions = comrak.ExtensionOptions()
    extensions.table = extensions.tasklist = extensions.strikethrough = True
    extensions.cjk_friendly_emphasis = True
    output = comrak.RenderOptions()
    output.escape = output.hardbreaks = output.full_info_string = True
    output.sourcepos = positions
    return extensions, output


def _with_mended_tables(text: str) -> str:
    if "|" not in text or not _TABLE_RULE.search(text):
        return text
    text = _LINE_RUN.sub(_hide_sparse_table, text)
    html = _run_parser(text, positions=True)
    lines = text.split("\n")
    if _indent_stray_tables(lines, html):
        html = _run_parser("\n".join(lines), positions=True)
    for number, cells in _ROW.findall(html):
        lines[int(number) - 1] = _within_columns(lines[int(number) - 1], cells.count("</t"))
    return "\n".join(lines)


def _hide_sparse_table(run: re.Match[str]) -> str:
    """Short rows are padded to the header's width, so 18 kB of them could make 360 MB of cells."""
    lines = run[0]
    columns = max((rule.count("|") for rule in _TABLE_RULE.findall(lines)), default=0)
    if columns * lines.count("\n") <= 2 * len(lines):
        return lines
    return _TABLE_RULE.sub(lambda rule: _PIPE.sub(hide_match, rule[0]), lines)


def _indent_stray_tables(lines: list[str], html: str) -> bool:
    """Move a table that is straight under a list item or quote into it, where it can be parsed."""
    parsed = {n for first, last in _CODE_OR_TABLE.findall(html) for n in range(int(first) - 1, int(last))}
    margin, in_table, changed = "", False, False
    for number, line in enumerate(lines):
        found = _MARGIN.match(line)
        assert found
        if found["marker"] or not number or not lines[number - 1].strip():
            margin, in_table = re.sub(r"[^>\t]", " ", found[0][:MAX_MARGIN]), False
        is_row = "|" in line and number not in parsed
        is_header = is_row and number + 1 < len(lines) and bool(_TABLE_RULE.fullmatch(lines[number + 1]))
        in_table = is_header or (is_row and in_table)
        if in_table and margin and not found["marker"]:
            lines[number], changed = margin + line[found.end() :], True
    return changed


def _within_columns(row: str, columns: int) -> str:
    """Cells past the last column would be dropped, so they join the last cell, pipes and all."""
    start = _MARGIN.match(row).end()  # type: ignore[union-attr]
    inner = [pipe.start() for pipe in _PIPE.finditer(row, start + 1, len(row.rstrip(" \t|")))]
    if len(inner) < columns:
        return row
    cut, end = inner[columns - 1], inner[-1] + 1
    return row[:cut] + re.sub(r"\\?\|", PLACEHOLDERS["|"], row[cut:end]) + row[end:]


def _with_typed_numbers(text: str) -> str:
    """Markdown counts up from a list's first number, which would turn 2019, 2023 into 2019, 2020."""
    lines = text.split("\n")
    # For each open list: the number that its last item was typed with, and the one that it shows.
    lists: list[tuple[int, int] | None] = []

    def numbered(tag: re.Match[str]) -> str:
        if tag[1]:
            lists.pop() if tag[1].startswith("/") else lists.append(None)
        elif marker := _ITEM_NUMBER.match(lines[int(tag[2]) - 1], int(tag[3]) - 1):
            typed = int(marker[1])
            previous, shown = lists[-1] or (typed, typed - 1)
            # A list that is numbered 1, 1, 1 asks to be counted.
            is_counted = typed == shown + 1 or typed == previous == 1
            lists[-1] = typed, shown + 1 if is_counted else typed
            return "<li" if is_counted else f'<li value="{typed}"'
        return tag[0]

    return _POSITION.sub("", _LIST_TAG.sub(numbered, _run_parser(text, positions=True)))
