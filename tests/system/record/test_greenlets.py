"""Greenlets in `record`, `dump` and cores, against what Python itself says."""

import json
import re
import shutil
import urllib.request
from collections import Counter
from pathlib import Path

import harness
import pytest
from dumping import dump, dump_all, gcore, names
from harness import report, truestack, with_packages
from recording import (
    OUT,
    TARGETS,
    attach,
    launch,
    profiler,
    python,
    ready,
    script,
    stacks,
    totals,
    wait_until,
)

LOOPS = "loops/site-packages"
RELEASES = "3.8-3.0.0 3.10-3.1.1 3.11-3.0.3 3.12-3.0.0 3.12-3.2.4 3.13-3.1.1 3.14-3.3.2"
RELEASES += " 3.14t-3.5.6 3.15-3.5.6"
SWITCHING = TARGETS / "switching.py"
START = {
    "gevent": "from gevent import sleep, spawn\nwait = lambda each: each.get()\n",
    "eventlet": "from eventlet import sleep, spawn\nwait = lambda each: each.wait()\n",
}


@pytest.fixture(autouse=True)
def _whole_lines(monkeypatch):
    monkeypatch.setenv("COLUMNS", "1000")


def switching(release, *flags, **variables):
    options = with_packages(f"greenlets/{release}")
    options["env"].update(variables)
    return ready(harness.python(release.split("-")[0]), *flags, SWITCHING, **options)


def truth_of(target):
    return Counter(map(tuple, json.loads(target.greeting)))


def suspended_in(process):
    return Counter(
        tuple(f"{frame['name'].rpartition('.')[2]}:{frame['line']}" for frame in task["frames"])
        for task in process["tasks"]
        if task["state"] == "waiting"
    )


def hub_program(library, source):
    path = script(source)
    Path(path).write_text(START[library] + Path(path).read_text())
    return path


@pytest.mark.parametrize("release", RELEASES.split())
def test_each_suspended_greenlet_has_its_own_stack(release):
    with switching(release) as target:
        process = dump("-p", target.pid, "--tasks")
        attach(target.pid, "--tasks")
    assert suspended_in(process) == truth_of(target)
    assert len({task["tid"] for task in process["tasks"] if task["state"] == "waiting"}) == 2
    recorded = Counter()
    for stack, count in stacks("--mode", "tasks").items():
        frames = tuple(re.sub(r"(.*\.)?(\S+) \(.*:(\d+)\)", r"\2:\3", frame) for frame in stack)
        if "leaf" in frames[-1]:
            recorded[frames] += count
    each = min(recorded.values())
    assert each > 50
    assert recorded == {stack: count * each for stack, count in truth_of(target).items()}


@pytest.mark.parametrize("allocator", ["malloc", "debug", "mimalloc"])
def test_with_any_of_pythons_allocators(allocator):
    with switching("3.13-3.1.1", PYTHONMALLOC=allocator) as target:
        assert suspended_in(dump("-p", target.pid, "--tasks")) == truth_of(target)


def test_in_a_core():
    with switching("3.12-3.2.4") as target:
        core = gcore(target)
    assert suspended_in(dump("--core", core, "--tasks")) == truth_of(target)
    core.unlink()


def test_a_release_that_is_too_old_is_named():
    with switching("3.11-2.0.2") as target:
        assert "greenlet 2.0.2 is too old" in truestack("dump", "-p", target.pid).stderr
        assert "greenlet 2.0.2 is too old" in attach(target.pid, "--tasks").stderr
    assert report(OUT)["tasks"]["total"] == 0


def test_an_unknown_layout_is_named_and_not_guessed_at():
    shutil.copytree(harness.CACHE / "tools/greenlets/3.12-3.2.4", "packages")
    (library,) = Path("packages/greenlet").glob("_greenlet*.so")
    # The dynamic loader has the same hash for both names.
    library.write_bytes(library.read_bytes().replace(b"12UserGreenlet", b"12VRerGreenlet"))
    options = with_packages("greenlets")
    options["env"].update(PYTHONPATH="packages")
    with ready(harness.python("3.12"), SWITCHING, **options) as target:
        done = truestack("dump", "-p", target.pid, "--tasks", "--json")
    assert "greenlet 3.2.4 has a layout that truestack doesn't know" in done.stderr
    assert json.loads(done.stdout)["processes"][0]["tasks"] == []


