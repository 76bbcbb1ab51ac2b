"""Real files from other tools, against the values that their own readers gave."""

import json
import re
from collections import Counter

import harness
import pytest
from format_tools import WRITTEN, assert_tachyon_round_trip, by_name, convert, rows
from harness import report, truestack

FORMATS = {
    "otlp",
    "tachyon",
    "vmprof",
    "callgrind",
    "pstats",
    "collapsed",
    "mojo",
    "pprof",
    "speedscope",
}
INDEX = harness.SHARED / "corpus/expected.json"
EXPECTED = json.loads(INDEX.read_bytes()) if INDEX.exists() else {}
OUR_NAMES = {"<GC>": "[gc]", "GC": "[gc]"}


def files(keep):
    """Without the corpus, one case stands for all, to be skipped visibly."""
    names = [name for name, e in EXPECTED.items() if e["format"] in FORMATS and keep(e)]
    return pytest.mark.parametrize("name", names or ["corpus"])


def innermost_python_frames(path):
    """Counts by (function, line). Native frames have no line."""
    counts = Counter()
    for stack, weight in rows(path).items():
        matches = (re.fullmatch(r"(.*) \((.*):(\d+)\)", frame) for frame in reversed(stack))
        if frame := next(filter(None, matches), None):
            counts[frame[1], int(frame[3])] += weight
    return counts


@files(lambda e: "error" in e)
def test_unfinished_files_are_refused(shared, name):
    assert "unfinished" in truestack("report", shared / "corpus" / name, status=2).stderr


@files(lambda e: "error" not in e)
def test_totals(shared, name):
    expected = EXPECTED[name]
    ours = report(shared / "corpus" / name)
    assert ours["format"] == expected["format"]
    assert ours["unit"] == expected.get("unit", "samples")
    if "total" in expected or "total_weight" in expected:
        assert ours["total"] == pytest.approx(expected.get("total") or expected["total_weight"])
    if expected["samples"] is not None:
        assert ours["total" if ours["format"] == "pstats" else "samples"] == expected["samples"]
    if "period_us" in expected:
        assert ours["period_ns"] == expected["period_us"] * 1000
    if "duration_us" in expected:
        assert ours["duration_ns"] == expected["duration_us"] * 1000
    if "max_rss_kb" in expected:
        assert ours["process_list"][0]["peak_resident_bytes"] == expected["max_rss_kb"] * 1024
    if "total_calls" in expected:
        assert sum(f["calls"] for f in ours["functions"]) == expected["total_calls"]
        assert len(ours["functions"]) == expected["entries"]
    if "samples_by_thread" in expected:
        by_tid = Counter()
        for key, count in expected["samples_by_thread"].items():
            by_tid[int(key.split("/")[0])] += count
        ours_by_tid = Counter()
        for thread in ours["thread_list"]:
            ours_by_tid[thread["tid"]] += thread["total"]
        assert ours_by_tid == by_tid
    if expected["threads"] is not None:
        assert ours["threads"] == expected["threads"]
    if ours["format"] != "vmprof":
        for function, amount in expected["top_self"]:
            assert by_name(ours)[OUR_NAMES.get(function, function)] == pytest.approx(amount)


@files(lambda e: e["format"] == "vmprof" and "total_weight" not in e)
def test_vmprofs_python_frames(shared, name):
    expected = EXPECTED[name]
    path = shared / "corpus" / name
    by_line = innermost_python_frames(path)
    for symbol, count in expected["top_self"]:
        _, function, line, file = symbol.split(":", 3)
        if expected["version"] == "slots":
            function, line = line, file
        # In a file without lines, a frame has the line of its `def`.
        lines = range(100) if "top_lines" in expected else [int(line)]
        assert sum(by_line[function, line] for line in lines) == count
    for symbol, line, count in expected.get("top_lines", []):
        assert by_line[symbol.split(":")[1], line] == count
    functions = report(path)["functions"]
    if "samples_with_jit_frame" in expected:
        compiled = [f["total"] for f in functions if f["kind"] == "jit"]
        assert max(compiled) <= expected["samples_with_jit_frame"] <= sum(compiled)
    if "samples_with_native_leaf" in expected:
        native = sum(f["self"] for f in functions if f["kind"] == "native")
        assert native == expected["samples_with_native_leaf"]
    if "ranges" in expected:
        assert any(f["kind"] == "native" and f["file"] for f in functions)


@files(lambda e: e["format"] == "tachyon" and "error" not in e)
def test_tachyons_lines_and_states(shared, name):
    expected = EXPECTED[name]
    path = shared / "corpus" / name
    everything = rows(path)
    for function, line, count in expected["top_lines"]:
        label = re.compile(rf"{re.escape(function)} \(.*:{line}\)")
        assert sum(n for stack, n in everything.items() if label.fullmatch(stack[-1])) == count
    for mode, bit in ("gil", 1), ("gil-wait", 8):
        count = sum(n for status, n in expected["samples_by_status"].items() if int(status) & bit)
        assert sum(rows(path, "--mode", mode).values()) == count


@files(lambda e: "replay_collapsed_total" in e)
def test_tachyon_comes_back_sample_for_sample(shared, name):
    assert_tachyon_round_trip(shared / "corpus" / name)


@files(lambda e: "error" not in e and "ranges" not in e)
def test_every_conversion_keeps_the_shares(shared, name):
    path = shared / "corpus" / name
    before = report(path)
    largest = before["functions"][:1]
    for format_name in WRITTEN:
        converted = convert(path, format_name)
        if format_name in ("firefox", "chrome"):
            with open(converted, "rb") as file:
                assert json.load(file)
        for function in largest if format_name in FORMATS else []:
            after = report(converted)
            share = by_name(before)[function["name"]] / before["total"]
            assert by_name(after)[function["name"]] / after["total"] == pytest.approx(
                share, abs=0.01
            )
