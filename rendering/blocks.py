"""Parses Markdown, then dresses the parser's HTML for the page.

The parser escapes all text, so every `<` in its output starts one of its own few tags. That is
what makes it sound to read that output with regular expressions.
"""

import re
from functools import cache
from html import escape, unescape

import comrak
from markupsafe import Markup

from rendering.code import code_block
from rendering.links import URL, link
from rendering.maths import to_mathml
from rendering.shield import MATHS_END, MATHS_START, STAND_INS, reveal, reveal_url, shield

_PART = re.compile(
    r"""<pre><code(?:\ class="language-(?P<language>[^"]*+)")?[^>]*+>(?P<code>[^<]*+)</code></pre>
      | <code>[^<]*+</code>
      | <a\ href="(?P<href>[^"]*+)"[^>]*+>(?P<label>(?:[^<]++|<a\ [^<]*+</a>|<(?!/a>))*+)</a>
      | <img\ src="(?P<src>[^"]*+)"\ alt="(?P<alt>[^"]*+)"[^>]*+>
    """,
    re.VERBOSE,
)
_FORMULA = re.compile(f"{re.escape(MATHS_START)}((?:[^<\ufffe\uffff]++|<br />)++){re.escape(MATHS_END)}")
_INNER_LINK = re.compile(r'<a [^>]*+>|</a>|<img src="[^"]*+" alt="([^"]*+)"[^>]*+>')
_MATHS_OR_TAG = re.compile(r"(<math.*?</math>|<[^>]*+>)", re.DOTALL)
_BARE_URL = re.compile(f"({URL})")
_CELL = re.compile(r"<t[dh][ >].*")
_CELL_BREAK = re.compile(f"(<code>[^<]*+</code>|<[^>]*+>)|{STAND_INS['<']}br ?/?&gt;", re.IGNORECASE)
_BREAK_BESIDE_DISPLAY = re.compile(r'(?:<br />\n)?(<math display="block".*?</math>)(?:<br />\n)?', re.DOTALL)
_TOP_LEVEL_BLOCK = re.compile(
    r'^<(?:p|h\d|hr|ul|ol|pre|table|blockquote) [^>]*?data-sourcepos="(\d+):1-', re.MULTILINE
)
_REPLACEMENTS = {
    # What scrolls sideways must be reachable by keyboard.
    "<table>": '<div class="table" tabindex="0"><table>',
    "</table>": "</table></div>",
    '<input type="checkbox" checked=""': '<input aria-label="☑" type="checkbox" checked=""',
    '<input type="checkbox" disabled=""': '<input aria-label="☐" type="checkbox" disabled=""',
}


def to_html(text: str) -> Markup:
    """Render clean text."""
    html = _parse(text, positions=False)
    if "<table>" in html:
        html = _CELL.sub(lambda cell: _CELL_BREAK.sub(lambda m: m[1] or "<br />", cell[0]), html)
    parts: list[str] = []
    position = 0
    for part in _PART.finditer(html):
        parts += _prose(html[position : part.start()]), _dress(part)
        position = part.end()
    return Markup("".join(parts) + _prose(html[position:]))


def block_starts(text: str) -> list[int]:
    """The lines, counted from 0, on which an unindented top-level block starts."""
    return [int(line) - 1 for line in _TOP_LEVEL_BLOCK.findall(_parse(text, positions=True))]


def _parse(text: str, *, positions: bool) -> str:
    extensions, output = _options(positions)
    return comrak.render_markdown(shield(text), extensions, None, output)


@cache
def _options(positions: bool) -> tuple[comrak.ExtensionOptions, comrak.RenderOptions]:
    # The parser's own maths and bare links stay off: both take quadratic time on some input,
    # its formulas break at a line starting with `-`, and its links swallow the Chinese after them.
    extensions = comrak.ExtensionOptions()
    extensions.table = extensions.tasklist = extensions.strikethrough = True
    extensions.cjk_friendly_emphasis = True
    output = comrak.RenderOptions()
    output.escape = output.hardbreaks = True
    output.sourcepos = positions
    return extensions, output


def _dress(part: re.Match[str]) -> str:
    if part["code"] is not None:
        return code_block(_typed(part["language"] or ""), _typed(part["code"]).removesuffix("\n"))
    if part["href"] is not None:
        label = _INNER_LINK.sub(lambda inner: inner[1] or "", part["label"])
        return link(reveal_url(part["href"]), reveal(_with_maths(label)))
    if part["src"] is not None:
        # Loading an image would tell its host whatever the model wrote into the address.
        return link(reveal_url(part["src"]), reveal(part["alt"]))
    return reveal(part[0])


def _prose(html: str) -> str:
    for old, new in _REPLACEMENTS.items():
        html = html.replace(old, new)
    html = reveal(_with_maths(html))
    if "://" not in html:
        return html
    pieces = _MATHS_OR_TAG.split(html)
    pieces[::2] = map(_with_links, pieces[::2])
    return "".join(pieces)


def _with_maths(html: str) -> str:
    if MATHS_START not in html:
        return html
    html = _FORMULA.sub(lambda m: to_mathml(_typed(m[1].replace("<br />", ""))) or m[0], html)
    return _BREAK_BESIDE_DISPLAY.sub(r"\1", html)


def _with_links(html: str) -> str:
    if "://" not in html:
        return html
    pieces = [escape(piece) for piece in _BARE_URL.split(unescape(html))]
    pieces[1::2] = [link(url, url) for url in pieces[1::2]]
    return "".join(pieces)


def _typed(html: str) -> str:
    return unescape(reveal(html))
