"""Following fork, exec and wrappers."""

import os
from pathlib import Path

import harness
import pytest
from harness import report
from recording import BURN, FEW_VERSIONS, OUT, attach, launch, python, ready, script, stacks, totals

pytestmark = pytest.mark.usefixtures("exact_engine")


def keep_to_one_cpu():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def stolen_ms():
    """What a hypervisor has taken from all CPUs since the boot."""
    return int(Path("/proc/stat").read_text().split()[8]) * 1000 // os.sysconf("SC_CLK_TCK")


def assert_cpu_ms(function, expected):
    """Within a tenth, once the time that the recording admits to have lost is allowed for."""
    lost = max(report(OUT)["quality"]["lost"], totals()["[missed]"])
    assert 0.9 * expected - lost <= totals("--mode", "cpu")[function] <= 1.1 * expected + 5


@pytest.mark.parametrize("version", [*FEW_VERSIONS, "system"])
def test_a_fork_is_read_though_it_has_touched_few_pages(version):
    """A child inherits none of the interpreter's read-only pages, and this one needs few."""
    program = script(
        BURN
        + """
        def after_an_exception():
            try: raise KeyError
            except KeyError: pass
            burn(0.05)
        for _ in range(4):
            if os.fork() == 0:
                after_an_exception()
                os._exit(0)
            os.wait()
    """
    )
    launch("/usr/bin/python3" if version == "system" else harness.python(version), program)
    assert_cpu_ms("after_an_exception", 200)
    assert "burn" not in totals("--mode", "exception")


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
@pytest.mark.parametrize("version", FEW_VERSIONS)
def test_short_lived_workers_all_count(version, method):
    program = script(
        BURN
        + f"""
        import multiprocessing
        if __name__ == "__main__":
            for _ in range(8):
                worker = multiprocessing.get_context("{method}").Process(target=burn, args=(0.05,))
                worker.start()
                worker.join()
    """
    )
    launch(harness.python(version), program)
    assert report(OUT, "--focus", "burn")["processes"] == 8
    assert_cpu_ms("burn", 400)


def test_the_profilers_turns_on_a_shared_cpu_are_not_the_targets_cpu_time():
    program = script(BURN + "        burn(0.4)")
    launch(
        python(),
        program,
        options=["-r", "10khz"],
        preexec_fn=keep_to_one_cpu,
    )
    assert_cpu_ms("burn", 4000)


def test_a_woken_thread_that_waits_for_a_shared_cpu_is_not_on_it():
    if not Path("/proc/self/sched").exists():
        pytest.skip("this kernel does not say when a thread last ran")
    program = script(
        BURN
        + """
        import hashlib, threading
        def rival(data=bytes(1_000_000)):
            while True: hashlib.sha256(data)
        def nap(): time.sleep(0.0002)
        for _ in range(3): threading.Thread(target=rival, daemon=True).start()
        for _ in range(300): burn(0.0005); nap()
    """
    )
    launch(python(), program, preexec_fn=keep_to_one_cpu)
    on_cpu = totals("--mode", "cpu")
    assert on_cpu["nap"] < 10 + on_cpu["burn"] / 2


@pytest.mark.parametrize("version", ["3.8", "3.11", "3.15"])
def test_a_child_forked_by_a_thread_has_only_that_thread(version):
    program = script(
        BURN
        + """
        import os, threading
        def in_child(): burn(0.1); os._exit(0)
        def fork(): os.waitpid(os.fork() or in_child(), 0)
        def in_parent(thread): thread.start(); thread.join()
        in_parent(threading.Thread(target=fork))
    """
    )
    launch(harness.python(version), "-Wignore", program)
    (child,) = report(OUT, "--focus", "in_child")["process_list"]
    assert "in_parent" not in totals("--process", child["pid"])
    assert_cpu_ms("in_child", 100)


@pytest.mark.parametrize("no_randomisation", [[], ["setarch", "-R"]])
def test_exec_into_another_version_from_a_thread(no_randomisation):
    program = script(
        BURN
        + f"""
        import os, sys, threading
        def first():
            burn(0.15)
            os.execv("{harness.python("3.9")}", ["python", sys.argv[0], "again"])
        def second(): burn(0.15); sys.exit(9)
        second() if sys.argv[1:] else threading.Thread(target=first).start()
    """
    )
    launch(*no_randomisation, harness.python("3.14"), program, status=9)
    assert report(OUT)["processes"] == 1
    assert_cpu_ms("first", 150)
    assert_cpu_ms("second", 150)


