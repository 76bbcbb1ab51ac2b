"""Recorded stacks, names and states against what the interpreter itself says."""

import json
import subprocess

import harness
import pytest
from harness import VERSIONS, report
from recording import (
    ENGINES,
    OUT,
    TARGETS,
    attach,
    launch,
    ready,
    script,
    stacks,
    totals,
    wait_until,
    why_no_bpf,
)


@pytest.mark.parametrize("leaf", ["park", "spin"])
@pytest.mark.parametrize("version", VERSIONS)
def test_stacks_and_names_equal_the_interpreters_own(version, leaf):
    with ready(harness.python(version), TARGETS / "standing.py", leaf) as target:
        truth = json.loads(target.greeting)
        for engine in ENGINES:
            if engine == "timer" or (engine == "bpf" and why_no_bpf()):
                continue
            attach(target.pid, "--engine", engine)
            names = {thread["name"] for thread in report(OUT)["thread_list"] if thread["tid"]}
            assert names == {"MainThread", *truth}
            recorded = stacks("--prefix", "thread")
            for name, frames in truth.items():
                own = {stack[1:]: n for stack, n in recorded.items() if name in stack[0]}
                whole = list(max(own, key=own.get))
                assert whole[:-1] == frames[:-1]
                # A spinning leaf moves between its two lines.
                assert whole[-1] == frames[-1] if leaf == "park" else whole[-1].startswith("spin")
                for stack in own:
                    callers = [frame for frame in stack if frame != "[unsure]"][:-1]
                    assert callers == frames[: len(callers)]


@pytest.mark.parametrize("version", [version for version in VERSIONS if "t" not in version])
def test_line_tables_decode_as_in_cpython(version):
    printed = subprocess.check_output(
        [harness.python(version), TARGETS / "locations.py"], text=True
    )
    tables, truths = zip(*(row.split(" | ") for row in printed.splitlines()))
    decoder = harness.BUILD / "tests/print_locations"
    decoded = subprocess.check_output([decoder], input="\n".join(tables), text=True).splitlines()
    assert len(decoded) == len(truths) > 300
    for table, ours, truth in zip(tables, decoded, truths):
        assert ours.split() == truth.split(), table


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.usefixtures("exact_engine")
def test_opcodes_give_the_instruction_and_its_columns(version):
    program = script("""
        import dis, json, sys
        def wait(last):
            if last: print(json.dumps(truth), flush=True); sys.stdin.read()
        def caller(last):
            return [1, wait(last), 3]
        call = [i for i in dis.get_instructions(caller) if i.opname.startswith("CALL")][0]
        columns = list(call.positions)[2:] if hasattr(call, "positions") else [None, None]
        truth = [call.offset, call.opcode, *columns]
        for i in range(500):
            caller(i == 499)
    """)
    with ready(harness.python(version), program) as target:
        attach(target.pid, "--opcodes")
    (line,) = [line for line in report(OUT, "--lines")["lines"] if line["function"] == "caller"]
    (found,) = line["instructions"]
    keys = ["offset", "opcode", "column", "end_column"]
    assert [found[key] for key in keys] == json.loads(target.greeting)


STATES = """
    import gc, sys, threading, time
    def hog():
        while True: sum(range(500))
    def victim():
        while True: time.sleep(0.00001)
    def sleeper():
        time.sleep(1000)
    def nested():
        yield time.sleep(1000)
    def handler():
        try: 1 / 0
        except ZeroDivisionError: next(nested())
    def handled():
        try: 1 / 0
        except ZeroDivisionError: pass
        time.sleep(1000)
    for job in (sleeper, handler, handled, victim, hog):
        threading.Thread(target=job, daemon=True).start()
    time.sleep(0.05)
    print(flush=True)
    sys.stdin.read()
"""


