"""A program that prints a workbook's visible sheets as a JSON object, from each name to its CSV.

    python sheets_to_csv.py FILE

Cells are values, not what Excel shows of them, so that code can add them up.
"""

import csv
import io
import json
import sys
from pathlib import Path

from python_calamine import CalamineWorkbook, SheetVisibleEnum


def main(path: Path) -> None:
    book = CalamineWorkbook.from_filelike(io.BytesIO(path.read_bytes()))
    sheets = {}
    for name in (sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible):
        if rows := book.get_sheet_by_name(name, load_merged_cells=False).to_python():
            csv.writer(text := io.StringIO(), lineterminator="\n").writerows(map(_cell, row) for row in rows)
            sheets[name] = text.getvalue()
    json.dump(sheets, sys.stdout)


def _cell(value: object) -> object:
    """A workbook keeps every number as a float, to 15 digits."""
    return f"{value:.15g}" if isinstance(value, float) else value


if __name__ == "__main__":
    main(Path(sys.argv[1]))
