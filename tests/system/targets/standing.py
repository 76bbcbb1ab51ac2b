"""Parks threads in all kinds of frames, and prints what CPython itself says their stacks are."""

import asyncio
import functools
import json
import sys
import threading
import time

never = threading.Lock()
never.acquire()
arrived = threading.Semaphore(0)


def park():
    arrived.release()
    never.acquire()


def spin():
    arrived.release()
    while True:
        pass


def call_over_lines(leaf):
    return max(
        1,
        (lambda *_: leaf())(
            2,
            3,
        ),
    )


def generators(leaf):
    def inner():
        yield leaf()

    def outer():
        yield from inner()

    return sum(value for value in outer())


def coroutines(leaf):
    async def inner():
        leaf()

    async def outer():
        await asyncio.gather(inner())

    asyncio.run(outer())


class Größe:
    def __init__(self, leaf):
        self.leaf = leaf
        sorted([1], key=functools.partial(self.関数))

    def 関数(self, _):
        return self.value

    @property
    def value(self):
        return self.leaf()


def specialised(leaf):
    class Built:
        def __init__(self, last):
            if last:
                leaf()

    for i in range(2000):
        Built(i == 1999)


def deep(leaf, depth=700):
    return deep(leaf, depth - 1) if depth else leaf()


def generated(leaf):
    scope = {}
    exec(compile("\n" * 300 + "def made(leaf):\n  leaf()", "<🐍 template>", "exec"), scope)
    scope["made"](leaf)


def finalizer(leaf):
    class Doomed:
        def __del__(self):
            leaf()

    def holder():
        return Doomed() and None

    holder()


class Subclass(threading.Thread):
    pass


def describe(frame):
    frames = []
    while frame:
        code = frame.f_code
        name = getattr(code, "co_qualname", code.co_name)
        frames.append(f"{name} ({code.co_filename}:{frame.f_lineno})")
        frame = frame.f_back
    return frames[::-1]


def main():
    leaf = globals()[sys.argv[1]]
    jobs = [call_over_lines, generators, coroutines, Größe, specialised, deep, generated, finalizer]
    sys.setswitchinterval(0.001)
    threads = [Subclass(target=job, args=(leaf,), daemon=True) for job in jobs]
    for thread, job in zip(threads, jobs):
        thread.start()
        thread.name = f"{job.__name__} ✓"
        arrived.acquire()
    vars(threads[0])  # gives it a real __dict__

    def settled():
        tops = sys._current_frames()
        last_line = leaf.__code__.co_firstlineno + 2
        return all(
            tops[t.ident].f_code is leaf.__code__ and tops[t.ident].f_lineno >= last_line
            for t in threads
        )

    while not settled():
        time.sleep(0.001)
    tops = sys._current_frames()
    print(json.dumps({thread.name: describe(tops[thread.ident]) for thread in threads}), flush=True)
    sys.stdin.read()


main()
