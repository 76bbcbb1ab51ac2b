"""Under seccomp filters and gVisor, each command works or says why not, and does no harm."""

import json
import os
import shlex
import shutil
import subprocess

import accuracy
import harness
import pytest
from harness import with_packages
from recording import OUT, TARGETS, need_engine, python, ready, script, totals
from rights import (
    DOCKER,
    JOB,
    SERVICE,
    Diagnosis,
    Rights,
    assert_both_seen,
    engine_used,
    kernel_setting,
    service,
    user,
    warning,
)
from users import SYSTEM_PYTHON

pytestmark = pytest.mark.usefixtures("open_folder")

TRACING = ["ptrace", "process_vm_readv", "process_vm_writev"]
STRICT = DOCKER.but(actions=tuple((call, "EPERM") for call in TRACING))
KEEPER = """
    import time
    def keep(): return bytearray(1_000_000)
    print(flush=True)
    while True: kept = keep(); time.sleep(0.01)
"""
each_filter = pytest.mark.parametrize("sandbox", [DOCKER, STRICT], ids=["docker", "strict"])


def attaching(sandbox):
    return sandbox.adding("SYS_PTRACE") if kernel_setting("yama.ptrace_scope") else sandbox


@each_filter
def test_doctor_offers_the_engines_that_work(sandbox):
    diagnosis = sandbox.doctor()
    assert diagnosis.engines() == ["timer", "peek"] + ["pause"] * (sandbox is DOCKER)
    for engine in ["bpf", "timer", "peek", "pause"]:
        obstacle = diagnosis.obstacle(f"engine {engine}")
        messages = sandbox.launch("--engine", engine, status=2 if obstacle else 0)
        if obstacle:
            assert obstacle in messages
        else:
            assert_both_seen()


@each_filter
def test_a_launch_samples_time_and_memory(sandbox):
    messages = sandbox.launch("--memory", "--native")
    assert ("warning" in messages, engine_used()) == (False, "timer")
    assert_both_seen()
    assert totals("--mode", "peak")["keep"] == pytest.approx(20e6, rel=0.05)


@each_filter
def test_a_running_process_is_recorded_and_dumped(sandbox):
    with service(sandbox) as target:
        assert "warning" not in attaching(sandbox).attach(target.pid, "--tasks")
        done = attaching(sandbox).run("dump", "-p", target.pid)
    assert_both_seen()
    assert totals("--mode", "tasks")["serve"] > 0
    assert done.stdout.startswith("No deadlock found: the program is running")
    assert "in spin: while True" in done.stdout


@each_filter
def test_the_memory_of_a_running_process(sandbox):
    with ready(*sandbox.command(harness.python("3.14"), script(KEEPER))) as target:
        if sandbox is STRICT:
            refusal = attaching(sandbox).attach(target.pid, "--memory", status=2)
            assert "refuses process_vm_writev, with which it is asked. Allow that call" in refusal
        attaching(sandbox).allowing("process_vm_writev").attach(target.pid, "--memory")
        assert target.poll() is None
    assert totals("--mode", "allocated")["keep"] >= 1e6


@each_filter
def test_a_count_is_exact_but_for_addresses(sandbox):
    def count(rights):
        done = rights.run("count", "-o", OUT, "--", SYSTEM_PYTHON, "-c", "(lambda: 1)()")
        return done.stderr, totals()

    (messages, counts), (allowed, expected) = count(sandbox), count(sandbox.allowing("personality"))
    assert "allow the personality system call" in warning(messages, "warning")
    assert "warning" not in allowed
    assert counts == expected
    assert counts["<lambda>"] > 0


def test_no_stop_is_promised_where_ptrace_is_refused():
    sandbox, doubt = attaching(STRICT), "if 'truestack doctor' finds that stops work here"
    with service(STRICT) as target:
        assert doubt in sandbox.attach(target.pid, "--native")
        assert doubt in sandbox.run("dump", "-p", target.pid, "--native").stderr
        messages = sandbox.run("dump", "-p", target.pid, "--native", "--stop").stderr
        assert "a seccomp filter refuses ptrace" in warning(messages, "warning")
        refusal = sandbox.attach(target.pid, "--engine", "pause", status=2)
        assert "a seccomp filter refuses ptrace. Allow that call" in refusal
        sandbox.allowing("ptrace").attach(target.pid, "--engine", "pause")
    assert_both_seen()


def test_without_process_vm_readv_another_user_takes_two_capabilities():
    sandbox = STRICT.but(capabilities=frozenset())
    with service(user(4001)) as target:
        refusal = sandbox.attach(target.pid, status=2)
        assert "takes CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH" in refusal
        halfway = sandbox.adding("SYS_PTRACE")
        assert "takes CAP_DAC_READ_SEARCH" in halfway.attach(target.pid, status=2)
        assert "takes CAP_DAC_READ_SEARCH" in halfway.doctor().obstacle("attach to other")
        assert "warning" not in sandbox.following(refusal).attach(target.pid)
    assert_both_seen()


