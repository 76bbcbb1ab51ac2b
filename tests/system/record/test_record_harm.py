"""The target behaves as if it were not being watched, whatever happens to the profiler."""

import json
import os
import random
import re
import resource
import signal
import time
from pathlib import Path

import harness
import pytest
from harness import report, truestack
from recording import (
    OUT,
    attach,
    launch,
    profiler,
    python,
    ready,
    script,
    state_of,
    totals,
    wait_until,
)

pytestmark = pytest.mark.usefixtures("exact_engine")

SPIN = ["-c", "def spin():\n print(flush=True)\n while True: pass\nspin()"]

# Each call is made as a C library that never retries would make it.
RAW_CALLS = """
    import ctypes, errno, json, os, signal, socket, struct, subprocess, sys, threading, time
    libc = ctypes.CDLL(None, use_errno=True)
    buffer, poller = ctypes.create_string_buffer(256), libc.epoll_create1(0)
    quiet, _ = socket.socketpair()
    quiet.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 0, 1000))
    calls = {
        "epoll_wait": lambda: libc.epoll_wait(poller, buffer, 1, 1),
        "sigtimedwait": lambda: libc.sigtimedwait(bytes(128), None, struct.pack("ll", 0, 10**6)),
        "recv": lambda: libc.recv(quiet.fileno(), buffer, 1, 0),
        "nanosleep": lambda: libc.nanosleep(struct.pack("ll", 0, 10**6), None),
        "poll": lambda: libc.poll(None, 0, 1),
    }
    interrupted = []
    def make_calls(names):
        while time.monotonic() < end:
            for name in names:
                sum(range(5000))
                if calls[name]() < 0 and ctypes.get_errno() == errno.EINTR: interrupted.append(name)
    end = time.monotonic() + 1.5
    noise = subprocess.Popen("sleep 0.1; while kill -WINCH $PPID; do sleep 0.002; done", shell=True)
    if sys.argv[1] == "thread":
        waiter = threading.Thread(target=make_calls, args=(["epoll_wait"],))
        waiter.start()
        while waiter.is_alive(): pass
    else:
        make_calls(calls)
    noise.kill()
    print(json.dumps(interrupted))
"""


@pytest.mark.parametrize("caller", ["main", "thread"])
def test_no_call_fails_with_eintr(caller, exact_engine):
    if (exact_engine, caller) == ("pause", "thread"):
        pytest.skip("the documented risk: a signal for a stopped thread wakes another")
    done = launch(harness.python("3.14t"), script(RAW_CALLS), caller, options=["-r", "10khz"])
    assert json.loads(done.stdout) == []
    assert totals()["make_calls"] > 0


def test_a_blocked_thread_is_never_woken():
    program = script("""
        import select, sys, threading, time
        def blocked(): select.epoll().poll(1000)
        thread = threading.Thread(target=blocked, daemon=True)
        thread.start()
        time.sleep(0.1)
        print(thread.native_id, flush=True)
        while True: pass
    """)
    with ready(python(), program) as target:
        counters = Path(f"/proc/{target.pid}/task/{int(target.greeting)}/schedstat")
        before = counters.read_text()
        attach(target.pid, "-r", "5000")
        assert counters.read_text() == before
    assert totals()["blocked"] > 0


def test_every_signal_arrives_exactly_once():
    program = script("""
        import os, signal
        signal.signal(signal.SIGUSR1, lambda *_: os.write(1, b"x"))
        print(flush=True)
        while True: pass
    """)
    with ready(python(), program) as target, profiler("-p", target.pid, "-r", "20khz") as recorder:
        wait_until(lambda: os.path.exists(OUT))
        for _ in range(2000):
            target.send_signal(signal.SIGUSR1)
            assert target.stdout.read(1) == "x"
        assert recorder.poll() is None
        target.kill()
        assert target.stdout.read() == ""


def test_a_thread_that_makes_long_writes_has_none_cut_short(exact_engine):
    if exact_engine == "pause":
        pytest.skip("the documented risk of a stop")
    program = script("""
        import os, subprocess
        reader = subprocess.Popen(["sh", "-c", "sleep 0.1; cat >/dev/null"], stdin=subprocess.PIPE)
        def write():
            sum(range(10_000))
            return os.write(reader.stdin.fileno(), bytes(300_000))
        print({write() for _ in range(1000)})
    """)
    done = launch(python(), program, options=["-r", "10khz"])
    assert done.stdout == "{300000}\n"


