"""Code blocks, coloured by Pygments where that is known to be quick."""

import re
import time
from collections.abc import Iterator
from functools import cache
from html import escape
from itertools import groupby
from typing import TYPE_CHECKING

from rendering.cache import cached_html

if TYPE_CHECKING:
    from pygments.lexer import Lexer
    from pygments.token import _TokenType

# A regular expression cannot be interrupted, and some of Pygments' 600 lexers have slow ones. So
# only these are used, on text of a bounded size, and only while they keep up a usual pace.
LEXERS = """bash batch c clojure cmake console cpp csharp css dart diff docker elixir erlang go graphql
    groovy haskell hcl html ini java javascript json jsx julia kotlin latex lua make markdown matlab
    nginx objective-c perl php powershell protobuf pycon python r ruby rust scala scss sql swift
    toml tsx typescript vbnet vue xml yaml"""
ALIASES = {
    "bat": "batch", "c#": "csharp", "c++": "cpp", "cmd": "batch", "cs": "csharp",
    "dockerfile": "docker", "golang": "go", "js": "javascript", "jsonc": "json", "kt": "kotlin",
    "makefile": "make", "md": "markdown", "mysql": "sql", "objc": "objective-c",
    "postgresql": "sql", "ps1": "powershell", "py": "python", "python3": "python", "rb": "ruby",
    "rs": "rust", "sh": "bash", "shell": "bash", "svg": "xml", "terraform": "hcl", "tex": "latex",
    "ts": "typescript", "vba": "vbnet", "yml": "yaml", "zsh": "bash",
}  # fmt: skip
MAX_CHARACTERS = 30_000
SECONDS_TO_START = 0.2
SECONDS_PER_CHARACTER = 10e-6
_UNLIKE_CODE = re.compile(r"^.{500}|\s(?<!\s\s)\s{120}", re.MULTILINE)

#: How static/preview-frame.js draws a block, by its language.
PREVIEWS = {"html": "html", "htm": "html", "svg": "svg", "mermaid": "mermaid", "mmd": "mermaid"}
_SVG_OPENING = re.compile(r"(?>\s*+<[?!][^>]*+>)*+\s*+<svg[\s>]")

# Pygments' classes, for the kinds of token that have a colour.
COLOURED = "c cp gd gh gi gp gu k m na nb nc nd nf nt nv ow s"


@cached_html(megabytes=2)
def code_block(label: str, code: str) -> str:
    """A block with its buttons. It has no text but the code: the stylesheet draws the rest."""
    language = label.partition(" ")[0].lower()
    kind = _preview_kind(language, code)
    preview = f'<button type="button" data-preview="{kind}"></button>' if kind else ""
    return (
        f'<div class="code" data-language="{escape(label)}">{preview}'
        '<button type="button" class="copy" data-copy="code"></button>'
        f"<pre><code>{_coloured(language, code) or escape(code)}</code></pre></div>"
    )


def _preview_kind(language: str, code: str) -> str | None:
    # Models often label a drawing as XML, or not at all.
    if language in {"", "xml"} and _SVG_OPENING.match(code):
        return "svg"
    return PREVIEWS.get(language)


def _coloured(language: str, code: str) -> str | None:
    name = ALIASES.get(language, language)
    if name not in LEXERS.split() or len(code) > MAX_CHARACTERS or _UNLIKE_CODE.search(code):
        return None
    try:
        tokens = list(_tokens(_lexer(name), code + "\n"))
    except Exception:  # A fault in a lexer costs the colours, never the answer.
        return None
    is_whole = "".join(text for _, text in tokens) == code + "\n"
    return _spans(tokens) if is_whole else None


def _tokens(lexer: "Lexer", code: str) -> Iterator[tuple[str, str]]:
    """Each token's class and text. Ends early if the lexer is slow."""
    allowed = SECONDS_TO_START + SECONDS_PER_CHARACTER * len(code)
    clock_deadline, cpu_deadline = time.monotonic() + allowed, time.thread_time() + allowed
    for _, kind, text in lexer.get_tokens_unprocessed(code):
        # Reading the CPU time takes a system call, so the clock is asked first.
        if time.monotonic() > clock_deadline and time.thread_time() > cpu_deadline:
            return
        yield _css_class(kind), text


def _spans(tokens: list[tuple[str, str]]) -> str:
    runs = [(css, "".join(text for _, text in run)) for css, run in groupby(tokens, lambda t: t[0])]
    runs[-1] = runs[-1][0], runs[-1][1].removesuffix("\n")
    return "".join(
        f'<span class="{css}">{escape(text)}</span>' if css else escape(text) for css, text in runs
    )


@cache
def _lexer(name: str) -> "Lexer":
    from pygments.lexers import get_lexer_by_name

    # PHP comes without its opening tag; Markdown would call in any lexer that it names.
    return get_lexer_by_name(name, startinline=True, handlecodeblocks=False)


@cache
def _css_class(kind: "_TokenType") -> str:
    from pygments.token import STANDARD_TYPES

    classes = (STANDARD_TYPES.get(ancestor, "") for ancestor in reversed(kind.split()))
    return next((css for css in classes if css in COLOURED.split()), "")
