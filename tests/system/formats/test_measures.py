"""Files with several columns: choosing one, and keeping all through conversions and merges."""

import gzip
import re
from collections import Counter
from pathlib import Path

import api
import made_files
import pytest
from format_tools import by_name, convert, program, run, write
from harness import report, truestack

HEAP = (
    (b"alloc_objects", b"count", 3),
    (b"alloc_space", b"bytes", 500),
    (b"inuse_objects", b"count", 1),
    (b"inuse_space", b"bytes", 70),
)
HEAP_SELF = {kind.decode(): {"load": 2 * n, "main": n} for kind, _, n in HEAP}

CACHES = """\
# callgrind format
events: Ir Dr Dw
fl=a.py
fn=main
1 10 2
cfn=load
calls=3 5
2 100 0 40
fn=load
5 100 0 40
"""
CACHES_SELF = {"Ir": {"main": 10, "load": 100}, "Dr": {"main": 2}, "Dw": {"load": 40}}
CACHES_TOTAL = {
    "Ir": {"main": 110, "load": 100},
    "Dr": {"main": 2},
    "Dw": {"main": 40, "load": 40},
}
SEVERAL_COLUMNS = ["truestack", "pprof", "otlp", "callgrind"]


def made(name, columns, maker=made_files.pprof):
    samples = [(1, [0, 1]), (2, [0, 1]), (1, [0])]
    return write(name, maker([b"main", b"load"], samples, columns=columns))


def columns_of(*paths, column="self"):
    modes = report(*paths)["modes"]
    return {mode: by_name(report(*paths, "--mode", mode), column) for mode in modes}


@pytest.mark.parametrize("maker", [made_files.pprof, made_files.otlp])
def test_mode_picks_a_sample_type(maker):
    heap = made("heap", HEAP, maker)
    assert columns_of(heap) == HEAP_SELF
    space = report(heap, "--mode", "alloc_space")
    assert (space["mode"], space["unit"], space["total"]) == ("alloc_space", "bytes", 1500)
    assert "\nalloc_space: 1.5 kB" in truestack("report", heap, "--mode", "alloc_space").stdout


def test_the_other_columns_are_named_until_one_is_chosen():
    heap = made("heap", HEAP)
    done = truestack("report", heap)
    assert "210 B" in done.stdout
    assert "only inuse_space" in done.stderr
    assert "alloc_objects, alloc_space, inuse_objects. --mode" in done.stderr
    assert truestack("report", heap, "--mode", "inuse_space").stderr == ""
    assert "inuse_objects, inuse_space" in truestack("report", heap, "--mode=x", status=2).stderr


def test_a_column_with_the_name_of_a_mode_is_that_mode():
    both = made("both", [(b"wall", b"nanoseconds", 900), (b"cpu", b"nanoseconds", 100)])
    totals = {mode: report(both, "--mode", mode)["total"] for mode in ("wall", "cpu")}
    assert totals == {"wall": 2700, "cpu": 300}
    assert report(both)["mode"] == "cpu"


def test_the_count_of_samples_is_no_other_column_but_can_be_chosen():
    cpu = made("cpu", [(b"samples", b"count", 2), (b"cpu", b"nanoseconds", 100)])
    assert truestack("report", cpu).stderr == ""
    assert report(cpu, "--mode", "samples")["total"] == 6


def test_mode_picks_a_callgrind_event():
    caches = write("caches", CACHES)
    assert columns_of(caches) == CACHES_SELF
    assert columns_of(caches, column="total") == CACHES_TOTAL
    assert report(caches, "--mode", "Dw")["unit"] == "Dw"


def test_a_later_part_may_order_its_events_differently():
    parts = "events: A B C\nfn=f\n1 0 5 1\nevents: A C B\nfn=f\n1 0 1 7\n"
    assert report(write("parts", parts))["total"] == 12


def test_events_that_are_declared_last_count_toward_the_limit():
    rows = "".join(f"{line} 1\n" for line in range(1, 80_001))
    events = " ".join(f"E{number}" for number in range(64))
    wide = write("wide", f"events: E0\nfn=f\n{rows}events: {events}\n")
    assert "too large to keep all" in truestack("convert", wide, "-o", "out.truestack").stderr
    assert report("out.truestack")["total"] == 80_000


@pytest.mark.parametrize("format_name", SEVERAL_COLUMNS)
def test_writers_keep_every_column_and_which_is_shown(format_name):
    copy = convert(made("heap", HEAP), format_name)
    assert columns_of(copy) == HEAP_SELF
    assert (report(copy)["unit"], report(copy)["total"]) == ("bytes", 210)
    copy = convert(write("caches", CACHES), format_name)
    selves = {mode: by_name(report(copy, "--mode", mode)) for mode in CACHES_SELF}
    assert selves == CACHES_SELF
    assert report(copy)["unit"] == "Ir"


@pytest.mark.parametrize("format_name", SEVERAL_COLUMNS)
def test_a_chosen_column_is_written_alone(format_name):
    copy = convert(made("heap", HEAP), format_name, "--mode", "alloc_space")
    assert list(columns_of(copy).values()) == [HEAP_SELF["alloc_space"]]


