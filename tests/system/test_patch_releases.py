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


@pytest.mark.parametrize("version", ["3.13.0", "3.14.0"])
def test_tasks_are_found_on_their_loops_thread(version, each_engine):
    with ready(harness.python(version), script(PROGRAM)) as target:
        attach(target.pid, "--tasks", duration="500ms")
    assert "await_forever" in totals("--mode", "tasks")
