"""Each format against its own tool: we read what that writes, and it reads what we write."""

import json
import os
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import harness
import pytest
from format_tools import (
    PROGRAM,
    ROWS,
    SELF,
    TOTAL,
    ask,
    ask_tools,
    assert_tachyon_round_trip,
    by_name,
    convert,
    node,
    program,
    replay,
    rows,
    run,
    tachyon,
    tool,
    write,
)
from harness import report, truestack
from recording import wait_until


@pytest.fixture
def known():
    return write("known.txt", ROWS)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tachyon")
    script = write(folder / "app.py", PROGRAM)
    tachyon("run", "-a", "--native", "--opcodes", "--binary", "-o", folder / "app.bin", script)
    return folder / "app.bin"


def test_tachyon_comes_back_sample_for_sample(recording):
    theirs, ours = assert_tachyon_round_trip(recording)
    assert theirs["sample_count"] > 50
    for key in ("duration_sec", "sample_rate", "mode"):
        assert ours[key] == pytest.approx(theirs[key])
    assert ours["error_rate"] == pytest.approx(theirs["error_rate"], abs=1)
    assert ours["missed_samples"] == pytest.approx(theirs["missed_samples"], abs=1)


def test_tachyon_is_read_as_its_own_reader_does(recording):
    markers = {"<GC>": "[gc]", "<native>": "[native]"}
    expected = Counter()
    holding_gil = 0
    for samples in replay(recording)[1].values():
        for _, status, frames in samples:
            labels = [
                markers.get(name) or f"{name} ({file}{f':{at[0]}' if at[0] >= 0 else ''})"
                for file, name, at, _ in reversed(frames)
            ]
            expected[tuple(labels or ["[no frames]"])] += 1
            holding_gil += status & 1
    assert rows(recording) == expected
    assert sum(rows(recording, "--mode", "gil").values()) == holding_gil


def test_tachyons_other_outputs_agree_with_its_recording(recording):
    tachyon("replay", "--collapsed", "-o", "theirs.txt", recording)
    tachyon("replay", "--pstats", "-o", "theirs.pstats", recording)
    expected = by_name(report(recording))
    for name in ("theirs.txt", "theirs.pstats"):
        assert by_name(report(name))["fib"] == expected["fib"]
    with_fib = [
        (stack, weight)
        for stack, weight in rows(recording).items()
        if any(frame.startswith("fib ") for frame in stack)
    ]
    total = by_name(report("theirs.pstats"), "total")["fib"]
    truth = sum(weight for _, weight in with_fib)
    # Tachyon tears a stack now and then. If that puts fib in a cycle, pstats only bounds its total,
    # by an entry for each of its lines.
    has_cycle = any(
        caller.startswith("fib ") and not callee.startswith("fib ")
        for stack in rows(recording)
        for caller, callee in zip(stack, stack[1:])
    )
    by_line = sum(w * len({f for f in stack if f.startswith("fib ")}) for stack, w in with_fib)
    assert truth <= total <= (by_line if has_cycle else truth)


def test_tachyon_replays_a_profile_from_elsewhere(known):
    tachyon("replay", "--collapsed", "-o", "theirs.txt", convert(known, "tachyon"))
    assert by_name(report("theirs.txt")) == SELF
    assert report("theirs.txt")["threads"] == 2


def test_tachyon_gets_the_innermost_256_frames():
    deep = write("deep.txt", ";".join(f"f{i} (a.py:1)" for i in range(300)) + " 7\n")
    assert "7 samples lost the outer" in truestack("convert", deep, "-o", "deep.bin").stderr
    ((_, samples),) = replay("deep.bin")[1].items()
    assert [frame[1] for frame in samples[0][2]] == [f"f{i}" for i in range(299, 43, -1)]
    assert next(iter(rows("deep.bin")))[:2] == ("[truncated]", "f44 (a.py:1)")


VMPROF_STACKS = """
import vmprof
stats = vmprof.read_profile(sys.argv[1])
result = [[[stats.get_name(word) for word in stack[::2]], [-line for line in stack[1::2]],
           weight, thread, kib] for stack, weight, thread, kib in stats.profiles]
"""


def test_vmprof_reads_ours(known):
    samples = ask_tools(VMPROF_STACKS, convert(known, "vmprof"))
    assert Counter(names[-1] for names, *_ in samples) == SELF
    assert Counter(thread for *_, thread, _ in samples) == {11: 70, 12: 30}
    assert samples[0][:2] == [["<module>", "main", "größe"], [30, 20, 5]]


