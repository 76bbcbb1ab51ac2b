import fcntl
import json
import os
import pty
import random
import re
import struct
import subprocess
import termios
import unicodedata
from collections import Counter
from contextlib import suppress
from pathlib import Path

import harness
import pytest
from harness import report, truestack
from made_profiles import callgrind, collapsed, costs, perf_script

LIB = "/opt/py/lib/python3.12"
DUMPS = f"dumps ({LIB}/json/__init__.py:231)"
ENCODE = f"encode ({LIB}/json/encoder.py:200)"
DOT = f"dot ({LIB}/site-packages/numpy/core/multiarray.py:7)"
VIEWS = [
    ["--tree"],
    [],
    ["--graph"],
    ["--callers"],
    ["--lines"],
    ["--by", "file"],
    ["--by", "package"],
]


@pytest.fixture
def app():
    return collapsed(
        "app.txt",
        {
            "main;fib;fib;fib": 30,
            "main;fib": 10,
            f"main;save;{DUMPS};{ENCODE}": 20,
            f"main;save;{DUMPS};{ENCODE};default": 5,
            f"main;Job.run;{DOT}": 25,
            f"main;Job.run;{DOT};[gc]": 6,
            f"_bootstrap ({LIB}/threading.py:9)": 4,
        },
    )


@pytest.fixture
def workers():
    samples = [("main", 10, 10, time, "main;plan") for time in range(10)]
    for pid in (11, 12):
        samples += [(f"worker {pid}", pid, pid, time, "main;work") for time in range(10, 40)]
    samples += [("log", 10, 13, 39, "flush")]
    return perf_script("workers.txt", sorted(samples, key=lambda sample: sample[3]))


@pytest.fixture
def counts():
    return callgrind(
        "counts.callgrind",
        [
            ("app.py", "main", 1, 100, {"left": 400, "right": 500}),
            ("app.py", "left", 5, 100, {"leaf": 300}),
            ("app.py", "right", 9, 400, {"leaf": 100}),
            ("app.py", "leaf", 13, 400, {}),
        ],
    )


def branches(result, name):
    row = next(row for row in result["graph"] if row["name"] == name)
    return [(branch["depth"], branch["name"], branch["total"]) for branch in row["branches"]]


def in_terminal(*arguments, columns, **environment):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    command = [harness.TRUESTACK, *arguments]
    output = b""
    with subprocess.Popen(command, stdout=theirs, env={"TERM": "xterm", **environment}) as process:
        os.close(theirs)
        with suppress(OSError):  # how a terminal tells that it was closed
            while block := os.read(ours, 65536):
                output += block
    os.close(ours)
    assert process.returncode == 0
    return output.decode().replace("\r\n", "\n")


def test_self_and_total_count_recursion_once(app):
    result = report(app)
    assert result["total"] == 100
    assert [row["name"] for row in result["functions"]][:3] == ["fib", "dot", "encode"]
    assert costs(result["functions"])["fib"] == (40, 40)
    assert costs(result["functions"])["main"] == (0, 96)
    assert (result["threads"], result["period_ns"], result["quality"]["lost"]) == (None,) * 3


def test_text_has_units_and_says_what_it_left_out(app, workers, counts):
    assert re.search(r"60 ms +84.5% +60 ms +84.5% +work ", truestack("report", workers).stdout)
    assert "Total: 1,000 opcodes" in truestack("report", counts).stdout
    text = truestack("report", app, "-n", "1", "--sort", "total").stdout
    assert re.search(r"Total: 100 samples.* 96.0% +main.*9 more", text, re.DOTALL)
    assert "fib" not in text


