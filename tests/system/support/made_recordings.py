"""Writes recordings at 1 kHz whose observations weigh what a test chooses."""

import struct
from pathlib import Path

from made_files import field, message, truestack_blocks, zstd_frame

MILLISECOND = 1_000_000


def weighed(name, samples):
    """Each sample is one observation of one running thread: (milliseconds, function, periods)."""
    end = max(time + periods for time, _, periods in samples)
    start, period, duration = (2 * n for n in (10**18, MILLISECOND, end * MILLISECOND))
    info = message(
        b"samples", period, start, duration, b"cpu", 1, b"timer", None, end // 4, len(samples), 0
    )
    records = [field(1, info), field(2, b"app.py"), field(7, message(1, None, 7))]
    functions = list(dict.fromkeys(function for _, function, _ in samples))
    for i, function in enumerate(functions, 1):
        records += [field(2, function.encode()), field(3, message(None, i + 1, 1))]
        records += [field(4, message(i)), field(5, message(0, i))]
    last = 0
    for time, function, periods in samples:
        step, last = 2 * (time - last) * MILLISECOND, time
        labels = message(step, None, 1, None, 1, None, functions.index(function) + 1, 1, 1)
        records.append(field(9, labels + b"\x21" + struct.pack("<d", periods)))
    Path(name).write_bytes(truestack_blocks(zstd_frame(b"".join(records))))
    return name
