"""The hooks never change what a program does."""

import os
from pathlib import Path

import harness
import native_code
import pytest
from hooking import MB, allocators, bytes_in, hooked
from recording import FEW_VERSIONS, launch, python, script
from timing import WAYS

WHOSE_MALLOC = """
        import ctypes
        address = ctypes.cast(ctypes.CDLL(None).malloc, ctypes.c_void_p).value
        for line in open("/proc/self/maps"):
            start, end = (int(each, 16) for each in line.split()[0].split("-"))
            if start <= address < end: print(line.split("/")[-1].strip())
        name = ctypes.pythonapi._PyMem_GetCurrentAllocatorName
        name.restype = ctypes.c_char_p
        print(name())
"""


def test_without_the_option_no_allocator_is_touched():
    plain = launch(python(), script(WHOSE_MALLOC), options=["--engine", "timer"])
    assert plain.stdout.split() == ["libc.so.6", "b'pymalloc'"]
    assert hooked(WHOSE_MALLOC).stdout.split() == ["libtruestack_loader.so", "None"]


@pytest.mark.parametrize("way", WAYS)
def test_failures_errno_signals_and_bare_forks(way):
    source = """
        def failed(): return native.behaves_as_ever()
        print(failed(), native.allocate_in_bare_fork())
        def signalled(): native.allocate_under_signals()
        signalled()
        try: bytearray(1 << 60)
        except MemoryError: print("refused")
    """
    assert hooked(source, allocators(), way, gap=50).stdout.split() == ["0", "0", "refused"]
    held = bytes_in("held")
    assert held["failed"] // MB == 5
    assert held["signalled"] < 2000


@pytest.mark.parametrize("version", FEW_VERSIONS)
def test_threads_fork_and_python_keeps_its_count(version):
    source = """
        import gc, os, sys, threading, warnings
        warnings.simplefilter("ignore")
        def work():
            for _ in range(5):
                junk = [[str(i)] for i in range(500)]
                child = os.fork()
                if child == 0: junk = [bytes(600) for _ in junk]; os._exit(0)
                statuses.append(os.waitpid(child, 0)[1])
        statuses = []
        threads = [threading.Thread(target=work) for _ in range(4)]
        for thread in threads: thread.start()
        for thread in threads: thread.join()
        gc.collect()
        before = sys.getallocatedblocks()
        junk = [str(i) for i in range(10, 5010)]
        print(statuses == [0] * 20, round(sys.getallocatedblocks() - before, -2))
    """
    assert hooked(source, python=harness.python(version), gap=100).stdout.split() == [
        "True",
        "5000",
    ]


@pytest.mark.parametrize("version", ["3.8", "3.14t"])
def test_recordings_start_and_stop_while_threads_allocate(version):
    source = """
        import threading
        def churn():
            while not done.is_set(): [bytes(i) for i in range(0, 2000, 20)]; done.wait(0.001)
        def keep(): return [bytes(200) for _ in range(20_000)]
        done = threading.Event()
        threads = [threading.Thread(target=churn) for _ in range(3)]
        for thread in threads: thread.start()
        for _ in range(2): recording.stop(); recording.start()
        kept = keep()
        recording.stop()
        done.set()
    """
    hooked(source, way="api", python=harness.python(version), gap=2000)
    held = bytes_in("held")
    assert held["keep"] == pytest.approx(4.8 * MB, rel=0.15)
    assert held["churn"] < MB


@pytest.mark.parametrize("way", WAYS)
def test_tracemalloc_works_beside_the_hooks(way):
    source = """
        import tracemalloc
        def keep(): return [bytes(200) for _ in range(20_000)]
        tracemalloc.start()
        kept = keep()
        print(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
    """
    traced = int(hooked(source, way=way, gap=2000).stdout)
    assert traced == pytest.approx(4.83 * MB, rel=0.01)
    assert bytes_in("held")["keep"] == pytest.approx(traced, rel=0.15)


def test_hooks_that_tracemalloc_takes_out_make_no_leak():
    source = """
        def make(): return [bytes(200) for _ in range(20_000)]
        kept = make()
        tracemalloc.stop()
        del kept
    """
    done = hooked(source, "import tracemalloc; tracemalloc.start()\n", "api")
    assert "took the hooks out" in done.stderr
    assert bytes_in("held")["make"] == 0


def test_a_subinterpreter_is_seen():
    source = """
        from concurrent import interpreters
        other = interpreters.create()
        other.exec("def inner(): return [bytes(200) for _ in range(20_000)]\\ninner()")
        other.close()
    """
    hooked(source, python=harness.python("3.14"), gap=2000)
    assert bytes_in("allocated")["inner"] > 4 * MB
    assert bytes_in("held")["inner"] < 50_000


@pytest.mark.parametrize("name", ["libjemalloc.so.2", "libasan.so"])
def test_a_preloaded_allocator_is_counted_once(name):
    library = native_code.run("gcc", f"-print-file-name={name}").strip()
    if not Path(library).is_absolute():
        harness.missing(name)
    source = "import time\ndef keep(): return b'x' * 50_000_000\nkept = keep(); time.sleep(0.1)"
    preload = ["env", f"LD_PRELOAD={library}", "ASAN_OPTIONS=detect_leaks=0"]
    launch(*preload, python(), script(source), options=["--memory"], env=os.environ)
    held = bytes_in("held")
    assert held["keep"] == 50_000_033
    assert held["<module>"] < 53 * MB


def test_a_process_that_enters_a_sandbox_is_let_go():
    done = hooked("import ctypes; ctypes.CDLL(None).prctl(38, 1, 0, 0, 0); bytes(9_000_000)")
    assert "for only a part of the life of process" in done.stderr
