"""The CPU time in a recording is the kernel's, whatever the engine could see of it."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import api
import pytest
from harness import report, truestack
from recording import BURN, OUT, attach, launch, profiler, python, ready, script, totals, wait_until
from users import AS_NOBODY, SYSTEM_PYTHON

NO_FRAME, NATIVE, MISSED = "[no Python frame]", "[native threads]", "[missed]"
# The end of a script: it prints what the kernel has charged to it and its children.
TELL = """
        import resource
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        charged = time.process_time() + children.ru_utime + children.ru_stime
        os.write(1, b"%f\\n" % (1000 * charged))  # in one piece, beside other processes
        os._exit(0)
"""
SPIN_IN_SHELL = "i=0; while [ $i -lt 250000 ]; do i=$((i + 1)); done"
# A thread that C has started, and that spins on a lock.
NATIVE_THREAD = """
        import ctypes
        libc = ctypes.CDLL(None)
        def in_native_thread(seconds):
            lock, thread = ctypes.c_int(), ctypes.c_ulong()
            libc.pthread_spin_init(ctypes.byref(lock), 0)
            libc.pthread_spin_lock(ctypes.byref(lock))
            spin = libc.pthread_spin_lock
            libc.pthread_create(ctypes.byref(thread), None, spin, ctypes.byref(lock))
            end = time.process_time() + seconds
            while time.process_time() < end: time.sleep(0.02)
"""


def kernel_ms(*paths):
    return report(*paths or [OUT])["quality"]["kernel_cpu_ns"] / 1e6


def cpu_ms(*options, paths=(OUT,)):
    found = report(*paths, "--mode", "cpu", *options)
    return found["total"] * found["period_ns"] / 1e6


def assert_balanced(charged_ms):
    """`charged_ms` lacks the program's exit."""
    assert charged_ms - 1 <= kernel_ms() <= charged_ms * 1.02 + 20
    assert cpu_ms() == pytest.approx(kernel_ms(), rel=0.05, abs=20)


def test_short_subprocesses_all_count_once(each_engine):
    program = script(
        BURN
        + """
        import subprocess
        for _ in range(100): subprocess.run(["true"])
        for _ in range(10): subprocess.run([sys.executable, "-S", "-c", "pass"])
    """
        + TELL
    )
    assert_balanced(float(launch(python(), program).stdout))
    assert totals("--mode", "cpu")[NO_FRAME] > 0
    assert report(OUT)["omissions"] == []


def test_a_program_that_is_not_python_has_its_time_where_it_was_used(each_engine):
    program = script(
        BURN
        + f"""
        import subprocess
        subprocess.run(["sh", "-c", "{SPIN_IN_SHELL}"])
        time.sleep(0.7)
    """
        + TELL
    )
    assert_balanced(float(launch(python(), program).stdout))
    found = report(OUT, "--mode", "cpu")
    (shell,) = (each for each in found["process_list"] if each["command"].startswith("sh -c"))
    # Until its exec, the process was Python's.
    assert totals("--mode", "cpu", "--process", shell["pid"])[NO_FRAME] > 0.9 * shell["total"]
    assert shell["total"] > found["total"] / 2
    assert cpu_ms("--from", f"{found['duration_ns'] // 10**6 - 300}ms") < 20
    assert NO_FRAME not in totals("--mode", "gil")


def test_a_thread_that_runs_no_python_is_marked(each_engine):
    program = script(BURN + NATIVE_THREAD + "        in_native_thread(0.7)" + TELL)
    assert_balanced(float(launch(python(), program).stdout))
    assert 560 <= totals("--mode", "cpu")[NATIVE] <= 800


def test_with_native_frames_a_native_thread_needs_no_marker(exact_engine):
    program = script(BURN + NATIVE_THREAD + "        in_native_thread(0.3)" + TELL)
    assert_balanced(float(launch(python(), program, options=["--native"]).stdout))
    assert NATIVE not in totals()