def test_we_read_vmprofs():
    options = ["--lines", "--mem", "--no-native", "-o", "app.prof"]
    run(tool("python/bin/python"), "-m", "vmprof", *options, write("app.py", PROGRAM))
    samples = ask_tools(VMPROF_STACKS, "app.prof")
    ours = report("app.prof")
    assert ours["samples"] == len(samples) > 10
    in_fib = sum(weight for names, _, weight, *_ in samples if names[-1] == "fib")
    assert by_name(ours)["fib"] == pytest.approx(in_fib)
    again = ask_tools(VMPROF_STACKS, convert("app.prof", "vmprof"))
    assert {sample[-1] for sample in again} == {sample[-1] for sample in samples}


def annotate(path, *options):
    done = run(program("callgrind_annotate"), "--auto=no", "--threshold=100", *options, path)
    assert done.stderr == ""
    costs = Counter()
    for cost, name in re.findall(
        r"^ *([\d,]+) \(.*?%\)  .*?:(.*?)(?: \[.*\])?$", done.stdout, re.M
    ):
        costs[name] += int(cost.replace(",", ""))
    return dict(+costs)


def test_callgrind_annotate_reads_ours(known):
    assert annotate(convert(known, "callgrind")) == SELF
    assert annotate("out.callgrind", "--inclusive=yes") == TOTAL
    assert by_name(report("out.callgrind"), "total") == TOTAL


def test_we_read_callgrinds():
    options = ["--tool=callgrind", "--dump-instr=yes", "--callgrind-out-file=true.out"]
    run(program("valgrind"), *options, "/bin/true")
    ours = report("true.out")
    assert ours["unit"] == "Ir"
    assert by_name(ours) == annotate("true.out") == annotate(convert("true.out", "callgrind"))
    assert max(by_name(ours, "total").values()) == ours["total"]


PSTATS = """
import io, pstats
stats = pstats.Stats(sys.argv[1], stream=io.StringIO())
stats.sort_stats("cumulative").print_stats().print_callers().print_callees()
result = sorted([key, value[:4], sorted(value[4].items())] for key, value in stats.stats.items())
"""


@pytest.mark.parametrize("version", ["3.8", "3.15"])
def test_pstats_reads_ours(known, version):
    entries = ask(harness.python(version), PSTATS, convert(known, "pstats"))
    assert {key[2]: costs[2] for key, costs, _ in entries if costs[2]} == SELF
    assert {key[2]: costs[3] for key, costs, _ in entries} == TOTAL


@pytest.mark.parametrize("version", ["3.8", "3.15"])
def test_cprofile_comes_back_unchanged(version):
    python = harness.python(version)
    run(python, "-m", "cProfile", "-o", "app.prof", write("app.py", PROGRAM))
    theirs = ask(python, PSTATS, "app.prof")
    assert ask(python, PSTATS, convert("app.prof", "pstats")) == theirs
    (costs,) = (costs for key, costs, _ in theirs if key[2] == "fib")
    (fib,) = (f for f in report("app.prof")["functions"] if f["name"] == "fib")
    assert [fib["line"], fib["calls"], fib["self"], fib["total"]] == [3, *costs[1:]]


def pprof(*arguments):
    return run(program("go"), "tool", "pprof", "-symbolize=none", *arguments).stdout


def test_go_reads_our_pprof_and_we_read_its(known):
    text = pprof("-top", "-nodefraction=0", convert(known, "pprof"))
    table = re.findall(r"^ *(\d+) +\S+% +\S+% +(\d+) +\S+% +(.*)$", text, re.M)
    assert {name: int(flat) for flat, _, name in table if flat != "0"} == SELF
    assert {name: int(cumulative) for _, cumulative, name in table} == TOTAL
    assert re.search(r"30 .*: 工人 1", pprof("-tags", "out.pprof"))
    pprof("-proto", "-output=theirs.pb.gz", "out.pprof")
    assert rows("theirs.pb.gz", "--prefix", "thread") == rows(known, "--prefix", "thread")


def test_go_shows_a_recording_as_time(recording):
    text = pprof("-top", "-unit=ms", convert(recording, "pprof"))
    assert f"of {report(recording)['total']}ms total" in text


