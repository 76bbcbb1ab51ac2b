"""A file saved by any release opens whole. The fixtures never change.

tests/unit/formats/saved_files_test.cpp checks each field. These are real recordings.
"""

import pytest
import recording
from harness import ROOT, report, truestack

FIXTURES = ROOT / "tests/fixtures"
FIXTURE = FIXTURES / "version-1.truestack"
KILLED = FIXTURES / "version-1-source.truestack"
SEVERAL = [FIXTURES / f"version-1-{name}.truestack" for name in ("columns", "events")]
PERIODS = [FIXTURES / f"version-1-period-{number}.truestack" for number in (1, 2, 3)]


def test_version_1():
    assert truestack("report", FIXTURE).stderr == ""
    result = report(FIXTURE, "--lines")
    assert (result["total"], result["period_ns"], result["duration_ns"]) == (
        425,
        5_000_000,
        1_097_895_369,
    )
    assert (result["quality"]["engine"], result["quality"]["stops"]) == ("pause", 89)
    assert result["functions"][0] == {
        "name": "download",
        "file": "/srv/word_count.py",
        "line": 11,
        "kind": "python",
        "self": 203,
        "total": 208,
        "calls": None,
    }
    assert [thread["name"] for thread in result["thread_list"]] == ["MainThread", "downloader"]
    assert result["process_list"][0]["python_version"] == "3.11.2"
    assert result["memory"][0]["resident_bytes"] == 8_617_984
    sleep = result["lines"][0]["instructions"][0]
    assert (sleep["offset"], sleep["opname"], sleep["column"], sleep["end_column"]) == (
        102,
        "PRECALL",
        8,
        24,
    )
    assert [report(FIXTURE, "--mode", mode)["total"] for mode in ("cpu", "gil")] == [94, 96]


@pytest.mark.parametrize("mode", ["wall", "cpu", "gil"])
def test_version_1_survives_being_saved_again(mode):
    truestack("convert", FIXTURE, "-o", "again.truestack")
    assert report("again.truestack", "--mode", mode) == report(FIXTURE, "--mode", mode)


@pytest.mark.parametrize(
    "path",
    sorted(set(FIXTURES.glob("*.truestack")) - {KILLED, *SEVERAL}),
    ids=lambda path: path.name,
)
def test_every_fixture_of_a_whole_run_opens_without_a_warning(path):
    assert truestack("report", path).stderr == ""


@pytest.mark.parametrize(
    ("name", "totals"),
    [
        (
            "columns",
            {"inuse_space": 210, "alloc_objects": 9, "alloc_space": 1500, "inuse_objects": 3},
        ),
        ("events", {"Ir": 110, "Dr": 2, "Dw": 40}),
    ],
)
def test_version_1_with_several_measures(name, totals):
    path = FIXTURES / f"version-1-{name}.truestack"
    assert report(path)["modes"] == list(totals)
    assert truestack("report", path, "--mode", next(iter(totals))).stderr == ""
    assert {mode: report(path, "--mode", mode)["total"] for mode in totals} == totals


def test_version_1_with_source_a_death_and_an_omission():
    death, omission = truestack("report", KILLED).stderr.splitlines()
    assert "killed by SIGKILL (Killed). It was last seen in crash (app.py:5)." in death
    assert omission.endswith("is incomplete: SIGKILL ended the command early.")
    lines = {line["line"]: line["source"] for line in report(KILLED, "--lines")["lines"]}
    assert (lines[5], lines[8]) == ("    os.kill(os.getpid(), 9)", "crash()")


def test_version_1_with_native_frames_and_tasks():
    path = FIXTURES / "version-1-native.truestack"
    result = report(path)
    assert (result["total"], result["quality"]["lost"]) == (121, 2)
    assert [(row["name"], row["kind"], row["self"]) for row in result["functions"][:2]] == [
        ("[gap]", "marker", 75),
        ("epoll_wait", "native", 20),
    ]
    assert result["functions"][1]["file"].endswith("/libc.so.6")
    assert tasks_of(result) == [("nap", 3, 96), ("main", 1, 32), ("block", 1, 12)]
    awaits = truestack("convert", path, "--mode", "tasks", "-f", "collapsed").stdout
    assert "main (/srv/app.py:20);[task];nap (/srv/app.py:13);sleep " in awaits
    assert [stall["duration_ns"] for stall in result["stalls"]] == [124_552_000]
    assert [(row["name"], row["wait"], row["total"]) for row in result["blocking_calls"]] == [
        ("block", "sleep", 5)
    ]
    assert [(row["thread"], row["waiting"], row["holding"]) for row in result["gil"]] == [
        ("packer", 6, 5),
        ("MainThread", 2, 51),
    ]
    assert [row["total"] for row in result["functions"] if row["name"] == "[gc]"] == [4]


def test_version_1_of_a_count():
    result = report(FIXTURES / "version-1-count.truestack", "--lines")
    assert (result["unit"], result["total"], result["processes"]) == ("opcodes", 2223, 1)
    assert [
        (row["name"], row["self"], row["total"], row["calls"]) for row in result["functions"]
    ] == [
        ("fib", 2207, 2207, 177),
        ("<module>", 16, 2223, 1),
        ("len", 0, 0, 1),
    ]
    assert [(row["line"], row["self"]) for row in result["lines"]] == [(2, 2207), (1, 3), (4, 13)]


def tasks_of(result):
    return [(row["name"], row["most_at_once"], row["total"]) for row in result["tasks"]["groups"]]


@pytest.mark.parametrize(
    ("chosen", "totals"), [((0, 1, 2), [42, 26]), ((2, 0, 1), [42, 26]), ((0, 2), [25, 11])]
)
def test_version_1_periods_merge_into_one_process(chosen, totals):
    """They don't state a pid space, so only their starts show that they belong together."""
    result = report(*(PERIODS[index] for index in chosen))
    assert (result["processes"], len(result["gil"]), len(result["loops"])) == (1, 2, 1)
    assert [thread["total"] for thread in result["thread_list"]] == totals
    assert tasks_of(result)[0][:2] == ("nap", 3)


def test_version_1_periods_keep_their_times_and_rate():
    result = report(*reversed(PERIODS))
    assert (result["duration_ns"], result["quality"]["ticks"]) == (578_847_581, 50)
    assert report(*reversed(PERIODS), "--to", "200ms")["total"] == 24


def test_two_recordings_of_one_process_merge_into_it():
    source = "import sys\nprint(flush=True); sys.stdin.read()"
    with recording.ready(recording.python(), "-c", source) as process:
        for name in ("first.truestack", "second.truestack"):
            truestack("record", "-p", process.pid, "-d", "300ms", "--engine", "peek", "-o", name)
    result = report("first.truestack", "second.truestack")
    assert (result["processes"], result["threads"], len(result["gil"])) == (1, 1, 1)
