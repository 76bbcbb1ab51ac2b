"""Which threads and processes the bpf engine follows, and from where."""

import os
import shutil
import subprocess
import tempfile

import harness
import pytest
from harness import report
from recording import BURN, OUT, launch, python, script, totals
from users import NOBODY, SYSTEM_PYTHON

pytestmark = pytest.mark.usefixtures("with_bpf")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can set this up")

WORK_AND_NAP = """
        def nap(): time.sleep(0.2)
        def work_and_nap():
            burn(0.2)
            thread = threading.Thread(target=nap); thread.start(); thread.join()
"""


def assert_work_and_nap():
    assert 160 <= totals("--mode", "cpu")["burn"] <= 240
    assert 190 <= totals()["nap"] <= 260


def record_under(wrapper, *command, truestack=harness.TRUESTACK):
    if subprocess.run([*wrapper, "true"]).returncode != 0:
        pytest.skip(f"{wrapper[0]} is not allowed here")
    record = [truestack, "record", "--engine", "bpf", "-o", OUT, "--"]
    return subprocess.check_output([*wrapper, *record, *command], text=True)


def test_threads_shorter_than_a_period_have_their_time():
    program = script(
        BURN
        + """
        for _ in range(1000):
            thread = threading.Thread(target=burn, args=(0.0004,))
            thread.start()
            thread.join()
    """
    )
    launch(python(), program)
    assert 320 <= totals("--mode", "cpu")["burn"] <= 480


def test_processes_shorter_than_a_period_have_their_time():
    program = script(
        BURN
        + """
        burn(0)
        for _ in range(300):
            if os.fork() == 0:
                burn(0.0007)
                os._exit(0)
            os.wait()
    """
    )
    launch(python(), program)
    assert 165 <= totals("--mode", "cpu")["burn"] <= 290


def test_threads_that_block_as_they_start_are_all_there():
    program = script("""
        import threading, time
        def nap(): time.sleep(0.3)
        threads = [threading.Thread(target=nap) for _ in range(150)]
        for thread in threads: thread.start()
        for thread in threads: thread.join()
    """)
    launch(python(), program)
    nappers = report(OUT, "--focus", "nap")["thread_list"]
    assert len(nappers) == 150
    assert min(thread["total"] for thread in nappers) >= 295


def test_an_exec_by_another_thread_than_the_main_one_is_followed():
    second = script(BURN + WORK_AND_NAP + "        work_and_nap()", "second.py")
    program = script("""
        import os, sys, threading, time
        threading.Thread(target=os.execv, args=(sys.executable, ["python", sys.argv[1]])).start()
        time.sleep(60)
    """)
    launch(python(), program, second)
    assert_work_and_nap()


def test_a_target_may_overwrite_the_random_bytes_of_its_exec():
    program = script(
        BURN
        + WORK_AND_NAP
        + """
        import ctypes
        getauxval = ctypes.CDLL(None).getauxval
        getauxval.restype = ctypes.c_void_p
        def scribble(): ctypes.memmove(getauxval(25), os.urandom(16), 16)
        for _ in range(10): scribble(); time.sleep(0.005)
        if os.fork() == 0:
            scribble(); work_and_nap(); os._exit(0)
        os.wait()
    """
    )
    launch(python(), program)
    assert_work_and_nap()
    assert len(report(OUT)["process_list"]) == 2


def test_the_target_may_run_on_a_cpu_that_the_profiler_may_not():
    first, *_, last = sorted(os.sched_getaffinity(0)) * 2
    program = script(BURN + WORK_AND_NAP + "        work_and_nap()")
    record_under(["taskset", "-c", str(first)], "taskset", "-c", str(last), python(), program)
    assert_work_and_nap()


@needs_root
@pytest.mark.parametrize("inner", [[], ["unshare", "--pid", "--fork"]])
def test_the_profiler_may_be_in_a_container_itself(inner):
    program = script(
        BURN + WORK_AND_NAP + "        work_and_nap(); print(os.readlink('/proc/self'))"
    )
    pid = record_under(["unshare", "--pid", "--fork", "--mount-proc"], *inner, python(), program)
    assert [each["pid"] for each in report(OUT, "--focus", "burn")["process_list"]] == [int(pid)]
    assert_work_and_nap()


@needs_root
@pytest.mark.parametrize(("ours", "theirs"), [(5000, 0), (-2, 0), (0, 5000)])
def test_neither_side_needs_the_kernels_clock(ours, theirs):
    def shifted(seconds):
        return ["unshare", "--time", "--fork", f"--monotonic={seconds}"]

    program = script(BURN + WORK_AND_NAP + "        work_and_nap()")
    record_under(shifted(ours), *shifted(theirs), python(), program)
    assert_work_and_nap()


def test_two_capabilities_are_enough(open_folder):
    capabilities = [f"--{kind}-caps=+bpf,+perfmon" for kind in ("inh", "ambient")]
    user = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", *capabilities]
    program = script(BURN + WORK_AND_NAP + "        work_and_nap()")
    record_under(user, SYSTEM_PYTHON, program, truestack=open_folder)
    assert_work_and_nap()


@needs_root
def test_python_is_followed_through_a_setuid_program():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        gate = shutil.copy("/usr/bin/env", folder)
        os.chown(gate, 1, 1)
        os.chmod(gate, 0o4755)
        program = script(BURN + WORK_AND_NAP + "        work_and_nap()", f"{folder}/app.py")
        launch("sh", "-c", '"$@"; true', "sh", gate, SYSTEM_PYTHON, program)
    assert_work_and_nap()
