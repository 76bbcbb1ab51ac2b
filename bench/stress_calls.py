"""Makes calls that a profiler could spoil, from when it is told to, and counts the spoiled ones.

stress_calls.py long_calls|waits COUNT LIBRARY
stress_calls.py setuid COUNT PROGRAM
"""

from __future__ import annotations

import ctypes
import os
import subprocess
import sys

ROUNDS_AT_ONCE = 10
SET_TIMER_SLACK = 29


def make_calls(kind: str, count: int, path: str) -> int:
    libraries = ctypes.CDLL(path), ctypes.PyDLL(path)  # the second keeps the GIL
    ctypes.CDLL(None).prctl(SET_TIMER_SLACK, ctypes.c_ulong(1))
    if libraries[0].prepare() != 0:
        sys.exit("the calls could not be prepared")
    at_once = ROUNDS_AT_ONCE * ctypes.c_int.in_dll(libraries[0], f"{kind}_per_round").value
    turns = range(-(-count // at_once))
    return sum(getattr(libraries[turn % 2], kind)(ROUNDS_AT_ONCE) for turn in turns)


def count_disarmed(count: int, program: str) -> int:
    """The program is a setuid copy of `id`. A preexec_fn makes its child run Python until then."""
    owner = os.stat(program).st_uid
    answers = (
        subprocess.check_output([program, "-u"], preexec_fn=os.setpgrp) for _ in range(count)
    )
    return sum(int(answer) != owner for answer in answers)


def main(kind: str, count: int, path: str) -> None:
    print(os.getpid(), flush=True)
    input()
    spoiled = count_disarmed(count, path) if kind == "setuid" else make_calls(kind, count, path)
    print(spoiled, flush=True)
    input()
    print("all results were right", flush=True)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3])
