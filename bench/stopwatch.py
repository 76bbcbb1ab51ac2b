"""Reads the clock without pause, 30 calls deep, and notes the time that it is denied.

    stopwatch.py IDLE_THREADS

After a line on standard input, prints "START SHARE_DENIED" for each window.
"""

from __future__ import annotations

import os
import select
import sys
import threading
import time
from typing import Callable

WINDOW = 0.05
LONGEST_TURN = 1e-6


def watch() -> None:
    now = time.monotonic
    windows = []
    print(flush=True)
    while not select.select([sys.stdin], [], [], 0)[0]:
        denied = 0.0
        start = earlier = now()
        while earlier < start + WINDOW:
            later = now()
            if later > earlier + LONGEST_TURN:
                denied += later - earlier
            earlier = later
        windows.append(f"{start} {denied / (earlier - start)}")
    print(*windows, sep="\n")


def nest(job: Callable[[], object], depth: int = 30) -> object:
    return nest(job, depth - 1) if depth else job()


if __name__ == "__main__":
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    for _ in range(int(sys.argv[1])):
        threading.Thread(target=nest, args=(threading.Event().wait,), daemon=True).start()
    nest(watch)
