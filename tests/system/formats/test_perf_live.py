"""perf.data and perf's text, against what the installed perf says about the same recording."""

import os
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import harness
import pytest
from harness import report, truestack

PROGRAM = """
#include <pthread.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#define KEPT __attribute__((noinline))
volatile long sink;
static long now() {
  timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}
extern "C" KEPT void exported() { sink = 1; }
static KEPT void spin(long ms) {
  for (long end = now() + ms; now() < end;)
    for (int i = 0; i < 20000; ++i) sink = sink + i;
}
namespace shapes {
struct Box { KEPT void fill(long ms) const { spin(ms); } };
template <typename T> KEPT T nest(T depth) { return depth ? nest(depth - 1) + 1 : (spin(40), 0); }
}
extern "C" KEPT void* worker(void*) { shapes::Box().fill(60); return nullptr; }
int main(int count, char** arguments) {
  if (count > 1) return shapes::nest(200) * 0;
  pthread_t thread;
  pthread_create(&thread, nullptr, worker, nullptr);
  if (fork() == 0) {
    shapes::Box().fill(30);
    _exit(0);
  }
  shapes::nest(5);
  spin(20);
  pthread_join(thread, nullptr);
  wait(nullptr);
}
"""

# Callers are compared for these. Where a call is a function's last instruction, as in libc's
# start and exit code, perf names whatever follows the function.
OWN = {"main", "worker", "exported", "spin", "now", "shapes::Box::fill", "shapes::nest<int>"}

ROW = re.compile(r"^ *([\d.]+)% +([\d.]+)% +\[[.k]\] (.+?)(?:  .*)?$", re.MULTILINE)


def tool(*command, **options):
    if not shutil.which(command[0]):
        harness.missing(command[0])
    return subprocess.run(
        list(map(str, command)), check=True, capture_output=True, timeout=60, **options
    ).stdout


def perf(*arguments):
    return tool("perf", *arguments, text=True, env={**os.environ, "LC_ALL": "C"})


def record(output, command, *options, event="cpu-clock:u"):
    flags = ["-N", "--no-bpf-event", "-e", event, "-F", "999", *options, "-o", output]
    try:
        return tool("perf", "record", *flags, "--", *command)
    except subprocess.CalledProcessError as error:
        if re.search(b"paranoid|ermission|not permitted", error.stderr):
            pytest.skip(f"this user may not record {event}")
        raise


def build(folder, *flags):
    (folder / "work.cpp").write_text(PROGRAM)
    tool("g++", "-O0", "-pthread", "-rdynamic", *flags, "work.cpp", "-o", "work", cwd=folder)
    return folder / "work"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("program"))


@pytest.fixture(scope="module")
def recording(program):
    path = program.parent / "perf.data"
    record(path, [program], "-g")
    return path


def is_named(name):
    # perf guesses at PLT stubs, and can't name the vDSO without its cache.
    return not name.startswith(("0x", "[", "__vdso", "__kernel_")) and "@plt" not in name


def perf_self(path):
    text = perf("report", "-i", path, "--stdio", "--no-children", "-n", "-g", "none", "-s", "sym")
    counts = Counter()
    for count, name in re.findall(r"^ *[\d.]+% +(\d+) +\[[.k]\] (.+?)(?:  .*)?$", text, re.M):
        counts[name if is_named(name) else "unnamed"] += int(count)
    return counts


def our_self(result):
    counts = Counter()
    for function in result["functions"]:
        counts[function["name"] if is_named(function["name"]) else "unnamed"] += function["self"]
    return +counts


def totals(result):
    return {f["name"]: (f["self"], f["total"]) for f in result["functions"] if f["name"] in OWN}


def calls(path, *options):
    """The share of each direct call, in percent."""
    result = report(path, "--graph", "--threshold", "0", *options)
    return {
        (row["name"], branch["name"]): 100 * branch["total"] / result["total"]
        for row in result["graph"]
        for branch in row["branches"]
        if branch["depth"] == 1
    }


