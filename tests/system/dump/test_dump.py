"""Dumped stacks, variables and processes against what the interpreter itself says."""

import json
import os
import re
import signal
from pathlib import Path

import harness
import pytest
from dumping import all_wait, dump, dump_all, dump_when, names, spelled
from harness import VERSIONS, truestack
from recording import FEW_VERSIONS, TARGETS, python, ready, script, started, state_of, wait_until

SPIN = "def spin(step=3):\n print(flush=True)\n while True: pass\nspin()"
IDLE = "import sys; print(flush=True); sys.stdin.read()"


@pytest.mark.parametrize(
    ("version", "leaf"), [(v, "park") for v in VERSIONS] + [(v, "spin") for v in FEW_VERSIONS]
)
def test_stacks_and_names_equal_the_interpreters_own(version, leaf):
    with ready(harness.python(version), TARGETS / "standing.py", leaf) as target:
        truth = json.loads(target.greeting)
        process = dump_when(lambda each: "[unsure]" not in str(each), "-p", target.pid)
        assert {t["tid"] for t in process["threads"]} == {
            *map(int, os.listdir(f"/proc/{target.pid}/task"))
        }
    assert process["pid"] == process["threads"][0]["tid"] == target.pid
    assert set(process["named"]) == {"MainThread", *truth}
    assert process["deadlocks"] == []
    for name, frames in truth.items():
        ours = spelled(process["named"][name]["frames"])
        assert ours[:-1] == frames[:-1]
        assert ours[-1] == frames[-1] if leaf == "park" else ours[-1].startswith("spin")


VALUES = r"""
    import collections, enum, json, sys
    class Job:
        def __init__(self): self.id, self.tags = 7, ["a"]
        def __repr__(self): raise SystemExit("code was run")
    class Point:
        __slots__ = ("x", "unset")
        def __init__(self): self.x = 1.5
    Colour = enum.IntEnum("Colour", "red")
    setting = {"depth": 2}

    def outer(captured):
        def inner(argument):
            none, yes, no, zero, negative, large = None, True, False, 0, -12345, -(7**80)
            whole, small, huge, infinite = 2.0, 1e-07, 1.5e300, float("-inf")
            text, wide, quotes = "tab\tline\n\x1b[31m\\", "größe 関数 🐍", "it's"
            raw, buffer = b"\x00\xff'\"a", bytearray(b"ab")
            empty, single, nested = (set(), {}, [], ()), (1,), {"k": [1, (2, 3)], 4: None}
            members, frozen, kind = {5}, frozenset("f"), int
            error = KeyError("missing", 2)
            gone = dict.fromkeys("abc"); del gone["a"]
            loop = [captured]; loop.append(loop)
            truth = {k: repr(v).replace("...", "…") for k, v in locals().items()}
            job, point, colour, counter = Job(), Point(), Colour.red, collections.Counter("aa")
            long_text, long_list, giant = "x" * 10**6, list(range(10**5)), 1 << 10**6
            big_dict, deep = dict.fromkeys(range(200_000)), [[[[[1]]]]]
            deleted = 1; del deleted
            print(json.dumps(truth), flush=True)
            sys.stdin.read()
            unbound = lambda: argument
        inner("cell")
    outer(42)
"""


@pytest.mark.parametrize("version", VERSIONS)
def test_locals_are_spelled_as_repr_does_and_bounded(version):
    with ready(harness.python(version), script(VALUES)) as target:
        truth = json.loads(target.greeting)
        process = dump_when(all_wait, "-p", target.pid, "--locals")
        text = truestack("dump", "-p", target.pid, "--locals").stdout
        assert target.poll() is None
    module, outer, inner = (frame["locals"] for frame in process["threads"][0]["frames"][:3])
    assert module == {"setting": "{'depth': 2}"}
    assert outer == {"captured": "42", "inner": "<function outer.<locals>.inner>"}
    assert {name: inner[name] for name in truth} == truth
    others = {
        name: re.sub("0x[0-9a-f]+", "X", inner[name]) for name in inner.keys() - {*truth, "truth"}
    }
    assert others == {
        "job": "<Job at X: id=7, tags=['a']>",
        "point": "<Point at X: x=1.5>",
        "colour": "Colour(1)",
        "counter": "Counter({'a': 2})",
        "long_text": f"'{'x' * 100}'… (1,000,000 characters)",
        "long_list": "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, … 99,988 more]",
        "giant": "<int of over 999,990 bits>",
        "big_dict": "{" + "".join(f"{i}: None, " for i in range(12)) + "… 199,988 more}",
        "deep": "[[[[…]]]]",
    }
    assert "negative = -12345\n" in text


