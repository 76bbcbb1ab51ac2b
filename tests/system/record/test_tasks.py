"""record --tasks and --mode tasks, against what asyncio itself says."""

import json
import re
from collections import Counter
from pathlib import Path

import harness
import pytest
from harness import truestack
from recording import OUT, TARGETS, attach, launch, ready, script, stacks

VERSIONS = harness.VERSIONS[harness.VERSIONS.index("3.11") :]

# Of each task in awaiting.py: the target's own functions in its stack.
TREE = Counter(
    {
        "by_await": 1,
        "by_await [task] leaf": 1,
        "by_gather": 1,
        "by_gather [task] leaf": 3,
        "by_nested_gather": 1,
        "by_nested_gather [task] leaf": 3,
        "by_wait": 1,
        "by_wait [task] leaf": 2,
        "by_wait_for": 1,
        "by_wait_for [task] leaf": 1,
        "by_second_callback": 1,
        "by_second_callback [task] leaf": 1,
        "by_group": 1,
        "by_group [task] by_await": 1,
        "by_group [task] by_await [task] leaf": 1,
        "by_open_group open_group unrelated": 1,
        "by_open_group open_group [task] leaf": 1,
        "by_python_task": 1,
        "by_python_task [task] leaf": 1,
        "in_generator rows leaf": 1,
        "in_awaitable Awaitable.__await__ leaf": 1,
        "[opaque coroutine]": 1,
        "on_other_thread leaf": 1,
    }
)


@pytest.fixture(autouse=True)
def _whole_lines(monkeypatch):
    monkeypatch.setenv("COLUMNS", "1000")


def with_servers():
    return harness.with_packages("servers")


def task_names(file="app.py"):
    """Task time by the functions of `file` and the markers in its stack."""
    counts = Counter()
    for stack, count in stacks("--mode", "tasks").items():
        own = [frame.split(" (")[0] for frame in stack if file in frame or frame.startswith("[")]
        counts[" ".join(own)] += count
    return counts


def check_awaiting(version, *arguments, **options):
    with ready(harness.python(version), TARGETS / "awaiting.py", *arguments, **options) as target:
        attach(target.pid, "--tasks", duration="50ms")
    names = task_names("awaiting.py")
    ticks = names["on_other_thread leaf"]
    assert sum(names.pop(name) for name in list(names) if "in_cycle" in name) == 2 * ticks
    assert {name: count / ticks for name, count in names.items()} == TREE

    chains = Counter()
    for stack, count in stacks("--mode", "tasks").items():
        chains[";".join(stack).split("[task];")[-1]] += count / ticks
    told = [";".join(chain) or "[opaque coroutine]" for chain in json.loads(target.greeting)]
    assert chains == pytest.approx(Counter(told))

    groups = harness.report(OUT, "--thread", "other")["tasks"]["groups"]
    assert [(group["name"], group["most_at_once"]) for group in groups] == [("on_other_thread", 1)]


@pytest.mark.parametrize("version", VERSIONS)
def test_every_task_has_its_chain_under_the_task_that_awaits_it(version):
    check_awaiting(version)


@pytest.mark.usefixtures("each_engine")
def test_uvloop_gives_the_same_tasks():
    check_awaiting("3.13", "uvloop", **with_servers())


WORKER = """
    import asyncio, time

    def compute():
        end = time.monotonic() + 0.005
        while time.monotonic() < end:
            pass

    async def step():
        compute()
        await asyncio.sleep(0.005)

    async def worker():
        while True:
            await step()

    async def main():
        asyncio.get_running_loop().call_later(0.05, lambda: print(flush=True))
        await asyncio.gather(worker(), worker(), worker())

    asyncio.run(main())
"""


@pytest.fixture
def recorded_workers():
    with ready(harness.python("3.13"), script(WORKER)) as target:
        attach(target.pid, "--tasks", duration="300ms")


@pytest.mark.usefixtures("each_engine")
@pytest.mark.parametrize("version", ["3.11", "3.14t"])
def test_the_running_task_keeps_its_callees_and_its_parents(version):
    with ready(harness.python(version), script(WORKER)) as target:
        attach(target.pid, "--tasks", duration="300ms")
    running = sum(count for name, count in task_names().items() if "compute" in name)
    on_thread = sum(n for stack, n in stacks().items() if any("compute" in f for f in stack))
    assert running == on_thread > 0
    assert task_names()["main [task] worker step compute"] > 0.5 * running