def test_a_steady_thread_misses_no_more_than_was_lost(exact_engine):
    assert_balanced(float(launch(python(), script(BURN + "        burn(1.2)" + TELL)).stdout))
    assert totals()[MISSED] <= 24 + report(OUT)["quality"]["lost"]


def test_the_time_that_the_profiler_slept_through_is_missed_and_no_observation():
    program = script(
        BURN
        + """
        import signal
        time.sleep(0.3)
        os.kill(os.getppid(), signal.SIGSTOP)
        burn(0.3)
        os.kill(os.getppid(), signal.SIGCONT)
        time.sleep(0.3)
    """
        + TELL
    )
    assert_balanced(float(launch(python(), program, options=["--engine", "peek"]).stdout))
    assert totals()[MISSED] >= 270
    assert totals("--to", "200ms")[MISSED] <= 60
    found = report(OUT)
    assert found["quality"]["observations"] <= found["total"] - 270


def test_execs_and_orphans_count_once(each_engine):
    program = script(
        BURN
        + """
        burn(0.1)
        if sys.argv[1:] == ["first"]: os.execv(sys.executable, [sys.executable, sys.argv[0]])
    """
        + TELL
    )
    run = f"{python()} {program} first"
    done = launch("sh", "-c", f"( ({run} &); {run} ) | cat")
    assert_balanced(sum(map(float, done.stdout.split())))


def test_attaching_counts_from_then_on(each_engine):
    """The child has used more before than during the recording, and is reaped in it."""
    program = script(
        BURN
        + """
        if os.fork() == 0:
            burn(0.4)
            print(flush=True)
            sys.stdin.readline()
            burn(0.2)
            os._exit(0)
        os.wait()
        burn(0.1)
        time.sleep(0.1)
        os._exit(0)
    """
    )
    with ready(python(), program) as target, profiler("-p", target.pid) as recorder:
        wait_until(lambda: os.path.exists(OUT))
        print(file=target.stdin, flush=True)
        assert recorder.wait() == 0
    # The kernel rounds a reaped child's two times down to 10 ms, but the program has used 300.
    assert 280 <= kernel_ms() <= 335
    assert cpu_ms() == pytest.approx(max(kernel_ms(), 300), abs=25)


def test_the_api_counts_its_hosts_time_from_the_start_of_the_block():
    api.run(f"""
        spin(0.2)
        with truestack.record("{OUT}"): spin(0.3)
    """)
    assert 285 <= kernel_ms() <= 330
    assert cpu_ms() == pytest.approx(kernel_ms(), rel=0.05)


def test_a_process_that_may_not_be_read_is_in_the_books_and_an_omission(open_folder):
    """A process is closed to a user who may run its program but not read it."""
    os.chmod(shutil.copy("/bin/sh", "secret"), 0o711)
    program = script(
        BURN
        + f"        os.system(\"./secret -c '{SPIN_IN_SHELL}; sleep 0.4; {SPIN_IN_SHELL}'\")"
        + TELL
    )
    command = [open_folder, "record", "--engine", "peek", "-o", OUT, "--", SYSTEM_PYTHON, program]
    assert_balanced(float(subprocess.check_output(command, **AS_NOBODY)))
    (omission,) = report(OUT)["omissions"]
    assert omission.startswith("a process was left out")


@pytest.mark.parametrize("is_readable", [True, False])
def test_a_long_system_call_counts_once(open_folder, is_readable):
    """The timer's signal waits for it to return."""
    program = script(
        BURN
        + f"""
        import ctypes
        ctypes.CDLL(None).prctl(4, {int(is_readable)}, 0, 0, 0)  # PR_SET_DUMPABLE
        def call(size, file=os.open("/dev/null", os.O_WRONLY)):
            start = time.thread_time()
            os.sendfile(file, os.open("/dev/urandom", os.O_RDONLY), None, size)
            return time.thread_time() - start
        call(min(int(1.3 * 10**7 / call(10**7)), 2**30))
    """
        + TELL
    )
    command = [open_folder, "record", "--engine", "timer", "-o", OUT, "--", SYSTEM_PYTHON, program]
    assert_balanced(float(subprocess.check_output(command, **AS_NOBODY)))
    assert totals()["call"] > 0
    assert bool(report(OUT)["omissions"]) != is_readable


