#!/usr/bin/env python3
"""Checks that each folder of src includes only what the table below allows it."""

from __future__ import annotations

import re
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "src"

FORMAT = "base model os analysis formats/common formats/io formats/transform"
LIVE = "base model os native cpython source"
LIBRARY = f"{LIVE} analysis formats target engines record dump present sending agent"

# A file follows the row of its nearest folder. It may use that folder and those that the row names,
# with their subfolders. A `*` gives each subfolder a row of its own.
MAY_USE = {
    "base": "",
    "model": "base",
    "os": "base",
    "analysis": "base model",
    "native": "base model os",
    "cpython/walk": "",  # also compiled for the kernel
    "cpython": "base model os",
    "source": "base model os analysis native",
    "formats/io": "base model os",
    "formats/*": FORMAT,
    "formats/perf": f"{FORMAT} native",
    "formats/pprof": f"{FORMAT} formats/vmprof",
    "formats/speedscope": f"{FORMAT} formats/collapsed",
    "target": LIVE,
    "engines": f"{LIVE} target agent/timer",
    "record": f"{LIVE} target engines agent/timer",
    "dump": f"{LIVE} analysis target",
    "present": f"{FORMAT} source",
    "sending": "base model os formats/io formats/otlp",
    # These three are loaded into every process, whatever its C library.
    "agent/loader": "agent/timer agent/memory",
    "agent/timer": "agent/loader agent/memory cpython/layout cpython/walk",
    "agent/memory": "agent/loader agent/timer cpython/walk",
    "agent": "base model os analysis cpython formats/counter",
    "app": LIBRARY,
    "cli": f"{LIBRARY} app",
    "capi": f"{LIBRARY} app",
    "perfmap": "",
}


def allowed_for(file: Path) -> list[Path] | None:
    for folder in file.parents:
        for row in (folder, folder.parent / "*"):
            if str(row) in MAY_USE:
                return [folder, *map(Path, MAY_USE[str(row)].split())]
    return None


def includes_of(file: Path) -> list[Path]:
    """Those that are in src, found as the compiler finds them."""
    names = re.findall(r'^\s*#\s*include ["<](.+?)[">]', (SOURCE / file).read_text(), re.MULTILINE)
    paths = [(SOURCE / start / name).resolve() for name in names for start in (file.parent, ".")]
    return [path.relative_to(SOURCE) for path in paths if path.is_file() and SOURCE in path.parents]


def faults_in(file: Path) -> list[str]:
    allowed = allowed_for(file)
    if allowed is None:
        return [f"src/{file} is in a folder that has no row"]
    return [
        f"src/{file} may not include {used}"
        for used in includes_of(file)
        if not any(folder in used.parents for folder in allowed)
    ]


def main() -> None:
    suffixes = {".c", ".cpp", ".h", ".hpp", ".inc"}
    files = sorted(path for path in SOURCE.rglob("*") if path.suffix in suffixes)
    faults = [fault for file in files for fault in faults_in(file.relative_to(SOURCE))]
    if faults:
        sys.exit("\n".join([*faults, "The table is in scripts/check_layers.py."]))


if __name__ == "__main__":
    main()
