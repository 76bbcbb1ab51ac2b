"""What only the bpf engine does. The other recording tests run with it too."""

import os
import re
import signal
import textwrap
from pathlib import Path

import harness
import pytest
from harness import report
from recording import (
    BURN,
    OUT,
    attach,
    launch,
    profiler,
    python,
    ready,
    script,
    stacks,
    state_of,
    totals,
    wait_until,
)

pytestmark = pytest.mark.usefixtures("with_bpf")


def cpu_seconds(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def test_the_target_is_never_stopped_or_traced():
    with ready(python(), "-c", "print(flush=True)\nwhile True: pass") as target:
        status = Path(f"/proc/{target.pid}/status")

        def sleeps():
            return status.read_text().partition("\nvoluntary_ctxt_switches:")[2].split()[0]

        wait_until(lambda: cpu_seconds(target.pid) > 0.1)
        before = sleeps()
        attach(target.pid)
        assert sleeps() == before
    assert report(OUT)["quality"]["stops"] == 0


def test_other_processes_are_not_seen():
    spin = "def {0}():\n print(flush=True)\n while True: pass\n{0}()"
    with ready(python(), "-c", spin.format("ours")) as target:  # noqa: SIM117
        with ready(python(), "-c", spin.format("theirs")):
            attach(target.pid)
    assert set(totals()) - {"[missed]"} == {"<module>", "ours"}


@pytest.mark.parametrize("version", ["3.8", "3.15"])
def test_a_deep_stack_keeps_its_innermost_frames(version):
    program = script("""
        import sys
        sys.setrecursionlimit(100_000)
        def spin():
            print(flush=True)
            while True: pass
        def down(n): down(n - 1) if n else spin()
        down(5000)
    """)
    with ready(harness.python(version), program) as target:
        attach(target.pid, "-r", "200", duration="300ms")
    seen = set(stacks()) - {("[missed]",)}
    assert seen
    for stack in seen:
        assert stack[0] in ("[truncated]", f"<module> ({program}:8)")
        assert len(stack) > 1024
        assert stack[-1].startswith("spin")


@pytest.mark.parametrize("version", ["3.8", "3.11", "3.14t"])
def test_wall_time_is_complete_and_split_as_the_program_timed_it(version):
    program = script(
        BURN
        + """
        import hashlib
        block = bytes(300_000)
        def nap(): time.sleep(0.0003)
        def doze(): time.sleep(0.004)
        def hash_without_gil(): hashlib.sha256(block)
        def work(): burn(0.0007)
        spent = {job: 0 for job in (nap, doze, hash_without_gil, work)}
        for _ in range(150):
            for job in spent:
                start = time.monotonic()
                job()
                spent[job] += time.monotonic() - start
        print(*(seconds * 5000 for seconds in spent.values()))
    """
    )
    timed = launch(harness.python(version), program, options=["-r", "5000"]).stdout.split()
    wall, lost = totals(), report(OUT)["quality"]["lost"]
    for name, expected in zip(["nap", "doze", "hash_without_gil", "work"], map(float, timed)):
        assert 0.8 * expected - lost - 30 <= wall[name] <= 1.2 * expected + 30, name
    assert totals("--mode", "cpu")["doze"] < wall["doze"] / 4
    assert totals("--mode", "gil")["hash_without_gil"] < wall["hash_without_gil"] / 2


def test_a_program_in_step_with_the_rate_is_sampled_evenly():
    program = script("""
        import os, time
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        def first_half():
            while time.monotonic_ns() % 1_000_000 < 500_000: pass
        def second_half():
            while time.monotonic_ns() % 1_000_000 >= 500_000: pass
        while time.process_time() < 0.6: first_half(); second_half()
    """)
    launch(python(), program)
    cpu = totals("--mode", "cpu")
    assert 0.5 < cpu["first_half"] / cpu["second_half"] < 2


def work_after_polls(jobs, *options):
    """Linux ends such a poll at our timer's interrupt. Gives each job's CPU time in samples."""
    program = script(
        BURN
        + textwrap.indent(textwrap.dedent(jobs), " " * 8)
        + """
        import select
        spent = []
        def poll(delay):
            time.sleep(delay)
            for _ in range(6):
                select.select([], [], [], 0.5)
                for job in JOBS:
                    start = time.thread_time()
                    job()
                    spent.append((job, time.thread_time() - start))
        threads = [threading.Thread(target=poll, args=[i / 80]) for i in range(40)]
        for thread in threads: thread.start()
        for thread in threads: thread.join()
        for job in JOBS: print(job.__name__, 1000 * sum(s for each, s in spent if each is job))
    """
    )
    rows = launch(python(), program, options=options).stdout.splitlines()
    return {name: float(count) for name, count in map(str.split, rows)}


def test_work_after_a_long_timeout_is_sampled_evenly():
    expected = work_after_polls("""
        def first(): burn(0.0004)
        def second(): burn(0.0004)
        def third(): burn(0.0004)
        def fourth(): burn(0.0004)
        JOBS = first, second, third, fourth
    """)
    cpu = totals("--mode", "cpu")
    assert {name: cpu[name] for name in expected} == pytest.approx(expected, rel=0.45)


def test_work_after_a_long_timeout_has_its_own_kernel_frames_and_not_ours():
    jobs = """
        def add(): sum(range(40_000))
        source = os.open("/dev/urandom", os.O_RDONLY)
        def draw(): os.read(source, 200_000)
        JOBS = add, draw
    """
    work_after_polls(jobs, "--native")
    cpu = stacks("--mode", "cpu")

    def share(job, frame):
        rows = {";".join(stack): n for stack, n in cpu.items() if f";{job} (" in ";".join(stack)}
        return sum(n for row, n in rows.items() if re.search(frame, row)) / sum(rows.values())

    assert share("draw", "vfs_read") > 0.6
    assert max(share(job, "hrtimer_run|softirq|irq_exit") for job in ("add", "draw")) < 0.2


@pytest.mark.parametrize("version", ["3.8", "3.11", "3.13"])
def test_code_is_named_though_its_process_is_gone_when_we_read(version):
    program = script(
        BURN
        + """
        print(flush=True); sys.stdin.readline()
        if os.fork() == 0:
            for name in ("north", "south") * 3:
                exec(compile(f"def {name}(): burn(0.01)\\n{name}()", name + ".py", "exec"))
                del globals()[name]
            os._exit(0)
        os.wait(); print(flush=True); sys.stdin.readline()
    """
    )
    with ready(harness.python(version), program) as target, profiler("-p", target.pid) as recorder:
        wait_until(lambda: os.path.exists(OUT))
        recorder.send_signal(signal.SIGSTOP)
        wait_until(lambda: state_of(recorder.pid) == "T")
        print(file=target.stdin, flush=True)
        target.stdout.readline()
        recorder.send_signal(signal.SIGCONT)
        target.communicate("\n")
        assert recorder.wait() == 0
    burning = {stack[-3:-1] for stack in stacks() if stack[-1].startswith("burn")}
    assert burning == {(f"<module> ({n}.py:2)", f"{n} ({n}.py:1)") for n in ("north", "south")}


def test_a_full_ring_is_counted_and_shown():
    program = script("""
        import sys
        sys.setrecursionlimit(10_000)
        def down(n):
            if n: return down(n - 1)
            print(flush=True)
            while True: pass
        down(2000)
    """)
    with ready(python(), program) as target, profiler("-p", target.pid) as recorder:
        wait_until(lambda: os.path.exists(OUT))
        recorder.send_signal(signal.SIGSTOP)
        # Each sample takes 48 kB, and the ring has under 1 MB for each CPU.
        full = cpu_seconds(target.pid) + 0.3 + 0.02 * os.cpu_count()
        wait_until(lambda: cpu_seconds(target.pid) > full)
        recorder.send_signal(signal.SIGCONT)
        wait_until(lambda: report(OUT)["quality"]["lost"] > 100)
        recorder.terminate()
        assert "lost because the kernel's ring buffer was full" in recorder.communicate()[1]
    result = report(OUT)
    due = result["duration_ns"] / 1e6
    seen = result["total"] - totals()["[missed]"]
    assert 0.85 * due <= seen + result["quality"]["lost"] <= 1.1 * due
    assert result["total"] <= 1.1 * due


def test_a_thousand_sleepers_have_every_tick():
    program = script("""
        import sys, threading, time
        never = threading.Lock(); never.acquire()
        def park(): never.acquire()
        for _ in range(1000): threading.Thread(target=park, daemon=True).start()
        while sum(f.f_code is park.__code__ for f in sys._current_frames().values()) < 1000:
            time.sleep(0.01)
        time.sleep(0.05); print(flush=True); sys.stdin.read()
    """)
    with ready(python(), program) as target:
        attach(target.pid, duration="200ms")
    assert totals()["park"] == 1000 * 200


def test_the_kernels_own_worker_in_a_process_is_not_given_its_creators_stack():
    program = script("""
        import ctypes, struct, sys, time
        parameters = ctypes.create_string_buffer(struct.pack("5I", 0, 0, 2, 0, 100), 120)  # SQPOLL
        print(ctypes.CDLL(None).syscall(425, 8, parameters) >= 0)  # io_uring_setup
        time.sleep(0.2)
    """)
    if launch(python(), program).stdout != "True\n":
        pytest.skip("io_uring is not allowed here")
    assert report(OUT, "--focus", "<module>")["threads"] == 1


@pytest.mark.parametrize("sees_arrivals", [True, False])
def test_the_waits_of_a_program_that_mostly_switches_are_weighed_fairly(sees_arrivals, monkeypatch):
    """All of them are the same call from the same depth of C, so only a walk tells them apart."""
    if not sees_arrivals:
        monkeypatch.setenv("TRUESTACK_BPF_NO_ARRIVALS", "1")
    program = script("""
        import os, time
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        def brief():
            for _ in range(40): time.sleep(0.00001)
        def medium(): time.sleep(0.003)
        def long(): time.sleep(0.1)
        def down(depth):
            if depth: return down(depth - 1)
            spent = {brief: 0, medium: 0, long: 0}
            for job in ([brief, medium] * 80 + [long]) * 3:
                start = time.monotonic()
                job()
                spent[job] += time.monotonic() - start
            print(*(seconds * 1000 for seconds in spent.values()))
        down(150)
    """)
    brief, medium, long = map(float, launch(python(), program).stdout.split())
    wall, result = totals(), report(OUT)
    lost = result["quality"]["lost"]
    assert lost < 0.1 * result["total"]
    assert 0.7 * brief - lost <= wall["brief"] <= 1.3 * brief
    assert 0.7 * medium - lost <= wall["medium"] <= 1.3 * medium
    assert wall["long"] == pytest.approx(long, abs=10)


def test_a_wait_that_outlasts_a_flush_is_one_wait():
    launch(python(), script("import time\ndef nap(): time.sleep(1.2)\nnap()"))
    (wait,) = report(OUT)["long_waits"]
    assert wait["duration_ns"] == pytest.approx(1.2e9, rel=0.05)
