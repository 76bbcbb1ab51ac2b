"""The verdict on top of a dump, for real hangs, and the stacks below it."""

import contextlib
import os
import re
import signal

import harness
import pytest
from dumping import all_wait, dump_all, dump_when
from harness import VERSIONS, truestack
from recording import FEW_VERSIONS, TARGETS, python, ready, script, state_of, wait_until

# By hang: the verdict's kind, whether it is certain, the marked lines that it names, and its words.
HANGS = {
    "pool": ("pool", False, ["pool", "fetch"], "2 of 4 workers are busy"),
    "dead_worker": ("lost_job", True, ["pool"], "most likely one died"),
    "dead_collector": ("lost_job", True, ["pool"], "could not be unpickled"),
    "terminated_pool": ("lost_job", True, ["terminated_pool"], "inside that block"),
    "thread_pool": ("pool", False, ["thread_pool", "fetch"], "2 of 4 workers are busy"),
    "process_executor": ("pool", False, ["process_executor", "fetch"], "a ProcessPoolExecutor"),
    "as_completed": ("pool", False, ["as_completed", "fetch"], "a ThreadPoolExecutor"),
    "starved_pool": ("starved_pool", True, ["outer", "starved_pool"], "a pool of their own"),
    "forked_lock": ("forked_lock", True, ["enter", "fork_while"], "3 processes can never go on"),
    "forked_rlock": ("forked_lock", True, ["enter", "fork_while"], "RLock rlock"),
    "forked_logging": ("forked_lock", True, ["forked_logging", "fork_while"], "logging take one"),
    "full_queue": ("full_pipe", False, ["full_queue"], "before you join"),
}
# These read nothing that differs between versions.
PLAIN_HANGS = {
    "spawned_pool": HANGS["pool"],
    "served_pool": HANGS["pool"],
    "process_shutdown": ("pool", False, ["process_shutdown", "fetch"], "to finish its jobs"),
    "forked_queue": ("no_other_thread", True, ["forked_queue", "fork_while"], "Queue jobs"),
    "forked_contention": ("waiting", False, ["enter", "fetch"], "No deadlock found"),
    "abandoned_lock": ("abandoned_lock", True, ["enter"], "only in with blocks"),
    "full_pipe": ("full_pipe", True, ["full_pipe"], "communicate()"),
    "both_pipes": ("full_pipe", True, ["both_pipes"], "(cat) waits for room to write"),
    "slow_reader": ("waiting", False, ["slow_reader"], "The pipe is full"),
    "slow_child": ("waiting", False, ["slow_child"], "(sleep) sleeps"),
    "fetch": ("waiting", False, ["fetch"], "give the call a timeout"),
    "busy_thread": ("running", False, ["spin"], "truestack top -p"),
    "idle_loop": ("idle", False, ["idle_loop", "handle"], "2 tasks await"),
    "blocked_loop": ("waiting", False, ["fetch"], "blocks the event loop"),
    "no_exit": ("waiting", False, ["fetch"], "daemon=True"),
    "until_interrupted": ("waiting", False, ["until_interrupted"], "No deadlock found"),
}


@contextlib.contextmanager
def hanging(interpreter, hang):
    command = interpreter, "-B", "-Wignore", TARGETS / "hangs.py", hang
    with ready(*command, start_new_session=True) as target:
        try:
            yield target
        finally:
            os.killpg(target.pid, signal.SIGKILL)


def outline(verdict):
    sources = (step["place"].get("source", "") for step in verdict["steps"] if step["place"])
    marks = [mark for source in sources for mark in re.findall(r"  # (\w+)$", source)]
    return verdict["kind"], verdict["certain"], marks


def verdict_text(pid, expected):
    """The text, once the program has come to the expected hang."""
    *wanted, words = expected
    seen = []

    def has_come():
        text = truestack("dump", "-p", pid, env={**os.environ, "COLUMNS": "80"}).stdout
        seen[:] = [list(outline(v)) for v in dump_all("-p", pid)["verdicts"]], text
        return seen[0] == [wanted] and words in " ".join(text.partition("\n\n")[0].split())

    try:
        wait_until(has_come)
    except AssertionError:
        pytest.fail("the last verdicts were {}:\n{}".format(*seen))
    return seen[1]


def check(interpreter, hang, expected):
    with hanging(interpreter, hang) as target:
        verdict = verdict_text(target.pid, expected).partition("\n\n")[0]
    assert len(verdict.splitlines()) <= 15
    assert "hangs.py:" in verdict


@pytest.mark.parametrize("hang", HANGS)
@pytest.mark.parametrize("version", VERSIONS)
def test_pools_and_forks(version, hang):
    check(harness.python(version), hang, HANGS[hang])