def test_wrappers_that_start_python_late_or_leave_it_behind():
    program = script(
        BURN
        + """
        import sys
        def late(): burn(0.1)
        def orphan(): burn(0.1)
        globals()[sys.argv[1]]()
    """
    )
    run = f"{python()} {program}"
    launch("sh", "-c", f"sleep 0.3; env sh -c '{run} late; true'; ({run} orphan &) | cat")
    assert_cpu_ms("late", 100)
    assert_cpu_ms("orphan", 100)


def test_a_child_is_not_given_its_parents_stack_before_it_execs():
    program = script("""
        import subprocess
        for _ in range(200): subprocess.run(["true"])
    """)
    launch(python(), program, options=["-r", "5000"])
    assert report(OUT, "--focus", "<module>")["processes"] == 1


def test_attaching_takes_in_present_and_future_children():
    program = script("""
        import os, sys, time
        def present(): time.sleep(1000)
        def future(): time.sleep(0.03); os._exit(0)
        if os.fork() == 0:
            print(flush=True)
            while True:
                if os.fork() == 0: future()
                os.wait()
                if os.getppid() != int(os.environ["PARENT"]): os._exit(0)
        present()
    """)
    with ready("sh", "-c", f"PARENT=$$ exec {python()} {program}") as target:
        attach(target.pid, duration="400ms")
    assert report(OUT, "--focus", "future")["processes"] >= 3
    assert totals()["present"] > 0


def test_attaching_ends_with_the_target():
    with ready(python(), "-c", "import time; print(flush=True); time.sleep(0.5)") as target:
        attach(target.pid, duration="100")
    assert report(OUT)["duration_ns"] < 50e9


def test_a_sleeper_has_every_tick():
    with ready(python(), "-c", "import sys; print(flush=True); sys.stdin.read()") as target:
        attach(target.pid, "-r", "500", duration="600ms")
    assert 298 <= sum(stacks().values()) <= 300


def test_threads_that_come_and_go_keep_their_names(exact_engine):
    program = script(
        BURN
        + """
        import threading
        for i in range(30):
            thread = threading.Thread(target=burn, args=(float(sys.argv[1]),), name=f"job {i}")
            thread.start()
            thread.join()
    """
    )
    # Under timer, the recorder rests for up to 30 ms.
    launch(harness.python("3.10"), program, 0.04 if exact_engine == "timer" else 0.015)
    names = {thread["name"] for thread in report(OUT, "--focus", "burn")["thread_list"]}
    if exact_engine != "pause":
        names.discard("python3")  # the kernel's name, for one that was gone before we had a CPU
    assert names <= {f"job {i}" for i in range(30)}
    assert len(names) >= 25


def test_a_thread_that_renames_itself_has_its_last_name():
    program = script(
        BURN
        + """
        def job():
            burn(0.05)
            threading.current_thread().name = "second"
            burn(0.7)
        threading.Thread(target=job, name="first").start()
    """
    )
    launch(python(), program)
    assert [each["name"] for each in report(OUT, "--focus", "job")["thread_list"]] == ["second"]


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_shared_short_workers(shared, method):
    launch(python(), shared / "programs/short_workers.py", method)
    assert_cpu_ms("work", 1600)


def test_shared_reexec_and_raw_epoll(shared, exact_engine):
    before = stolen_ms()
    launch(python(), shared / "programs/reexec.py", status=7)
    stolen = stolen_ms() - before
    lost = report(OUT)["quality"]["lost"] + totals()["[missed]"]
    if exact_engine == "timer":  # the program goes by the clock, and a CPU timer stands still
        lost = max(lost, stolen)
    # Each wait for a CPU is rounded to ticks at random, which under load adds up to about 5.
    least = 490 if exact_engine == "pause" else 475
    assert all(least - lost <= totals()[name] <= 550 for name in ("before", "after"))
    assert launch(python(), shared / "programs/raw_epoll.py").stdout == "0\n"


def test_a_wait_without_python_frames_is_not_a_loss():
    launch(
        python(), script(BURN + "        import atexit; burn(0.05); atexit.register(time.sleep, 1)")
    )
    assert_cpu_ms("burn", 50)
    assert report(OUT)["quality"]["lost"] < 500
