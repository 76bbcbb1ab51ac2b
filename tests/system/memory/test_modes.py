"""The four modes of memory, on files whose answers are known."""

import json
import random
import re
import subprocess
from pathlib import Path

import api
import made_recordings
import pytest
from format_tools import by_name, convert, program, run
from harness import TRUESTACK, report, truestack
from made_heaps import FOUND, GAP, JOB, LEFT, MB, PASSING, TOUCHED, Change, block, heap, job, marker
from opentelemetry.proto.profiles.v1development.profiles_pb2 import ProfilesData
from otlp_tools import profiles_of, type_of, weight_of

HEAP_TYPES = {
    "peak": "peak_space",
    "held": "inuse_space",
    "allocated": "alloc_space",
    "growth": "growth_space",
}


def sizes(mode, *arguments):
    return by_name(report("--mode", mode, *arguments))


@pytest.mark.parametrize("mode", JOB)
def test_each_mode_weighs_its_bytes(mode):
    result = report(job(), "--mode", mode, "--lines")
    assert by_name(result) == JOB[mode]
    assert (result["unit"], result["mode"], result["period_ns"]) == ("bytes", mode, None)
    assert result["modes"] == ["wall", "cpu", *JOB]
    assert result["moment_ns"] == {"peak": 2 * 10**9, "held": 9 * 10**9}.get(mode)
    assert sum(line["self"] for line in result["lines"]) == result["total"]


def test_sizes_read_as_sizes():
    done = truestack("report", job(), "--mode", "peak")
    assert "Peak: 310 MB at 2 s" in done.stdout.splitlines()
    assert re.search(r"200 MB +64.5% .* merge", done.stdout)
    assert done.stderr == ""
    for view in (["--lines"], ["--by", "file"], ["--by", "process"], ["--graph"]):
        assert "000" not in truestack("report", job(), "--mode", "peak", *view).stdout


def test_time_is_as_without_memory():
    assert truestack("report", job()).stderr == ""
    assert (sizes("wall", job()), sizes("cpu", job())) == ({"main": 1000}, {"main": 1000})


def test_filters_apply_at_the_moment_of_the_whole_tree():
    two = heap(
        "two",
        block("a", 9 * MB, 1, 2),
        block("b", 5 * MB, 0, 2, pid=2),
        block("b", 8 * MB, 3, pid=2),
    )
    assert sizes("peak", two, "--process", "2") == {"b": 5 * MB}
    assert sizes("peak", two, "--focus", "a") == {"a": 9 * MB}
    assert sizes("peak", two, "--hide", "b") == {"a": 9 * MB, "main": 5 * MB}


def test_a_range_moves_the_moment():
    files = {"[program files]": 10 * MB}
    assert sizes("peak", job(), "--from", "2.5", "--to", "2.6") == JOB["peak"]
    assert sizes("peak", job(), "--from", "3") == JOB["held"]
    assert sizes("peak", job(), "--to", "2") == {"load": 100 * MB, **files}
    assert sizes("held", job(), "--to", "2.5") == JOB["peak"]
    assert sizes("held", job(), "--to", "60") == JOB["held"]
    assert sizes("held", job(), "--from", "1.5") == {"cache": 10 * MB}
    assert sizes("held", job(), "--from", "1.5", "--to", "2.5") == {"merge": 200 * MB}
    assert sizes("allocated", job(), "--from", "1.5", "--to", "2.5") == {"merge": 200 * MB}
    assert sizes("growth", job(), "--to", "2") == {"load": 90 * MB}


def test_a_peak_that_takes_no_time_is_found():
    brief = heap("brief", block("kept", MB, 0), block("brief", 9 * MB, 5, 5))
    assert sizes("peak", brief) == {"kept": MB, "brief": 9 * MB}


def worker(pid, end):
    return block("worker", 50 * MB, 100, end, LEFT, pid=pid)


@pytest.mark.parametrize(
    ("others", "expected"),
    [
        ([worker(2, 8000), worker(3, 8900)], {"worker": 100 * MB}),
        ([worker(2, 6000), worker(3, 7500)], {"worker": 100 * MB}),
        ([worker(2, 3000), worker(3, 8900)], {"worker": 50 * MB}),
        ([worker(2, 8000), block("report", 30 * MB, 8500, 9000, LEFT)], {"report": 30 * MB}),
        ([worker(2, 8000), block("next", MB, 8100, 8200, LEFT, pid=3)], {"next": MB}),
        ([block("helper", MB, 0, 14_000, LEFT, pid=2)], {"helper": MB}),
    ],
    ids=["together", "in turn", "one early", "work after", "new program", "slow clean-up"],
)
def test_the_end_is_where_the_tree_starts_to_shut_down(others, expected):
    server = heap("server", block("master", 20 * MB, 0, 9000, LEFT), *others, duration=14_000)
    assert sizes("held", server) == {"master": 20 * MB, **expected}


