"""Turns the parser's HTML into the page's: code blocks, links, maths, and hidden punctuation put back."""

import re
from html import escape, unescape

from markupsafe import Markup

from rendering.code import code_block
from rendering.direction import with_directions
from rendering.links import URL, link
from rendering.maths import to_mathml
from rendering.parsing import parse
from rendering.placeholders import MATHS_END, MATHS_START, PLACEHOLDERS, clean, restore, restore_url

_PART = re.compile(
    r"""<pre><code(?P<info>[^>]*+)>(?P<code>[^<]*+)</code></pre>
      | <code>[^<]*+</code>
      | <a\ href="(?P<href>[^"]*+)"(?:\ title="(?P<title>[^"]*+)")?[^>]*+>
        (?P<label>(?>[^<]++|<a\ [^<]*+</a>|<(?!/a>))*+)</a>
      | <img\ src="(?P<src>[^"]*+)"\ alt="(?P<alt>[^"]*+)"(?:\ title="(?P<caption>[^"]*+)")?[^>]*+>
    """,
    re.VERBOSE,
)
_ATTRIBUTE = re.compile(r'([\w-]++)="([^"]*+)"')
_FORMULA = re.compile(f"{re.escape(MATHS_START)}((?>[^<\ufffe\uffff]++|<br />)++){re.escape(MATHS_END)}")
_INNER_LINK = re.compile(r'<a [^>]*+>|</a>|<img src="[^"]*+" alt="([^"]*+)"[^>]*+>')
_MATHS_OR_TAG = re.compile(r"(<math.*?</math>|<[^>]*+>)", re.DOTALL)
_BARE_URL = re.compile(f"({URL})")
_CELL = re.compile(r"<t[dh][ >].*")
_CELL_BREAK = re.compile(f"(<code>[^<]*+</code>|<[^>]*+>)|{PLACEHOLDERS['<']}br ?/?&gt;", re.IGNORECASE)
_BREAK_BESIDE_DISPLAY = re.compile(r'(?:<br />\n)?(<math display="block".*?</math>)(?:<br />\n)?', re.DOTALL)
_REPLACEMENTS = {
    # What scrolls sideways must be reachable by keyboard.
    "<table>": '<div class="table" tabindex="0"><table>',
    "</table>": "</table></div>",
    '<input type="checkbox" checked=""': '<input aria-label="☑" type="checkbox" checked=""',
    '<input type="checkbox" disabled=""': '<input aria-label="☐" type="checkbox" disabled=""',
}


def answer_to_html(text: str) -> Markup:
    return to_html(clean(text).rstrip())


def to_html(text: str) -> Markup:
    """Render clean text."""
    html = parse(text)
    if "<table>" in html:
        html = _CELL.sub(lambda cell: _CELL_BREAK.sub(lambda m: m[1] or "<br />", cell[0]), html)
    parts: list[str] = []
    position = 0
    for part in _PART.finditer(html):
        parts += _prose(html[position : part.start()]), _code_or_link(part)
        position = part.end()
    return Markup(with_directions("".join(parts) + _prose(html[position:])))


def _code_or_link(part: re.Match[str]) -> str:
    if part["code"] is not None:
        info = dict(_ATTRIBUTE.findall(part["info"]))
        label = f"{info.get('class', '').removeprefix('language-')} {info.get('data-meta', '')}".strip()
        return code_block(_as_typed(label), _as_typed(part["code"]).removesuffix("\n"))
    if part["href"] is not None:
        label = _INNER_LINK.sub(lambda inner: inner[1] or "", part["label"])
        return link(restore_url(part["href"]), restore(_with_maths(label)), restore(part["title"] or ""))
    if part["src"] is not None:
        # Loading an image would tell its host whatever the model wrote into the address.
        return link(restore_url(part["src"]), restore(part["alt"]), restore(part["caption"] or ""))
    return restore(part[0])


def _prose(html: str) -> str:
    for old, new in _REPLACEMENTS.items():
        html = html.replace(old, new)
    html = restore(_with_maths(html))
    if "://" not in html:
        return html
    pieces = _MATHS_OR_TAG.split(html)
    pieces[::2] = map(_with_links, pieces[::2])
    return "".join(pieces)


def _with_maths(html: str) -> str:
    if MATHS_START not in html:
        return html
    html = _FORMULA.sub(lambda m: to_mathml(_as_typed(m[1].replace("<br />", ""))) or m[0], html)
    return _BREAK_BESIDE_DISPLAY.sub(r"\1", html)


def _with_links(html: str) -> str:
    if "://" not in html:
        return html
    pieces = [escape(piece) for piece in _BARE_URL.split(unescape(html))]
    pieces[1::2] = [link(url, url) for url in pieces[1::2]]
    return "".join(pieces)


def _as_typed(html: str) -> str:
    return unescape(restore(html))