def test_speedscope_output_fits_its_schema(known, recording):
    schema = tool("node/node_modules/speedscope/dist/release/file-format-schema.json")
    check = (
        "import jsonschema\nresult = jsonschema.validate(*map(json.load, map(open, sys.argv[1:])))"
    )
    for source in (recording, known):
        assert ask_tools(check, convert(source, "speedscope"), schema) is None
    document = json.loads(Path("out.speedscope").read_bytes())
    innermost = Counter()
    for profile in document["profiles"]:
        assert profile["endValue"] == sum(profile["weights"])
        for stack, weight in zip(profile["samples"], profile["weights"]):
            innermost[document["shared"]["frames"][stack[-1]]["name"]] += weight
    assert innermost == SELF


def test_the_firefox_profiler_loads_ours(known, recording):
    command = [node(), tool("node/node_modules/.bin/profiler-cli")]
    # Not under tmp_path, which may be too long for the name of the tool's socket.
    with tempfile.TemporaryDirectory() as sessions:
        settings = {"PROFILER_CLI_SESSION_DIR": sessions, "PROFILER_CLI_NO_SYMBOLICATE": "1"}

        def query(*arguments):
            return run(*command, *arguments, env={**os.environ, **settings}).stdout

        def attempt(*arguments):
            return subprocess.run(
                [*command, *arguments], env={**os.environ, **settings}, capture_output=True
            )

        for source in (known, recording):
            loading = attempt("load", Path(convert(source, "firefox")).resolve())
            totals = Counter()
            try:
                # It gives its daemon half a second, which goes on starting on a busy machine.
                assert loading.returncode == 0 or b"did not become ready" in loading.stderr, loading
                wait_until(lambda: attempt("thread", "list").returncode == 0)
                for thread in json.loads(query("thread", "list", "--json"))["threads"]:
                    arguments = [
                        "thread",
                        "functions",
                        "--json",
                        "--thread",
                        thread["threadHandle"],
                    ]
                    for function in json.loads(query(*arguments))["functions"]:
                        totals[function["name"]] += function["totalSamples"]
            finally:
                query("stop", "--all")
            totals.pop("[no frames]", None)
            assert totals == by_name(report(source), "total")


def devtools_self_times(path):
    engine = tool("node/node_modules/@paulirish/trace_engine/analyze-trace.mjs")
    script = f"""
import {{analyzeTrace}} from {json.dumps(engine.as_uri())};
const {{Renderer}} = (await analyzeTrace({json.dumps(path)})).parsedTrace.data;
const times = {{}};
for (const [event, node] of Renderer.entryToNode)
  times[event.name] = (times[event.name] ?? 0) + node.selfTime;
console.log(JSON.stringify(times));
"""
    return +Counter(json.loads(run(node(), write("load.mjs", script)).stdout))


def test_chromes_trace_engine_loads_ours(known, recording):
    times = devtools_self_times(convert(known, "chrome"))
    assert times == {name: samples * 1000 for name, samples in SELF.items()}

    # A slice may reach over one lost tick, and never beyond the recording.
    fib_us = devtools_self_times(convert(recording, "chrome"))["fib"]
    ours = report(recording)
    assert 0 < fib_us <= min(2000 * by_name(ours)["fib"], ours["duration_ns"] / 1000)


def test_we_read_the_mojo_that_austins_library_writes():
    code = """
from austin.events import AustinFrame, AustinMetadata, AustinMetrics, AustinSample
from austin.format.mojo import MojoStreamWriter
stack = AustinFrame("app.py", "main", 3), AustinFrame("app.py", "größe", 70000)
with open("app.mojo", "wb") as file:
    writer = MojoStreamWriter(file)
    for key, value in ("austin", "4.0.0"), ("interval", "100"), ("mode", "wall"):
        writer.write(AustinMetadata(key, value))
    for tid, time, frames in ("1f", 120, stack), ("20", 9000, stack[:1]), ("1f", 80, stack):
        writer.write(AustinSample(7, 0, tid, AustinMetrics(time=time), frames))
    writer.write(AustinMetadata("duration", "9500"))
result = None
"""
    ask_tools(code)
    assert rows("app.mojo", "--prefix", "process,thread") == {
        ('process 7:""', "thread (31)", "main (app.py:3)", "größe (app.py:70000)"): 200,
        ('process 7:""', "thread (32)", "main (app.py:3)"): 9000,
    }
    ours = report("app.mojo")
    assert (ours["unit"], ours["samples"], ours["duration_ns"]) == ("microseconds", 3, 9_500_000)
