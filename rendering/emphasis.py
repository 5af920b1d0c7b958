"""Tells the stars and underscores of emphasis from those of sums, file patterns and names."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from rendering.fences import CODE_SPAN
from rendering.placeholders import PLACEHOLDERS, hide

MAX_NESTING = 8

_TOKEN = re.compile(
    rf"""(?=[`\\*_\n])(?:
        {CODE_SPAN} | \\. | `++
      | (?P<run>\*++|_++)
      | (?P<new_block>\n(?=[ \t>]*+(?:\n|\||(?:[-+*]|\#++|\d++[.)])[ ])))
    )""",
    re.VERBOSE,
)
_BACKSLASH = PLACEHOLDERS["\\"]
# Letters beyond Greek are left out: Chinese, Hebrew and others put bold straight after a letter.
_OPERAND = "0-9A-Za-zÀ-Ͽ"
# These three are matched where a run starts.
_POWER = re.compile(rf"(?<=[{_OPERAND})\]}}])\*++[-{_OPERAND}(]")
_NEVER_MARKUP = re.compile(
    rf"""(?<=(["']))\*++\1 | (?<=[(\[{{])\*++[)\]}}]         # "*" and COUNT(*)
      | (?<=["'/,{{{_BACKSLASH}])\*++[/{_BACKSLASH}]           # src/**/a
      | (?<=[ (])\*++(?:args|kwargs)[,)]                       # f(*args)
    """,
    re.VERBOSE,
)
_STAR_AS_TEXT = re.compile(rf"(?<=[^\W_]|[)\]}}）./{_BACKSLASH}])\*|\*(?:[/,;:)\]}}{_BACKSLASH}]|\.(?!\.\.))")
_NAME = re.compile(r"\w{1,100}+", re.ASCII)
_UNSPACED = re.compile(r"\S{1,100}+")
_WORD_GOES_ON = re.compile(r"\.?[^\W_]|\(")


@dataclass(slots=True)
class _Run:
    start: int
    end: int
    mark: str
    #: How many of its marks have yet to find their pair.
    unpaired: int
    is_markup: bool = False


def hide_false_emphasis(text: str) -> str:
    """Hide every run of `*` or `_` but those that pair up around emphasised text."""
    parts: list[str] = []
    position = 0
    # A run's pair comes after it, so all of them are read before any is judged.
    for run in list(_runs(text)):
        if not run.is_markup:
            parts += text[position : run.start], hide(text[run.start : run.end])
            position = run.end
    return "".join(parts) + text[position:]


def _runs(text: str) -> Iterator[_Run]:
    """The runs that the parser might take for emphasis."""
    opened: deque[_Run] = deque(maxlen=MAX_NESTING)
    for token in _TOKEN.finditer(text):
        if token["new_block"]:
            opened.clear()
        if not token["run"]:
            continue
        run = _Run(*token.span(), mark=token[0][0], unpaired=len(token[0]))
        before, after = text[run.start - 1 : run.start] or " ", text[run.end : run.end + 1] or " "
        is_bullet_or_rule = after.isspace() and (before.isspace() or (before == ">" and not opened))
        if is_bullet_or_rule or (run.mark == "_" and before.isalnum() and after.isalnum()):
            continue
        yield run
        if run.unpaired > 3 or _NEVER_MARKUP.match(text, run.start):
            continue
        closed = not before.isspace() and _close(text, run, opened)
        if not closed and not after.isspace() and _can_open(text, run, before, after):
            opened.append(run)


def _can_open(text: str, run: _Run, before: str, after: str) -> bool:
    if run.mark == "_":
        starts_word = before.isspace() or before in "([*\"'>|~" or not (before.isascii() or before.isalnum())
        return starts_word and before != _BACKSLASH and (after.isalnum() or after in "\"'“‘([*`$")
    return not (_STAR_AS_TEXT if run.unpaired == 1 else _POWER).match(text, run.start)


def _close(text: str, run: _Run, opened: deque[_Run]) -> bool:
    """Pair the run with the nearest open ones that fit it. Returns whether any did."""
    length = run.unpaired
    for opener in reversed(list(opened)):
        fits = opener.unpaired == run.unpaired or 3 in (opener.unpaired, run.unpaired)
        if opener.mark != run.mark or not fits:
            continue
        if run.mark == "_" and _is_name(text, opener, run):
            opened.remove(opener)
            return True
        if not _can_close(text, opener, run):
            continue
        while opened[-1] is not opener:
            opened.pop()
        paired = min(opener.unpaired, run.unpaired)
        opener.unpaired -= paired
        run.unpaired -= paired
        opener.is_markup = run.is_markup = True
        if not opener.unpaired:
            opened.pop()
        if not run.unpaired:
            break
    return run.unpaired < length


def _is_name(text: str, opener: _Run, closer: _Run) -> bool:
    """Whether two runs of underscores belong to a name, such as __main__ or _config_.yml."""
    word = _NAME.fullmatch(text, opener.end, closer.start)
    if not word:
        return False
    return (closer.unpaired > 1 and not word[0].istitle()) or bool(_WORD_GOES_ON.match(text, closer.end))


def _can_close(text: str, opener: _Run, closer: _Run) -> bool:
    if not _WORD_GOES_ON.match(text, closer.end):
        return True
    if closer.mark == "_":
        return False
    # Part of a word is emphasised, as in **S**ingle or *n*th, unless this is a sum inside emphasis.
    is_inside_word = _POWER.match(text, closer.start) and text[closer.end].isalnum()
    if is_inside_word and text[closer.end].isdigit():
        return False
    if closer.unpaired > 1 and not is_inside_word:
        return True
    return bool(_UNSPACED.fullmatch(text, opener.end, closer.start))
