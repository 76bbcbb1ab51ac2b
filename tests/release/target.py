"""A program with a known profile. It runs until its input closes, or for the given CPU seconds."""

import asyncio
import ctypes
import sys
import threading
import time
import zlib

DATA = bytes(range(256)) * 4096


async def await_forever():
    await asyncio.Event().wait()


def squeeze():
    zlib.compress(DATA)


def spin(is_done):
    while not is_done():
        squeeze()


def main():
    # Under Yama, this lets a process that is not its parent attach.
    ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_ulong(-1), 0, 0, 0)
    threading.Thread(target=asyncio.run, args=[await_forever()], daemon=True).start()
    if sys.argv[1:]:
        end = time.thread_time() + float(sys.argv[1])
        spin(lambda: time.thread_time() > end)
    else:
        reader = threading.Thread(target=sys.stdin.read)
        reader.start()
        print(flush=True)
        spin(lambda: not reader.is_alive())


if __name__ == "__main__":
    main()
