"""A program that prints the text of a PDF or an office document, as `documents.texts` keeps it.

    python read_document.py FILE

The first line is JSON, with fields of a `documents.texts.DocumentSummary`. Form feeds part the pages,
slides or sheets that follow. No one library knows where each of those begins and also shows cells as
Excel does.
"""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from io import BytesIO
from pathlib import Path
from typing import Any, Literal
from xml.etree import ElementTree
from zipfile import ZipFile

import anydoc
import office_oxide
import pypdfium2
from python_calamine import CalamineWorkbook, SheetVisibleEnum

MOST_TEXT_BYTES = 20 * 1024 * 1024
MOST_UNPACKED_BYTES = 300_000_000
#: Of XML. `anydoc` reads most faithfully, but takes 45 times this in memory, so larger files go to others.
LARGE_BYTES = 6_000_000
#: The stream in which Office keeps a file that has a password.
ENCRYPTED_PACKAGE = "EncryptedPackage".encode("utf-16-le")
#: A scanner may stamp its name, or a page number, on the picture.
STAMP_CHARACTERS = 40

_CONTROLS = re.compile("[\x00-\x08\x0e-\x1f\ufffe]")
_TABLE_RULES = re.compile(r"^\|(?: (?:---)? \|)+\n", re.MULTILINE)
_WRAPPED_CHINESE = re.compile(r"(?<=[^\n]{24}[\u4e00-\u9fff])\r\n(?=[\u4e00-\u9fff])")

#: The fields of the first line, and the text of each page, slide or sheet.
Read = tuple[dict[str, Any], Iterable[str]]


class Unreadable(Exception):
    """Its argument is a `documents.texts.DocumentProblem`."""


def main(path: Path) -> None:
    outline: dict[str, Any]
    try:
        outline, sections = _read(path.read_bytes())
        text = _joined(sections)
        outline |= {"sections": text.count(b"\f") + 1}
        if not text.strip():
            outline["problem"] = "scanned" if outline.get("scanned_pages") else "no_text"
    except Exception as error:  # A damaged file makes the libraries raise errors of any kind.
        outline, text = {"problem": _problem(error)}, b""
    sys.stdout.buffer.write(json.dumps(outline).encode() + b"\n" + text)


def _problem(error: Exception) -> str:
    match error:
        case Unreadable():
            return str(error)
        case anydoc.EncryptedError() | pypdfium2.PdfiumError(err_code=pypdfium2.raw.FPDF_ERR_PASSWORD):
            return "locked"
        case anydoc.ResourceLimitError() | MemoryError():
            return "too_large"
        case anydoc.UnsupportedError():
            return "unsupported"
    return "damaged"


def _joined(sections: Iterable[str]) -> bytes:
    encoded, size = [], 0
    for section in sections:
        # Splitting lines also removes any form feed, so that no text can pass for another page.
        lines = _CONTROLS.sub("", "\n".join(section.splitlines()))
        encoded.append(lines.strip("\n").encode(errors="replace"))
        size += len(encoded[-1])
        if size > MOST_TEXT_BYTES:
            raise Unreadable("too_large")
    return b"\f".join(encoded)


def _read(data: bytes) -> Read:
    is_large = _markup_bytes(data) > LARGE_BYTES
    match format := anydoc.format_from_bytes(data):
        case "pdf":
            return _pdf(data)
        case "pptx" | "ppt":
            return {"unit": "slide"}, _powerpoint_slides(data, format)
        case "odp":
            return {"unit": "slide"}, _opendocument_slides(data)
        case "xlsx" | "ods":
            return _large_workbook(data, format) if is_large else _workbook(data, format)
        case "docx" if is_large:
            return {}, [office_oxide.Document.from_bytes(data, format).plain_text()]
        case None if ENCRYPTED_PACKAGE in data:
            raise Unreadable("locked")
    # A word processor finds its page breaks only as it lays the text out.
    return {}, [_markdown(data, format)]


def _markup_bytes(data: bytes) -> int:
    """The size of a package's XML once unpacked, or of any other file as it is."""
    if not data.startswith(b"PK"):
        return len(data)
    members = ZipFile(BytesIO(data)).infolist()
    if sum(member.file_size for member in members) > MOST_UNPACKED_BYTES:
        raise Unreadable("zip_bomb")
    return sum(member.file_size for member in members if member.filename.endswith(".xml"))


