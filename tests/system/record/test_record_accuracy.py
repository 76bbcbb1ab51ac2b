"""Stacks that change all the time, judged by the benchmark's own rules."""

import math
import os
import time
from pathlib import Path

import accuracy
import harness
import pytest
from recording import attach, profiler, ready, totals, wait_until
from samplers import HERE
from stacks import Stack


def verdicts(engine, version):
    python = harness.python(version)
    seconds = 0.7 if engine == "peek" else 0.3  # its CPU budget leaves it half the observations
    return {case: accuracy.measure(engine, python, case, seconds) for case in accuracy.CASES}


def mean(results, figure):
    return sum(abs(getattr(verdict, figure)) for verdict in results.values()) / len(results)


def periods_in_a_sample(engine):
    return max(1, 1000 * time.clock_getres(6)) if engine == "timer" else 1  # the kernel's tick


def bias_beyond_chance(verdict, engine):
    """In points. Chance is four standard errors of a share near a half, and the lost samples.

    Those are lost in runs, while the profiler has no CPU, so they need not be spread evenly.
    """
    observations = verdict.samples / periods_in_a_sample(engine)
    return abs(verdict.bias) - 4 * 50 / math.sqrt(observations) - verdict.lost / 2


@pytest.mark.parametrize("version", harness.VERSIONS)
def test_an_exact_engine_shows_no_impossible_stack(version, exact_engine):
    results = verdicts(exact_engine, version)
    assert all(verdict.samples > 0 and verdict.impossible == 0 for verdict in results.values()), (
        results
    )
    assert mean(results, "unsure") <= 1, results
    assert max(bias_beyond_chance(each, exact_engine) for each in results.values()) <= 0, results
    assert mean(results, "bias") <= 5 * math.sqrt(periods_in_a_sample(exact_engine)), results


@pytest.mark.parametrize("version", harness.VERSIONS)
def test_peek_marks_what_it_cannot_confirm(version):
    results = verdicts("peek", version)
    assert all(verdict.samples > 0 and verdict.impossible == 0 for verdict in results.values()), (
        results
    )
    # No bound for each case: on a busy machine, peek undercounts deep recursion.
    assert mean(results, "bias") <= 5, results
    if version not in ("3.8", "3.9", "3.10"):
        # Marking all of a case unsure would give about 50.
        in_chunks = {
            case: results[case] for case in ("calls", "callbacks", "recursion", "exceptions")
        }
        assert mean(in_chunks, "unsure") <= 5, results


def busy_beyond_peeking():
    """Before 3.11, next to none of these calls can be confirmed while they are made."""
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("this takes two CPUs")
    return ready(harness.python("3.8"), HERE / "cases.py", "calls")


def test_peek_reads_a_thread_that_defeats_it_from_that_threads_cpu():
    def is_sure():
        attach(target.pid, "--engine", "peek", duration="400ms")
        found = totals()
        return found["[unsure]"] < 0.1 * found["calls"] < found["sum_up"]

    with busy_beyond_peeking() as target:
        wait_until(is_sure)


def test_peek_keeps_to_the_cpus_that_it_is_given():
    first = min(os.sched_getaffinity(0))
    with busy_beyond_peeking() as target:
        options = ["-p", target.pid, "--engine", "peek", "-d", "400ms"]
        with profiler(*options, preexec_fn=lambda: os.sched_setaffinity(0, {first})) as recorder:
            used = set()
            while recorder.poll() is None:
                stat = Path(f"/proc/{recorder.pid}/stat").read_text()
                used.add(int(stat.rpartition(")")[2].split()[36]))
                time.sleep(0.002)
    assert used == {first}
    assert totals()["calls"] > 0


def test_the_judge_rejects_a_call_that_was_never_made():
    root = [("cases.py", name, 1) for name in accuracy.ROOT]
    known = {("cases.py", "alternate", 1, "cases.py", "busy"), ("cases.py", "busy", 2)}

    def judge(*frames):
        return accuracy.is_possible(Stack(list(frames), False, 1), known)

    assert judge(*root, ("cases.py", "busy", 2))
    assert not judge(*root, ("cases.py", "busy", 3))
    assert not judge(*root, ("cases.py", "plain", 2))
    assert not judge(("cases.py", "busy", 2))
