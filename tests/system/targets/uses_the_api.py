"""Uses each part of the installed package. It is typed, so that mypy can check the package too."""

import os
import sys
import time

import truestack
from truestack import perfmap, vmprof


def spin() -> None:
    end = time.thread_time() + 0.1
    while time.thread_time() < end:
        pass


with truestack.record("block.truestack") as recording:
    spin()
total: float = recording.profile.function("spin").total
profiler = vmprof.Profiler()
with profiler.measure():
    spin()
assert profiler.get_stats().get_tree()["spin"].count > 0
if sys.hexversion >= 0x030A0000:
    with truestack.count() as counts:
        spin()
    assert counts.profile.function("spin").calls == 1
perfmap.init()
os.unlink(perfmap.path())
