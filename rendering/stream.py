"""Renders a growing answer as a series of small changes to the page."""

import re
from dataclasses import dataclass

from markupsafe import Markup

from rendering import offload
from rendering.blocks import to_html
from rendering.direction import RIGHT_TO_LEFT
from rendering.parsing import block_starts
from rendering.placeholders import clean

# Rendering the tail costs its length in credit, which only new text earns. That makes the total
# work linear in the answer's length, whatever its shape.
STARTING_CREDIT = 100_000
CREDIT_PER_CHARACTER = 16

_NOTHING = Markup()
_CONTEXT = 8
_PLAIN = re.compile(r"(?>[^\W_]|[ ,.:?!%(\"'’“”—，。、：；！？（）《》-])*+")
_ENDS_IN_PROSE = re.compile(rf"[^>\n]{{{_CONTEXT}}}(?:</(?:p|li|ul|ol|blockquote)>\n)+\Z")
_ENDS_IN_CODE = re.compile(r"(?<!<code>)</code></pre></div>\n(?:</(?:li|ul|ol)>\n)*\Z")
_FENCE = re.compile(r"^( *+)(?:`{3,}+[^`\n]*+$|~~~)", re.MULTILINE)
_PARTIAL_FENCE = re.compile(r"\n *+[`~]{1,2}\Z")
_NEW_BLOCK = re.compile(r"\n[ \t]*+\n(?=\S)")
_MAY_BECOME_ITEM = re.compile(r"[-+*][-* ]*+|\d++[.)]?")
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
    """Follows one answer as it grows."""

    def __init__(self) -> None:
        self._fed = 0
        self._credit = STARTING_CREDIT
        self._shown: list[str] = []  # The source of what the tail shows.
        self._size = 0  # Its length, and what that was when it was last rendered.
        self._rendered_size = 0
        self._recent = ""  # The text last added to it, after a few characters of what came before.
        self._held = ""  # What came after it, and means nothing until more follows.
        self._in_prose = False
        self._code_indent: int | None = None

    def feed(self, text_so_far: str) -> Frame:
        """What has changed since the last call, whose text this one must start with."""
        arrived = clean(text_so_far[self._fed :])
        self._fed = len(text_so_far)
        self._credit += CREDIT_PER_CHARACTER * len(arrived)
        self._held += arrived
        new = self._take_ready() if arrived.strip() else ""
        if not new:
            return Frame()
        if self._is_literal(new):
            return self._type(new)
        if self._can_afford_render(new):
            return self._render()
        self._in_prose = False
        if _FENCE.search(new):
            self._code_indent = None
        return self._type(new)

    def _take_ready(self) -> str:
        """Move what has arrived into the tail's source, but for an ending that more text may change."""
        new = self._held.rstrip()
        if self._code_indent is not None:
            new = _PARTIAL_FENCE.sub("", new).rstrip()
        self._held = self._held[len(new) :]
        self._shown.append(new)
        self._size += len(new)
        self._recent = self._recent[-_CONTEXT:] + new
        return new

    def _is_literal(self, new: str) -> bool:
        """Whether appending the new text shows what rendering would. Code is coloured as it doubles."""
        if self._code_indent is not None:
            return self._size <= 2 * self._rendered_size and not _FENCE.search(new)
        return self._in_prose and bool(_PLAIN.fullmatch(self._recent)) and not RIGHT_TO_LEFT.search(new)

    def _can_afford_render(self, new: str) -> bool:
        # One render's worth is kept back, so that the end of a long block shows at once.
        ends_block = any(not _ITEM.match(new, gap.end()) for gap in _NEW_BLOCK.finditer(new))
        return self._credit >= self._size * (1 if ends_block else 2)

    def _type(self, new: str) -> Frame:
        if self._code_indent:
            new = re.sub(f"\n {{1,{self._code_indent}}}", "\n", new)
        return Frame(typed=new)

    def _render(self) -> Frame:
        source = "".join(self._shown)
        self._credit -= len(source)
        settled, tail, cut = _render_in_child(source) if offload.is_long(source) else render_growing(source)
        source = source[cut:]
        self._shown = [source]
        self._size = self._rendered_size = len(source)
        ending = tail[-200:]
        # In mixed text, any new word may turn a block's direction.
        self._in_prose = bool(_ENDS_IN_PROSE.search(ending)) and not RIGHT_TO_LEFT.search(source)
        self._code_indent = _open_fence_indent(source) if _ENDS_IN_CODE.search(ending) else None
        return Frame(settled, tail)


def render_growing(source: str) -> tuple[Markup, Markup, int]:
    """The HTML of the settled blocks, that of the rest, and where in the source the rest starts."""
    cut = _settled_length(source)
    return to_html(source[:cut]) if cut else _NOTHING, to_html(source[cut:]), cut


def _render_in_child(source: str) -> tuple[Markup, Markup, int]:
    try:
        settled, tail, cut = offload.unpack(offload.run("growing", source))
    except offload.RenderingFailed:
        return _NOTHING, offload.as_plain_text(source), 0
    return Markup(settled), Markup(tail), int(cut)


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
    return len(indents[-1]) if len(indents) % 2 and not last_line.startswith(("`", "~")) else None
