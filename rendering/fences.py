"""Finds code: spans between backticks, and fences inside a fenced block."""

import re

from rendering.placeholders import hide

CODE_SPAN = r"(?P<ticks>`{1,3}+)(?!`)(?>[^`\n]++|(?!(?P=ticks)(?!`))`++){1,40}+(?P=ticks)"

_MARKDOWN = ("markdown", "md", "mdx")
_FENCE = re.compile(
    r"(?P<margin>(?>[ \t>]|[-+*] |\d++[.)] )*+)(?P<fence>`{3,}+(?!.*`)|~{3,}+)[ \t]*+(?P<language>\S*+)"
)


def hide_nested_fences(text: str) -> str:
    """Keep a block open past the blocks that it quotes, as when a model writes out a README.

    Markdown wants the outer fence to be the longer one, but models use three ticks for both.
    """
    if "```" not in text and "~~~" not in text:
        return text
    lines = text.split("\n")
    outer, depth = None, 0
    for number, line in enumerate(lines):
        if outer and _ends_container(outer, line):
            outer, depth = None, 0
        if not (found := _FENCE.match(line)):
            continue
        if not outer:
            outer = found
        elif _is_at_level_of(outer, found):
            if _opens_inner_block(outer, found, depth, lines[number - 1 : number + 2]):
                depth += 1
            elif found["language"]:
                continue
            elif depth:
                depth -= 1
            else:
                outer = None if len(found["margin"]) < len(outer["margin"]) + 4 else outer
                continue
            lines[number] = found["margin"] + hide(found["fence"]) + line[found.end("fence") :]
    return "\n".join(lines)


def _ends_container(outer: re.Match[str], line: str) -> bool:
    """Whether the line is outside the list item or quote that holds the block."""
    if ">" in outer["margin"]:
        return not line.lstrip().startswith(">")
    return bool(outer["margin"]) and bool(line[:1].strip()) and not line.startswith(outer["fence"])


def _is_at_level_of(outer: re.Match[str], found: re.Match[str]) -> bool:
    """Whether the fence is long enough to end the outer block, and in no quote of its own."""
    same_container = found["margin"].count(">") == outer["margin"].count(">")
    return found["fence"].startswith(outer["fence"]) and same_container


def _opens_inner_block(outer: re.Match[str], found: re.Match[str], depth: int, around: list[str]) -> bool:
    in_markdown = outer["language"].lower() in _MARKDOWN
    if found["language"]:
        # The same language again is a model starting over, as it may after Continue.
        return in_markdown or found["language"] != outer["language"]
    # A bare fence that opens a block is introduced by the line above, and has its code straight below.
    above, _, *below = (line.strip(" \t>") for line in around)
    is_introduced = not above or above.endswith((":", "：")) or above.startswith("#")
    return in_markdown and not depth and is_introduced and any(below)