def test_a_mode_that_the_file_lacks_names_the_flag():
    plain = made_recordings.weighed("plain", [(0, "f", 1)])
    pages = heap("pages", [Change(1, TOUCHED, "f", MB)], has_blocks=False)
    for arguments in (
        [plain, "--mode", "growth"],
        [pages, "--mode=held"],
        [job(), plain, "--mode=peak"],
    ):
        assert "record --memory" in truestack("report", *arguments, status=2).stderr
    assert sizes("growth", pages) == {"f": MB}
    assert report(pages)["modes"] == ["wall", "cpu", "growth"]


def test_damaged_changes_give_an_answer_or_an_error():
    chance = random.Random(2)
    whole = Path(job()).read_bytes()
    for number in range(40):
        data = bytearray(whole)
        data[-chance.randrange(25, 190)] = chance.choice([0, 1, 5, 0x7F, 0xFF])
        Path("damaged").write_bytes(data)
        mode = [*JOB][number % len(JOB)]
        command = [TRUESTACK, "report", "--json", "--mode", mode, "damaged", "damaged"]
        done = subprocess.run(command, capture_output=True, timeout=60)
        assert done.returncode == 2 or json.loads(done.stdout)["total"] >= 0


def test_recordings_side_by_side_have_one_peak_and_one_end():
    one = heap("one", block("a", 9 * MB, 0, 2000), block("a", 4 * MB, 5000), duration=9500)
    two = heap("two", block("b", 7 * MB, 3000), start=1000, duration=9000)
    for files in ([one, two], [two, one]):
        assert sizes("peak", *files) == sizes("held", *files) == {"a": 4 * MB, "b": 7 * MB}
        assert sizes("allocated", *files) == {"a": 13 * MB, "b": 7 * MB}


def test_periods_count_nothing_twice():
    def period(number, *groups):
        return heap(f"period-{number}", *groups, start=1000 * number, duration=1000)

    def carried(age):
        return [Change(0, FOUND, "early", 5 * MB, -age)]

    periods = [
        period(0, block("early", 5 * MB, 500)),
        period(1, carried(500), block("late", 3 * MB, 200)),
        period(2, carried(1500), [Change(0, FOUND, "late", 3 * MB, -800)]),
    ]
    both = {"early": 5 * MB, "late": 3 * MB}
    truestack("convert", *periods, "-o", "all.truestack")
    for files in (periods, periods[::-1], ["all.truestack"]):
        assert [sizes(mode, *files) for mode in ("peak", "held", "allocated")] == [both] * 3
        assert sizes("held", *files, "--from", "1") == {"late": 3 * MB}
    assert sizes("peak", periods[0], periods[2]) == sizes("peak", periods[2]) == both


@pytest.mark.parametrize("format_name", ["truestack", "pprof", "otlp", "callgrind"])
def test_a_format_with_columns_keeps_all_modes(format_name):
    copy = convert(job(), format_name)
    assert {mode: sizes(mode, copy) for mode in JOB} == JOB
    assert report(copy)["total"] == 1000


@pytest.mark.parametrize("format_name", ["truestack", "pprof", "collapsed", "speedscope"])
def test_convert_keeps_one_mode(format_name):
    assert by_name(report(convert(job(), format_name, "--mode", "peak"))) == JOB["peak"]


def test_what_a_copy_lacks_is_said():
    assert "allocations" in truestack("convert", job(), "-o", "job.collapsed").stderr
    peak = convert(job(), "truestack", "--mode", "peak")
    assert report(peak)["modes"] == ["peak"]
    for options in (["--mode", "held"], ["--mode", "wall"], ["--from", "5"]):
        assert "holds only" in truestack("report", peak, *options, status=2).stderr


def test_go_reads_the_heap_types():
    def top(copy, *options):
        command = [program("go"), "tool", "pprof", "-symbolize=none", "-top", "-unit=B"]
        text = run(*command, *options, copy).stdout
        return text, {name: int(n) for n, name in re.findall(r"^ *(\d+)B .*% +(\S.*)$", text, re.M)}

    copy = convert(job(), "pprof")
    assert top(copy, "-inuse_space")[1] == JOB["held"]
    assert top(copy, "-alloc_space")[1] == JOB["allocated"]
    text, flat = top(convert(job(), "pprof", "--mode", "held"))
    assert ("Type: inuse_space" in text, flat) == (True, JOB["held"])