def test_without_the_option_they_are_mentioned():
    with switching("3.13-3.1.1") as target:
        count = sum(truth_of(target).values())
        assert f"shows {count} suspended greenlets" in truestack("dump", "-p", target.pid).stdout
    source = script("""
        import greenlet, time
        greenlet.greenlet(lambda: time.sleep(0.3)).switch()
    """)
    done = launch(python(), source, **with_packages(LOOPS))
    assert "this program has greenlets" in done.stderr


PARKED = """
    import time
    def parked():
        start = time.monotonic()
        sleep(0.8)
        return time.monotonic() - start
    print(sum(map(wait, [spawn(parked) for _ in range(100)])))
"""


def check_parked(library):
    program = hub_program(library, PARKED)
    done = launch(python(), program, options=["--tasks"], **with_packages(LOOPS))
    assert totals("--mode", "tasks")["parked"] / 1000 == pytest.approx(float(done.stdout), rel=0.1)
    assert re.search(r"is spent in parked \(app.py:7\), in a sleep", done.stderr)
    assert not [name for name in totals("--mode", "tasks") if name.endswith("Hub.run")]


@pytest.mark.usefixtures("each_engine")
def test_gevents_waiting_adds_up():
    check_parked("gevent")


def test_eventlets_waiting_adds_up():
    check_parked("eventlet")


@pytest.mark.parametrize("library", START)
def test_an_idle_hub_is_an_idle_loop(library):
    source = "def parked(): print(flush=True); sleep(1000)\nwait(spawn(parked))"
    with ready(python(), hub_program(library, source), **with_packages(LOOPS)) as target:
        wait_until(lambda: dump_all("-p", target.pid)["verdicts"][0]["kind"] == "idle")
        assert "app.py:3 in parked" in truestack("dump", "-p", target.pid).stdout
        summary = attach(target.pid, duration="400ms").stderr
    assert "idle_loop" in [finding["kind"] for finding in report(OUT)["findings"]]
    assert "record --tasks" in summary
    assert report(OUT)["blocking_calls"] == []


@pytest.mark.usefixtures("exact_engine")
@pytest.mark.parametrize("library", START)
def test_a_greenlet_that_holds_up_the_others_is_a_stall(library):
    source = """
        import time
        def spin(seconds):
            end = time.monotonic() + seconds
            while time.monotonic() < end: pass
        def polite():
            for _ in range(400): spin(0.0005); sleep(0)
        def blocks(): sleep(0.05); time.sleep(0.2)
        def computes(): sleep(0.05); spin(0.3)
        for job in (polite, blocks, computes): wait(spawn(job))
    """
    done = launch(python(), hub_program(library, source), **with_packages(LOOPS))
    result = report(OUT)
    longest = {
        name: max(
            (s["duration_ns"] for s in result["stalls"] if name in json.dumps(s["parts"])),
            default=0,
        )
        for name in ("polite", "blocks", "computes")
    }
    assert longest["computes"] >= 0.25e9
    assert 0.18e9 <= longest["blocks"] > longest["polite"]
    assert result["blocking_calls"][0]["name"] == "blocks"
    assert "instead of switching" in done.stderr


