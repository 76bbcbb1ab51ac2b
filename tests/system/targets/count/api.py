"""Checks of truestack.count() and exclude(), which run in each kind of interpreter."""

import asyncio
import contextlib
import gc
import sys
import threading

import truestack


def work(n=50):
    return sum(step for step in range(n) if step % 2)


def hidden():
    return work()


def calls(counts, name="work"):
    return sum(each.calls for each in counts.profile.functions if each.name == name)


def names(counts):
    return {each.name for each in counts.profile.functions}


def check_only_the_block_counts():
    work()
    with truestack.count() as counts:
        work()
    work()
    assert calls(counts) == 1
    assert {each.file for each in counts.profile.functions} == {__file__, "<built-in>"}
    own = counts.profile.function("check_only_the_block_counts")
    assert own.total == counts.total == own.self + counts.profile.function("work").total
    assert 0 < own.self < 15


def check_start_stop_and_clear():
    counts = truestack.count()
    assert counts.total == 0
    for _ in range(3):
        counts.start()
        work()
        counts.stop()
        work()
    assert calls(counts) == 3
    with truestack.count() as other:
        work()
    with counts:
        work()
    assert (calls(counts), calls(other)) == (4, 1)
    assert counts.profile.function("work").total == 4 * other.profile.function("work").total
    with counts:
        work()
        counts.clear()
        work()
    assert counts.profile.function("work") == other.profile.function("work")
    counts.clear()
    assert counts.total == 0


def check_saving_while_counting():
    def saves():
        work()
        counts.save("first.truestack")
        work()
        counts.save("second.callgrind")

    with truestack.count() as counts:
        saves()
    first, second = truestack.load("first.truestack"), truestack.load("second.callgrind")
    assert [each.function("work").calls for each in (first, second)] == [1, 2]
    in_progress = first.function(
        "check_saving_while_counting.<locals>.saves" if QUALIFIED else "saves"
    )
    assert in_progress.total == in_progress.self + first.function("work").total
    assert {each.file for each in counts.profile.functions} == {__file__, "<built-in>"}


def check_nesting():
    with truestack.count() as outer:
        work()
        with truestack.count() as inner:
            work()
        work()
    assert (calls(outer), calls(inner)) == (3, 1)
    assert outer.profile.function("work").total == 3 * inner.profile.function("work").total


def check_a_thread_that_was_running():
    go = threading.Event()
    thread = threading.Thread(target=lambda: (go.wait(), work()))
    thread.start()
    with truestack.count() as counts:
        go.set()
        thread.join()
    assert calls(counts) == 1


def check_snapshots_of_busy_threads():
    threads = [threading.Thread(target=lambda: [work() for _ in range(500)]) for _ in range(3)]
    with truestack.count() as counts:
        for thread in threads:
            thread.start()
        while any(thread.is_alive() for thread in threads):
            profile = counts.profile
            assert all(each.self <= each.total <= profile.total for each in profile.functions)
    assert calls(counts) == 1500


def check_exclude():
    @contextlib.contextmanager
    def quietly():
        with truestack.exclude():
            yield

    def leaves_out(n):
        with truestack.exclude():
            for _ in range(n):
                with truestack.exclude():
                    hidden()
                hidden()
            thread = threading.Thread(target=work)
            thread.start()
            thread.join()
        with quietly():
            hidden()
        with contextlib.suppress(ZeroDivisionError), truestack.exclude():
            hidden() / 0
        work()

    totals = []
    for n in (1, 100):
        with truestack.count() as counts:
            leaves_out(n)
        assert calls(counts) == 2
        assert "hidden" not in names(counts)
        totals += [each.total for each in counts.profile.functions if "leaves_out" in each.name]
    assert totals[0] == totals[1]


def check_exclude_in_tasks_and_as_a_decorator():
    async def excluded():
        with truestack.exclude():
            for _ in range(3):
                await asyncio.sleep(0)
                hidden()
        work()

    async def counted():
        for _ in range(3):
            await asyncio.sleep(0)
            work()

    @truestack.exclude()
    def numbers():
        yield hidden()
        yield hidden()

    @truestack.exclude()
    async def stream():
        await asyncio.sleep(0)
        yield hidden()

    @truestack.exclude()
    async def coroutine():
        await asyncio.sleep(0)
        return hidden()

    async def main():
        await asyncio.gather(excluded(), counted())
        assert [work() for _ in numbers()] == [625, 625]
        assert [n async for n in stream()] == [await coroutine()] == [truestack.exclude()(hidden)()]

    with truestack.count() as counts:
        asyncio.run(main())
    assert calls(counts) == 6
    assert "hidden" not in names(counts)


def check_starting_twice():
    with truestack.count() as counts:
        try:
            counts.start()
        except truestack.Error as error:
            message = str(error)
    assert "stop()" in message


QUALIFIED = sys.version_info >= (3, 11)
gc.disable()  # or finalizers would turn up in the counts

with truestack.exclude():  # nothing counts yet
    work()
for name, check in list(globals().items()):
    if name.startswith("check_"):
        check()
print("passed")