@pytest.mark.usefixtures("exact_engine")
def test_the_running_task_keeps_its_native_callees():
    source = """
        import asyncio, ctypes

        async def child():
            print(flush=True)
            while True:
                ctypes.CDLL(None).usleep(20_000)
                await asyncio.sleep(0)

        async def main():
            await asyncio.gather(child())

        asyncio.run(main())
    """
    with ready(harness.python("3.13"), script(source)) as target:
        attach(target.pid, "--tasks", "--native", duration="300ms")
    rows = [";".join(stack) for stack in stacks("--mode", "tasks")]
    assert any(re.match(r"main [^;]*;\[task\];child .*sleep \(.*libc", row) for row in rows), rows


@pytest.mark.usefixtures("recorded_workers")
def test_task_time_is_labelled_and_never_mixed_with_thread_time():
    threads, tasks = harness.report(OUT), harness.report(OUT, "--mode", "tasks")
    assert threads["total"] == pytest.approx(threads["duration_ns"] / 1e6, rel=0.2)
    assert tasks["total"] == threads["tasks"]["total"] > 2 * threads["total"]
    assert tasks["tasks"]["task_seconds"] == pytest.approx(tasks["total"] / 1000)
    assert not any("[task]" in stack for stack in stacks())

    for view in ([], ["--graph"], ["--lines"], ["--by", "thread"]):
        assert "task-seconds" in truestack("report", OUT, "--mode", "tasks", *view).stdout
    assert "task-seconds" in truestack("diff", OUT, OUT, "--mode", "tasks").stdout
    assert harness.report(OUT, OUT)["tasks"]["total"] == 2 * tasks["total"]
    assert "--mode tasks" in truestack("convert", OUT, "-f", "collapsed").stderr
    assert "task time" in truestack("convert", OUT, "-f", "collapsed", "--mode", "tasks").stderr

    truestack("convert", OUT, "--mode", "tasks", "-o", "tasks.truestack")
    assert harness.report("tasks.truestack")["total"] == tasks["total"]
    for command in ("diff", "report"):
        assert "task time" in truestack(command, OUT, "tasks.truestack", status=2).stderr


@pytest.mark.usefixtures("recorded_workers")
def test_other_formats_get_all_the_task_time():
    seconds = harness.report(OUT)["tasks"]["task_seconds"]
    for name in ("pprof", "callgrind"):
        truestack("convert", OUT, "--mode", "tasks", "-f", name, "-o", name)
        assert "task-seconds" in truestack("report", name).stdout
    truestack("convert", OUT, "--mode", "tasks", "-f", "chrome", "-o", "trace.json")
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert max(event["ts"] for event in events) / 1e6 == pytest.approx(seconds)


@pytest.mark.parametrize("version", ["3.11", "3.13t", "3.15"])
def test_short_tasks_are_counted_and_never_put_under_the_wrong_parent(version):
    family = """
        async def X_leaf():
            await asyncio.sleep(0)
            await asyncio.sleep(0.001)

        async def X_child():
            await X_leaf()

        async def X_parent():
            while True:
                await asyncio.gather(X_child(), X_child())
    """
    main = """
        import asyncio

        async def main():
            parents = [asyncio.create_task(each()) for each in [a_parent, b_parent] * 20]
            await asyncio.sleep(0.01)
            print(flush=True)
            await asyncio.Event().wait()

        asyncio.run(main())
    """
    source = family.replace("X", "a").rstrip() + family.replace("X", "b").rstrip() + main
    with ready(harness.python(version), script(source)) as target:
        attach(target.pid, "--tasks", duration="1s")
    names = task_names()
    possible = re.compile(r"main|([ab])_parent|(?=(.))(\2_parent \[task\] )?\2_child( \2_leaf)?")
    # A task that ended while it was read is only "[unsure]".
    sure = {re.sub(r"( \[task\])? ?\[unsure\]| \[gc\]", "", name) for name in names}
    known = {re.sub(r"\[truncated\]( \[task\] )?", "", name) for name in sure} - {""}
    assert [name for name in known if not possible.fullmatch(name)] == []
    groups = {group["name"]: group["total"] for group in harness.report(OUT)["tasks"]["groups"]}
    assert groups["a_parent"] / groups["main"] == pytest.approx(20, rel=0.25)
    # asyncio itself counts about 30.
    assert 20 < groups["a_child"] / groups["main"] < 50