def test_greenlets_are_not_searched_for_blindly():
    rights = Rights(4002).adding("SYS_PTRACE")
    command = [harness.python("3.12"), TARGETS / "switching.py"]
    with ready(*command, **with_packages("greenlets/3.12-3.2.4")) as target:
        remedy = warning(rights.attach(target.pid, "--tasks"), "greenlets are missing")
        assert harness.report(OUT)["omissions"]
        assert "warning" not in rights.following(remedy).attach(target.pid, "--tasks")
    assert totals("--mode", "tasks")


def test_memory_is_not_sampled_where_mapped_pages_would_pass_for_freed_ones():
    rights = Rights(4002).adding("SYS_PTRACE")
    with ready(harness.python("3.14"), script(KEEPER)) as target:
        refusal = rights.attach(target.pid, "--memory", status=2)
        assert "/proc/PID/pagemap takes CAP_DAC_READ_SEARCH" in refusal
        rights.following(refusal).attach(target.pid, "--memory")
    assert totals("--mode", "allocated")["keep"] >= 1e6


def test_a_filter_that_kills_is_found_out_in_a_child():
    """As systemd's SystemCallFilter does by default."""
    need_engine("bpf")
    deadly = tuple((call, "KILL") for call in ["bpf", "perf_event_open", "ptrace"])
    sandbox = Rights(is_container=False, actions=deadly)
    diagnosis = sandbox.doctor()
    assert diagnosis.engines() == ["timer", "peek"]
    assert "a seccomp filter refuses bpf or perf_event_open" in diagnosis.obstacle("engine bpf")
    sandbox.launch()
    assert engine_used() == "timer"
    sandbox.allowing("bpf", "perf_event_open").launch()
    assert engine_used() == "bpf"

    sandbox = sandbox.but(actions=(*deadly, ("process_vm_readv", "KILL")))
    assert sandbox.doctor(status=2).engines() == []
    assert "kills whoever calls process_vm_readv" in sandbox.launch(status=2)


