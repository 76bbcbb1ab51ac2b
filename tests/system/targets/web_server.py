"""An aiohttp server on uvloop with a pool of two connections, and eight clients on another thread.

Prints a line once requests are being served, and ends with its input.
"""

import asyncio
import os
import sys
import threading
import time

import aiohttp
import uvloop
from aiohttp import web

pool = asyncio.Semaphore(2)


async def query():
    await asyncio.sleep(0.05)


def write_log():
    time.sleep(0.01)


async def page(request):
    async with pool:
        await query()
    write_log()
    return web.Response(text="ok")


async def fetch(session, url):
    async with session.get(url) as response:
        assert await response.text() == "ok"


async def visitor(session, url):
    while True:
        await fetch(session, url)


async def load(url):
    async with aiohttp.ClientSession() as session:
        await fetch(session, url)
        print("serving", flush=True)
        await asyncio.gather(*(visitor(session, url) for _ in range(8)))


async def serve():
    app = web.Application()
    app.router.add_get("/", page)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    url = f"http://127.0.0.1:{runner.addresses[0][1]}/"
    threading.Thread(target=asyncio.run, args=[load(url)], name="clients").start()
    await asyncio.to_thread(sys.stdin.read)
    os._exit(0)


uvloop.new_event_loop().run_until_complete(serve())