@pytest.mark.parametrize(
    ("by", "expected"),
    [
        ("file", {"app.py": (45, 96), f"{LIB}/json/encoder.py": (20, 25)}),
        ("package", {".": (45, 96), "json": (20, 25), "numpy": (25, 31), "threading": (4, 4)}),
        ("library", {"[your code]": (45, 96), "[standard library]": (24, 29), "numpy": (25, 31)}),
    ],
)
def test_a_group_counts_a_sample_once_however_often_it_is_entered(app, by, expected):
    groups = costs(report(app, "--by", by)["groups"])
    assert {name: groups[name] for name in expected} == expected
    assert sum(own for own, _ in groups.values()) == 100


def test_workers_merge_unless_grouped(workers):
    assert costs(report(workers)["functions"])["work"] == (60, 60)
    threads = report(workers, "--by", "thread")["groups"]
    assert [(g["name"], g["tid"], g["total"], g["functions"][0]["name"]) for g in threads] == [
        ("worker 11", 11, 30, "work"),
        ("worker 12", 12, 30, "work"),
        ("main", 10, 10, "plan"),
        ("log", 13, 1, "flush"),
    ]
    assert costs(report(workers, "--by", "process")["groups"], "pid")[10] == (11, 11)
    assert "tid 13" in truestack("report", workers, "--by", "thread").stdout


@pytest.mark.parametrize(
    ("options", "total"),
    [
        (["--thread", "13"], 1),
        (["--thread", "worker*"], 60),
        (["--thread", "log", "--thread", "11"], 31),
        (["--process", "10"], 11),
        (["--from", "5ms", "--to", "12ms"], 9),
        (["--from", "39ms"], 3),
        (["--to", "0.01", "--mode", "cpu"], 10),
    ],
)
def test_threads_and_times(workers, options, total):
    assert report(workers, *options)["total"] == total


@pytest.mark.parametrize(
    ("pattern", "total"),
    [("fib", 40), ("run", 31), ("Job.*", 31), ("json", 25), ("encoder.py", 25), ("[gc]", 6)],
)
def test_focus_keeps_whole_stacks(app, pattern, total):
    result = report(app, "--focus", pattern)
    assert (result["total"], result["unfiltered_total"]) == (total, 100)
    assert costs(result["functions"])["main"] == (0, total)


def test_hidden_frames_give_their_time_to_their_callers(app):
    functions = costs(report(app, "--hide", "json", "--hide", "fib")["functions"])
    assert (functions["save"], functions["main"], functions["default"]) == (
        (20, 25),
        (40, 96),
        (5, 5),
    )
    assert not {"fib", "dumps", "encode"} & set(functions)
    assert "fits no function" in truestack("report", app, "--hide", "nothing").stderr


def test_folding_leaves_own_code_and_markers(app):
    assert costs(report(app, "--fold-libraries")["functions"]) == {
        "main": (0, 96),
        "fib": (40, 40),
        "save": (20, 25),
        "default": (5, 5),
        "Job.run": (25, 31),
        "[gc]": (6, 6),
        "[hidden]": (4, 4),
    }


def test_graph_is_drawn_as_perf_draws_it(app):
    text = truestack("report", app, "--graph", "-n", "1", "--threshold", "6%").stdout
    assert text[text.index("    96.00%") :].splitlines()[:-2] == [
        "    96.00%     0.00%  [.] main  app.py",
        "            |",
        "            |--40.00%--fib",
        "            |",
        "            |--31.00%--Job.run",
        "            |          dot",
        "            |          |",
        "            |           --6.00%--[gc]",
        "            |",
        "             --25.00%--save",
        "                       dumps",
        "                       encode",
    ]


@pytest.mark.parametrize("direction", ["--callees", "--callers"])
def test_trees_agree_with_following_each_sample(direction):
    chance = random.Random(4)
    stacks = Counter(";".join(chance.choices("abcd", k=chance.randint(1, 7))) for _ in range(300))
    result = report(collapsed("random.txt", stacks), direction, "--threshold", "0")
    for root in "abcd":
        expected = Counter()
        for stack, count in stacks.items():
            outer, found, inner = re.sub(r"(.)\1+", r"\1", stack.replace(";", "")).partition(root)
            path = inner if direction == "--callees" else outer[::-1]
            for length in range(len(path) if found else 0):
                expected[path[: length + 1]] += count
        path, shown = "", {}
        for depth, name, total in branches(result, root):
            path = path[: depth - 1] + name
            shown[path] = total
        assert shown == expected


