"""Marks the blocks of an answer that read from right to left.

A block goes by most of its words. The browser's `dir="auto"` goes by the first letter, which is
wrong for the many Hebrew and Arabic sentences that start with a name such as Python.
"""

import re
from dataclasses import dataclass
from html import unescape

from rendering.links import URL

_LETTERS = "\u0590-\u08ff\ufb1d-\ufdcf\ufdf0-\ufdff\ufe70-\ufefc"
RIGHT_TO_LEFT = re.compile(f"[{_LETTERS}]")

_PIECE = re.compile(r'(<div class="code".*?</div>|<code>.*?</code>|<math.*?</math>|<[^>]*+>)', re.DOTALL)
_BLOCK_TAG = re.compile(r'<(/?)(?:(?:p|h\d|[ou]l|li|blockquote|t[dh])\b|div class="table"|div>)')
_WORD = re.compile(rf"{URL}|(?P<rtl>[{_LETTERS}]++)|(?P<ltr>[\u3040-\u9fff]|[^\W\d_{_LETTERS}]++)")


@dataclass(slots=True)
class _Block:
    parent: "_Block | None"
    rtl_words: int = 0
    ltr_words: int = 0

    def count(self, *, is_rtl: bool) -> None:
        # The first word counts twice, as it is the likeliest to be in the writer's own language.
        weight = 1 if self.rtl_words or self.ltr_words else 2
        self.rtl_words += weight * is_rtl
        self.ltr_words += weight * (not is_rtl)

    @property
    def is_rtl(self) -> bool:
        if not self.rtl_words and not self.ltr_words:
            return bool(self.parent and self.parent.is_rtl)
        # Two words in five are enough: Hebrew borrows English terms far more than English borrows Hebrew.
        return 3 * self.rtl_words >= 2 * self.ltr_words


def with_directions(html: str) -> str:
    if not RIGHT_TO_LEFT.search(html):
        return html
    pieces = _PIECE.split(html)
    blocks: dict[int, _Block] = {}
    open_blocks: list[_Block] = []
    for index, piece in enumerate(pieces):
        if index % 2 == 0:
            for word in _WORD.finditer(unescape(piece)):
                for block in open_blocks if word.lastgroup else ():
                    block.count(is_rtl=word.lastgroup == "rtl")
        elif (tag := _BLOCK_TAG.match(piece)) and tag[1]:
            open_blocks.pop()
        elif tag:
            blocks[index] = _Block(open_blocks[-1] if open_blocks else None)
            open_blocks.append(blocks[index])
    for index, block in blocks.items():
        if block.is_rtl or (block.parent and block.parent.is_rtl):
            pieces[index] = f'{pieces[index][:-1]} dir="{"rtl" if block.is_rtl else "ltr"}">'
    return "".join(pieces)
