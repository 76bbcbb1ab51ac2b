"""Writes recordings with the changes of a heap that a test chooses, as docs/file-format.md says."""

import struct
from pathlib import Path
from typing import NamedTuple

from made_files import field, message, truestack_blocks, varints, zstd_frame

MB = 1_000_000
MILLISECOND = 1_000_000
GAP = 64_000
ALLOCATED, FREED, PASSING, LEFT, TOUCHED, FOUND = range(6)


class Change(NamedTuple):
    time: int  # in milliseconds
    event: int
    function: str  # called from `main`, on a line of its own; or a marker
    size: int
    born: int | None = None  # by default, its own time
    count: int = 0
    pid: int = 1


def block(function, size, born, end=None, event=FREED, **labels):
    changes = [Change(born, ALLOCATED, function, size, **labels)]
    return (
        changes if end is None else [*changes, Change(end, event, function, size, born, **labels)]
    )


def marker(name, size, born, end, event=FREED):
    return [Change(born, FOUND, name, size), Change(end, event, name, size, born)]


def _signed(number):
    return 2 * number if number >= 0 else -2 * number - 1


def _code(functions):
    records = [field(2, b"app.py")]
    for i, name in enumerate(functions, 1):
        is_marker = name.startswith("[")
        place = (4, i + 1, None, _signed(-1)) if is_marker else (None, i + 1, 1, _signed(10 * i))
        records += [field(2, name.encode()), field(3, message(*place))]
        records += [field(4, message(i, _signed(-1 if is_marker else 10 * i + 1), 1, 1, 1, 1, 1))]
        records += [field(5, message(0 if is_marker or i == 1 else 1, i))]
    return records


def heap(name, *groups, start=0, duration=10_000, gap=GAP, has_blocks=True):
    """It also has one second of `main` on a CPU. Process 1 is the parent of all others."""
    changes = sorted((change for group in groups for change in group), key=lambda each: each.time)
    functions = list(dict.fromkeys(["main", *(change.function for change in changes)]))
    pids = sorted({1, *(change.pid for change in changes)})
    times = (MILLISECOND, 10**18 + 1 + start * MILLISECOND, duration * MILLISECOND)
    info = message(b"samples", *map(_signed, times), b"wall", 1, b"timer")
    records = [field(1, info + field(23, message(int(has_blocks), gap))), *_code(functions)]
    for i, pid in enumerate(pids, 1):
        records += [field(6, message(i, _signed(pid), _signed(int(pid != 1))))]
        records += [field(7, message(i, i, pid))]
    sample = message(None, None, 1000, None, 1, None, 1, 1, 1) + b"\x21" + struct.pack("<d", 1000)
    rows, last = [], 0
    for time, event, function, size, born, count, pid in changes:
        step, age = time - last, 0 if born is None else time - born
        labels = (pids.index(pid) + 1, functions.index(function) + 1, event)
        rows.append((_signed(step * MILLISECOND), _signed(age * MILLISECOND), size, count, *labels))
        last = time
    records += [field(9, sample), field(20, message(*map(varints, zip(*rows, strict=True))))]
    Path(name).write_bytes(truestack_blocks(zstd_frame(b"".join(records))))
    return name


def job(name="job.truestack", **options):
    """A peak of 300 MB in blocks at 2 s, and 110 MB held at 9 s, beside markers."""
    return heap(
        name,
        marker("[program files]", 10 * MB, 0, 9000, LEFT),
        block("load", 100 * MB, 1000, 9000, LEFT),
        block("merge", 200 * MB, 2000, 3000),
        marker("[freed, not returned]", 250 * MB, 3000, 4000),
        block("cache", 10 * MB, 5000, 9000, LEFT, count=150),
        [Change(6000, PASSING, "parse", 500 * MB, count=7000)],
        [Change(1000, TOUCHED, "load", 90 * MB), Change(2500, TOUCHED, "merge", 150 * MB)],
        **options,
    )


JOB = {
    "peak": {"merge": 200 * MB, "load": 100 * MB, "[program files]": 10 * MB},
    "held": {"load": 100 * MB, "cache": 10 * MB, "[program files]": 10 * MB},
    "allocated": {"parse": 500 * MB, "merge": 200 * MB, "load": 100 * MB, "cache": 10 * MB},
    "growth": {"merge": 150 * MB, "load": 90 * MB},
}
