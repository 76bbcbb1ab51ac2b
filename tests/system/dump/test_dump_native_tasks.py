"""`dump --native` and `dump --tasks`, live and from cores."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import harness
import pytest
from dumping import all_wait, allow_core, dump, dump_when, gcore, kernel_core, names, spelled
from harness import VERSIONS, truestack
from recording import python, ready, script

LIBRARY = """
    #include <pthread.h>
    #include <unistd.h>
    void c_calls_back(void (*callback)(void)) { callback(); _exit(1); }
    void c_spins(void) { for (volatile int i = 0;; i++) {} }
    void c_rests(void) { for (;;) pause(); }
    static void *c_thread(void *unused) { c_rests(); return unused; }
    void start(void) { pthread_t thread; pthread_create(&thread, 0, c_thread, 0); }
"""

MIXED = """
    import ctypes, sys, threading
    library = ctypes.CDLL("./libmixed.so")
    def inner(mark): library.c_rests()
    def outer(): library.c_calls_back(ctypes.CFUNCTYPE(None)(lambda: inner(5)))
    def busy(): library.c_spins()
    for job in outer, busy: threading.Thread(target=job, name=job.__name__, daemon=True).start()
    library.start()
    print(flush=True); sys.stdin.read()
"""
CHAINS = [
    ["c_thread", "c_rests"],
    ["outer", "c_calls_back", "inner", "c_rests"],
    ["busy", "c_spins"],
]


def mixed(version, **options):
    source = script(LIBRARY, "mixed.c")
    flags = [
        "-O1",
        "-fno-inline",
        "-fno-omit-frame-pointer",
        "-shared",
        "-fPIC",
        "-pthread",
        "-Wl,--build-id",
    ]
    subprocess.run(["cc", *flags, source, "-o", "libmixed.so"], check=True)
    environment = {**os.environ, "MALLOC_ARENA_MAX": "1"}
    return ready(harness.python(version), script(MIXED), env=environment, **options)


def chains(process):
    known = {name for chain in CHAINS for name in chain}
    found = ([name for name in names(t["frames"]) if name in known] for t in process["threads"])
    return sorted(filter(None, found))


def has_all_chains(process):
    return chains(process) == sorted(CHAINS)


@pytest.mark.parametrize("version", ["3.8", "3.11", "3.14t"])
def test_native_frames_lie_between_python_frames(version):
    with mixed(version) as target:
        process = dump_when(has_all_chains, "-p", target.pid, "--native", "--locals", "--stop")
    frames = {frame["name"]: frame for frame in process["named"]["outer"]["frames"]}
    assert frames["inner"]["locals"] == {"mark": "5"}
    assert frames["c_rests"]["kind"] == "native"
    assert frames["c_rests"]["file"].endswith("/libmixed.so")
    assert "[gap]" not in frames
    assert "_PyEval_EvalFrameDefault" not in frames
    assert process["named"]["busy"]["state"] == "running"


def test_without_a_stop_a_running_threads_native_frames_are_a_gap():
    with mixed("3.12") as target:
        dump_when(has_all_chains, "-p", target.pid, "--native", "--stop")
        done = truestack("dump", "-p", target.pid, "--native", "--show-plumbing", "--json")
    named = {t["name"]: t for t in json.loads(done.stdout)["processes"][0]["threads"]}
    assert names(named["busy"]["frames"])[-2:] == ["busy", "[gap]"]
    [warning] = done.stderr.splitlines()
    assert "native frames. --stop gets them, but a stop can cut a system call short" in warning
    assert {"_PyEval_EvalFrameDefault", "c_rests"} <= set(names(named["outer"]["frames"]))


@pytest.mark.parametrize("make", [kernel_core, gcore])
def test_a_core_has_native_frames_from_the_libraries_that_match(make):
    with mixed("3.12", preexec_fn=allow_core() if make is kernel_core else None) as target:
        dump_when(has_all_chains, "-p", target.pid, "--native", "--stop")
        core = make(target)
    Path("saved").mkdir()
    shutil.move("libmixed.so", "saved")
    assert has_all_chains(dump("--core", core, "--native", "--binaries", "saved"))
    shutil.copy(python(), "libmixed.so")
    done = truestack("dump", "--core", core, "--native")
    assert "libmixed.so doesn't match the core" in done.stderr
    assert "    c_rests  " not in done.stdout
    assert "    inner  app.py:4\n" in done.stdout
    core.unlink()


def test_a_long_write_is_not_cut_short_for_native_frames():
    program = "import os; print(flush=True); os.write(1, b'x' * 2**20)"
    with ready(python(), "-c", program) as target:
        [thread] = dump_when(all_wait, "-p", target.pid, "--native")["threads"]
        assert thread["wait"]["what"] == "room to write to a pipe (descriptor 1)"
        assert "write" in thread["frames"][-1]["name"]
        assert len(target.stdout.read()) == 2**20


TASKS = """
    import asyncio, json, sys
    async def leaf(number): await asyncio.Event().wait()
    async def branch(number): await leaf(number)
    async def group(): await asyncio.gather(*(branch(i) for i in range(20)))
    def blocks_the_loop():
        print(json.dumps({t.get_name(): chain(t) for t in asyncio.all_tasks()}), flush=True)
        sys.stdin.read()
    def chain(task):
        frames, step = [], task.get_coro()
        while hasattr(step, "cr_frame"):
            place = f"{step.cr_code.co_filename}:{step.cr_frame.f_lineno}"
            frames.append(f"{step.__qualname__} ({place})")
            step = step.cr_await
        return frames
    async def main():
        asyncio.current_task().set_name("main")
        task = asyncio.create_task(group(), name="group")
        for _ in range(3): await asyncio.sleep(0)
        late = asyncio.create_task(leaf(-1), name="late")
        blocks_the_loop()
    asyncio.run(main())