@pytest.mark.usefixtures("each_engine")
@pytest.mark.parametrize("version", VERSIONS)
def test_modes_select_by_what_each_thread_was_doing(version):
    with ready(harness.python(version), script(STATES)) as target:
        attach(target.pid, duration="250ms")
    wall, cpu, gil, gil_wait, exception = (
        totals("--mode", mode) for mode in ("wall", "cpu", "gil", "gil-wait", "exception")
    )
    assert wall["sleeper"] == wall["handler"] == wall["handled"] > 0
    assert cpu["sleeper"] == gil["sleeper"] == gil_wait["sleeper"] == 0
    assert cpu["hog"] > 0
    assert gil["hog"] > wall["hog"] / 2
    if version.endswith("t"):
        assert not gil_wait
    else:
        assert gil_wait["victim"] > wall["victim"] / 2
    assert set(exception) & {"hog", "victim", "sleeper", "handler", "handled"} == {"handler"}
    assert exception["nested"] == wall["nested"]
    assert len(report(OUT)["idle_threads"]) == 3  # a main thread is never set aside


def test_recording_one_mode_discards_the_rest_and_says_so():
    with ready(harness.python("3.13"), script(STATES)) as target:
        attach(target.pid, "--mode", "exception")
    assert report(OUT)["mode"] == "exception"
    assert "handler" in totals()
    assert "hog" not in totals()


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.usefixtures("exact_engine")
def test_the_collector_is_charged_to_the_thread_that_runs_it(version):
    program = script("""
        import gc, sys, threading, time
        junk = [[] for _ in range(100_000)]
        def collect():
            print(flush=True)
            while True: gc.collect()
        def bystander():
            time.sleep(1000)
        threading.Thread(target=bystander, daemon=True).start()
        time.sleep(0.02)
        collect()
    """)
    with ready(harness.python(version), program) as target:
        attach(target.pid)
    collecting = {stack: n for stack, n in stacks().items() if "[gc]" in stack}
    assert {stack[-2].split()[0] for stack in collecting} == {"collect"}
    assert sum(collecting.values()) > totals()["collect"] / 2


@pytest.mark.parametrize("version", ["3.13t", "3.14t"])
@pytest.mark.usefixtures("exact_engine")
def test_a_busy_bystander_is_not_taken_for_the_collector_without_a_gil(version):
    program = script("""
        import gc, threading, time
        junk = [[] for _ in range(20_000)]
        def collect():
            print(flush=True)
            while True: gc.collect(); time.sleep(0.004)
        def bystander():
            while True:
                for _ in range(100_000): pass
                time.sleep(0.002)
        for _ in range(2): threading.Thread(target=bystander, daemon=True).start()
        collect()
    """)
    with ready(harness.python(version), program) as target:
        attach(target.pid, duration="1s")
    assert {stack[-2].split()[0] for stack in stacks() if "[gc]" in stack} == {"collect"}


@pytest.mark.parametrize("version", ["3.13t", "3.14t"])
@pytest.mark.usefixtures("exact_engine")
def test_a_bystander_is_not_taken_for_a_collector_that_rests_in_a_finalizer(version):
    program = script("""
        import gc, threading, time
        class Slow:
            def __del__(self): print(flush=True); time.sleep(1000)
        def bystander():
            while True: pass
        threading.Thread(target=bystander, daemon=True).start()
        cycle = Slow(); cycle.me = cycle; del cycle
        gc.collect()
    """)
    with ready(harness.python(version), program) as target:
        attach(target.pid)
    beside = [stack for stack in stacks() if any(f.startswith("bystander") for f in stack)]
    assert beside
    assert not any("[gc]" in stack for stack in beside)


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.usefixtures("exact_engine")
def test_a_subinterpreters_frames_follow_those_that_entered_it(version):
    program = script("""
        try: import _interpreters as interpreters
        except ImportError: import _xxsubinterpreters as interpreters
        def enter():
            code = "import os\\ndef inside():\\n os.write(1, b'\\\\n')\\n while 1: pass\\ninside()"
            interpreters.run_string(interpreters.create(), code)
        enter()
    """)
    with ready(harness.python(version), program) as target:
        attach(target.pid)
    (stack, _), *_ = stacks().most_common()
    assert [frame.split()[0] for frame in stack] == ["<module>", "enter", "<module>", "inside"]


