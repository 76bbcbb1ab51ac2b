#!/usr/bin/env python3
"""Checks that each folder of src includes only those above it in the architecture page."""

from __future__ import annotations

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGE = "docs/architecture.md"


def rows_by_folder() -> dict[str, int]:
    table = (ROOT / PAGE).read_text().partition("## Folders")[2].partition("\n## ")[0]
    first_cells = re.findall(r"^\| (`.*?) \|", table, re.MULTILINE)
    return {
        folder: row for row, cell in enumerate(first_cells) for folder in re.findall(r"\w+", cell)
    }


def faults_in(folder: Path, rows: dict[str, int]) -> list[str]:
    if folder.name not in rows:
        return [f"src/{folder.name} is not in the table of folders in {PAGE}"]
    return [
        f"{file.relative_to(ROOT)} includes from {used}, which is not above it in {PAGE}"
        for file in sorted(folder.rglob("*.[ch]*"))
        for used in sorted(set(re.findall(r'#include "(\w+)/', file.read_text())))
        if used != folder.name and rows.get(used, -1) >= rows[folder.name]
    ]


def main() -> None:
    rows = rows_by_folder()
    folders = sorted((ROOT / "src").iterdir())
    faults = [fault for folder in folders for fault in faults_in(folder, rows)]
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
