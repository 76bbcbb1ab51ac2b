"""Prints the line tables of real modules, each with the locations that CPython reads from it."""

import argparse
import asyncio.base_events
import dis
import inspect
import sys
import typing

WIDE = "x = (" + " " * 300 + "f(\n" + "\n" * 400 + "1))\nwhile x:\n" + "\n" * 200 + "  x -= 1\n"
LONG = "y = [" + "a, " * 400 + "]\n"


def codes(code):
    yield code
    for constant in code.co_consts:
        if inspect.iscode(constant):
            yield from codes(constant)


def locations(code):
    if hasattr(code, "co_positions"):
        return list(code.co_positions())
    lines = []
    if hasattr(code, "co_lines"):
        for start, end, line in code.co_lines():
            lines += [line] * ((end - start) // 2)
    else:
        starts = dict(dis.findlinestarts(code))
        for offset in range(0, len(code.co_code), 2):
            lines.append(starts.get(offset) or lines[-1])
    return [(line, None, None, None) for line in lines]


for source in [WIDE, LONG, *map(inspect.getsource, (argparse, asyncio.base_events, typing))]:
    for code in codes(compile(source, "module", "exec")):
        table = code.co_linetable if sys.version_info >= (3, 10) else code.co_lnotab
        truth = [",".join(str(-1 if n is None else n) for n in each) for each in locations(code)]
        print(sys.version_info[1], code.co_firstlineno, len(truth), f"0x{table.hex()}", "|", *truth)