@pytest.mark.parametrize("format_name", ["collapsed", "speedscope", "pstats", "tachyon", "html"])
def test_other_writers_get_one_column_and_say_so(format_name):
    heap = made("heap", HEAP)
    assert "only inuse_space" in truestack("convert", heap, "-f", format_name, "-o", "out").stderr
    if format_name != "html":
        assert report("out")["total"] == 210


def test_go_reads_each_column_of_ours():
    copy = convert(made("heap", HEAP), "pprof")
    assert b"inuse_space" in gzip.decompress(Path(copy).read_bytes())

    def flat(*options):
        top = run(program("go"), "tool", "pprof", "-symbolize=none", "-top", *options, copy).stdout
        return {name: int(n) for n, name in re.findall(r"^ *(\d+)B? .*% +(\w+)$", top, re.M)}

    assert flat("-unit=B") == HEAP_SELF["inuse_space"]
    assert flat("-unit=B", "-sample_index=alloc_space") == HEAP_SELF["alloc_space"]
    assert flat("-sample_index=alloc_objects") == HEAP_SELF["alloc_objects"]


def annotated(path, event, *options):
    command = ["callgrind_annotate", "--auto=no", "--threshold=100", f"--show={event}"]
    text = run(program(command[0]), *command[1:], f"--sort={event}", *options, path).stdout
    costs = Counter()
    for cost, name in re.findall(r"^ *([\d,]+) \(.*?%\)  .*?:(.*?)(?: \[.*\])?$", text, re.M):
        costs[name] += int(cost.replace(",", ""))
    return dict(+costs)


def test_callgrind_annotate_reads_each_event_of_ours():
    copy = convert(write("caches", CACHES), "callgrind")
    assert {event: annotated(copy, event) for event in CACHES_SELF} == CACHES_SELF
    totals = {event: annotated(copy, event, "--inclusive=yes") for event in CACHES_TOTAL}
    assert totals == CACHES_TOTAL
    assert [row["calls"] for row in report(copy)["functions"]] == [3, None]


def test_each_event_of_a_real_run_has_valgrinds_total():
    options = ["--tool=callgrind", "--cache-sim=yes", "--callgrind-out-file=real"]
    run(program("valgrind"), *options, program("true"))
    header = dict(re.findall(r"^(events|totals): (.*)$", Path("real").read_text(), re.M))
    stated = dict(zip(header["events"].split(), map(int, header["totals"].split())))
    assert len(stated) > 5
    for path in ("real", convert("real", "truestack"), convert("real", "callgrind")):
        assert {event: report(path, "--mode", event)["total"] for event in stated} == stated


@pytest.mark.parametrize("kind", ["heap", "caches"])
def test_a_merge_adds_each_column_to_its_own(kind):
    one = made("heap", HEAP) if kind == "heap" else write("caches", CACHES)
    truestack("convert", one, one, "-o", "sum.truestack")
    single = columns_of(one)
    doubled = {mode: {f: 2 * n for f, n in costs.items()} for mode, costs in single.items()}
    assert columns_of("sum.truestack") == columns_of(one, one) == doubled


def test_a_merge_keeps_the_first_of_two_columns_with_one_name():
    twice = made("twice", [HEAP[0], (b"alloc_objects", b"count", 9), HEAP[3]])
    truestack("convert", twice, twice, "-o", "sum.truestack")
    assert report(twice, "--mode", "alloc_objects")["total"] == 9
    assert report("sum.truestack", "--mode", "alloc_objects")["total"] == 18


def test_several_columns_of_task_time_are_never_saved_as_one():
    tasks = write("tasks", CACHES.replace("events:", "desc: Mode: tasks\nevents:"))
    assert by_name(report(convert(tasks, "truestack"))) == CACHES_SELF["Ir"]


def test_a_merge_names_the_column_that_an_input_lacks():
    done = truestack("convert", made("all", HEAP), made("last", HEAP[1:]), "-o", "sum.truestack")
    assert "alloc_objects" in done.stderr
    assert sorted(report("sum.truestack")["modes"]) == sorted(HEAP_SELF)[1:]


@pytest.mark.parametrize("command", ["report", "diff"])
def test_allocated_and_live_bytes_are_not_mixed(command):
    inputs = made("live", HEAP), made("allocated", HEAP[:2])
    assert "--mode inuse_space" in truestack(command, *inputs, status=2).stderr
    truestack(command, *inputs, "--mode", "alloc_space")


def test_python_picks_a_column_of_a_loaded_profile():
    made("heap", HEAP)
    write("caches", CACHES)
    assert api.run("""
        heap, caches = truestack.load("heap"), truestack.load("caches")
        space = heap.filter(mode="alloc_space")
        heap.filter(focus="load").save("copy.truestack")
        result = [heap.total, space.total, space.mode, caches.filter(mode="Dw").total]
        result.append(truestack.load("copy.truestack").filter(mode="alloc_space").total)
        result.append(failure(lambda: space.filter(mode="inuse_space")).startswith("Error"))
    """) == [210, 1500, "alloc_space", 40, 1000, True]
