"""accuracy_cases.py VERSION...: the benchmark's cases with each engine, at an emulator's pace."""

import math
import sys

import accuracy
from samplers import interpreter

accuracy.RATE = 200
SECONDS = 2

failures = []
for version in sys.argv[1:]:
    for engine in ("bpf", "timer", "pause", "peek"):
        for case in accuracy.CASES:
            verdict = accuracy.measure(engine, interpreter(version), case, SECONDS)
            print(version, engine, case, verdict, flush=True)
            # As in test_record_accuracy.py: four standard errors, and the lost samples.
            chance = 4 * 50 / math.sqrt(max(verdict.samples, 1)) + verdict.lost / 2
            is_exact = verdict.unsure <= 5 and abs(verdict.bias) <= chance
            if verdict.samples < 50 or verdict.impossible or not (is_exact or engine == "peek"):
                failures.append((version, engine, case, verdict))
assert not failures, failures
