#!/usr/bin/env python3
"""Writes src/cpython/layout/layout_table.inc from the headers of real interpreters.

    scripts/generate_layouts.py PYTHON... >src/cpython/layout/layout_table.inc

Each expression is compiled to assembly and never run, so a cross compiler serves for the other CPU.
The builds with and without a GIL have the same headers, so one serves for both.
"""

from __future__ import annotations

import argparse
import json
import re
import subprocess
import sys
from dataclasses import dataclass, replace

from layout_fields import FIELDS, Field

COMPILERS = {"x86_64": "x86_64-linux-gnu-gcc", "aarch64": "aarch64-linux-gnu-gcc"}
FIRST_FREE_THREADED = 13
HEADERS = """pycore_pystate pycore_runtime pycore_interp pycore_frame pycore_interpframe
pycore_object pycore_dict pycore_moduleobject pycore_code pycore_gil""".split()  # noqa: SIM905

# An opcode that stands in for another, which the interpreter keeps elsewhere, gets the base 0.
DESCRIBE = """
import dis, json, opcode, sys, sysconfig
numbers = getattr(dis, "_all_opmap", opcode.opmap)
families = getattr(opcode, "_specializations", {})
base_of = {member: family for family, members in families.items() for member in members}
sizes = getattr(opcode, "_inline_cache_entries", {})
base, caches = [0] * 256, [0] * 256
for name, number in numbers.items():
    name = base_of.get(name, name).replace("INSTRUMENTED_", "")
    if number < 256 and name in opcode.opmap and name != "ENTER_EXECUTOR":
        base[number] = opcode.opmap[name]
        caches[number] = sizes[base[number]] if isinstance(sizes, list) else sizes.get(name, 0)
def find(*names):
    return [opcode.opmap[name] for name in names if name in opcode.opmap]
print(json.dumps({
    "minor": sys.version_info[1],
    "free_threaded": bool(sysconfig.get_config_var("Py_GIL_DISABLED")),
    "include": sysconfig.get_path("include"),
    "base": base,
    "caches": caches,
    "calls": find("CALL", "CALL_KW", "CALL_FUNCTION_EX"),
    "returns": find("RETURN_VALUE", "RETURN_CONST"),
}))
"""


@dataclass
class Build:
    minor: int
    free_threaded: bool
    include: str
    base: list[int]
    caches: list[int]
    calls: list[int]
    returns: list[int]


def since(choices: dict[int, str | None], build: Build) -> str | None:
    started = [minor for minor in choices if minor <= build.minor]
    return choices[max(started)] if started else None


def expressions(field: Field, build: Build) -> tuple[str, str]:
    """The field's value, and its position in the interpreter's own table of offsets."""
    value = since(field.value, build)
    if value is None or (field.free_threaded_only and not build.free_threaded):
        return "-1", "-1"
    member = since(field.published, build)
    return value, f"offsetof(_Py_DebugOffsets, {member})" if member else "-1"


def evaluate(build: Build, compiler: str, wanted: list[str]) -> list[int]:
    lines = ["#define Py_BUILD_CORE 1", "#include <stddef.h>", "#include <Python.h>"]
    if build.free_threaded:
        lines.insert(0, "#define Py_GIL_DISABLED 1")
    lines.append("#include <frameobject.h>")
    lines += [f'#if __has_include("{h}.h")\n#include "{h}.h"\n#endif' for h in HEADERS]
    lines += [f'asm volatile("\\n#value %0" :: "i"((long)({text})));' for text in wanted]
    lines.insert(-len(wanted), "void values(void) {")
    folders = [build.include, f"{build.include}/internal", f"{build.include}/internal/mimalloc"]
    command = [compiler, "-w", "-O2", "-S", "-o", "-", "-x", "c", "-", *(f"-I{f}" for f in folders)]
    assembly = subprocess.check_output(command, input="\n".join([*lines, "}"]), text=True)
    return [int(number) for number in re.findall(r"^#value [$#]?(-?\d+)", assembly, re.MULTILINE)]


def braces(values: list[int]) -> str:
    return "{" + ", ".join(map(str, values)) + "}"


def field_rows(builds: list[Build], compiler: str) -> list[str]:
    columns = [
        evaluate(build, compiler, [text for field in FIELDS for text in expressions(field, build)])
        for build in builds
    ]
    rows = []
    for i, field in enumerate(FIELDS):
        values = [column[2 * i] for column in columns]
        positions = [column[2 * i + 1] for column in columns]
        row = f"    {{&Layout::{field.name}, {braces(values)}"
        if max(positions) >= 0 or field.moves_with:
            row += f",\n     {braces([max(position, 0) for position in positions])}"
        if field.moves_with:
            row += f", &Layout::{field.moves_with}"
        rows.append(row + "},")
    return rows


def byte_string(values: list[int]) -> str:
    text = bytes(values).rstrip(b"\0").hex()
    return "\n     ".join(f'"{text[i : i + 88]}"' for i in range(0, max(len(text), 1), 88))


def render(builds: list[Build]) -> str:
    lines = ["// Written by scripts/generate_layouts.py from CPython's headers. Do not edit.", ""]
    lines.append(f"constexpr std::array<Build, {len(builds)}> kBuilds{{{{")
    for build in builds:
        tables = (build.base, build.caches, build.calls, build.returns)
        lines.append(f"    {{{build.minor}, {str(build.free_threaded).lower()},")
        lines.append("     " + ",\n     ".join(map(byte_string, tables)) + "},")
    lines += ["}};", "", "// One column for each of kBuilds."]
    lines.append(f"constexpr std::array<FieldRow<kBuilds.size()>, {len(FIELDS)}> kFields{{{{")
    for intel, arm in zip(*(field_rows(builds, compiler) for compiler in COMPILERS.values())):
        lines += [intel] if intel == arm else ["#ifdef __aarch64__", arm, "#else", intel, "#endif"]
    return "\n".join([*lines, "}};", ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pythons", nargs="+", metavar="PYTHON")
    builds = [
        Build(**json.loads(subprocess.check_output([python, "-c", DESCRIBE])))
        for python in parser.parse_args().pythons
    ]
    without_gil = {build.minor for build in builds if build.free_threaded}
    builds += [
        replace(build, free_threaded=True)
        for build in builds
        if build.minor >= FIRST_FREE_THREADED and build.minor not in without_gil
    ]
    sys.stdout.write(render(sorted(builds, key=lambda build: (build.minor, build.free_threaded))))


if __name__ == "__main__":
    main()