def test_very_deep_stacks():
    deep = collapsed("deep.txt", {"even": 1, ";".join(["even", "odd"] * 10_000): 3})
    assert costs(report(deep)["functions"]) == {"even": (1, 4), "odd": (3, 3)}
    cut = report(deep, "--graph", "--depth", "5")["graph"][0]["branches"]
    assert [branch["cut"] for branch in cut] == [False] * 4 + [True]
    assert len(branches(report(deep, "--graph", "--depth", "0"), "even")) == 19_999
    assert costs(report(deep, "--hide", "odd", "--lines")["lines"], "line") == {1: (4, 4)}
    assert len(truestack("report", deep, "--graph").stdout.splitlines()) < 300


def test_a_call_graph_is_exact_until_a_question_needs_stacks(counts):
    result = report(counts, "--callers")
    assert not result["estimated"]
    assert branches(result, "leaf") == [(1, "left", 300), (1, "right", 100)]
    hidden = report(counts, "--hide", "leaf")
    assert hidden["estimated"]
    assert costs(hidden["functions"]) == {
        "main": (100, 1000),
        "left": (400, 400),
        "right": (500, 500),
    }
    assert "estimate" in truestack("report", counts, "--focus", "left").stdout
    lines = costs(report(counts, "--lines")["lines"], "line")
    assert (lines[5], lines[6]) == ((100, 100), (0, 300))


def test_lines_show_the_source_wherever_it_is_now():
    Path("checkout/pkg").mkdir(parents=True)
    Path("checkout/pkg/fib.py").write_bytes(
        b"\xef\xbb\xbfdef fib(n):\r\n\tif n < 2:  # \x1b[2J\r\n"
        b"\t\treturn n\r\n\treturn fib(n - 1)\r\n"
    )
    call, test = "fib (/gone/pkg/fib.py:4)", "fib (/gone/pkg/fib.py:2)"
    profile = collapsed("fib.txt", {f"{call};{call};{test}": 6, f"{call};{call}": 3, test: 1})
    assert "Source not found" in truestack("report", profile, "--lines").stdout

    found = [profile, "--lines", "--source-dir", "checkout"]
    assert costs(report(*found)["lines"], "source") == {
        "\tif n < 2:  # \x1b[2J": (7, 7),
        "\treturn fib(n - 1)": (3, 9),
    }
    assert truestack("report", *found).stdout.splitlines()[-4:] == [
        "                          1  def fib(n):",
        "     7  70.0%   70.0%     2      if n < 2:  # \\x1b[2J",
        "                          3          return n",
        "     3  30.0%   90.0%     4      return fib(n - 1)",
    ]


def test_a_source_that_is_a_pipe_is_not_opened():
    os.mkfifo("app.py")
    assert report(collapsed("a.txt", {"main": 1}), "--lines")["lines"][0]["source"] is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--from", "1"], "Leave out --from"),
        (["--thread", "1"], "Leave out --thread"),
        (["--by", "process"], "Leave out --by process"),
        (["--mode", "gil"], "--mode gil"),
        (["--focus", "ave"], "write '*ave*'"),
        (["--by", "colour"], "Choose function"),
        (["--graph", "--threshold", "-1"], "percentage"),
        (["--threshold", "1"], "Add --graph"),
        (["--graph", "--lines"], "Choose one"),
        (["-o", "./app.txt"], "would replace"),
        (["-n", "many"], "whole number"),
        (["--from", "2", "--to", "1"], "later than"),
    ],
)
def test_a_question_without_an_answer_is_an_error(app, options, message):
    done = truestack("report", app, *options, status=2)
    assert message in done.stderr
    assert not done.stdout


