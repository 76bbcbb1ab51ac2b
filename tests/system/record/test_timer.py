"""The timer engine sees what runs, wherever it runs, and says where it could not."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import harness
import native_code
import pytest
from harness import VERSIONS, report
from recording import (
    FEW_VERSIONS,
    OUT,
    TARGETS,
    launch,
    profiler,
    python,
    script,
    stacks,
    totals,
    wait_until,
)
from timing import FALLBACK, WAYS, cpu_ms, neighbours, program, timed
from users import AS_NOBODY, SYSTEM_PYTHON

each_way = pytest.mark.parametrize("way", WAYS)
TIMER = ["--engine", "timer"]


def thread_names():
    return {thread["name"] for thread in report(OUT)["thread_list"]}


@pytest.mark.parametrize("version", VERSIONS)
def test_running_stacks_equal_the_interpreters_own(version):
    with profiler(
        *TIMER, "--", harness.python(version), TARGETS / "standing.py", "spin"
    ) as recorder:
        truth = json.loads(recorder.stdout.readline())
        wait_until(lambda: os.path.exists(OUT) and set(truth) <= thread_names())
        time.sleep(0.2)
        assert FALLBACK not in recorder.communicate()[1]
    recorded = stacks("--prefix", "thread", "--mode", "cpu")
    seen = set()
    for stack in recorded:
        if stack[-1].startswith("spin "):
            (name,) = [name for name in truth if name in stack[0]]
            assert list(stack[1:-1]) == truth[name][:-1]
            seen.add(name)
    assert len(seen) > len(truth) / 2


@each_way
def test_an_observation_weighs_the_time_that_it_stands_for(way):
    timed(way, "def first(): burn(0.1)\ndef second(): burn(0.3)\nfirst(); second()")
    assert (cpu_ms("first"), cpu_ms("second")) == (
        pytest.approx(100, abs=20),
        pytest.approx(300, abs=30),
    )
    found = report(OUT, "--mode", "cpu", "--focus", "second")
    tick_ms = 1000 * time.clock_getres(6)  # CLOCK_MONOTONIC_COARSE
    assert found["samples"] == pytest.approx(300 / tick_ms, rel=0.2)


@pytest.mark.parametrize("rate", ["1000", "100"])
def test_threads_that_live_for_less_than_a_tick_get_their_time(rate):
    source = """
        def brief(): burn(0.001)
        for _ in range(800):
            thread = threading.Thread(target=brief)
            thread.start()
            thread.join()
        print(len(open("/proc/self/timers").read().split("ID:")) - 1)
    """
    error = 800 * (0.45 if rate == "100" else 0.25)

    def is_seen():
        done = launch(python(), program(source), options=[*TIMER, "-r", rate])
        assert int(done.stdout) <= 3
        assert 800 - error - cpu_ms("[missed]") <= cpu_ms("brief") <= 800 + error
        return cpu_ms("brief") >= 800 - error

    # On a busy machine, a thread may get its CPU at a tick and be gone before the next.
    assert any(is_seen() for _ in range(8))


@each_way
def test_a_thread_that_c_starts_with_all_signals_blocked(way):
    source = """
        def called_back(): burn(0.2)
        native.call_in_thread(ctypes.CFUNCTYPE(None)(called_back))
    """
    assert FALLBACK not in timed(way, source, neighbours()).stderr
    assert cpu_ms("called_back") == pytest.approx(200, abs=30)


def test_the_api_times_the_threads_that_were_there_before():
    setup = """if True:
        import threading
        go = threading.Event()
        def early(): go.wait(); burn(0.2)
        thread = threading.Thread(target=early); thread.start()\n"""
    assert timed("api", "go.set(); thread.join()", setup).stderr == ""
    assert cpu_ms("early") == pytest.approx(200, abs=30)


def test_the_api_leaves_no_timer_or_mapping_behind():
    source = """
        def footprint():
            return open("/proc/self/timers").read(), open("/proc/self/maps").read().count("memfd")
        truestack._recording._running.stop()
        before = footprint()
        for _ in range(3):
            with truestack.record(engine="timer") as recording:
                burn(0.05)
            assert recording.profile.function("burn").total > 0
        assert footprint() == before and before[0] == ""
    """
    timed("api", source)


@each_way
@pytest.mark.parametrize("version", FEW_VERSIONS)
def test_it_follows_fork_exec_and_wrappers(way, version):
    child = script(
        "import sys, time\nexec(f'def {sys.argv[1]}():\\n end = time.thread_time() + 0.1\\n"
        " while time.thread_time() < end: pass\\n{sys.argv[1]}()')",
        "child.py",
    )
    source = f"""
        import subprocess
        child = [sys.executable, {child!r}]
        def forked(): burn(0.1)
        if os.fork() == 0:
            forked()
            os.execv(child[0], [*child, "replaced"])
        os.wait()
        subprocess.run(["env", "-i", *child, "bare"], env={{}})
        os.system(" ".join([*child, "shell"]))
    """
    assert FALLBACK not in timed(way, source, python=harness.python(version)).stderr
    for name in ("forked", "replaced", "bare", "shell"):
        assert cpu_ms(name) == pytest.approx(100, abs=25), name


@pytest.mark.parametrize("version", FEW_VERSIONS)
def test_native_frames_come_with_the_signal(version):
    interpreter = harness.python(version)
    native_code.build_work(interpreter)
    source = """
        import work
        def burn(rounds):
            for _ in range(rounds): pass
        def inner(): burn(5_000_000)
        work.call(inner)
        native.spin_in_thread()
    """
    launch(interpreter, program(source, neighbours()), options=[*TIMER, "--native"])
    found = stacks("--mode", "cpu")
    chains = {native_code.only(stack, "work.so", "neighbours.so") for stack in found}
    (chain,) = {chain for chain in chains if "burn" in chain}
    assert (chain[0], chain[-2:]) == ("<module>", ("inner", "burn"))
    assert len(chain) > 3
    assert native_code.GAP not in chain
    assert ("spin_natively",) in chains
    assert not any(
        "libtruestack" in frame for stack in found for frame in stack if "spin_nat" in str(stack)
    )


def test_opcodes_are_those_that_ran():
    launch(
        python(), program("def add():\n sum(range(10**7))\nadd()"), options=[*TIMER, "--opcodes"]
    )
    (line,) = [
        each
        for each in report(OUT, "--lines")["lines"]
        if each["function"] == "add" and each["self"]
    ]
    most = max(line["instructions"], key=lambda each: each["self"])
    assert (most["column"], most["end_column"]) == (1, 18)


def test_a_long_system_call_is_counted_once():
    source = """
        def long_call(): os.getrandom(1 << 27)
        start = time.thread_time()
        long_call()
        print(1000 * (time.thread_time() - start))
    """
    done = timed("launched", source)
    assert FALLBACK not in done.stderr
    spent = float(done.stdout)
    assert cpu_ms("long_call") > spent / 2
    assert cpu_ms("long_call") + cpu_ms("[missed]") == pytest.approx(spent, rel=0.2)


def test_a_killed_process_loses_nothing():
    timed("launched", "def doomed(): burn(0.3); os.kill(os.getpid(), 9)\ndoomed()", status=137)
    assert cpu_ms("doomed") == pytest.approx(300, abs=45)


def test_waits_are_read_from_outside():
    done = timed(
        "launched",
        """
        def nap(): time.sleep(0.3)
        start = time.monotonic()
        nap()
        print(1000 * (time.monotonic() - start))
    """,
    )
    assert totals()["nap"] == pytest.approx(float(done.stdout), abs=40)


def test_a_process_without_the_agent_is_read_by_peek():
    source = "def unaided(): burn(0.3)\nunaided()"
    done = launch("sh", "-c", f"ulimit -f 1; {python()} {program(source)}", options=TIMER)
    assert FALLBACK in done.stderr
    assert "app.py" in done.stderr.partition(FALLBACK)[2].splitlines()[0]
    assert totals()["unaided"] > 100


def test_it_needs_no_ptrace_and_no_perf_events():
    refused = 0x50000 | 1  # SECCOMP_RET_ERRNO with EPERM
    sandbox = neighbours() + f"native.forbid_profiling({refused}, 0)\n"
    sandbox += "import os, sys; os.execv(sys.argv[1], sys.argv[1:])"
    command = [python(), "-c", sandbox, harness.TRUESTACK, "record", "-o", OUT, "--"]
    source = "import zlib\ndef packs(): zlib.compress(os.urandom(1 << 22))\nburn(0.2); packs()"
    done = subprocess.run([*command, python(), program(source)], capture_output=True, text=True)
    assert (done.returncode, report(OUT)["quality"]["engine"]) == (0, "timer")
    assert FALLBACK not in done.stderr
    assert cpu_ms("burn") == pytest.approx(200, abs=30)
    assert cpu_ms("packs") > 0


def test_where_reading_is_refused_only_waits_are_missing(open_folder):
    source = """
        import ctypes
        ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)  # PR_SET_DUMPABLE
        def forked(): burn(0.2)
        if os.fork() == 0:
            forked()
            os._exit(0)
        os.wait()
        burn(0.2)
    """
    command = [open_folder, "record", "-o", OUT, "--", SYSTEM_PYTHON, program(source)]
    done = subprocess.run(command, capture_output=True, text=True, **AS_NOBODY)
    assert done.returncode == 0
    assert "waits are missing" in done.stderr
    assert "waits are missing" in " ".join(report(OUT)["omissions"])
    assert (cpu_ms("burn"), cpu_ms("forked")) == (
        pytest.approx(400, abs=50),
        pytest.approx(200, abs=30),
    )


def test_a_worker_that_drops_its_rights_is_timed(open_folder):
    source = """
        os.setuid(65534)
        def worker(): burn(0.1)
        if os.fork() == 0:
            worker()
            later = "def later(): sum(range(10**7))\\nlater()"
            os.execv(sys.executable, [sys.executable, "-c", later])
        os.wait()
    """
    assert FALLBACK not in timed("launched", source, python=SYSTEM_PYTHON).stderr
    assert cpu_ms("worker") == pytest.approx(100, abs=20)
    assert cpu_ms("later") > 0


def test_a_target_with_a_clock_of_its_own():
    shifted = ["unshare", "--time", "--fork", "--monotonic", "100000"]
    if not shutil.which("unshare") or subprocess.run([*shifted, "true"]).returncode != 0:
        pytest.skip("no time namespace can be made here")
    launch(*shifted, python(), program("burn(0.2)"), options=TIMER)
    assert cpu_ms("burn") == pytest.approx(200, abs=30)


def test_it_cannot_attach():
    done = harness.truestack("record", *TIMER, "-p", os.getpid(), status=2)
    assert "can't enter a running process" in done.stderr


@each_way
def test_its_folder_is_removed(way):
    Path("temporary").mkdir()
    environment = {**os.environ, "TMPDIR": os.path.abspath("temporary")}
    timed(way, "os.system('true')", env=environment)
    assert os.listdir("temporary") == []
