"""Core files, from the kernel and from gcore."""

import gzip
import json
import os
import random
import shutil
import signal
import subprocess
from pathlib import Path

import harness
import pytest
from dumping import (
    all_wait,
    allow_core,
    dump,
    dump_all,
    dump_when,
    gcore,
    kernel_core,
    names,
    spelled,
)
from harness import VERSIONS, truestack
from recording import TARGETS, python, ready, script

IDLE = "import sys\ndef idle(answer): print(flush=True); sys.stdin.read()\nidle([42])"
# gcore writes out the 64 MB that the C library reserves for each thread.
ONE_ARENA = {**os.environ, "MALLOC_ARENA_MAX": "1"}


@pytest.fixture(autouse=True)
def _remove_cores():
    yield
    for core in Path().glob("*core*"):
        core.unlink()


def error(*arguments):
    return truestack("dump", "--core", *arguments, status=2).stderr


@pytest.mark.parametrize(
    ("version", "make"), [(v, kernel_core) for v in VERSIONS] + [("3.8", gcore), ("3.14", gcore)]
)
def test_a_core_gives_the_stacks_and_values_of_the_live_process(version, make):
    options = {"env": ONE_ARENA, "preexec_fn": allow_core() if make is kernel_core else None}
    with ready(harness.python(version), TARGETS / "standing.py", "park", **options) as target:
        live = dump_when(all_wait, "-p", target.pid, "--locals")
        process = dump("--core", make(target), "--locals")
    for name, frames in json.loads(target.greeting).items():
        assert spelled(process["named"][name]["frames"]) == frames
        assert process["named"][name] == live["named"][name]
    assert [process[key] for key in ("pid", "command", "python")] == [
        live[key] for key in ("pid", "command", "python")
    ]
    fatal = process["signal"] and (process["signal"]["name"], process["signal"]["sender"])
    assert fatal == (("SIGABRT", os.getpid()) if make is kernel_core else None)


def test_a_crash_names_its_signal_address_and_thread():
    program = script("""
        import ctypes, sys, threading
        def crash(): sys.stdin.read(); ctypes.c_char.from_address(0x1234).value
        threading.Thread(target=crash, name="crasher").start()
        print(flush=True)
    """)
    with ready(python(), program, preexec_fn=allow_core()) as target:
        core = kernel_core(target, None)
    process = dump("--core", core)
    crasher = process["named"]["crasher"]
    native = process["signal"].pop("frames")
    assert ("crash" in names(native), native[-1]["kind"]) == (True, "native")
    assert process["signal"] == {
        "number": signal.SIGSEGV,
        "name": "SIGSEGV",
        "tid": crasher["tid"],
        "sender": None,
        "address": "0x1234",
    }
    assert (names(crasher["frames"])[-1], crasher["state"]) == ("crash", "running")
    text = truestack("dump", "--core", core).stdout
    assert text.startswith("Crash: killed by SIGSEGV (Segmentation fault) in thread crasher (")
    assert f"({crasher['tid']}), at address 0x1234\n" in text


@pytest.mark.parametrize("handler", ["-B", "-Xfaulthandler"])
@pytest.mark.parametrize(("function", "name"), [("faults", "SIGSEGV"), ("aborts", "SIGABRT")])
def test_a_crash_is_traced_to_its_line_and_its_native_function(function, name, handler):
    source = """
        #include <stdlib.h>
        void faults(int *null) { *null = 1; }
        void aborts(void) { abort(); }
    """
    subprocess.run(["cc", "-shared", "-fPIC", script(source, "bad.c"), "-o", "bad.so"], check=True)
    line = f"ctypes.CDLL('./bad.so').{function}(None)"
    program = script(f"import ctypes, sys\nprint(flush=True); sys.stdin.read()\n{line}")
    with ready(python(), handler, program, preexec_fn=allow_core()) as target:
        core = kernel_core(target, None)
    verdict, _, stacks = truestack("dump", "--core", core).stdout.partition("\n\n")
    summary, _, place, native, *_ = verdict.splitlines()
    assert summary.startswith(f"Crash: killed by {name} ")
    assert place == f"    at app.py:3 in <module>: {line}"
    assert native.endswith(f" {function} (bad.so)")
    assert f"\n    {function}  " in stacks
    assert "[gap]" not in stacks