@pytest.mark.parametrize("version", ["3.10", "3.11", "3.12", "3.13"])
@pytest.mark.usefixtures("exact_engine")
def test_a_subinterpreter_belongs_to_the_thread_that_runs_it(version):
    program = script("""
        import threading
        try: import _interpreters as interpreters
        except ImportError: import _xxsubinterpreters as interpreters
        made_by_main = interpreters.create()
        def enter():
            code = "import time\\ndef inside(): time.sleep(0.2)\\ninside()"
            interpreters.run_string(made_by_main, code)
        runner = threading.Thread(target=enter, name="runner")
        runner.start()
        runner.join()
    """)
    launch(harness.python(version), program)
    assert [t["name"] for t in report(OUT, "--focus", "inside")["thread_list"]] == ["runner"]


@pytest.mark.parametrize(("version", "depth"), [("3.8", 5000), ("3.14", 5000), ("3.14", 70_000)])
@pytest.mark.usefixtures("with_pause")
def test_deep_stacks_are_whole_or_marked(version, depth):
    program = script(f"""
        import sys
        sys.setrecursionlimit(100_000)
        def down(n):
            if n: return down(n - 1)
            print(flush=True)
            while True: pass
        down({depth})
    """)
    lengths = set()

    def has_whole_stack():
        attach(target.pid, "-r", "50", duration="200ms")
        seen = stacks()
        # A thread that gets its CPU back during a long read is marked, and keeps its outer frames.
        assert all(stack[0].startswith("<module>") for stack in seen if stack[-1] == "[unsure]")
        lengths.update(
            (s[0].split()[0], len(s)) for s in seen if s[-1] not in ("[unsure]", "[missed]")
        )
        return lengths

    with ready(harness.python(version), program) as target:
        wait_until(has_whole_stack)
    assert lengths == ({("<module>", 5002)} if depth == 5000 else {("[truncated]", 65_537)})
    quality = report(OUT)["quality"]
    assert quality["truncated"] == (
        0 if depth == 5000 else quality["observations"] - quality["unsure"]
    )


@pytest.mark.usefixtures("exact_engine")
def test_memory_is_followed_over_time():
    program = script("""
        import time
        time.sleep(0.1)
        block = bytearray(b"x") * 80_000_000
        time.sleep(0.1)
        del block
        time.sleep(0.1)
    """)
    launch(harness.python("3.13"), program)
    sizes = [reading["resident_bytes"] for reading in report(OUT)["memory"]]
    assert sizes[0] < 30e6
    assert 80e6 < max(sizes) < 110e6
    assert sizes[-1] < 30e6


def test_a_targets_text_cannot_steer_the_terminal_or_forge_a_row():
    program = script(r"""
        import threading, time
        threading.current_thread().name = "t\x1b[2J"
        def evil(): time.sleep(0.1)
        names = dict(co_name="a;b 1\n\x1b]0;x\x07", co_filename="\udcff\r.py")
        evil.__code__ = evil.__code__.replace(co_qualname=names["co_name"], **names)
        evil()
    """)
    summary = launch(harness.python("3.13"), program).stderr
    assert r"a;b 1\x0a\x1b]0;x\x07" in summary
    assert not set(summary) & set("\x1b\x07\r")
    assert stacks().most_common(1)[0][0][-1] == r"a,b 1\x0a\x1b]0,x\x07 (�\x0d.py:4)"


@pytest.mark.parametrize("version", ["3.9", "3.13", "3.14t"])
@pytest.mark.usefixtures("exact_engine")
def test_a_thread_that_wakes_among_many_sleepers_is_seen(version):
    program = script("""
        import sys, threading, time
        def work():
            start = time.thread_time()
            while time.thread_time() - start < 0.004: pass
        def worker(turn):
            turn.acquire()
            work()
        turns = [threading.Semaphore(0) for _ in range(100)]
        threads = [threading.Thread(target=worker, args=(turn,)) for turn in turns]
        for thread in threads: thread.start()
        time.sleep(2.2)
        for turn, thread in zip(turns, threads):
            turn.release()
            thread.join()
    """)
    launch(harness.python(version), program)
    result = report(OUT)
    assert result["threads"] == 101
    assert 360 - result["quality"]["lost"] <= totals("--mode", "cpu")["work"] <= 460
