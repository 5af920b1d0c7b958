"""The citations, widgets and writing blocks that ChatGPT marks in the text of an answer."""

import json
import re

from transfer.markdown import PatternOutsideCode, attributes, heading, paragraphs

# The dagger tells a citation from Chinese text in the same brackets.
_CITATION = re.compile(r"【[^【】†\n]{1,40}†[^【】\n]*】| ?:contentReference\[oaicite:\d+\]\{index=\d+\}")
_SPAN = re.compile("\ue200([^\ue200\ue201]*)\ue201")
_MARKER = re.compile("\ue200[a-z_]*(?:\ue202[a-z0-9]*)*|[\ue201-\ue206]")
_WRITING = PatternOutsideCode(r"^:::(?:writing(?P<attributes>\{.*\})?)?[ \t]*(?:\r?\n|\Z)")
# Models do not always escape their LaTeX, so a widget need not be valid JSON.
_FORMULA = re.compile(r'"\w{0,40}math\w{0,80}"\s*:\s*\{[^{}]*?"(?:content|latex)"\s*:\s*("(?>[^"\\]|\\.)*+")')
_UNESCAPED_LATEX = re.compile(r'(?<!\\)(?>\\\\)*+\\(?:[bfrt][a-z]|[^"\\/bfnrtu])')
_WIDGETS = ("genui", "image_group", "i", "products", "navlist", "finance", "forecast", "schedule", "standing")


def clean(text: str) -> str:
    text = _MARKER.sub("", _SPAN.sub(_words_of, _CITATION.sub("", text)))
    return _without_writing_blocks(text) if ":::writing" in text else text


def widgets_left_out(text: str) -> int:
    return sum(
        span[1].partition("\ue202")[0] in _WIDGETS and not _words_of(span) for span in _SPAN.finditer(text)
    )


def _words_of(span: re.Match[str]) -> str:
    """What a marked span adds to its sentence: a name, a link or a formula, but nothing for a citation."""
    kind, _, rest = str(span[1]).partition("\ue202")
    label, _, address = rest.partition("\ue202")
    if kind.endswith("entity"):
        try:
            return str(json.loads(label)[1])
        except (ValueError, LookupError, TypeError, RecursionError):
            return label
    if kind in {"url", "link", "link_title", "video"}:
        return f"[{label}]({address})" if address.startswith(("https://", "http://")) else label
    if kind == "genui":
        return paragraphs(f"$${_latex(literal)}$$" for literal in _FORMULA.findall(rest))
    return ""


def _latex(literal: str) -> str:
    try:
        return literal[1:-1] if _UNESCAPED_LATEX.search(literal) else str(json.loads(literal)).strip()
    except ValueError:
        return literal[1:-1]


def _without_writing_blocks(text: str) -> str:
    """Leave each draft's text, under its subject or title."""
    is_open = False

    def unwrap(line: re.Match[str]) -> str:
        nonlocal is_open
        was_open, is_open = is_open, "writing" in line[0]
        if not is_open:
            return "\n" if was_open else line[0]
        named = attributes(line["attributes"] or "")
        title = heading(named.get("subject") or named.get("title"))
        return title and f"{title}\n\n"

    return _WRITING.replace(text, unwrap).rstrip()