def test_killing_the_profiler_at_any_moment_leaves_the_target_running(exact_engine):
    chance = random.Random(1)
    with ready(python(), *SPIN) as target:
        for _ in range(40):
            with profiler("-p", target.pid, "-r", "100khz") as recorder:
                if exact_engine == "bpf" and chance.random() < 0.25:
                    wait_until(lambda: os.path.exists(OUT))  # loading takes longer than the sleep
                time.sleep(chance.uniform(0.002, 0.03))
                recorder.kill()
                recorder.wait()
            wait_until(lambda: state_of(target.pid) == "R")
            assert "TracerPid:\t0\n" in Path(f"/proc/{target.pid}/status").read_text()
            assert set(os.listdir()) <= {OUT}
            Path(OUT).unlink(missing_ok=True)


def test_a_launched_target_outlives_the_profiler_and_the_file_still_reads():
    program = "import os, sys; print(os.getpid(), flush=True); sys.stdin.readline(); print('done')"
    with profiler("--", python(), "-c", program) as recorder:
        pid = int(recorder.stdout.readline())
        wait_until(lambda: os.path.exists(OUT) and report(OUT)["total"] >= 400)
        seen_while_written = report(OUT)["total"]
        recorder.kill()
        recorder.wait()
        assert state_of(pid) == "S"
        assert "last whole block" in truestack("report", OUT).stderr
        assert report(OUT)["total"] >= seen_while_written
        assert recorder.communicate("\n")[0] == "done\n"


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_finishes_the_file_and_leaves_an_attached_target_alone(ending, exact_engine):
    with ready(python(), *SPIN) as target, profiler("-p", target.pid) as recorder:
        wait_until(lambda: os.path.exists(OUT))
        recorder.send_signal(ending)
        assert f"Quality: engine {exact_engine}" in recorder.communicate()[1]
        assert recorder.returncode == 0
        assert state_of(target.pid) == "R"
    assert truestack("report", OUT).stderr == ""


def test_a_stopped_target_stays_stopped():
    with ready(python(), *SPIN) as target:
        target.send_signal(signal.SIGSTOP)
        wait_until(lambda: state_of(target.pid) == "T")
        assert re.search(r"ms stopped .*spin", attach(target.pid).stderr)
        assert state_of(target.pid) == "T"


def test_stopping_and_continuing_works_during_a_recording():
    program = script("""
        import signal
        def afterwards(*_):
            while True: pass
        def before():
            signal.signal(signal.SIGUSR1, afterwards)
            print(flush=True)
            while True: pass
        before()
    """)
    with ready(python(), program) as target, profiler("-p", target.pid, "-r", "20khz") as recorder:

        def has_recorded(name):
            assert recorder.poll() is None, recorder.stderr.read()
            return os.path.exists(OUT) and totals()[name] > 0

        wait_until(lambda: has_recorded("before"))
        for _ in range(100):
            target.send_signal(signal.SIGSTOP)
            wait_until(lambda: state_of(target.pid) == "T")
            target.send_signal(signal.SIGCONT)
            wait_until(lambda: state_of(target.pid) == "R")
        target.send_signal(signal.SIGUSR1)
        wait_until(lambda: has_recorded("afterwards"))
        recorder.terminate()
        assert recorder.wait() == 0


def test_two_profilers_share_a_target():
    with ready(python(), *SPIN) as target, profiler("-p", target.pid, "-d", "0.4") as first:
        truestack("record", "-p", target.pid, "-d", "0.4", "-o", "second.truestack")
        assert first.wait() == 0
    assert totals()["spin"] > 0
    assert report("second.truestack")["functions"][0]["name"] == "spin"


def test_a_full_disk_keeps_what_was_written_and_lets_the_command_finish(exact_engine):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000))

    program = (
        "import time\ndef spin():\n while time.process_time() < 1.5: pass\nspin(); print('end')"
    )
    if exact_engine == "timer":
        done = launch(python(), "-Bc", program, status=2, preexec_fn=limit_file_size)
        assert (done.stdout, "Raise ulimit -f" in done.stderr) == ("", True)
        return
    done = launch(
        python(), "-Bc", program, options=["-r", "5000"], status=2, preexec_fn=limit_file_size
    )
    assert done.stdout == "end\n"
    (message,) = [line for line in done.stderr.splitlines() if "has a risk" not in line]
    assert message.startswith(f"truestack: cannot write {OUT}: File too large.")
    assert report(OUT)["period_ns"] == 200_000

    done = truestack("record", "-o", "/dev/full", "--", python(), "-c", "print('end')", status=2)
    assert done.stdout == ""
    assert "No space left on device. Free some space" in done.stderr
