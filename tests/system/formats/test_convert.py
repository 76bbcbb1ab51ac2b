"""The `convert` command: merging, modes, estimates, warnings and its output file."""

import contextlib
import json
import os
import pty
import subprocess
from pathlib import Path

import harness
import pytest
from format_tools import ROWS, SELF, TOTAL, WRITTEN, by_name, convert, rows, write
from harness import report, truestack

AUSTIN = """\
# austin: 3.7.0
# interval: 1000
# mode: full

P5;T0:5;C:\\src\\app.py:main:3;C:\\src\\app.py:work:9 3000,0,0
P5;T0:6;C:\\src\\app.py:main:3;:GC: 1000,1,-64
# duration: 4000
"""


@pytest.fixture
def known():
    return write("known.txt", ROWS)


def sampled_every(milliseconds, samples):
    profile = {"type": "sampled", "name": "Thread 1", "unit": "milliseconds"}
    profile.update(samples=[[0]] * samples, weights=[milliseconds] * samples)
    frames = [{"name": f"every_{milliseconds}"}]
    document = {"profiles": [profile], "shared": {"frames": frames}}
    return write(f"every-{milliseconds}.json", json.dumps(document))


def merged(*paths):
    truestack("convert", *paths, "-o", "merged.truestack")
    return report("merged.truestack")


def test_one_rate_merges_as_samples():
    both = merged(sampled_every(2, 10), sampled_every(2, 10))
    assert (both["unit"], both["total"], both["period_ns"]) == ("samples", 20, 2_000_000)
    assert both["threads"] == 2


def test_different_rates_merge_as_time():
    every = merged(sampled_every(1, 10), sampled_every(10, 3), write("austin", AUSTIN))
    assert (every["unit"], every["samples"], every["period_ns"]) == ("microseconds", 15, None)
    assert by_name(every) == {"every_1": 10_000, "every_10": 30_000, "work": 3000, "[gc]": 1000}


def test_units_that_cannot_be_added_are_refused(known):
    counted = write("counted", "events: Ir\nfn=main\n1 5\n")
    for other in (counted, write("austin", AUSTIN)):
        message = truestack("convert", known, other, "-o", "out.pprof", status=2).stderr
        assert known in message
        assert other in message


def test_samples_merge_into_a_call_graph(known):
    both = merged(known, convert(known, "callgrind"))
    assert by_name(both, "total") == {name: 2 * total for name, total in TOTAL.items()}


def test_a_converted_file_says_its_mode():
    cpu = report(convert(write("austin", AUSTIN), "truestack", "--mode", "cpu"))
    assert (cpu["mode"], by_name(cpu)) == ("cpu", {"work": 3000})
    assert cpu["functions"][0]["file"] == "C:\\src\\app.py"


def test_a_mode_that_the_input_cannot_tell_is_refused(known):
    for source in (known, convert(known, "pstats")):
        done = truestack("convert", source, "--mode", "gil", "-f", "collapsed", status=2)
        assert "--mode gil" in done.stderr
        assert done.stdout == ""


def test_stacks_from_a_call_graph_are_labelled_an_estimate(known):
    done = truestack("convert", convert(known, "callgrind"), "-o", "stacks.folded")
    assert "estimate" in done.stderr
    assert {stack[0] for stack in rows("stacks.folded")} == {"[estimated]"}
    assert by_name(report("stacks.folded")) == SELF


def test_losses_are_named_and_only_real_ones(known):
    assert "threads" in truestack("convert", known, "-f", "collapsed").stderr
    assert "whole stacks" in truestack("convert", known, "-o", "out.callgrind").stderr
    for name in ("out.truestack", "out.pprof"):
        assert truestack("convert", known, "-o", name).stderr == ""
    plain = write("plain", "a (a.py:1);b (a.py:2) 3\n")
    assert truestack("convert", plain, "-f", "collapsed").stderr == ""


def test_a_prefix_gives_back_py_spys_rows():
    text = 'process 7:"python -m app";thread (9): Main;f (a.py:1) 2\n'
    arguments = ["convert", write("rows", text), "-f", "collapsed"]
    assert truestack(*arguments).stdout == "f (a.py:1) 2\n"
    assert truestack(*arguments, "--prefix", "process,thread").stdout == text
    assert "process,thread" in truestack(*arguments, "--prefix", "pid", status=2).stderr


@pytest.mark.parametrize("format_name", WRITTEN)
def test_a_failure_leaves_the_old_output(known, format_name):
    write("out", "precious")
    bad = write("bad", "a;b 1\n" * 1000 + "a;b 1,5\n")
    for inputs in ([bad], [known, "absent"]):
        truestack("convert", *inputs, "-f", format_name, "-o", "out", status=2)
    assert Path("out").read_text() == "precious"
    assert sorted(os.listdir()) == ["bad", "known.txt", "out"]


def test_a_file_can_be_converted_onto_itself(known):
    truestack("convert", known, "-f", "tachyon", "-o", known)
    assert (report(known)["format"], by_name(report(known))) == ("tachyon", SELF)


def test_the_format_must_be_known(known):
    assert "-f" in truestack("convert", known, "-o", "out.json", status=2).stderr
    assert "speedscope" in truestack("convert", known, "-f", "mojo", status=2).stderr


@pytest.fixture
def terminal():
    ours, theirs = pty.openpty()
    yield ours, theirs
    os.close(ours)
    os.close(theirs)


def test_binary_formats_refuse_a_terminal(known, terminal):
    command = [harness.TRUESTACK, "convert", known, "-f", "pprof"]
    done = subprocess.run(command, stdout=terminal[1], stderr=subprocess.PIPE, timeout=30)
    assert done.returncode == 2
    assert b"-o" in done.stderr


def test_a_long_job_shows_progress_on_a_terminal(terminal):
    command = [harness.TRUESTACK, "convert", "-", "-o", "out.folded"]
    environment = {**os.environ, "TERM": "xterm"}
    os.set_blocking(terminal[0], False)
    shown = b""
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stderr=terminal[1], env=environment
    ) as job:
        # The job lasts for as long as we feed it.
        for _ in range(100_000):
            job.stdin.write(b"a;b 1\n" * 10_000)
            with contextlib.suppress(BlockingIOError):
                shown += os.read(terminal[0], 1000)
            if b"B" in shown:
                break
    assert job.returncode == 0
    assert b"Reading: " in shown
    os.set_blocking(terminal[0], True)
    while not shown.endswith(b"\r\x1b[K"):
        shown += os.read(terminal[0], 1000)


def test_ten_million_samples_convert_in_little_memory():
    many = convert(write("many", "a;b 4000000\na;c 6000000\n"), "tachyon")
    for name in ("out.truestack", "out.speedscope", "again.bin"):
        arguments = [harness.TRUESTACK, "convert", many, "-o", name]
        _, status, usage = os.wait4(os.posix_spawn(harness.TRUESTACK, arguments, os.environ), 0)
        assert status == 0
        assert usage.ru_maxrss * 1024 < 300_000_000
    assert rows("again.bin") == {("a", "b"): 4_000_000, ("a", "c"): 6_000_000}
