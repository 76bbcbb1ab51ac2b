"""Builds native code for targets, and reads the merged stacks of a recording."""

import functools
import hashlib
import platform
import re
import shutil
import subprocess
import textwrap
import time
from collections import Counter
from pathlib import Path

import harness
import pytest
from recording import TARGETS, attach, ready, script, stacks

GAP = "[gap]"
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="has x86-64 machine code")


def python():
    """The system's is stripped, so that naming its frames takes no time."""
    path = "/usr/bin/python3"
    if not Path(path).exists() or not Path(headers(path)[2:], "Python.h").exists():
        harness.missing("python3-dev")
    return path


def run(*command):
    if not shutil.which(command[0]):
        harness.missing(command[0])
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def build(source, output, *command):
    """Puts the library in the current folder. Each is compiled once, and kept."""
    source = TARGETS / "native" / source
    key = hashlib.sha256(source.read_bytes() + repr(command).encode()).hexdigest()
    kept = harness.CACHE / "native-targets" / key[:24]
    if not kept.exists():
        run(*command, source, "-o", output)
        kept.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(output, kept.with_suffix(".new"))
        kept.with_suffix(".new").rename(kept)
    return Path(shutil.copy(kept, output)).resolve()


def build_c(source, output, *flags, compiler="gcc"):
    common = ["-O2", "-g", "-fomit-frame-pointer", "-shared", "-fPIC"]
    return build(source, output, compiler, *common, *flags)


@functools.lru_cache(None)
def headers(interpreter):
    return "-I" + run(interpreter, "-c", "import sysconfig as s; print(s.get_path('include'))")[:-1]


def build_work(interpreter, *flags):
    return build_c("work.c", "work.so", headers(interpreter), *flags)


def build_plain(output="libplain.so", *flags, hidden="hidden"):
    return build_c("plain.c", output, f"-DHIDDEN={hidden}", "-fno-toplevel-reorder", *flags)


def wheels():
    """An interpreter that has numpy, numba and orjson."""
    path = harness.CACHE / "tools/native/bin/python3"
    if not path.exists():
        harness.missing("numpy, numba and orjson (tests/tools.sh)")
    return str(path)


def looping(setup, statement, interpreter=None, options=(), **more):
    """A target whose `main` repeats the statement, and which says so once it is about to."""
    source = textwrap.dedent(setup) + textwrap.dedent(f"""
        def main():
            print(flush=True)
            while True:
                {statement}
        main()
    """)
    return ready(interpreter or python(), *options, script(source), **more)


def name_of(frame):
    return frame.rpartition(" (")[0] or frame


def only(stack, *files):
    """The names of the frames in these files, and of markers and JIT code."""
    pattern = "|".join(map(re.escape, ("app.py", *files)))
    return tuple(
        name_of(frame)
        for frame in stack
        if " (" not in frame or re.search(rf"[(/]({pattern})(:\d+)?\)$", frame)
    )


def gather(process, has_enough, *options, mode="cpu", seconds=0.06):
    """Records for ever longer, because a busy machine may not run the target for a while."""
    found = Counter()
    deadline = time.monotonic() + 120
    while not has_enough(found):
        assert time.monotonic() < deadline, found.most_common(5)
        attach(process.pid, "--native", *options, duration=seconds)
        seconds = min(4 * seconds, 2)
        found += stacks("--mode", mode)
    return found


def chains(process, *files, ending, options=(), mode="cpu", count=10):
    """The stacks that end in the given function, reduced by `only`."""

    def reduced(found):
        kept = Counter()
        for stack, samples in found.items():
            if only(stack, *files)[-1:] == (ending,):
                kept[only(stack, *files)] += samples
        return kept

    def has_enough(found):
        return sum(reduced(found).values()) >= count

    return set(reduced(gather(process, has_enough, *options, mode=mode)))