def test_busy_greenlets_get_no_stack_that_they_never_had():
    source = """
        def a1(): a2()
        def a2(): sleep(0)
        def b1(): sorted([0], key=b2)
        def b2(_): sleep(0.001)
        def first():
            for _ in range(5): a1()
        def second():
            for _ in range(5): b1(); a1()
        print(flush=True)
        while True: list(map(wait, [spawn(job) for job in (first, second) * 20]))
    """
    with ready(python(), hub_program("gevent", source), **with_packages(LOOPS)) as target:
        attach(target.pid, "--tasks", duration="700ms")
    possible = ["first a1 a2", "second a1 a2", "second b1 b2", "<module> <lambda>"]
    seen = Counter()
    for stack, count in stacks("--mode", "tasks").items():
        seen[" ".join(frame.split(" (")[0] for frame in stack if "app.py" in frame)] += count
    assert [own for own in seen if not any(each.startswith(own) for each in possible)] == []
    assert seen["second b1 b2"] > sum(seen.values()) / 10


def test_a_forked_child_has_its_own_threads_greenlets_and_keeps_its_pages_shared():
    source = """
        import os, sys, threading
        def parked(): sleep(1000)
        def left_in_parent(): is_ready.set(); sleep(1000)
        is_ready = threading.Event()
        threading.Thread(target=lambda: wait(spawn(left_in_parent)), daemon=True).start()
        is_ready.wait()
        ballast = [bytes(150 + i % 200) for i in range(200_000)]
        kept = spawn(parked)
        sleep(0.05)
        if os.fork() == 0: print(os.getpid(), flush=True)
        sys.stdin.read()
        os._exit(0)
    """

    def private_kb(pid):
        return int(
            re.search(r"Private_Dirty: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())[1]
        )

    with ready(python(), hub_program("gevent", source), **with_packages(LOOPS)) as target:
        child = int(target.greeting)
        before = private_kb(child)
        tasks = dump("-p", child, "--tasks")["tasks"]
        assert private_kb(child) - before < 5000
    assert [names(task["frames"])[0] for task in tasks if task["state"] == "waiting"] == ["parked"]


def test_sqlalchemys_greenlet_is_part_of_its_task():
    source = script("""
        import asyncio, time
        from sqlalchemy import event, text
        from sqlalchemy.ext.asyncio import create_async_engine
        engine = create_async_engine("sqlite+aiosqlite://")
        @event.listens_for(engine.sync_engine, "connect")
        def add_nap(connection, _): connection.create_function("nap", 1, time.sleep)
        def query(connection):
            connection.execute(text("select nap(0.5)"))
        async def handler():
            async with engine.connect() as connection:
                await connection.run_sync(query)
            await engine.dispose()
        asyncio.run(handler())
    """)
    launch(python(), source, options=["--tasks"], **with_packages(LOOPS))
    in_query = {s: n for s, n in stacks("--mode", "tasks").items() if "query" in " ".join(s)}
    assert 400 <= sum(n for s, n in in_query.items() if s[0].startswith("handler")) <= 1000
    assert sum(n for s, n in in_query.items() if not s[0].startswith("handler")) <= 50
    assert report(OUT)["tasks"]["awaits"][0]["name"] == "query"


def test_a_flask_application_under_gunicorn():
    script("""
        import time
        from flask import Flask
        app = Flask(__name__)
        @app.get("/slow")
        def slow():
            time.sleep(0.3)
            return "late"
        @app.get("/dear")
        def dear():
            end = time.thread_time() + 0.2
            while time.thread_time() < end: pass
            return "done"
    """)
    hook = "def post_worker_init(worker): print(worker.sockets[0].getsockname()[1], flush=True)"
    command = [python(), "-m", "gunicorn", "-c", script(hook, "settings.py"), "-k", "gevent"]
    command += ["--no-control-socket", "-b", "127.0.0.1:0", "app:app"]
    packages = with_packages(LOOPS, "frameworks/site-packages")
    with profiler("--tasks", "--", *command, **packages) as recorder:
        try:
            address = f"http://127.0.0.1:{int(recorder.stdout.readline())}"
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            for page in ("slow", "dear"):
                opener.open(f"{address}/{page}").close()
        finally:
            recorder.terminate()
            summary = recorder.communicate()[1]
    assert re.search(r"is spent in slow \(app.py:7\)", summary)
    assert report(OUT, "--by", "entry")["groups"][0]["name"] == "dear"
