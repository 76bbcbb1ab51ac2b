"""Suspends tasks in every way that asyncio links them, prints their chains of awaits, and idles.

With the argument `uvloop`, that is the loop.
"""

import asyncio
import collections.abc
import gc
import json
import os
import sys
import threading

if sys.argv[1:] == ["uvloop"]:
    from uvloop import new_event_loop
else:
    from asyncio import new_event_loop

kept = []


def start(coroutine):
    kept.append(asyncio.ensure_future(coroutine))
    return kept[-1]


async def leaf():
    await asyncio.sleep(3600)


async def by_await():
    await start(leaf())


async def by_gather():
    await asyncio.gather(leaf(), leaf(), leaf())


async def by_nested_gather():
    await asyncio.gather(asyncio.gather(leaf(), leaf()), asyncio.shield(leaf()))


async def by_wait():
    await asyncio.wait([start(leaf()), start(leaf())])


async def by_wait_for():
    await asyncio.wait_for(start(leaf()), 3600)


async def by_second_callback():
    child = start(leaf())
    child.add_done_callback(lambda _: None)
    await child


async def by_group():
    async with asyncio.TaskGroup() as group:
        group.create_task(by_await())


async def open_group():
    async with asyncio.TaskGroup() as group:
        group.create_task(leaf())
        await unrelated()


async def unrelated():
    await asyncio.Event().wait()


async def by_open_group():
    await open_group()


async def rows():
    await leaf()
    yield


async def in_generator():
    async for _ in rows():
        pass


class Awaitable:
    def __await__(self):
        yield from leaf().__await__()


async def in_awaitable():
    await Awaitable()


class Proxy(collections.abc.Coroutine):
    def __init__(self, coroutine):
        self.coroutine = coroutine

    def send(self, value):
        return self.coroutine.send(value)

    def throw(self, *error):
        return self.coroutine.throw(*error)

    def __await__(self):
        raise NotImplementedError


async def in_cycle(others):
    await others[0]


async def by_python_task():
    await start(asyncio.tasks._PyTask(leaf()))


async def finished():
    pass


async def on_other_thread():
    await leaf()


async def on_stopped_loop():
    await leaf()


def chain(awaited):
    while awaited is not None:
        kinds = [kind for kind in ("cr", "gi", "ag") if hasattr(awaited, f"{kind}_frame")]
        if kinds:
            frame = getattr(awaited, f"{kinds[0]}_frame")
            yield f"{frame.f_code.co_qualname} ({frame.f_code.co_filename}:{frame.f_lineno})"
            awaited = getattr(awaited, "gi_yieldfrom" if kinds[0] == "gi" else f"{kinds[0]}_await")
        elif type(awaited).__name__ in ("coroutine_wrapper", "async_generator_asend"):
            awaited = gc.get_referents(awaited)[0]
        else:
            return


def after_turns(loop, count, then):
    loop.call_soon(*((after_turns, loop, count - 1, then) if count else (then,)))


def start_all():
    for name, function in list(globals().items()):
        if name.startswith("by_"):
            start(function())
    for coroutine in (in_generator(), in_awaitable(), Proxy(leaf()), finished()):
        start(coroutine)
    later = []
    later.append(start(in_cycle([start(in_cycle(later))])))


def greet():
    tasks = asyncio.all_tasks(main) | asyncio.all_tasks(other)
    # From 3.14, all_tasks doesn't know those that are written in Python.
    tasks |= {task for task in kept if isinstance(task, asyncio.tasks._PyTask)}
    print(json.dumps([list(chain(task.get_coro())) for task in tasks]), flush=True)


def exit_with_input():
    sys.stdin.read()
    os._exit(0)


main, other, stopped = new_event_loop(), new_event_loop(), new_event_loop()
kept.append(stopped.create_task(on_stopped_loop()))
after_turns(stopped, 2, stopped.stop)
stopped.run_forever()

is_settled = threading.Event()
kept.append(other.create_task(on_other_thread()))
after_turns(other, 2, is_settled.set)
threading.Thread(target=other.run_forever, name="other").start()
threading.Thread(target=exit_with_input).start()
is_settled.wait()

main.call_soon(start_all)
after_turns(main, 10, greet)
main.run_forever()