def test_self_counts_threads_and_processes_are_perfs(recording):
    result = report(recording)
    ids = set(perf("script", "-i", recording, "-G", "-F", "pid,tid").split())
    assert our_self(result) == perf_self(recording)
    assert {f"{thread['pid']}/{thread['tid']}" for thread in result["thread_list"]} == ids
    assert (result["threads"], result["processes"]) == (3, 2)
    assert (result["unit"], result["period_ns"]) == ("samples", 10**9 // 999)
    assert {"shapes::Box::fill", "shapes::nest<int>", "worker"} <= set(totals(result))


def test_graph_has_perfs_children_and_self(recording):
    def rows(text):
        return {name: (total, own) for total, own, name in ROW.findall(text) if name in OWN}

    theirs = rows(perf("report", "-i", recording, "--stdio", "-g", "none", "-s", "sym"))
    ours = rows(truestack("report", recording, "--graph", "--threshold", "0").stdout)
    assert ours == theirs
    assert 15 < float(ours["shapes::nest<int>"][0]) < 40  # six frames deep, counted once


@pytest.mark.parametrize(
    "fields",
    [[], ["--header", "--ns", "-F", "+pid"], ["-F", "comm,tid,event,ip,sym,dso"]],
)
def test_script_equals_the_recording(recording, fields):
    Path("script.txt").write_text(perf("script", "-i", recording, *fields))
    result = report("script.txt")
    assert result["format"] == "perf-script"
    assert totals(result) == totals(report(recording))
    assert our_self(result) == perf_self(recording)
    assert (result["threads"], result["processes"]) == (3, 2 if "+pid" in fields else None)


@pytest.mark.parametrize("pasted", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        [],
        ["-n"],
        ["-s", "sym,dso"],
        ["-g", "graph,0.5,callee"],
        ["-g", "graph,0.5,callee", "-s", "sym"],
        ["--no-children"],
        ["--no-children", "-g", "graph,0.5,caller"],
        ["--no-children", "-g", "fractal,0.5,callee"],
    ],
    ids=" ".join,
)
def test_calls_in_a_report_are_those_of_the_recording(recording, options, pasted):
    text = perf("report", "-i", recording, "--stdio", *options)
    if pasted:
        text = "\n".join(" ".join(line.split()) for line in text.splitlines() if line.strip())
    Path("report.txt").write_text(text)
    found = {pair: share for pair, share in calls("report.txt").items() if set(pair) <= OWN}
    true = calls(recording)
    assert all(share <= true[pair] + 0.05 for pair, share in found.items())
    if "--no-children" not in options:
        for pair in [("worker", "shapes::Box::fill"), ("shapes::Box::fill", "spin")]:
            assert found[pair] == pytest.approx(true[pair], abs=0.05)


def test_our_graph_reads_back(recording):
    truestack("report", recording, "--graph", "--callers", "--threshold", "0", "-o", "graph.txt")
    assert calls("graph.txt") == pytest.approx(calls(recording), abs=0.05)


@pytest.mark.parametrize(
    "options",
    [[], ["-g", "-z"], ["-g", "--buildid-mmap"], ["-g", "-s", "-d", "--sample-cpu"]],
    ids=" ".join,
)
def test_other_ways_to_record(program, options):
    record("perf.data", [program], *options)
    assert our_self(report("perf.data")) == perf_self("perf.data")


def test_piped_recording(program):
    data = record("-", [program], "-g")
    Path("piped.data").write_bytes(data)
    assert our_self(report("piped.data")) == perf_self("piped.data")
    assert b"spin" in truestack("report", "-", input=data, text=False).stdout


def test_only_the_first_of_several_events_is_read(program):
    record("perf.data", [program], "-g", event="cpu-clock:u,page-faults:u")
    events = Counter(perf("script", "-i", "perf.data", "-G", "-F", "event").split())
    assert report("perf.data")["samples"] == events["cpu-clock:u:"]
    assert "page-faults left out" in truestack("report", "perf.data").stderr


def test_samples_of_other_events_weigh_their_period(program):
    record("perf.data", [program], event="page-faults:u")
    periods = perf("script", "-i", "perf.data", "-F", "period").split()
    result = report("perf.data")
    assert (result["unit"], result["total"]) == ("page-faults", sum(map(int, periods)))


