"""Trio's tasks in `record`, `dump` and cores."""

import json
import re
from collections import Counter

import pytest
from dumping import dump, dump_when, gcore, names
from harness import report, truestack, with_packages
from recording import OUT, attach, launch, python, ready, script, stacks, totals

LOOPS = "loops/site-packages"
NURSERIES = """
    import threading, trio, trio.testing
    async def leaf(): await trio.sleep_forever()
    async def ended_block():
        async with trio.open_nursery() as nursery:
            for _ in range(3): nursery.start_soon(leaf)
    async def unrelated(): await trio.Event().wait()
    async def open_block():
        async with trio.open_nursery() as nursery:
            nursery.start_soon(leaf)
            await unrelated()
    async def on_other_thread():
        is_ready.set()
        await leaf()
    async def main():
        async with trio.open_nursery() as nursery:
            nursery.start_soon(ended_block, name="ended")
            nursery.start_soon(open_block)
            await trio.testing.wait_all_tasks_blocked(0.05)
            print(flush=True)
    is_ready = threading.Event()
    threading.Thread(target=trio.run, args=[on_other_thread], daemon=True).start()
    is_ready.wait()
    trio.run(main)
"""
TREE = {
    "main": 1,
    "main [task] ended_block": 1,
    "main [task] ended_block [task] leaf": 3,
    "main [task] open_block unrelated": 1,
    "main [task] open_block [task] leaf": 1,
    "on_other_thread leaf": 1,
}


@pytest.fixture(autouse=True)
def _whole_lines(monkeypatch):
    monkeypatch.setenv("COLUMNS", "1000")


def is_at_rest(process):
    return all(thread["wait"] and thread["wait"]["kind"] == "poll" for thread in process["threads"])


def test_tasks_stand_under_their_nurseries():
    with ready(python(), script(NURSERIES), **with_packages(LOOPS)) as target:
        dump_when(is_at_rest, "-p", target.pid)
        attach(target.pid, "--tasks")
    seen = Counter()
    for stack, count in stacks("--mode", "tasks").items():
        seen[" ".join(f.split(" (")[0] for f in stack if "app.py" in f or f[0] == "[")] += count
    assert seen["main"] > 50
    assert seen == {stack: count * seen["main"] for stack, count in TREE.items()}


def test_in_a_dump_and_a_core():
    with ready(python(), script(NURSERIES), **with_packages(LOOPS)) as target:
        live = dump_when(is_at_rest, "-p", target.pid, "--tasks")
        text = truestack("dump", "-p", target.pid).stdout
        core = gcore(target)
    assert "--tasks shows 8 suspended tasks" in text
    assert "event loop is idle" in text
    for process in (live, dump("--core", core, "--tasks")):
        roots = Counter(names(task["frames"])[0] for task in process["tasks"])
        assert roots == {
            "leaf": 4,
            "main": 1,
            "ended_block": 1,
            "open_block": 1,
            "on_other_thread": 1,
        }
        (ended,) = [task for task in process["tasks"] if task["name"] == "ended"]
        assert [task["awaited_by"] for task in process["tasks"]].count(ended["address"]) == 3
    core.unlink()


PARKED = """
    import time, trio
    spent = []
    async def parked():
        start = time.monotonic()
        await trio.sleep(0.8)
        spent.append(time.monotonic() - start)
    async def main():
        async with trio.open_nursery() as nursery:
            for _ in range(100): nursery.start_soon(parked)
    trio.run(main)
    print(sum(spent))
"""


@pytest.mark.usefixtures("each_engine")
def test_waiting_adds_up():
    done = launch(python(), script(PARKED), options=["--tasks"], **with_packages(LOOPS))
    assert totals("--mode", "tasks")["parked"] / 1000 == pytest.approx(float(done.stdout), rel=0.1)
    assert re.search(r"is spent in parked \(app.py:6\), in trio.sleep", done.stderr)


def test_an_idle_loop_is_no_line_of_yours():
    done = launch(python(), script(PARKED), **with_packages(LOOPS))
    assert "[an event loop with nothing ready to run]" in done.stderr
    assert "--tasks" in done.stderr


@pytest.mark.usefixtures("exact_engine")
def test_a_task_that_holds_up_the_others_is_a_stall():
    source = script("""
        import time, trio
        async def polite():
            for _ in range(400):
                sum(range(20_000))
                await trio.sleep(0)
        async def blocks(): time.sleep(0.2)
        async def main():
            await polite()
            await blocks()
        trio.run(main)
    """)
    done = launch(python(), source, **with_packages(LOOPS))
    longest = report(OUT)["stalls"][0]
    assert "blocks" in json.dumps(longest["parts"])
    assert 0.18e9 <= longest["duration_ns"] <= 0.3e9
    assert "trio.sleep" in truestack("report", OUT).stdout
    assert "This program has Trio tasks" in done.stderr