def in_gvisor(commands):
    """Runs shell commands. What they write to files is gone afterwards."""
    if not shutil.which("runsc"):
        harness.missing("runsc")
    commands = f"PATH={shlex.quote(os.getcwd())}:$PATH\n{commands}"
    runsc = ["runsc", f"--root={os.getcwd()}/runsc", "--network=none", "do", "sh", "-ec", commands]
    done = subprocess.run(runsc, input="", capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    return done


def beside_service(commands):
    """`$pid` is that of SERVICE, which another user runs."""
    done = in_gvisor(f"""
        mkfifo /dev/shm/in /dev/shm/out
        setpriv --reuid=4001 {SYSTEM_PYTHON} {script(SERVICE)} </dev/shm/in >/dev/shm/out &
        exec 3>/dev/shm/in 4</dev/shm/out
        read pid <&4
        {commands}
        exec 3>&-
        cat <&4 >&2
    """)
    assert done.stderr.endswith("calls cut short: 0\n")
    return done


def test_gvisor_a_launch_gives_true_times():
    source = """
        import ctypes, json, os, sys, time
        def spin(seconds):
            end = time.monotonic() + seconds
            while time.monotonic() < end: sum(range(9999))
        def major(): spin(2)
        def minor(): spin(1)
        def nap(): time.sleep(1.5)
        def fidget():
            # A CPU timer's signal would cut one in ten of these sleeps short.
            assert not any(spin(0.002) or ctypes.CDLL(None).usleep(1000) for _ in range(150))
        def in_child():
            if os.fork() == 0: spin(1.5); os._exit(0)
            os.wait()
        times = {}
        for step in [fidget, major, nap, minor, major, in_child]:
            start = time.monotonic()
            step()
            times[step.__name__] = times.get(step.__name__, 0) + time.monotonic() - start
        times["in_child"] *= 2
        print(json.dumps(times))
        sys.exit(7)
    """
    done = in_gvisor(f"""
        truestack record -o {OUT} -- {python()} {script(source)} || test $? = 7
        truestack report {OUT} --json | tr -d '\\n'; echo
        truestack report {OUT} --json --mode cpu | tr -d '\\n'
    """)
    times, wall, cpu = map(json.loads, done.stdout.splitlines())
    seconds, on_cpu = ({f["name"]: f["total"] / 1000 for f in r["functions"]} for r in (wall, cpu))
    assert wall["quality"]["engine"] == "peek"
    assert {name: seconds.get(name, 0) for name in times} == pytest.approx(times, abs=0.6)
    assert on_cpu["major"] == pytest.approx(seconds["major"], rel=0.05)
    assert on_cpu.get("nap", 0) < 0.2
    assert "outside gVisor" in warning(done.stderr, "what they wait for")


@pytest.mark.parametrize("command", ["record", "count"])
def test_gvisor_a_stop_is_not_taken_for_a_death(command):
    source = """
        import os, signal, subprocess, sys
        wait = f"until grep -q 'State:.T' /proc/{os.getpid()}/status; do sleep 0.1; done"
        waker = subprocess.Popen(f"{wait}; sleep 0.5; kill -CONT {os.getpid()}", shell=True)
        os.kill(os.getpid(), signal.SIGSTOP)
        waker.wait()
        print("continued")
        sys.exit(5)
    """
    done = in_gvisor(f"truestack {command} -- {python()} {script(source)} || echo status $?")
    assert done.stdout == "continued\nstatus 5\n"


def test_gvisor_the_threads_of_a_child_are_not_children():
    source = """
        import threading, time
        for _ in range(3): threading.Thread(target=time.sleep, args=[3]).start()
    """
    done = in_gvisor(f"""
        truestack record -o {OUT} -- sh -c '{python()} {script(source)}; true'
        truestack report {OUT} --json
    """)
    (run,) = [f for f in json.loads(done.stdout)["functions"] if f["name"] == "Thread.run"]
    assert run["total"] == pytest.approx(9000, rel=0.25)


def test_gvisor_no_stack_is_impossible():
    source = """
        import accuracy, sys
        for case in accuracy.CASES:
            verdict = accuracy.measure("peek", sys.executable, case, 2)
            assert verdict.samples > 0 and verdict.impossible == 0, (case, verdict)
            print(case)
    """
    done = in_gvisor(f"PYTHONPATH={harness.ROOT}/bench {python()} {script(source)}")
    assert done.stdout.split() == list(accuracy.CASES)


def test_gvisor_doctor_tells_what_is_refused_before_a_launch():
    diagnosis = Diagnosis(in_gvisor("truestack doctor").stdout)
    assert diagnosis.engines() == ["peek"]
    for works in ["launch a command", "see its waits", "attach to your own", "attach to other"]:
        assert not diagnosis.obstacle(works)
    assert "outside gVisor" in diagnosis.obstacle("see what its threads")
    options = {f"engine {name}": f"--engine {name}" for name in ["bpf", "timer", "pause"]}
    for line, option in {**options, "sample its memory": "--memory"}.items():
        done = in_gvisor(f"truestack record {option} -- echo launched || echo status $?")
        assert done.stdout == "status 2\n"
        assert diagnosis.obstacle(line).endswith("Run the program outside gVisor.")
        assert diagnosis.obstacle(line) in done.stderr


def test_gvisor_a_running_process_is_read_and_never_stopped():
    done = beside_service(f"""
        truestack record -p $pid --engine pause || echo status $?
        truestack dump -p $pid --stop --native
        truestack record -p $pid -d 3 --tasks -o {OUT}
        truestack convert {OUT} -f collapsed
        truestack convert {OUT} -f collapsed --mode tasks
    """)
    assert done.stdout.startswith("status 2\nA deadlock can't be ruled out: the program is running")
    assert "No stop was possible: here, ptrace does not" in done.stderr
    for function in ["spin", "nap", "serve"]:
        assert f";{function} (" in done.stdout.replace("\n", ";")


def test_gvisor_a_count_is_that_of_linux():
    program = script(JOB.replace("spin(); nap()", "[keep() for _ in range(3)]"))
    count = f"truestack count -o {OUT} -- {SYSTEM_PYTHON} {program} >/dev/null"
    inside = json.loads(in_gvisor(f"{count}; truestack report {OUT} --json").stdout)
    harness.truestack("count", "-o", OUT, "--", SYSTEM_PYTHON, program)
    assert inside["functions"] == harness.report(OUT)["functions"] != []


def test_gvisor_a_dump_of_greenlets_gives_the_program_no_pages():
    source = """
        import greenlet, mmap, os, subprocess
        def resident(): return int(open("/proc/self/statm").read().split()[1]) * mmap.PAGESIZE
        untouched = mmap.mmap(-1, 200 << 20, flags=mmap.MAP_PRIVATE)
        parked = greenlet.greenlet(lambda: greenlet.getcurrent().parent.switch())
        parked.switch()
        before = resident()
        subprocess.run(["truestack", "dump", "--tasks", "-p", str(os.getpid())], check=True)
        assert resident() - before < 20 << 20
    """
    path = with_packages("greenlets/3.12-3.2.4")["env"]["PYTHONPATH"]
    done = in_gvisor(f"PYTHONPATH={path} {harness.python('3.12')} {script(source)}")
    assert "outside gVisor" in warning(done.stderr, "greenlets are missing")
