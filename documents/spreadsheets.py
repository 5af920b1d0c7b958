"""Spreadsheets as CSV in UTF-8, for code that Gemini runs. It is made once, and kept beside the original."""

import json
from pathlib import Path

from background import off_loop
from documents import converting, texts
from models import Attachment

PROGRAM = Path(__file__).with_name("sheets_to_csv.py")
#: The service reads a file as a part of the prompt, which has room for little more than this.
MOST_BYTES = 2_000_000


def is_spreadsheet(file: Attachment) -> bool:
    if file.encoding:
        return file.name.lower().endswith((".csv", ".tsv"))
    outline = texts.outline_of(file)
    return outline is not None and outline.unit == "sheet"


def as_csv(file: Attachment) -> dict[str, Path]:
    """By sheet, where a CSV file is one sheet with no name. Empty if there is too much, or it cannot be read.

    This may wait, so release the database connection first.
    """
    index = file.path.with_suffix(converting.SHEET_NAMES)
    copies = [file.path.with_suffix(suffix) for suffix in converting.SHEETS]
    if not index.exists():
        with texts.reader_for(file.user_id):
            sheets = _read(file)
            if sheets is None:
                return {}
            if len(sheets) > len(copies) or sum(map(len, sheets.values())) > MOST_BYTES:
                sheets = {}
            for copy, content in zip(copies, sheets.values(), strict=False):
                off_loop(converting.keep, content, copy, file.path)
            off_loop(converting.keep, json.dumps(list(sheets)).encode(), index, file.path)
    try:
        return dict(zip(json.loads(index.read_bytes()), copies, strict=False))
    except FileNotFoundError:
        # Its owner has just deleted it.
        return {}


def _read(file: Attachment) -> dict[str, bytes] | None:
    """None if the program was killed, which may not happen again."""
    if file.encoding:
        return {"": texts.read(file).text.encode()}
    status, output = converting.run(PROGRAM, file.path, limits=texts.LIMITS)
    if status:
        return None if status < 0 else {}
    return {name: text.encode() for name, text in off_loop(json.loads, output).items()}