def test_a_program_that_another_killed_is_judged_as_a_hang():
    with ready(python(), script(IDLE), preexec_fn=allow_core()) as target:
        dump_when(all_wait, "-p", target.pid)
        core = kernel_core(target)
    killed, waiting = dump_all("--core", core)["verdicts"]
    assert (killed["kind"], waiting["kind"]) == ("killed", "waiting")
    assert killed["summary"].endswith(f"sent by process {os.getpid()}")

    for command in ["report"], ["view"], ["convert", "-o", "out.pprof"], ["dump"]:
        refusal = truestack(*command, core, status=2).stderr
        assert refusal.endswith(f" truestack dump --core {core}\n")


@pytest.mark.parametrize("make", [kernel_core, gcore])
def test_a_cut_off_core_says_so(make):
    with ready(
        python(), "-c", IDLE, preexec_fn=allow_core() if make is kernel_core else None
    ) as target:
        core = make(target)
    for size in (core.stat().st_size // 2, 100_000, 3000, 200, 30, 0):
        os.truncate(core, size)
        assert "cut off" in error(core)


@pytest.mark.parametrize("make", [kernel_core, gcore])
@pytest.mark.parametrize("original", ["3.12", "/usr/bin/python3"])
def test_the_binary_must_be_the_one_that_ran(make, original):
    original = Path(original if original[0] == "/" else harness.python(original)).resolve()
    if not original.exists():
        pytest.skip(f"{original} is absent")
    copy = Path("bin/app").resolve()
    copy.parent.mkdir()
    shutil.copy(original, copy)
    options = {"env": {**os.environ, "PYTHONHOME": str(original.parents[1])}}
    if make is kernel_core:
        options["preexec_fn"] = allow_core()
    with ready(copy, "-c", IDLE, **options) as target:
        core = make(target)

    def stack(*arguments):
        return names(dump("--core", core, *arguments)["threads"][0]["frames"])

    Path("saved").mkdir()
    copy.rename("saved/app")
    assert f"{copy} is missing" in error(core)
    assert "--binaries" in error(core)
    shutil.copy(harness.python("3.11"), copy)
    assert f"{copy} doesn't match the core" in error(core)
    assert "doesn't exist" in error(core, "--binaries", "nowhere")
    assert stack("--binaries", "saved") == stack("--binaries", original) == ["<module>", "idle"]
    copy.unlink()


def test_other_files_are_told_apart():
    Path("core.gz").write_bytes(gzip.compress(b"\x7fELF"))
    assert "compressed" in error("core.gz")
    assert "not a core file" in error(script("print()"))
    assert "not a core file" in error(python())
    assert "not a regular file" in error(".")
    assert "No such file" in error("nowhere")
    with ready("sh", "-c", "echo; read line") as other:
        assert "was not running Python" in error(gcore(other))


def test_a_damaged_core_never_crashes_the_reader():
    with ready(python(), "-c", IDLE, preexec_fn=allow_core()) as target:
        core = kernel_core(target)
    whole = core.read_bytes()
    dice = random.Random(1)
    for attempt in range(40):
        damaged = bytearray(whole)
        span, count = (16_000, 30) if attempt % 2 else (len(whole), 3000)
        for _ in range(count):
            damaged[dice.randrange(span)] = dice.randrange(256)
        core.write_bytes(damaged)
        command = [harness.TRUESTACK, "dump", "--core", core, "--locals"]
        done = subprocess.run(command, capture_output=True, timeout=60)
        assert done.returncode in (0, 2)
        assert b"std::" not in done.stderr
