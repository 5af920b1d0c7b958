"""Takeout's activity as a web page. Google escapes all text in it, so its own tags can be trusted."""

import html
import re
from collections.abc import Iterable, Iterator
from datetime import tzinfo

from transfer.json_records import VALUE_BYTES, cut_short, too_large
from transfer.readers.local_dates import read_date
from transfer.readers.takeout import Activity

# The page begins with about 150 kB of styles.
_PREAMBLE = 2**20

_CARD = re.compile(r"""<div\s+class=["']outer-cell""")
_CELL = re.compile(r"""<div\s+class=["'](header-cell|content-cell)([^"'<>]*)["'][^<>]*>""")
_BREAK = re.compile(r"<br\s*/?>")
_BLOCK = re.compile(r"<(?:p|h[1-6]|ul|ol|pre|table|blockquote|hr|/?div)[\s>/]")
_TAG = re.compile(r"<[^<>]*>")
# Between a prompt and its date: a line such as "Attached 2 files.", then a link to each.
_LISTED_FILE = re.compile(r"\s*-\s+<a\s")
_PICTURES = re.compile(r"^(\d{1,3}) generated (?:image|video)s?\.$")
_NOTICE = re.compile(
    rf"{_PICTURES.pattern}|^(?:Attached \d+ files?|Audio included)\.$| was used in this chat\.(?:$| *<a\s)"
    # In any language, the line about a Gem or a notebook links to it under a label.
    r"""|<a\s+href=["']https://(?:gemini\.google\.com/gems|notebooklm\.google\.com)[^<>]*>(?!http)"""
)


def cards(pieces: Iterable[str]) -> Iterator[str]:
    """The markup of each entry. A page that has none is not Takeout's."""
    rest, found, is_page = "", False, False
    for piece in pieces:
        is_page = is_page or (not found and "<html" in piece)
        *finished, rest = _CARD.split(rest + piece)
        yield from finished if found else finished[1:]
        found = found or bool(finished)
        if not found and len(rest) > _PREAMBLE:
            return
        if len(rest) > VALUE_BYTES:
            raise too_large()
    if found:
        if "</html>" not in rest if is_page else "</div>" not in rest:
            raise cut_short()
        yield rest


def activity(card: str, zone: tzinfo) -> Activity:
    """Read one card. `zone` is for a date whose own zone is missing or unknown."""
    _, *parts = _CELL.split(card)
    cells = list(zip(parts[0::3], parts[1::3], parts[2::3], strict=True))
    header = " ".join(markup for kind, _, markup in cells if kind == "header-cell")
    caption = " ".join(markup for _, classes, markup in cells if "caption" in classes)
    body = [markup for kind, _, markup in cells if kind == "content-cell"][0]  # noqa: RUF015

    block = _BLOCK.search(body)
    start = block.start() if block else len(body)
    lines = _BREAK.split(body[:start])
    # A prompt may hold dates too, but the entry's own is the last before the answer.
    dated = ((at, read_date(_plain(lines[at]), zone)) for at in range(len(lines) - 1, 0, -1))
    at, time = next(((at, time) for at, time in dated if time), (len(lines), None))
    answer = "<br>".join(lines[at + 1 :]) + body[start:]

    prompt, media = _without_notices(lines[:at])

    return Activity(
        product=_plain(" ".join([header, *_BREAK.split(caption)[:2]])),
        title="\n".join(map(_plain, prompt)).strip(),
        time=time,
        details=caption or "",
        answers=[answer] if _plain(answer).strip() else [],
        media=media,
    )


def _without_notices(lines: list[str]) -> tuple[list[str], int]:
    """The prompt's own lines, and how many pictures and files the notices after them speak of."""
    files = [at for at, line in enumerate(lines) if at and _LISTED_FILE.match(line)]
    end = max(files[0] - 1, 1) if files else len(lines)
    while end > 1 and _NOTICE.search(lines[end - 1].replace("\xa0", " ").strip()):
        end -= 1
    pictures = (int(count) for line in lines[end:] for count in _PICTURES.findall(_plain(line)))
    return lines[:end], len(files) + sum(pictures)


def _plain(markup: str) -> str:
    return html.unescape(_TAG.sub("", markup)).replace("\xa0", " ")
