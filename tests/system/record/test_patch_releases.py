"""The compiled-in layouts are those of the latest patch releases. Earlier ones differ."""

import harness
import pytest
from recording import attach, ready, script, totals

PROGRAM = """
    import asyncio

    async def await_forever():
        print(flush=True)
        await asyncio.Event().wait()

    asyncio.run(await_forever())
"""

HANDED_OVER = """
    import asyncio, threading

    async def await_forever():
        print(flush=True)
        await asyncio.Event().wait()

    loop, tasks = asyncio.new_event_loop(), []
    maker = threading.Thread(target=lambda: tasks.append(loop.create_task(await_forever())))
    maker.start()
    maker.join()
    loop.run_forever()
"""


@pytest.mark.parametrize("version", ["3.13.0", "3.14.0"])
def test_tasks_are_found_on_their_loops_thread(version, each_engine):
    with ready(harness.python(version), script(PROGRAM)) as target:
        attach(target.pid, "--tasks", duration="500ms")
    assert "await_forever" in totals("--mode", "tasks")


@pytest.mark.parametrize("version", ["3.14.0", "3.14", "3.14t", "3.15"])
def test_a_task_is_found_after_the_thread_that_made_it_has_ended(version, with_pause):
    with ready(harness.python(version), script(HANDED_OVER)) as target:
        attach(target.pid, "--tasks", duration="500ms")
    assert "await_forever" in totals("--mode", "tasks")
