"""record --every: the files, their cap, and what survives a renewal of the profiler's tables."""

import contextlib
import re
import resource
import subprocess
from datetime import datetime, timedelta
from pathlib import Path

import harness
import pytest
import recording
from harness import report, truestack
from recording import TARGETS, python, ready, started, wait_until

SLEEPER = "import sys\ndef nap():\n print(flush=True); sys.stdin.read()\nnap()"


@pytest.fixture
def sleeper():
    with ready(python(), "-c", SLEEPER) as process:
        wait_until(lambda: recording.state_of(process.pid) == "S")
        yield process


def files(pattern="pid*.truestack"):
    return sorted(Path("rolled").glob(pattern))


def roll(pid, *options, **more):
    return truestack(
        "record", "-p", pid, "-o", "rolled", *recording.ENGINE_OPTION, *options, **more
    )


@contextlib.contextmanager
def rolling(pid, *options, **more):
    command = ["record", "-p", pid, "-o", "rolled", "--every", "100ms", *recording.ENGINE_OPTION]
    with started(harness.TRUESTACK, *command, *options, stderr=subprocess.PIPE, **more) as process:
        yield process


def stop(profiler, status=0):
    profiler.terminate()
    errors = profiler.stderr.read()
    assert profiler.wait() == status, errors
    return errors


def test_periods_follow_each_other_without_a_gap(each_engine, sleeper):
    done = roll(sleeper.pid, "--every", "250ms", "-d", "1.1s", "-r", "100")
    assert "Saved 5 files in rolled" in done.stderr
    reports = [report(path) for path in files()]
    assert [r["duration_ns"] for r in reports] == [250_000_000] * 4 + [100_000_000]
    starts = [datetime.strptime(p.stem.split("-")[1], "%Y%m%dT%H%M%S.%fZ") for p in files()[1:]]
    assert {b - a for a, b in zip(starts, starts[1:])} == {timedelta(milliseconds=250)}
    assert all(r["total"] <= 26 for r in reports)
    # The last ticks depend on when the profiler last had a CPU.
    assert sum(r["total"] + r["quality"]["lost"] for r in reports[:3]) == pytest.approx(75, abs=2)
    assert {f["name"] for f in reports[1]["functions"]} == {"<module>", "nap"}
    assert report(*files())["duration_ns"] == 1_100_000_000


@pytest.mark.parametrize(("options", "period_ns"), [([], 10**7), (["-r", "1000"], 10**6)])
def test_the_rate_is_100_hz_unless_one_is_given(sleeper, options, period_ns):
    roll(sleeper.pid, "--every", "1s", "-d", "100ms", *options)
    assert report(*files())["period_ns"] == period_ns


def test_a_launched_command_keeps_its_status_and_any_format_rolls():
    source = """
        import glob, time
        while len(glob.glob("rolled/app-*.pprof")) < 2: time.sleep(0.01)
        time.sleep(0.1)  # a period without a sample has no file
        exit(7)
    """
    options = ["--every", "100ms", "-o", "rolled", "-f", "pprof"]
    truestack("record", *options, "--", python(), recording.script(source), status=7)
    assert len(files("app-*.pprof")) > 2
    assert "<module>" in {f["name"] for f in report(*files("*.pprof"))["functions"]}


