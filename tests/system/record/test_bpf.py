"""What only the bpf engine does. The other recording tests run with it too."""

import os
import shutil
import signal
import subprocess
import tempfile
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
    assert set(totals()) == {"<module>", "ours"}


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
    assert stacks()
    for stack in stacks():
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
        import time
        def first_half():
            while time.monotonic_ns() % 1_000_000 < 500_000: pass
        def second_half():
            while time.monotonic_ns() % 1_000_000 >= 500_000: pass
        while time.process_time() < 2.4: first_half(); second_half()
    """)
    launch(python(), program)
    cpu = totals("--mode", "cpu")
    assert 0.5 < cpu["first_half"] / cpu["second_half"] < 2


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


def test_threads_shorter_than_a_period_are_sampled_or_counted_as_lost():
    program = script(
        BURN
        + """
        for _ in range(1500):
            thread = threading.Thread(target=burn, args=(0.0006,))
            thread.start()
            thread.join()
    """
    )
    launch(python(), program)
    seen = totals("--mode", "cpu")["burn"]
    assert seen > 300
    assert seen + report(OUT)["quality"]["lost"] > 650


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
    assert report(OUT)["threads"] == 1


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make a pid namespace")
def test_the_profiler_may_be_in_a_container_itself():
    program = script(BURN + "        burn(0.1); print(os.getpid())")
    container = ["unshare", "--pid", "--fork", "--mount-proc"]
    if subprocess.run([*container, "true"]).returncode != 0:
        pytest.skip("pid namespaces are not allowed here")
    command = [harness.TRUESTACK, "record", "--engine", "bpf", "-o", OUT, "--", python(), program]
    pid = subprocess.check_output([*container, *command], text=True)
    assert [process["pid"] for process in report(OUT)["process_list"]] == [int(pid)]
    assert totals()["burn"] > 50


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make a setuid program")
def test_python_is_followed_through_a_setuid_program():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        gate = shutil.copy("/usr/bin/env", folder)
        os.chown(gate, 1, 1)
        os.chmod(gate, 0o4755)
        code = "import time\ndef burn():\n while time.process_time() < 0.7: pass\nburn()"
        launch("sh", "-c", '"$@"; true', "sh", gate, "/usr/bin/python3", "-c", code)
    assert totals("--mode", "cpu")["burn"] > 200


def test_a_program_that_mostly_switches_is_told_of_the_cheaper_engine():
    program = script("""
        import os, socket
        near, far = socket.socketpair()
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        if os.fork() == 0:
            near.close()
            while far.recv(1): far.send(b"x")
            os._exit(0)
        for _ in range(20_000): near.send(b"x"); near.recv(1)
    """)
    messages = launch(python(), program).stderr
    assert "--engine pause slows this program less" in messages
    assert "lived too briefly" not in messages