def test_periods_have_their_own_books_and_add_up(each_engine):
    program = script(
        BURN
        + f"""
        import subprocess
        subprocess.run(["sh", "-c", "{SPIN_IN_SHELL}"])
        burn(0.2)
        time.sleep(0.9)
    """
        + TELL
    )
    options = ["--engine", each_engine, "-r", "1000", "--every", "400ms", "-o", "periods"]
    charged_ms = float(truestack("record", *options, "--", python(), program).stdout)
    files = sorted(Path("periods").glob("*.truestack"))
    assert kernel_ms(*files) == pytest.approx(charged_ms, abs=20)
    assert cpu_ms(paths=files) == pytest.approx(charged_ms, rel=0.05, abs=20)
    assert kernel_ms(files[-1]) < 20 < kernel_ms(files[0])


def test_a_killed_recorder_leaves_its_books():
    program = script(f"import os; os.system('{SPIN_IN_SHELL}'); print(flush=True); os.read(0, 1)")
    with profiler("--", python(), program) as recorder:
        recorder.stdout.readline()
        wait_until(lambda: os.path.exists(OUT) and cpu_ms() >= kernel_ms() - 60 > 20)
        recorder.kill()
    assert totals()[NO_FRAME] > 20


DAEMON = """
    import os, sys
    def serve(): sys.stdin.read()
    if os.fork() == 0:
        os.setsid()
        if os.fork() == 0:
            print(os.getpid(), flush=True)
            os.close(2)
            serve()
        os._exit(0)
    os._exit(3)
"""


def test_a_python_descendant_that_outlives_the_recording_is_named(each_engine):
    with profiler("--", python(), script(DAEMON)) as recorder:
        pid = int(recorder.stdout.readline())
        assert recorder.wait() == 3
        said = recorder.stderr.read()
    (omission,) = report(OUT)["omissions"]
    assert f"Python process {pid} (python3 " in omission
    assert omission in said
    assert "add -d 60s" in said


def record_daemon_until(ending):
    duration = "800ms" if ending == "duration" else "100s"
    with profiler("-d", duration, "--", python(), script(DAEMON)) as recorder:
        recorder.stdout.readline()
        time.sleep(0.5)
        if ending == "exit":
            recorder.stdin.close()
        elif ending != "duration":
            recorder.send_signal(ending)
        assert recorder.wait(30) == 3
    assert totals()["serve"] >= 350
    assert report(OUT)["omissions"] == []


def test_with_a_duration_descendants_are_recorded_after_the_command(each_engine):
    record_daemon_until("exit")


@pytest.mark.parametrize("ending", ["duration", signal.SIGINT, signal.SIGHUP])
def test_the_duration_or_a_signal_ends_the_wait_for_descendants(ending):
    record_daemon_until(ending)


def test_attaching_with_a_duration_follows_descendants_too(each_engine):
    program = script("""
        import os, sys, time
        def serve(): sys.stdin.read()
        if os.fork() == 0: serve()
        print(flush=True)
        while not os.path.exists("out.truestack"): time.sleep(0.01)
    """)
    with ready(python(), program) as target:
        attach(target.pid, duration="600ms")
    assert totals()["serve"] >= 550
    assert report(OUT)["omissions"] == []


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_multiprocessings_helpers_leave_a_recording_whole(method):
    program = script(f"""
        import multiprocessing
        if __name__ == "__main__":
            with multiprocessing.get_context("{method}").Pool(1) as pool: pool.map(abs, [1])
    """)
    assert "still running" not in launch(python(), program).stderr
    assert report(OUT)["omissions"] == []


def test_a_descendant_that_is_not_python_leaves_a_recording_whole():
    with profiler("--", python(), "-c", "import subprocess; subprocess.Popen('cat')") as recorder:
        assert recorder.wait() == 0
    assert report(OUT)["omissions"] == []