@pytest.mark.parametrize("version", FEW_VERSIONS)
def test_a_running_threads_locals_are_of_one_moment(version):
    program = script("""
        def spin():
            print(flush=True)
            i = 0
            while True:
                i += 1
                pair = (i, str(i))
        spin()
    """)
    with ready(harness.python(version), program) as target:
        for _ in range(5):
            process = dump_when(lambda each: "'pair'" in str(each), "-p", target.pid, "--locals")
            [thread] = process["threads"]
            variables = thread["frames"][-1]["locals"]
            i = int(variables["i"])
            assert variables["pair"] in (repr((i, str(i))), repr((i - 1, str(i - 1))))
            assert thread["state"] == "running"
            assert thread["holds_gil"] == ("t" not in version)


def test_text_groups_equal_stacks_and_shows_source():
    program = script("""
        import queue, sys, threading
        jobs = queue.Queue()
        def descend(depth):
            return descend(depth - 1) if depth else jobs.get()  # \x1b[31m
        for i in range(5):
            threading.Thread(target=descend, args=(50,), name=f"w\\x1b[2J{i}", daemon=True).start()
        print(flush=True); sys.stdin.read()
    """)
    with ready(python(), program) as target:
        process = dump_when(all_wait, "-p", target.pid)
        text = truestack("dump", "-p", target.pid).stdout
    assert "\x1b" not in text
    assert text.count("5 threads with the same stack\n") == 1
    stacks = text.partition("\n\n")[2]
    assert stacks.count("waits for an item from Queue jobs") == stacks.count("Queue.get") == 1
    assert all(f"w\\x1b[2J{i} (" in text for i in range(5))
    assert "    descend  app.py:5\n      return descend(depth - 1) if" in text
    assert "[the same frame 48 more times]" in text
    assert [names(t["frames"]).count("descend") for t in process["threads"]] == [0] + [51] * 5


def test_source_that_has_changed_or_gone_is_not_passed_off():
    with ready(python(), script(IDLE)) as target:
        frame = dump("-p", target.pid)["threads"][0]["frames"][0]
        assert (frame["source"], frame.get("source_changed")) == (IDLE, None)
        Path("copy").mkdir()
        Path("app.py").rename("copy/app.py")
        assert "source" not in dump("-p", target.pid)["threads"][0]["frames"][0]
        assert IDLE in truestack("dump", "-p", target.pid, "--source-dir", "copy").stdout
        later = os.stat(script("deployed = True")).st_mtime + 60
        os.utime("app.py", (later, later))
        assert (
            "deployed = True  [the file has changed" in truestack("dump", "-p", target.pid).stdout
        )


def test_descendants_are_dumped_whatever_else_is_among_them():
    program = script(f"""
        import os, subprocess, sys
        def forked():
            os.read(0, 1); os._exit(0)
        child = os.fork() or forked()
        other = subprocess.Popen(["cat"])
        zombie = subprocess.Popen(["true"])
        os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
        command = ["sh", "-c", '"$0" -c "{IDLE}"; true', {harness.python("3.8")!r}]
        shell = subprocess.Popen(command, stdout=subprocess.PIPE)
        shell.stdout.readline()
        print(child, other.pid, zombie.pid, shell.pid, flush=True); sys.stdin.read()
    """)
    with ready(python(), program) as target:
        child, other, zombie, shell = map(int, target.greeting.split())
        dump_when(all_wait, "-p", child)
        whole = dump_all("-p", target.pid)
        text = truestack("dump", "-p", target.pid).stdout
        below_shell = dump("-p", shell)
    by_parent = {process["parent_pid"]: process for process in whole["processes"]}
    assert len(whole["processes"]) == 3
    assert whole["processes"][0]["pid"] == target.pid
    assert names(by_parent[target.pid]["threads"][0]["frames"]) == ["<module>", "forked"]
    assert by_parent[shell]["python"].startswith("3.8.")
    assert by_parent[shell]["pid"] == below_shell["pid"]
    reasons = {each["pid"]: each["reason"] for each in whole["skipped"]}
    assert reasons == {other: "not Python", zombie: "exited", shell: "not Python"}
    assert f"process {other} (cat): not Python" in text


