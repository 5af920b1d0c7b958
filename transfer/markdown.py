"""Writes the Markdown of imported answers, and takes other apps' markup out of it."""

import re
from collections.abc import Callable, Iterable

_CODE = r"^[ \t]*+(?P<fence>`{3,}+|~{3,}+)[^`\n]*+\n(?s:.*?)(?:^[ \t]*+(?P=fence)[`~]*+|\Z)|`[^`\n]++`"
_THINKING = re.compile(r"\s*+<think>(.*?)(?:</think>\s*|\Z)", re.DOTALL)


def paragraphs(texts: Iterable[str | None]) -> str:
    return "\n\n".join(text for text in texts if text and not text.isspace())


def heading(title: str | None) -> str:
    return f"**{' '.join(title.split())}**" if title and title.strip() else ""


def fenced(code: str, language: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("``+", code)), default=2))
    return "\n".join([fence + re.sub(r"[^\w+#.-]", "", language), code.strip("\r\n"), fence])


def as_block(text: str, replaced: re.Match[str]) -> str:
    """With the line breaks that it needs in place of `replaced`: a fence must have its lines to itself."""
    around, (start, end) = replaced.string, replaced.span()
    starts_line, ends_line = start == 0 or around[start - 1] == "\n", around[end : end + 1] in {"", "\n"}
    return ("" if starts_line else "\n\n") + text + ("" if ends_line else "\n\n")


def without_thinking(answer: str) -> tuple[str, str]:
    """An answer, and apart from it the reasoning that some models open with."""
    found = _THINKING.match(answer)
    return (answer[found.end() :], found[1].strip()) if found else (answer, "")


class PatternOutsideCode:
    """A pattern that is looked for only outside code, where an answer may be explaining that very markup."""

    def __init__(self, pattern: str) -> None:
        self._anywhere = re.compile(pattern, re.MULTILINE)
        self._or_code = re.compile(f"{pattern}|(?P<code>{_CODE})", re.MULTILINE)

    def replace(self, text: str, by: Callable[[re.Match[str]], str] = lambda _: "") -> str:
        if not self._anywhere.search(text):
            return text
        return self._or_code.sub(lambda found: found["code"] or by(found), text)


def attributes(tag: str) -> dict[str, str]:
    """The `name="value"` pairs of an opening tag."""
    return dict(re.findall(r'\b(\w++)=["“]([^"“”]*+)["”]', tag))