def test_what_a_profile_lacks_is_named(workers, counts):
    assert "lasts 39 ms" in truestack("report", workers, "--from", "1", status=2).stderr
    assert "no thread 'db'" in truestack("report", workers, "--thread", "db", status=2).stderr
    assert "no line numbers" in truestack("report", workers, "--lines", status=2).stderr
    assert "Leave out --thread" in truestack("report", counts, "--thread", "1", status=2).stderr


@pytest.mark.parametrize("columns", [40, 61, 100])
def test_every_view_fits_the_terminal(columns):
    wide = "関数" * 40
    rows = {
        ";".join(f"{wide}{i} (/{wide}/{wide}.py:{i + 1})" for i in range(depth)): 123_456_789
        * depth
        for depth in range(1, 40)
    }
    before, after = collapsed("before.txt", {"main": 1}), collapsed(f"{wide[:60]}.txt", rows)
    for command in [*(["report", after, *view] for view in VIEWS), ["diff", before, after]]:
        lines = in_terminal(*command, columns=columns, NO_COLOR="1").splitlines()
        # A command to paste must stay in one piece.
        lines = [line for line in lines if not line.startswith("Next, ")]
        widths = [sum(1 + (unicodedata.east_asian_width(c) == "W") for c in line) for line in lines]
        assert columns - 2 <= max(widths) <= columns, command


def test_colour_is_only_for_terminals_that_want_it(app):
    assert "\x1b[" in in_terminal("report", app, columns=80)
    assert "\x1b" not in in_terminal("report", app, columns=80, NO_COLOR="1")
    piped = truestack("report", app, env={}).stdout
    assert "\x1b" not in piped
    assert " …/numpy/core/multiarray.py" in piped


def test_names_cannot_steer_a_terminal():
    name = "a\x1b[2J\x07\x9b\u202eb"
    plain = perf_script("plain.txt", [("main", 1, 1, 0, "main")])
    script = perf_script(
        f"{name}.txt", [(name, 1, 1, time, f"{name};{name}x") for time in range(99)]
    )
    rows = collapsed("rows.txt", {f"{name} ({name}/{name}.py:3);{name} ({name}.py:4)": 1})
    commands = [["report", rows, *view] for view in VIEWS]
    commands += [["report", script, "--by", by] for by in ("thread", "process")]
    commands += [["diff", plain, script], ["report", script, "--json"]]
    for command in commands:
        text = truestack(*command, encoding="utf-8").stdout
        assert "[2J" in text
        assert not set(text) & set("\x1b\x07\x9b\u202e"), command
    assert json.loads(text)["thread_list"][0]["name"] == name


def test_several_files_merge_and_the_report_can_be_saved(app):
    assert not truestack("report", app, app, "--json", "-o", "out.json").stdout
    assert costs(json.loads(Path("out.json").read_text())["functions"])["fib"] == (80, 80)


def test_the_summary_of_times_names_the_lines_that_led_into_libraries():
    library = "/env/lib/python3.13/site-packages/frames/core.py"
    rows = (
        f"P5;T0:5;/srv/etl.py:label:8;{library}:apply:1 6000,0,0\n"
        f"P5;T0:5;/srv/etl.py:load:4;{library}:parse:1 3000,0,0\n"
        "P5;T0:5;/srv/etl.py:load:5 1000,0,0\n"
        "P5;T0:5;/srv/etl.py:load:6 2000,1,0\n"
    )
    Path("austin").write_text(f"# austin: 3.7.0\n# mode: full\n{rows}")
    text = truestack("report", "austin").stdout
    assert "Total: 12 ms (10 ms on CPU, 2 ms waiting)" in text
    assert re.search(
        r"50.0% +6 ms +srv/etl.py:8 +label +→ apply\n +25.0% .*:4 +load +→ parse\n", text
    )