def test_children_and_threads_that_come_and_go_spoil_nothing():
    program = script("""
        import os, subprocess, threading
        def churn():
            while True:
                subprocess.run("true")
                os.waitpid(os.fork() or os._exit(0), 0)
                thread = threading.Thread(); thread.start(); thread.join()
        print(flush=True)
        churn()
    """)
    with ready(python(), "-Wignore", program) as target:
        for _ in range(30):
            process = dump("-p", target.pid, "--locals")
            assert process["pid"] == target.pid
            assert names(process["threads"][0]["frames"])[0] in ("<module>", "[unsure]")
        assert target.poll() is None


def test_a_program_is_dumped_as_it_starts_and_while_it_is_stopped():
    with started(python(), "-c", SPIN) as target:
        wait_until(lambda: "libc" in Path(f"/proc/{target.pid}/maps").read_text())
        assert dump("-p", target.pid)["pid"] == target.pid
        target.stdout.readline()
        target.send_signal(signal.SIGSTOP)
        wait_until(lambda: state_of(target.pid) == "T")
        [thread] = dump("-p", target.pid, "--locals")["threads"]
        assert (thread["state"], thread["frames"][-1]["locals"]) == ("stopped", {"step": "3"})
        assert state_of(target.pid) == "T"


def test_threads_outlive_the_main_thread():
    program = script("""
        import ctypes, sys, threading
        def last(): sys.stdin.read()
        threading.Thread(target=last, name="last").start()
        print(flush=True)
        ctypes.CDLL(None).pthread_exit(None)
    """)
    with ready(python(), program) as target:
        wait_until(lambda: state_of(target.pid) == "Z")
        [thread] = dump_when(all_wait, "-p", target.pid)["threads"]
    assert (thread["name"], thread["frames"][-1]["source"]) == (
        "last",
        "def last(): sys.stdin.read()",
    )


@pytest.mark.parametrize("where", ["main", "thread"])
def test_a_call_that_a_stop_interrupts_is_repeated(where):
    program = script("""
        import ctypes, errno, select, sys, threading
        libc = ctypes.CDLL(None, use_errno=True)
        buffer, poller, interrupted = ctypes.create_string_buffer(64), libc.epoll_create1(0), []
        def is_over(): return select.select([0], [], [], 0)[0]
        def make_calls():
            while not is_over():
                sum(range(50_000))
                if libc.epoll_wait(poller, buffer, 1, 1) < 0: interrupted.append(ctypes.get_errno())
        print(flush=True)
        if sys.argv[1] == "thread": threading.Thread(target=make_calls).start()
        else: make_calls()
        while not is_over(): sum(range(50_000))
        print(interrupted)
    """)
    with ready(python(), program, where) as target:
        for _ in range(40):
            truestack("dump", "-p", target.pid, "--locals", "--stop")
        assert "TracerPid:\t0\n" in Path(f"/proc/{target.pid}/status").read_text()
        assert target.communicate("", timeout=30)[0] == "[]\n"


def test_mistakes_get_their_remedy():
    def error(*arguments):
        done = truestack("dump", *arguments, status=2)
        assert done.stdout == ""
        return done.stderr

    assert "either -p PID or --core FILE" in error()
    assert "either -p PID or --core FILE" in error("-p", 1, "--core", "core")
    assert "Run: truestack dump -p 1234\n" in error(1234)
    assert "not a process id" in error("-p", "python")
    assert "Add --core" in error("-p", os.getpid(), "--binaries", ".")
    assert "contradict" in error("-p", os.getpid(), "--stop", "--no-stop")
    assert "Leave out --stop" in error("--core", "core", "--stop")
    assert "not a folder" in error("-p", os.getpid(), "--source-dir", "nowhere")
    with started("cat") as other:
        assert "nor a descendant is running Python" in error("-p", other.pid)
    assert f"there is no process {other.pid}" in error("-p", other.pid)
    with ready(harness.python("3.7"), "-c", IDLE) as old:
        assert "Python 3.7" in error("-p", old.pid)
