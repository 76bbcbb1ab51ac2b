"""Dumps targets, live or by way of a core file."""

import json
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import harness
import pytest
from harness import truestack
from recording import wait_until


def dump_all(*arguments):
    return json.loads(truestack("dump", "--json", *arguments).stdout)


def dump(*arguments):
    """The first process, with its threads also `named`."""
    process = dump_all(*arguments)["processes"][0]
    process["named"] = {thread["name"]: thread for thread in process["threads"]}
    return process


def dump_when(condition, *arguments):
    """The first dump of which `condition` holds."""
    dumps = []
    wait_until(lambda: dumps.append(dump(*arguments)) or condition(dumps[-1]))
    return dumps[-1]


def all_wait(process):
    return all(
        t["wait"] and t["wait"]["kind"] not in ("gil", "native_lock") for t in process["threads"]
    )


def spelled(frames):
    return [f"{frame['name']} ({frame['file']}:{frame['line']})" for frame in frames]


def names(frames):
    return [frame["name"] for frame in frames]


def cycles(process):
    """Whether each is certain, by the names of its threads."""
    name = {thread["tid"]: thread["name"] for thread in process["threads"]}
    return {
        " ".join(sorted(map(name.get, d["threads"]))): d["certain"] for d in process["deadlocks"]
    }


def allow_core():
    """For preexec_fn. Skips the test where the kernel would not write a core into this folder."""
    pattern = Path("/proc/sys/kernel/core_pattern").read_text().strip()
    most = resource.getrlimit(resource.RLIMIT_CORE)[1]
    if not pattern or pattern[0] in "|@" or "/" in pattern or most != resource.RLIM_INFINITY:
        pytest.skip(
            f"this machine keeps no whole core in the current folder (core_pattern {pattern})"
        )
    return lambda: resource.setrlimit(resource.RLIMIT_CORE, (most, most))


def kernel_core(target, number=signal.SIGABRT):
    """Ends the target with this signal or, given None, lets it go on to its own crash."""
    before = set(Path().iterdir())
    target.send_signal(number) if number else target.stdin.close()
    target.wait(60)
    made = set(Path().iterdir()) - before
    if not made:
        pytest.skip("the kernel wrote no core")
    return made.pop().rename("kernel.core")


def gcore(target):
    if not shutil.which("gcore"):
        harness.missing("gcore (gdb)")
    subprocess.run(["gcore", "-o", "gcore", str(target.pid)], check=True, capture_output=True)
    return Path(f"gcore.{target.pid}")
