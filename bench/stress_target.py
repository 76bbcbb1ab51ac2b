"""Does the same work again and again, through a pipe and a wait, and checks the results.

stress_target.py [crowd] [sleepers] [threads] [forks]
"""

from __future__ import annotations

import ast
import os
import select
import signal
import sys
import threading
import time
import warnings
from pathlib import Path

SOURCE = Path(__file__).read_text()
faults: list[str] = []


def work() -> str:
    return ast.unparse(ast.parse(SOURCE))


def check_work(expected: str, pipe: tuple[int, int]) -> None:
    os.write(pipe[1], work().encode())
    if os.read(pipe[0], 65536).decode() != expected:
        faults.append("a result changed")
    start = time.monotonic()
    time.sleep(0.0002)
    if time.monotonic() - start < 0.0002:
        faults.append("a sleep ended early")


def churn_threads() -> None:
    thread = threading.Thread(target=sum, args=(range(20_000),))
    thread.start()
    thread.join()


def churn_forks() -> None:
    child = os.fork()
    if child == 0:
        os._exit(len(work()) % 100)
    if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) != len(work()) % 100:
        faults.append("a child's status changed")


def keep_timing_out() -> None:
    while True:
        start = time.monotonic()
        select.select([], [], [], 0.1)
        if time.monotonic() - start < 0.1:
            faults.append("a timeout ended early")
        sum(range(3000))


def main(habits: list[str]) -> None:
    warnings.simplefilter("ignore", DeprecationWarning)
    signal.signal(signal.SIGUSR1, lambda *_: None)
    for _ in range(2000 if "crowd" in habits else 0):
        threading.Thread(target=threading.Event().wait, daemon=True).start()
    for _ in range(800 if "sleepers" in habits else 0):
        threading.Thread(target=keep_timing_out, daemon=True).start()
    expected, pipe = work(), os.pipe()
    print(os.getpid(), flush=True)
    while not select.select([sys.stdin], [], [], 0)[0]:
        check_work(expected, pipe)
        if "threads" in habits:
            churn_threads()
        if "forks" in habits:
            churn_forks()
    print(faults[0] if faults else "all results were right", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