"""


@pytest.mark.parametrize("version", VERSIONS[VERSIONS.index("3.11") :])
def test_tasks_equal_asyncios_own(version):
    with ready(harness.python(version), script(TASKS)) as target:
        truth = json.loads(target.greeting)
        tasks = dump_when(all_wait, "-p", target.pid, "--tasks", "--locals")["tasks"]
        text = truestack("dump", "-p", target.pid, "--tasks").stdout
        assert dump("-p", target.pid)["tasks"] == []
    named = {task["name"]: task for task in tasks}
    assert named.keys() == truth.keys()
    main, late, group = (named.pop(name) for name in ("main", "late", "group"))
    assert (main["state"], names(main["frames"])) == ("running", ["main", "blocks_the_loop"])
    assert (late["state"], group["state"]) == ("ready", "waiting")
    for name, task in named.items():
        assert spelled(task["frames"]) == truth[name]
        assert (task["awaited_by"], task["tid"]) == (group["address"], target.pid)
    assert {int(task["frames"][1]["locals"]["number"]) for task in named.values()} == {*range(20)}
    assert "20 tasks with the same stack: Task-" in text
    assert "and 12 more; awaited by group\n" in text


def test_a_core_has_the_tasks_of_the_live_process():
    with ready(python(), script(TASKS), preexec_fn=allow_core()) as target:
        live = dump_when(all_wait, "-p", target.pid, "--tasks", "--locals")
        core = kernel_core(target)
    assert dump("--core", core, "--tasks", "--locals")["tasks"] == live["tasks"] != []
    running = dump("--core", core, "--tasks", "--native")["tasks"]
    [main] = (task["frames"] for task in running if task["name"] == "main")
    assert (main[0]["name"], main[-1]["kind"]) == ("main", "native")
    core.unlink()


def test_an_old_python_gets_its_threads_and_a_warning():
    with ready(harness.python("3.10"), script(TASKS)) as target:
        done = truestack("dump", "-p", target.pid, "--tasks")
    assert "are read from Python 3.11 on" in done.stderr
    assert "blocks_the_loop" in done.stdout