@pytest.mark.parametrize("build_ids", [[], ["--no-buildid"]])
def test_kernel_frames_are_named(build_ids):
    command = ["dd", "if=/dev/zero", "of=/dev/null", "bs=512", "count=100000"]
    record("perf.data", command, "-g", *build_ids, event="cpu-clock:k")
    result = report("perf.data")
    assert our_self(result) == perf_self("perf.data")
    assert result["functions"][0]["kind"] == "kernel"


def test_a_chain_cut_by_the_kernel_is_marked(program):
    record("perf.data", ["sh", "-c", f"exec {program} deep"], "-g")
    result = report("perf.data", "--focus", "spin", "--focus", "[truncated]")
    truncated = next(f for f in result["functions"] if f["name"] == "[truncated]")
    assert truncated["total"] == result["quality"]["truncated"] == result["total"] > 0


def test_dwarf_recordings_point_to_perf_script(program):
    record("perf.data", [program], "--call-graph", "dwarf,512")
    assert "perf script" in truestack("report", "perf.data").stderr
    assert our_self(report("perf.data"))["spin"] == perf_self("perf.data")["spin"]


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_stripped_code_is_named_by_its_debug_file_or_not_at_all(tmp_path, build_id):
    program = build(tmp_path, f"-Wl,--build-id={build_id}")
    tool("objcopy", "--only-keep-debug", program, "work.debug")
    tool("objcopy", "--strip-all", "--add-gnu-debuglink=work.debug", program)
    record("perf.data", [program], "-g")
    assert report("perf.data")["functions"][0]["name"] == "spin"

    other = tmp_path / "other"
    other.mkdir()
    tool("objcopy", "--only-keep-debug", build(other, "-O1"), "work.debug")
    result = report("perf.data")
    assert result["functions"][0]["name"].startswith("0x")
    assert "exported" not in totals(result)  # it lies just before spin
    assert "worker" in totals(result)


def test_a_rebuilt_binary_gives_no_names_and_a_copy_does(tmp_path, program):
    (tmp_path / "bin").mkdir()
    shutil.copy(program, "bin")
    record("perf.data", [tmp_path / "bin/work"], "-g")
    build(tmp_path / "bin", "-O1")
    assert "not the builds recorded" in truestack("report", "perf.data").stderr
    assert "spin" not in totals(report("perf.data"))
    shutil.copy(program, ".")
    assert report("perf.data")["functions"][0]["name"] == "spin"


@pytest.mark.parametrize(("mode", "names"), [("perf", "perf-{}.map"), ("perf_jit", "jit-{}.dump")])
def test_python_functions_are_named(tmp_path, mode, names):
    script = tmp_path / "app.py"
    script.write_text(
        "import os\ndef größe():\n for i in range(3000000): i * i\ngröße()\nprint(os.getpid())\n",
        encoding="utf-8",
    )
    pid = int(record("perf.data", [harness.python("3.15"), "-X", mode, script], "-g"))
    shutil.move(f"/tmp/{names.format(pid)}", tmp_path)
    hottest = report("perf.data", "--fold-libraries")["functions"][0]
    assert (hottest["name"], hottest["file"], hottest["kind"]) == ("größe", str(script), "python")


def test_a_cut_recording_gives_its_whole_samples(recording):
    data = recording.read_bytes()
    start, size = (int.from_bytes(data[at : at + 8], "little") for at in (40, 48))
    Path("cut.data").write_bytes(data[: start + size * 3 // 4 + 3])
    assert "cut off" in truestack("report", "cut.data").stderr
    assert 0 < report("cut.data")["samples"] < report(recording)["samples"]

    Path("killed.data").write_bytes(data[:48] + bytes(8) + data[56 : start + size])
    assert "never finished" in truestack("report", "killed.data").stderr
    assert report("killed.data")["samples"] == report(recording)["samples"]

    Path("header.data").write_bytes(data[:60])
    assert "cut off" in truestack("report", "header.data", status=2).stderr
