"""A report's text, from a table's cell or from the file that the cell names."""

from __future__ import annotations

import re
from pathlib import Path

from breast_dce.io.table import cell_path

MAX_REPORT_CHARACTERS = 100_000
_FILE_NAME = re.compile(
    r'"?[^\n]{1,400}\.(txt|text|md|rpt|pdf|docx?|rtf|html?|dcm)"?|(?=\S{5,400}$)[\w.:-]*[/\\][\w./\\-]+', re.IGNORECASE
)


def names_a_file(cell: str) -> bool:
    return bool(_FILE_NAME.fullmatch(cell))


def read_report(cell: str, folder: Path) -> str:
    """Raises ValueError, whose message leaves out the file's name, since that is often the patient's."""
    text = cell
    if names_a_file(cell):
        try:
            path = cell_path(cell, folder)
        except ValueError:
            raise ValueError("the file is on a Windows drive; give its path from the table") from None
        try:
            if not path.is_file():
                raise ValueError("there is no such file; give its path from the table")
            with path.open(encoding="utf-8-sig") as file:
                text = file.read(MAX_REPORT_CHARACTERS + 1)
        except OSError as error:
            raise ValueError(f"the file cannot be opened ({error.strerror})") from error
        except UnicodeDecodeError:
            raise ValueError("the file is not UTF-8 text; save it as such") from None
    if "\0" in text or text.lstrip().lower().startswith(("%pdf", "{\\rtf", "<!doctype", "<html", "<?xml")):
        raise ValueError("the report is not plain text; save it as UTF-8 text")
    if len(text) > MAX_REPORT_CHARACTERS:
        raise ValueError(f"the report is longer than {MAX_REPORT_CHARACTERS:,} characters; give one exam's report")
    return text
