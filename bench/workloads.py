"""Real work from the standard library, repeated until killed: workloads.py NAME"""

from __future__ import annotations

import argparse
import ast
import asyncio
import difflib
import email
import inspect
import io
import json
import logging
import os
import re
import sys
import tokenize
from typing import Callable

SOURCE = inspect.getsource(argparse)


def walk_syntax() -> None:
    ast.dump(ast.parse(SOURCE))


def compare_text() -> None:
    lines = SOURCE.splitlines()[:600]
    list(difflib.ndiff(lines, [line.replace("self", "this") for line in lines]))


def compile_patterns() -> None:
    re.purge()
    re.compile(tokenize.PseudoToken)


def parse_mail() -> None:
    headers = "".join(f"X-Header-{i}: value {i}; option=yes\n" for i in range(40))
    email.message_from_string(f"{headers}\n{SOURCE[:4000]}").as_string()


def write_log() -> None:
    log = logging.Logger("bench")
    log.addHandler(logging.StreamHandler(io.StringIO()))
    for i in range(500):
        log.info("request %d: %s", i, json.dumps({"path": "/", "status": 200}))


def serve_requests() -> None:
    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        async for line in reader:
            writer.write(json.dumps(json.loads(line)).encode() + b"\n")
            await writer.drain()
        writer.close()

    async def ask(port: int) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for i in range(300):
            writer.write(json.dumps({"id": i}).encode() + b"\n")
            await reader.readline()
        writer.close()

    async def main() -> None:
        async with await asyncio.start_server(answer, "127.0.0.1") as server:
            await asyncio.gather(*(ask(server.sockets[0].getsockname()[1]) for _ in range(8)))
            await asyncio.sleep(0.001)

    asyncio.run(main())


WORKLOADS: dict[str, Callable[[], None]] = {
    "ast": walk_syntax,
    "difflib": compare_text,
    "re": compile_patterns,
    "email": parse_mail,
    "logging": write_log,
    "asyncio": serve_requests,
}

if __name__ == "__main__":
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    WORKLOADS[sys.argv[1]]()
    print("ready", flush=True)
    while True:
        WORKLOADS[sys.argv[1]]()
