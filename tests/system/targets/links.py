"""Links and unlinks frames in every way, in a short loop, and prints the calls that it makes."""

import dis
import gc
import json
import sys


def leaf():
    return 1


def inner():
    yield leaf()
    yield 2


def relay():
    yield from inner()


def consumer():
    for _ in relay():
        leaf()
    yield


def fails():
    raise KeyError


async def awaited():
    return leaf()


async def awaits():
    await awaited()


class Built:
    def __init__(self):
        leaf()


def turn():
    for _ in consumer():
        pass
    sum(relay())
    min((1,), key=lambda _: leaf())
    Built()
    try:
        fails()
    except KeyError:
        leaf()
    try:
        awaits().send(None)
    except StopIteration:
        leaf()


def main():
    calls, lines = set(), set()

    def note(frame, event, _):
        if event == "call":
            code, caller = frame.f_code, frame.f_back
            calls.add((caller.f_code.co_name, caller.f_lineno, code.co_name))
            starts = {0, code.co_firstlineno, *(line or 0 for _, line in dis.findlinestarts(code))}
            lines.update((code.co_name, line) for line in starts)

    gc.disable()
    sys.setprofile(note)
    turn()
    sys.setprofile(None)
    for _ in range(2000):
        turn()
    print(json.dumps([*calls, *lines]), flush=True)
    while True:
        turn()


main()