def _markdown(data: bytes, format: anydoc.Format | None) -> str:
    # The library's other choice is to send scanned pages to its makers.
    return _TABLE_RULES.sub("", anydoc.to_markdown_bytes(data, format, ocr="reject"))


def _pdf(data: bytes) -> Read:
    pages, scanned = [], 0
    for page in pypdfium2.PdfDocument(data):
        text = page.get_textpage().get_text_range()
        scanned += len(text.strip()) < STAMP_CHARACTERS and _is_mostly_a_picture(page)
        pages.append(_WRAPPED_CHINESE.sub("", text))
        page.close()
    return {"unit": "page", "scanned_pages": scanned}, pages


def _is_mostly_a_picture(page: pypdfium2.PdfPage) -> bool:
    bounds = (image.get_bounds() for image in page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE]))
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in bounds)
    return bool(area > page.get_width() * page.get_height() / 3)


def _powerpoint_slides(data: bytes, format: Literal["pptx", "ppt"]) -> Iterator[str]:
    for slide in office_oxide.Document.from_bytes(data, format).to_ir()["sections"]:
        yield _text_in([slide["elements"], slide.get("speaker_notes")])


def _text_in(node: object) -> str:
    """The text of part of a slide, with a line for each paragraph and for each row of a table."""
    match node:
        case {"type": "text", "text": str(text)}:
            return text
        case {"type": "line_break"}:
            return "\n"
        case {"type": "paragraph" | "heading", "content": list(runs)}:
            return "".join(map(_text_in, runs))
        case {"cells": list(cells)}:
            return " | ".join(_text_in(cell).replace("\n", " ") for cell in cells)
        case dict():
            return _text_in(list(node.values()))
        case list():
            return "\n".join(filter(None, map(_text_in, node)))
    return ""


def _opendocument_slides(data: bytes) -> Iterator[str]:
    """The library runs slides together, so it is given one at a time."""
    package = ZipFile(BytesIO(data))
    if b"encryption-data" in package.read("META-INF/manifest.xml"):
        raise Unreadable("locked")
    content = ElementTree.fromstring(package.read("content.xml"))
    for presentation in content.iterfind("{*}body/{*}presentation"):
        for slide in presentation.findall("{*}page"):
            presentation[:] = [slide]
            with ZipFile(single := BytesIO(), "w") as archive:
                archive.writestr("content.xml", ElementTree.tostring(content))
            yield _markdown(single.getvalue(), "odp")


def _workbook(data: bytes, format: anydoc.Format) -> Read:
    try:
        markdown = _markdown(data, format)
    except anydoc.ResourceLimitError:
        # One stray cell far from the rest is enough for this.
        return _large_workbook(data, format)
    if markdown.startswith("## "):
        return _sheets(markdown)
    # The library gives a lone sheet no heading.
    names = _visible_sheets(CalamineWorkbook.from_filelike(BytesIO(data)))
    return {"unit": "sheet", "sheets": names[:1]}, [markdown]


def _large_workbook(data: bytes, format: anydoc.Format) -> Read:
    if format == "ods":
        book = CalamineWorkbook.from_filelike(BytesIO(data))
        names = _visible_sheets(book)
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False).iter_rows() for name in names)
        return {"unit": "sheet", "sheets": names}, ("\n".join(map(_row, rows)) for rows in sheets)
    workbook = office_oxide.Document.from_bytes(data, "xlsx" if data.startswith(b"PK") else "xls")
    return _sheets(_TABLE_RULES.sub("", workbook.to_markdown()))


def _visible_sheets(book: CalamineWorkbook) -> list[str]:
    return [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]


def _row(cells: Iterable[object]) -> str:
    return f"| {' | '.join(f'{cell:.15g}' if isinstance(cell, float) else str(cell) for cell in cells)} |"


def _sheets(markdown: str) -> Read:
    _, *parts = re.split(r"^## (.*)\n?", markdown, flags=re.MULTILINE)
    return {"unit": "sheet", "sheets": [re.sub(r"\\(.)", r"\1", name) for name in parts[::2]]}, parts[1::2]


if __name__ == "__main__":
    main(Path(sys.argv[1]))
