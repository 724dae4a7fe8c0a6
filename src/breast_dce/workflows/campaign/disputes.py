"""``disagreements.csv``: what readers differ on, and the decisions that somebody has typed into it."""

from __future__ import annotations

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from breast_dce.io.table import read_table, table_lines
from breast_dce.workflows.campaign.spreadsheet import write_editable

DISAGREEMENTS = "disagreements.csv"
_HEADINGS = ("id", "subject", "said", "status", "decision", "choices", "key")
_OR = " | "


class Disputes:
    """A decision goes by its ``key``, which changes with what the readers said and survives a spreadsheet."""

    def __init__(self, table: Path) -> None:
        self.rows: list[dict[str, str]] = []
        required = ("key", "subject")
        filled = table.is_file() and len(table_lines(table, (*required, "decision", "choices"))) > 1
        self._earlier: dict[str, dict[str, str]] = {}
        if filled:
            read_table(table, required, self._take)

    def decide(self, exam_id: str, subject: str, said: str, choices: Sequence[str], majority: bool) -> str | None:
        """List a disagreement, and give the choice that was decided on, if any."""
        key = "k" + hashlib.sha256(repr((exam_id, subject, said)).encode()).hexdigest()[:12]
        earlier = self._earlier.pop(key, {})
        decision = _among(earlier.get("decision", ""), choices)
        status = "settled" if decision else "majority" if majority else "open"
        cells = exam_id, subject, said, status, decision or "", _OR.join(choices), key
        self.rows.append(earlier | dict(zip(_HEADINGS, cells, strict=True)))
        return decision

    def write(self, path: Path) -> Counter[str]:
        """Counts the statuses. A decision that no longer applies is kept, since a reader may only be taking a look."""
        outdated = [row | {"status": "outdated"} for row in self._earlier.values() if row["decision"]]
        rows = sorted(self.rows, key=lambda row: row["status"] != "open") + outdated
        write_editable(path, _HEADINGS, rows)
        return Counter(row["status"] for row in rows)

    def _take(self, _: int, columns: dict[str, str]) -> None:
        """A row comes twice where two people's copies of the table were joined."""
        choices = columns["choices"].split(_OR)
        decision = _among(columns["decision"], choices)
        if columns["decision"] and not decision:
            raise ValueError(f"the decision '{columns['decision']}' is not one of: {columns['choices']}")
        other = self._earlier.setdefault(columns["key"], columns)["decision"]
        if decision and other and _among(other, choices) != decision:
            raise ValueError(f"it decides for '{decision}', and an earlier row with its key for '{other}'; keep one")
        if decision:
            self._earlier[columns["key"]] = columns


def _among(typed: str, choices: Sequence[str]) -> str | None:
    def plain(text: str) -> str:
        # A spreadsheet turns the reader 01 into 1.
        return unicodedata.normalize("NFC", " ".join(text.lower().split())).lstrip("0")

    alike = [choice for choice in choices if typed and plain(choice) == plain(typed)]
    return typed if typed in alike else next(iter(alike), None)
