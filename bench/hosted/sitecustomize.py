"""Lets a benchmark's target be sampled by the timer engine, which can't attach to it.

At SIGUSR2 it starts to record itself, and at the next it stops. It answers through a file.
"""

from __future__ import annotations

import json
import os
import signal
import time
from pathlib import Path
from typing import Any

recordings: list[Any] = []


def obey(_number: int, _frame: object) -> None:
    import truestack

    orders = Path(f"/tmp/truestack-bench-{os.getpid()}")
    if recordings:
        recordings.pop().stop()
    else:
        options = json.loads(orders.read_text())
        own_cpus = os.sched_getaffinity(0)
        os.sched_setaffinity(0, {options.pop("cpu")})  # for the recorder to inherit
        recordings.append(truestack.record(**options, engine="timer", format="collapsed").start())
        os.sched_setaffinity(0, own_cpus)
    orders.write_text(f"{time.monotonic()}\n")


signal.signal(signal.SIGUSR2, obey)
