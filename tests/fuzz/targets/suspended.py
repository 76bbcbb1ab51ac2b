"""Greenlets and Trio's tasks that wait, and one of SQLAlchemy's greenlets inside a task."""

import asyncio
import os
import site
import sys
import threading

site.addsitedir(os.environ["SITE_PACKAGES"])

import gevent
import trio
from sqlalchemy.util import await_only, greenlet_spawn


def through_c(depth):
    return sorted([depth - 1], key=through_c) if depth else gevent.sleep(1000)


async def in_nursery(depth):
    async with trio.open_nursery() as nursery:
        for _ in range(depth):
            nursery.start_soon(in_nursery, depth - 1)
        if depth != 1:
            await trio.sleep_forever()


def query():
    await_only(asyncio.sleep(1000))


threading.Thread(target=trio.run, args=[in_nursery, 2], daemon=True).start()
threading.Thread(target=asyncio.run, args=[greenlet_spawn(query)], daemon=True).start()
greenlets = [gevent.spawn(through_c, depth) for depth in range(4)]
gevent.sleep(0.1)
print(flush=True)
sys.stdin.read()
