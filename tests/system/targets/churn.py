"""Makes new code, stacks and threads without end, beside a thread and a task that never change."""

import asyncio
import itertools
import sys
import threading
import time

DEPTH = 400
SOURCE = """
def outer_{0}(): down(DEPTH, inner_{0})
def inner_{0}(): time.sleep(0.002)
"""


def down(depth, then):
    return down(depth - 1, then) if depth else then()


async def parked():
    parking.set()
    await asyncio.Event().wait()


def standing():
    asyncio.run(parked())


def churn():
    for number in itertools.count():
        names = {"down": down, "DEPTH": DEPTH, "time": time}
        exec(SOURCE.format(number), names)
        thread = threading.Thread(target=names[f"outer_{number}"], name=f"short {number}")
        thread.start()
        thread.join()


parking = threading.Event()
threading.Thread(target=standing, name="standing", daemon=True).start()
parking.wait()
threading.Thread(target=churn, daemon=True).start()
print("ready", flush=True)
sys.stdin.read()