@pytest.mark.usefixtures("exact_engine")
@pytest.mark.parametrize("version", ["3.12", "3.14"])
def test_ten_thousand_tasks_are_weighted_in_full_without_a_stop(version):
    source = """
        import asyncio

        async def connection(event):
            await event.wait()

        async def main():
            event = asyncio.Event()
            tasks = [asyncio.create_task(connection(event)) for _ in range(10_000)]
            asyncio.get_running_loop().call_soon(lambda: print(flush=True))
            await asyncio.gather(*tasks)

        asyncio.run(main())
    """
    with ready(harness.python(version), script(source)) as target:
        attach(target.pid, "--tasks", duration="600ms")
    report = harness.report(OUT)
    connections, main = report["tasks"]["groups"]
    assert connections["most_at_once"] == 10_000
    assert connections["total"] == 10_000 * main["total"]
    assert main["total"] == pytest.approx(report["total"], rel=0.2)
    # Only the callback that printed can have been caught running.
    assert report["quality"]["stops"] < 20


def test_a_web_server_waits_for_its_pool_and_stalls_in_its_log():
    with ready(harness.python("3.13"), TARGETS / "web_server.py", **with_servers()) as target:
        attach(target.pid, "--tasks", duration="1500ms")
    server = harness.report(OUT, "--thread", "main")
    places = [place for place in server["tasks"]["places"] if place["name"] in ("page", "query")]
    assert places[0]["stack"][-1]["name"] == "Semaphore.acquire"
    assert server["blocking_calls"][0]["name"] == "write_log"
    clients = harness.report(OUT, "--thread", "clients")["tasks"]["groups"]
    assert (clients[0]["name"], clients[0]["most_at_once"]) == ("visitor", 8)


@pytest.mark.parametrize("version", ["3.11", "3.14"])
def test_a_forked_child_does_not_have_its_parents_tasks(version):
    source = """
        import asyncio, os, sys

        async def main():
            kept = asyncio.create_task(asyncio.sleep(3600))
            await asyncio.sleep(0)
            if os.fork() == 0:
                print(os.getpid(), flush=True)
                sys.stdin.read()
                os._exit(0)
            await kept

        asyncio.run(main())
    """
    with ready(harness.python(version), script(source)) as target:
        attach(target.pid, "--tasks", duration="100ms")

    def coroutines(pid):
        return {group["name"] for group in harness.report(OUT, "--process", pid)["tasks"]["groups"]}

    assert "sleep" in coroutines(target.pid)
    assert "sleep" not in coroutines(int(target.greeting))


def test_what_cannot_be_recorded_is_said():
    source = script("import asyncio, time; time.sleep(0.1)")
    old = launch(harness.python("3.10"), source, options=["--tasks"])
    assert "--tasks needs Python 3.11" in old.stderr
    new = [harness.python("3.13"), source]
    assert "no tasks or greenlets were seen" in launch(*new, options=["--tasks"]).stderr
    assert "discards the tasks" in launch(*new, options=["--tasks", "--mode", "cpu"]).stderr
    assert "Add --mode tasks" in launch(*new, options=["--tasks", "-f", "collapsed"]).stderr
    launch(*new)
    assert "record --tasks" in truestack("report", OUT, "--mode", "tasks", status=2).stderr


def test_the_report_explains_a_queue_for_connections(shared):
    launch(harness.python("3.14"), shared / "programs/queueing.py", options=["--tasks"])
    text = truestack("report", OUT).stdout
    assert re.search(r"your awaiting \(.*\) is spent in handle .*, waiting for a semaphore", text)
    assert re.search(r"12 tasks +client", text)
    assert re.search(r"blocking_call \(.*\) stalls the loop", text)
    assert "Task-" not in text
    waits = [p["name"] for p in harness.report(OUT)["tasks"]["places"] if p["state"] == "waiting"]
    assert waits[:2] == ["handle", "query"]
    assert harness.report(OUT, "--mode", "cpu")["functions"][0]["name"] == "render"
