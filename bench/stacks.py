"""Reads the stacks that samplers write. A peer's own tools turn its files into text."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass

SPELLINGS = [
    re.compile(r"(?P<name>\S+) \((?P<file>.+?)(?::(?P<line>\d+))?\)"),
    re.compile(r"(?P<file>.+):(?P<name>[^:]+):(?P<line>-?\d+)"),
]
PERF_SYMBOL = re.compile(r"py::(?P<name>[^:]+):(?P<file>.+)")
PERF_LONGEST_CHAIN = 127


@dataclass
class Stack:
    frames: list[tuple[str, str, int]]  # file name, function and line, outermost first
    unsure: bool
    count: int
    weight: int = 0  # what it stands for, where that is not its count
    has_lines: bool = True
    is_truncated: bool = False


def frame_of(match: re.Match[str]) -> tuple[str, str, int]:
    line = int(match.groupdict().get("line") or 0)
    return os.path.basename(match["file"]), match["name"].split(".")[-1], max(line, 0)


def parse(row: str) -> Stack:
    text, _, count = row.rpartition(" ")
    matches = [SPELLINGS[0].fullmatch(f) or SPELLINGS[1].fullmatch(f) for f in text.split(";")]
    return Stack([frame_of(match) for match in matches if match], "[unsure]" in text, int(count))


def read_collapsed(text: str) -> list[Stack]:
    """What truestack marks as missed is no sample, so it counts as lost."""
    return [parse(row) for row in text.splitlines() if not row.startswith("[missed] ")]


def read_austin(text: str) -> list[Stack]:
    """Each row is one sample, with its microseconds. Those that Austin disowns count as lost."""
    rows = [row for row in text.splitlines() if row.startswith("P") and ":INVALID:" not in row]
    return [Stack(each.frames, False, 1, each.count) for each in map(parse, rows) if each.frames]


def read_perf_script(text: str) -> list[Stack]:
    stacks = []
    for sample in filter(str.strip, text.split("\n\n")):
        chain = sample.strip().splitlines()
        matches = [PERF_SYMBOL.search(line) for line in reversed(chain)]
        frames = [frame_of(match) for match in matches if match]
        is_truncated = len(chain) >= PERF_LONGEST_CHAIN
        stacks.append(Stack(frames, False, 1, has_lines=False, is_truncated=is_truncated))
    return stacks