def test_otlp_has_a_profile_of_each_heap_type():
    with open(convert(job(), "otlp"), "rb") as file:
        message = ProfilesData.FromString(file.read())
    found = {
        (*type_of(profile, message.dictionary), profile.period): sum(
            map(weight_of, profile.samples)
        )
        for profile in profiles_of(message)
    }
    assert found == {
        ("samples", "count", "wall", "nanoseconds", MB): 1000,
        **{(HEAP_TYPES[m], "bytes", "space", "bytes", GAP): sum(JOB[m].values()) for m in JOB},
    }


def gate(before, after, limit, status, mode="peak"):
    options = ["--mode", mode, "--json", "--fail-above", limit]
    return json.loads(truestack("diff", before, after, *options, status=status).stdout)


def test_exact_blocks_have_no_noise():
    before, after = (heap(f"{n}", block("load", n, 1)) for n in (100 * MB, 100 * MB + 4096))
    assert gate(before, before, "0%", 0)["total"]["verdict"] == "same"
    assert gate(before, after, "0%", 1)["total"]["noise"] == 0


def test_the_gate_knows_the_noise_of_sampled_blocks():
    chance = random.Random(1)

    def sampled(name, size):
        count = round(chance.gauss(size / GAP, (size / GAP) ** 0.5))
        return heap(name, [Change(1, PASSING, "parse", count * GAP, count=count)])

    for _ in range(10):
        before = sampled("before", 100 * MB)
        noise = gate(before, sampled("same", 100 * MB), "0%", 0, "allocated")["total"]["noise"]
        assert noise == pytest.approx(2.58 * (2 * 100 * MB * GAP) ** 0.5, rel=0.1)
        gate(before, sampled("more", 120 * MB), "5%", 1, "allocated")


def test_a_large_exact_block_hides_no_growth_beside_it():
    def made(name, count):
        return heap(name, block("load", 500 * MB, 1), block("cache", count * GAP, 2, count=count))

    files = [made("before", 500), made("after", 750), "--mode", "held"]
    options = ["--fail-function-above", "10%", "--function-floor"]
    text = truestack("diff", *files, *options, "5MB", status=1).stdout
    assert "Gate failed: cache grew by 16 MB" in text
    assert "The total grew by 16 MB" in text
    truestack("diff", *files, *options, "20MB")


def test_the_marker_that_takes_up_the_error_of_the_samples_shows_no_change():
    def made(name, count):
        rest = marker("[freed, not returned]", 200 * MB - count * GAP, 1, 9, LEFT)
        return heap(name, block("cache", count * GAP, 1, 9, LEFT, count=count), rest)

    result = gate(made("before", 3100), made("after", 3020), "0%", 0)
    assert {row["self"]["verdict"] for row in result["functions"]} <= {"same", "noise", "too-few"}


def test_two_modes_of_memory_are_neither_compared_nor_added():
    for mode in ("peak", "allocated"):
        truestack("convert", job(), "--mode", mode, "-o", f"{mode}.truestack")
    for command in ("diff", "report"):
        done = truestack(command, "peak.truestack", "allocated.truestack", status=2)
        assert re.search("cannot .* peak .* allocated", done.stderr)


def test_python_loads_and_filters_by_mode():
    job()
    assert api.run("""
        whole = truestack.load("job.truestack")
        peak = truestack.load("job.truestack", mode="peak")
        result = [whole.total, peak.unit, peak.total, peak.moment_ns, peak.functions[0].name]
        with open("job.truestack", "rb") as file:
            result.append(truestack.load(file, mode="allocated").total)
        result.append(whole.filter(mode="held", start=1.5).total)
        result.append(whole.filter(start=1.5).filter(end=2.5).filter(mode="held").total)
        result.append(whole.filter(focus="cache").filter(mode="peak").total)
        whole.filter(start=3).save("late.truestack")
        result += [truestack.load("late.truestack", mode=m).total for m in ("peak", "allocated")]
        result.append("one moment" in failure(lambda: peak.filter(start=5)))
    """) == [
        *(1000, "bytes", 310 * MB, 2 * 10**9, "merge", 810 * MB),
        *(10 * MB, 200 * MB, 10 * MB, 120 * MB, 510 * MB, True),
    ]