@pytest.mark.parametrize("hang", PLAIN_HANGS)
def test_other_hangs(hang):
    check(python(), hang, PLAIN_HANGS[hang])


def test_equal_processes_are_shown_once_and_libraries_folded_unless_all_is_asked_for():
    with hanging(python(), "pool") as target:
        verdict_text(target.pid, HANGS["pool"])
        wait_until(lambda: all(map(all_wait, dump_all("-p", target.pid)["processes"])))
        short = truestack("dump", "-p", target.pid).stdout.partition("\n\n")[2]
        whole = truestack("dump", "-p", target.pid, "--all").stdout.partition("\n\n")[2]
        parent, *workers = dump_all("-p", target.pid)["processes"]
    assert (short.count("# fetch"), short.count("2 equal processes")) == (1, 2)
    assert "Pool.map  …/multiprocessing/pool.py" in short
    assert "_handle_tasks  " not in short
    assert short.endswith("--all shows every process, thread and frame.\n")
    frames = [f for each in (parent, *workers) for t in each["threads"] for f in t["frames"]]
    assert len(re.findall(r"^    \S+  \S", whole, re.MULTILINE)) == len(frames)
    assert len(re.findall("^Process ", whole, re.MULTILINE)) == 5

    wait = parent["threads"][0]["wait"]
    assert (wait["kind"], wait["what"]) == ("event", "a result from a multiprocessing Pool")
    assert sorted(parent["pools"][wait["pool"]]["workers"]) == sorted(w["pid"] for w in workers)


def test_a_lock_that_was_held_at_fork_is_among_the_deadlocks():
    with hanging(python(), "forked_lock") as target:
        verdict_text(target.pid, HANGS["forked_lock"])
        parent, *children = dump_all("-p", target.pid)["processes"]
    assert parent["deadlocks"] == []
    assert [child["deadlocks"] for child in children] == [
        [{"threads": [child["pid"]], "certain": True, "behind": [], "cause": "fork"}]
        for child in children
    ]


def test_a_pipe_whose_reader_is_outside_the_dump_is_no_deadlock():
    program = script("""
        import os, sys
        reading, writing = os.pipe()
        child = os.fork() or os.write(writing, bytes(10**6)) and os._exit(0)
        print(child, flush=True); sys.stdin.read(); os.kill(child, 9)
    """)
    with ready(python(), program) as target:
        try:
            dump_when(all_wait, "-p", int(target.greeting))
            [verdict] = dump_all("-p", int(target.greeting))["verdicts"]
        finally:
            target.communicate("")
    assert verdict["kind"] == "waiting"


def test_a_stopped_program_says_how_to_go_on():
    with hanging(python(), "fetch") as target:
        target.send_signal(signal.SIGSTOP)
        wait_until(lambda: state_of(target.pid) == "T")
        [verdict] = dump_all("-p", target.pid)["verdicts"]
    assert verdict["kind"] == "stopped"
    assert verdict["advice"].endswith(f"kill -CONT {target.pid}")


@pytest.mark.parametrize("version", FEW_VERSIONS)
def test_a_healthy_program_never_gets_a_fault(version):
    program = script("""
        import concurrent.futures, multiprocessing, os, subprocess, threading
        def job(_):
            with concurrent.futures.ThreadPoolExecutor(1) as inner: inner.submit(int).result()
        context = multiprocessing.get_context("fork")
        with context.Pool(2, maxtasksperchild=50) as pool:
            print(flush=True)
            while True:
                for _ in range(20): pool.map(job, range(2))
                subprocess.run(["head", "-c1000000", "/dev/zero"], capture_output=True)
    """)
    with ready(harness.python(version), "-Wignore", program, start_new_session=True) as target:
        try:
            kinds = {v["kind"] for _ in range(20) for v in dump_all("-p", target.pid)["verdicts"]}
        finally:
            os.killpg(target.pid, signal.SIGKILL)
    assert kinds <= {"pool", "running", "waiting", "idle"}


@pytest.mark.parametrize("version", FEW_VERSIONS)
def test_a_thread_that_waits_for_a_new_one_is_not_taken_to_wait_for_itself(version):
    program = script("""
        import _thread, time
        done = _thread.allocate_lock()
        done.acquire()
        def helper():
            time.sleep(0.003)
            done.release()
        print(flush=True)
        while True:
            _thread.start_new_thread(helper, ())
            done.acquire()
            time.sleep(0.001)
    """)
    with ready(harness.python(version), program) as target:
        kinds = {v["kind"] for _ in range(100) for v in dump_all("-p", target.pid)["verdicts"]}
    assert kinds <= {"running", "waiting", "idle"}