def test_the_cap_deletes_only_what_rolling_wrote(with_pause, sleeper):
    def listed():
        return [p for p in files() if p.name in Path("rolled/.truestack-rolled").read_text()]

    with rolling(sleeper.pid) as killed:
        wait_until(lambda: len(listed()) >= 6)
        assert "another recording" in roll(sleeper.pid, "--every", "1s", status=2).stderr
        killed.kill()
    assert report(*files())["total"] > 0
    edited, renamed, linked, *expendable = listed()
    unlisted = set(files()) - set(listed())
    # Only the size and time of a finished file are known.
    roll(sleeper.pid, "--every", "100ms", "-d", "100ms")
    edited.write_bytes(edited.read_bytes() + b"mine")
    lookalike = renamed.rename("rolled/pid1-20200101T000000.000Z.truestack")
    linked.unlink()
    linked.symlink_to(lookalike.name)
    Path("rolled/notes.txt").write_text("x" * 100_000)
    foreign = {edited, lookalike, linked, Path("rolled/notes.txt"), *unlisted}

    cap = 3 * lookalike.stat().st_size
    with rolling(sleeper.pid, "--keep", cap) as profiler:
        wait_until(lambda: not any(path.exists() for path in expendable))
        assert "deleted the oldest" in stop(profiler)
    assert all(path.exists() for path in foreign)
    own = [path for path in files() if path not in foreign]
    assert len(own) == 1 or 0 < sum(path.stat().st_size for path in own) <= cap


def test_a_failed_write_costs_a_period_and_not_the_recording(with_pause, sleeper):
    with rolling(sleeper.pid) as profiler:
        assert "the pause engine has a risk" in profiler.stderr.readline()
        wait_until(files)
        resource.prlimit(profiler.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        assert "Recording goes on" in profiler.stderr.readline()
        count = len(files())
        resource.prlimit(profiler.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        wait_until(lambda: len(files()) >= count + 3)
        assert "not saved whole" in stop(profiler, status=2)


@pytest.mark.parametrize(
    ("engine", "native"), [("bpf", []), ("pause", []), ("pause", ["--native"])]
)
def test_names_stay_right_while_old_rows_are_dropped(engine, native):
    recording.need_engine(engine)
    numbers = set()
    read = set()

    def has_outgrown_the_tables():
        """The profiler renews them at 100,000 rows, and each number brings over 400."""
        for path in set(files()[:-3]) - read:
            read.add(path)
            numbers.update(f["name"] for f in report(path)["functions"] if "outer_" in f["name"])
        return len(numbers) > 350

    with ready(python(), TARGETS / "churn.py") as target:
        options = ["--engine", engine, "--tasks", "-r", "500", *native]
        with rolling(target.pid, *options) as profiler:
            while not has_outgrown_the_tables():
                wait_until(lambda: len(files()) > len(read) + 3)
            stop(profiler)

    rows = truestack("convert", *files(), "-f", "collapsed", "--prefix", "thread").stdout
    for row in rows.splitlines():
        assert len(set(re.findall(r"(?:outer_|inner_)(\d+)", row))) <= 1, row[:300]
        assert ("standing" in row.partition(";")[0]) <= ("down (" not in row), row[:300]
    names = set(re.findall(r"^[^;]*short (\d+);.*;outer_(\d+) ", rows, re.MULTILINE))
    assert {(thread, function) for thread, function in names if thread != function} == set()
    # On a busy machine most of these threads have ended before their names are read.
    assert len(names) >= 20
    latest = files()[-8:]
    rows = truestack("convert", *latest, "-f", "collapsed", "--prefix", "thread").stdout
    assert re.search(r"\): standing;.*;standing \(.*churn.py:\d+\);.*select \(", rows)
    tasks = report(*latest, "--mode", "tasks")["functions"]
    assert {f["name"] for f in tasks if f["kind"] == "python"} == {"parked", "Event.wait"}


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        (["--every", "1s"], "Give one with -o"),
        (["--every", "1s", "-o", "-"], "folder"),
        (["--keep", "1GB", "-o", "rolled"], "Add --every"),
        (["--every", "1ms", "-o", "rolled"], "at least 100ms"),
        (["--every", "1s", "-o", "rolled", "--keep", "much"], "500MB"),
        (["--every", "1s", "-o", "a-file"], "-o names a folder"),
    ],
)
def test_bad_options_are_refused_before_anything_is_made(with_pause, sleeper, options, remedy):
    Path("a-file").write_text("mine")
    done = truestack("record", "-p", sleeper.pid, *recording.ENGINE_OPTION, *options, status=2)
    assert remedy in done.stderr
    assert [(p.name, p.read_text()) for p in Path().iterdir()] == [("a-file", "mine")]
