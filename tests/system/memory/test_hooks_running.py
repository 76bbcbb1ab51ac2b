"""--memory -p."""

import os
from pathlib import Path

import harness
import pytest
from hooking import MB, bytes_in
from recording import OUT, attach, profiler, ready, script, wait_until

# It idles until it is given a line to evaluate.
SERVER = """
        import ctypes, select, sys, threading
        kept = []
        def keep(): kept.append([[bytes(200) for _ in range(100_000)], b"x" * 30_000_000])
        def churn(): [len(bytes(250)) for _ in range(1_000_000)]
        def allocator():
            name = ctypes.pythonapi._PyMem_GetCurrentAllocatorName
            name.restype = ctypes.c_char_p
            return name()
        def doze():
            while True: select.select([], [], [], 0.01)
        def serve(pause):
            print("ready", flush=True)
            while True:
                if select.select([0], [], [], pause)[0]: print(eval(input()), flush=True)
"""


def server(version, start="serve(0.01)", **options):
    command = [harness.python(version), script(f"{SERVER}        {start}\n")]
    return ready(*command, stderr=-2, **options)


def ask(target, expression):
    print(expression, file=target.stdin, flush=True)
    return target.stdout.readline().strip()


def record_while(target, expression, *options):
    """Returns what truestack has said."""
    Path(OUT).unlink(missing_ok=True)
    with profiler("--memory", "-p", target.pid, *options) as recorder:
        wait_until(lambda: Path(OUT).exists() and Path(OUT).stat().st_size > 0)
        assert ask(target, expression) == "None"
        recorder.terminate()
        said = recorder.communicate()[1]
    assert recorder.returncode == 0, said
    return said


@pytest.mark.parametrize(
    ("version", "start"),
    [
        ("3.14", "serve(0.01)"),
        ("3.14t", "threading.Thread(target=serve, args=[0.01]).start(); doze()"),
        ("3.15", "serve(None)"),
    ],
)
def test_a_new_python_loads_the_agent_and_is_left_as_it_was(version, start):
    with server(version, start) as target:
        before = ask(target, "allocator()")
        for _ in range(2):
            assert "PEP 768" in record_while(target, "keep()", "--engine=peek", "--memory-gap=10kB")
            assert bytes_in("held")["keep"] == pytest.approx(54.1 * MB, rel=0.05)
        assert ask(target, "churn() or allocator()") == before


def test_a_killed_recorder_leaves_the_target_unharmed(tmp_path):
    with server("3.14") as target:
        options = ["--memory-gap=5kB", "--engine=peek", "-p", target.pid]
        with profiler(*options, env={**os.environ, "TMPDIR": str(tmp_path)}) as recorder:
            assert "PEP 768" in recorder.stderr.readline()
            wait_until(lambda: ask(target, "allocator()") == "None")
        assert ask(target, "churn() or allocator()") == "b'pymalloc'"


def test_a_request_that_still_stands_is_taken_back():
    with server("3.14", "serve(None)") as target:
        assert "idle throughout" in attach(target.pid, "--memory", "--engine=peek").stderr
        assert ask(target, "churn() or allocator()") == "b'pymalloc'"


def test_only_the_main_thread_is_written_to():
    with server(
        "3.14", "threading.Thread(target=serve, args=[0.01]).start(); select.select([], [], [])"
    ) as target:
        # Until it is in that select, of no descriptors, the main thread would take the request.
        wait_until(lambda: Path(f"/proc/{target.pid}/syscall").read_text().split()[1:2] == ["0x0"])
        assert "main thread was idle" in attach(target.pid, "--memory", "--engine=peek").stderr
        assert "loader" not in Path(f"/proc/{target.pid}/maps").read_text()


@pytest.mark.parametrize(("version", "options"), [("3.8", []), ("3.14", ["--mode=growth"])])
def test_bpf_gives_growth_without_touching_the_target(with_bpf, version, options):
    with server(version) as target:
        said = record_while(target, "keep() or churn()", *options)
        assert ("only the growth" in said) == (version == "3.8")
        assert "truestack" not in Path(f"/proc/{target.pid}/maps").read_text().replace(
            str(harness.CACHE), ""
        )
    growth = bytes_in("growth")
    assert growth["keep"] == pytest.approx(55 * MB, rel=0.15)
    assert growth["churn"] < 20 * MB


@pytest.mark.parametrize(
    ("version", "cause"), [("3.12", "only from 3.14"), ("3.14", "remote debugging turned off")]
)
def test_the_error_says_what_is_possible(version, cause):
    with server(version, env={**os.environ, "PYTHON_DISABLE_REMOTE_DEBUG": "1"}) as target:
        done = harness.truestack("record", "--memory", "--engine=peek", "-p", target.pid, status=2)
    for words in (cause, "Launch the program", "--engine bpf"):
        assert words in done.stderr
