"""Real work by the standard library, which does the same each time."""

import argparse
import ast
import asyncio
import collections
import contextlib
import copy
import dataclasses
import difflib
import email
import fractions
import heapq
import io
import json
import pickle
import pprint
import re
import textwrap
import tokenize

SOURCE = open(heapq.__file__).read()  # noqa: SIM115
SOURCE = SOURCE[SOURCE.index("def heappush") : SOURCE.index("def _siftdown")]
DATA = {"rows": [{"id": n, "name": f"n{n}", "tags": [n / 2, None, True]} for n in range(8)]}
KEPT = []  # a trace function in Python would change when tasks are freed


@dataclasses.dataclass(order=True)
class Point:
    x: int


async def produce(queue):
    for number in range(5):
        await queue.put(number)


async def items(queue):
    while True:
        yield await queue.get()


async def consume(queue):
    async with contextlib.aclosing(items(queue)) as numbers:
        async for _ in numbers:
            queue.task_done()


async def cooperate():
    queue = asyncio.Queue(2)
    consumer = asyncio.create_task(consume(queue))
    producers = [asyncio.create_task(produce(queue)) for _ in range(2)]
    KEPT.extend([consumer, asyncio.current_task(), *producers])
    await asyncio.gather(*producers)
    await queue.join()
    consumer.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await consumer


LOOP = asyncio.new_event_loop()


def main():
    text = ast.unparse(ast.parse(SOURCE))
    list(difflib.ndiff(SOURCE.splitlines()[:14], text.splitlines()[:12]))
    list(tokenize.generate_tokens(io.StringIO(text).readline))
    textwrap.fill(SOURCE, 40)
    re.purge()
    re.compile(r"(?P<a>[a-f0-9]+|x{2,5}?)\s*(?:(?=b)c|\d+)$")
    "".join(json.JSONEncoder(indent=1).iterencode(DATA))
    pickle._loads(pickle._dumps(copy.deepcopy(DATA)))
    pprint.pformat(DATA, width=30)
    sum(fractions.Fraction(1, n) for n in range(1, 40))
    list(heapq.merge(*(sorted(Point(n * k % 7) for n in range(9)) for k in range(3))))
    collections.ChainMap({1: 2}, collections.UserDict(a=1)).get("b")
    email.message_from_string("To: a@example.com\nSubject: b\n c\n\nbody\n").as_string()
    parser = argparse.ArgumentParser("prog")
    parser.add_argument("-n", type=int, nargs="+")
    parser.parse_args(["-n", "1", "2"])
    LOOP.run_until_complete(cooperate())
