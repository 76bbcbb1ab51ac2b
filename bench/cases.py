"""Programs whose stacks change faster than they can be read, and that list the possible ones.

    cases.py NAME

Alternates a case with a plain loop. Prints the calls that it makes as JSON, and then, once standard
input has given a window of the monotonic clock as "START END", the share of it spent in the case.
"""

from __future__ import annotations

import asyncio
import dis
import gc
import json
import os
import select
import sys
import time
from types import FrameType
from typing import Any, Callable, Iterator


def add(n: int) -> int:
    return sum_up(n) + 1


def multiply(n: int) -> int:
    return product(n) + 1


def sum_up(n: int) -> int:
    while n:
        n -= 1
    return n


def product(n: int) -> int:
    while n > 1:
        n //= 2
    return n


def calls() -> None:
    for _ in range(6000):
        add(6)
        multiply(64)


def upward() -> Iterator[int]:
    yield from (sum_up(n) for n in range(6))


def downward() -> Iterator[int]:
    yield from (product(n) for n in range(6, 0, -1))


def generators() -> None:
    for _ in range(700):
        max(upward())
        for _ in downward():
            pass


class Box:
    def __init__(self, n: int) -> None:
        self.content = add(n)

    def __hash__(self) -> int:
        return multiply(9)


def callbacks() -> None:
    for _ in range(800):
        set(map(Box, range(4)))


def climb(depth: int, last: Callable[[int], int]) -> int:
    return climb(depth - 1, last) if depth else last(20)


def recursion() -> None:
    for _ in range(30):
        climb(400, add)
        climb(300, multiply)


def fail(n: int) -> None:
    raise ArithmeticError(add(n))


def exceptions() -> None:
    for _ in range(3000):
        try:
            fail(3)
        except ArithmeticError:
            multiply(8)


async def take_turns(job: Callable[[int], int]) -> None:
    for _ in range(120):
        job(60)
        await asyncio.sleep(0)


async def both() -> None:
    await asyncio.gather(take_turns(add), take_turns(multiply))


LOOP = asyncio.new_event_loop()


def tasks() -> None:
    LOOP.run_until_complete(both())


def young_code() -> None:
    for _ in range(6):
        exec(compile("for i in range(6000): pass", "<north>", "exec"), {})
        exec(compile("for j in range(6000): pass", "<south>", "exec"), {})


CASES = {
    f.__name__: f for f in (calls, generators, callbacks, recursion, exceptions, tasks, young_code)
}


def plain(steps: int) -> None:
    for _ in range(steps):
        pass


def busy(case: Callable[[], None]) -> None:
    case()


def alternate(case: Callable[[], None], turns: int, spans: list[tuple[float, float]]) -> None:
    for _ in range(turns):
        start = time.monotonic()
        busy(case)
        spans.append((start, time.monotonic()))
        # A turn lasts about a kernel tick, and must not keep in step with it.
        plain(hash((len(spans),)) % 270_000)


def place(frame: FrameType) -> list[Any]:
    return [frame.f_code.co_filename, frame.f_code.co_name, frame.f_lineno]


def list_calls(case: Callable[[], None]) -> list[list[Any]]:
    """Each [file, caller, line, file, callee], and each [file, function, line] that has code."""
    seen, codes = set(), set()

    def note(frame: FrameType, event: str, _: object) -> None:
        if event == "call" and frame.f_back:
            seen.add((*place(frame.f_back), *place(frame)[:2]))
            codes.add((frame.f_code, frame.f_code.co_filename))

    sys.setprofile(note)
    alternate(case, 3, [])
    sys.setprofile(None)
    for code, file in codes:
        lines = {code.co_firstlineno, *(line for _, line in dis.findlinestarts(code))}
        seen |= {(file, code.co_name, line or 0) for line in {0, *lines}}
    return [list(each) for each in seen]


def main(name: str) -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    gc.disable()
    print(json.dumps(list_calls(CASES[name])), flush=True)
    spans: list[tuple[float, float]] = []
    while not select.select([sys.stdin], [], [], 0)[0]:
        alternate(CASES[name], 5, spans)
    first, last = map(float, input().split())
    print(sum(max(min(end, last) - max(start, first), 0) for start, end in spans) / (last - first))
    LOOP.close()


if __name__ == "__main__":
    main(sys.argv[1])
