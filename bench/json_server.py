"""An asyncio server and its clients on loopback, exchanging JSON through orjson until killed."""

from __future__ import annotations

import asyncio

import orjson  # type: ignore[import-not-found]

ORDERS = [
    {"id": i, "name": f"customer {i}", "total": i / 7, "tags": ["new", "paid"], "note": None}
    for i in range(200)
]


async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    async for line in reader:
        orders = [order for order in orjson.loads(line) if order["total"] > 1]
        writer.write(orjson.dumps(orders) + b"\n")
        await writer.drain()


async def ask(port: int) -> None:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    while True:
        writer.write(orjson.dumps(ORDERS) + b"\n")
        orjson.loads(await reader.readline())


async def main() -> None:
    async with await asyncio.start_server(answer, "127.0.0.1") as server:
        print("ready", flush=True)
        await asyncio.gather(*(ask(server.sockets[0].getsockname()[1]) for _ in range(4)))


if __name__ == "__main__":
    asyncio.run(main())
