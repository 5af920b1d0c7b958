"""Renders a growing answer as a series of small changes to the page."""

import re
from dataclasses import dataclass

from markupsafe import Markup

from chat.markdown.blocks import block_starts, to_html
from chat.markdown.shield import clean

# Rendering the tail costs its length in credit, which only new text earns. That makes the total
# work linear in the answer's length, whatever its shape.
STARTING_CREDIT = 40_000
CREDIT_PER_CHARACTER = 12

_NOTHING = Markup()
_CONTEXT = 8
_PLAIN = re.compile(r"(?:[^\W_]|[ ,.:?'’“”—，。、：；！？（）《》-])*+")
_ENDS_IN_PROSE = re.compile(rf"[^>\n]{{{_CONTEXT}}}(?:</(?:p|li|ul|ol|blockquote)>\n)+\Z")
_ENDS_IN_CODE = re.compile(r"(?<!<code>)</code></pre></div>\n(?:</(?:li|ul|ol)>\n)*\Z")
_FENCE = re.compile(r"^( *+)(?:```|~~~)", re.MULTILINE)
_NEW_BLOCK = re.compile(r"\n[ \t]*+\n(?=\S)")
_MAY_BECOME_ITEM = re.compile(r"(?:[-+*][-* ]*+|\d++[.)]?)")
_ITEM = re.compile(r"(?:[-+*]|\d++[.)]?)(?:\s|\Z)")


@dataclass(frozen=True, slots=True)
class Frame:
    """One change to `<div class="answer">…settled blocks…<div class="tail">…</div></div>`."""

    settled: Markup = _NOTHING
    """Finished blocks, to insert before the tail and never touch again."""
    tail: Markup | None = None
    """The tail's new content, or None to keep it."""
    typed: str = ""
    """Plain text to append to the innermost element that ends the tail."""


class Stream:
    """Follows one answer for one reader."""

    def __init__(self) -> None:
        self._fed = 0
        self._credit = STARTING_CREDIT
        self._shown: list[str] = []  # The source of what the tail shows.
        self._size = 0  # Its length, and what that was when it was last rendered.
        self._rendered_size = 0
        self._recent = ""  # Its last few characters.
        self._held = ""  # What came after it, and means nothing until more follows.
        self._in_prose = False
        self._code_indent: int | None = None

    def feed(self, text_so_far: str) -> Frame:
        """What has changed since the last call, whose text this one must start with."""
        arrived = clean(text_so_far[self._fed :])
        self._fed = len(text_so_far)
        self._credit += CREDIT_PER_CHARACTER * len(arrived)
        self._held += arrived
        if not arrived.strip():
            return Frame()
        if self._can_type() or not self._can_afford_render():
            return self._type()
        return self._render()

    def _can_type(self) -> bool:
        """Whether appending the new text shows the same as rendering it would, colour aside."""
        if self._code_indent is not None:
            time_to_colour = self._size + len(self._held) > 2 * self._rendered_size
            return not time_to_colour and not _FENCE.search(self._held)
        return self._in_prose and bool(_PLAIN.fullmatch(self._recent + self._held.rstrip()))

    def _can_afford_render(self) -> bool:
        # One render's worth is kept back, so that the end of a long block shows at once.
        starts = (start.end() for start in _NEW_BLOCK.finditer(self._held))
        ends_block = any(not _ITEM.match(self._held, start) for start in starts)
        return self._credit >= (self._size + len(self._held)) * (1 if ends_block else 2)

    def _type(self) -> Frame:
        if self._code_indent is None:
            self._in_prose = self._in_prose and self._can_type()
            return Frame(typed=self._take(self._held.rstrip()))
        # Backticks at the end may be the start of the closing fence.
        typed = self._take(self._held.rstrip("`~ \t\n"))
        if _FENCE.search(typed):
            self._code_indent = None
            return Frame(typed=typed)
        return Frame(typed=re.sub(f"\n {{0,{self._code_indent}}}", "\n", typed))

    def _render(self) -> Frame:
        self._take(self._held.rstrip())
        source = "".join(self._shown)
        self._credit -= len(source)
        cut = _settled_length(source)
        settled, source = to_html(source[:cut]) if cut else _NOTHING, source[cut:]
        tail = to_html(source)
        self._shown = [source]
        self._size = self._rendered_size = len(source)
        ending = tail[-200:]
        self._in_prose = bool(_ENDS_IN_PROSE.search(ending))
        self._code_indent = _open_fence_indent(source) if _ENDS_IN_CODE.search(ending) else None
        return Frame(settled, tail)

    def _take(self, text: str) -> str:
        self._held = self._held[len(text) :]
        self._shown.append(text)
        self._size += len(text)
        self._recent = (self._recent + text)[-_CONTEXT:]
        return text


def _settled_length(source: str) -> int:
    """How much of the source is whole blocks, which no later text can change."""
    if not _NEW_BLOCK.search(source):
        return 0
    lines = source.split("\n")
    for start in reversed(block_starts(source)):
        undecided = start == len(lines) - 1 and _MAY_BECOME_ITEM.fullmatch(lines[start])
        if start and not lines[start - 1].strip(" \t") and not undecided:
            return sum(map(len, lines[:start])) + start
    return 0


def _open_fence_indent(source: str) -> int | None:
    indents = _FENCE.findall(source)
    last_line = source.rpartition("\n")[2].lstrip()
    return len(indents[-1]) if indents and not last_line.startswith(("`", "~")) else None
