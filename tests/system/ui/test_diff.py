import json
import marshal
from pathlib import Path

import pytest
from harness import truestack
from made_profiles import callgrind, collapsed, perf_script


def diff(*arguments, status=0):
    return json.loads(truestack("diff", "--json", *arguments, status=status).stdout)


def samples(before, after):
    return collapsed("before.txt", before), collapsed("after.txt", after)


def opcodes(before, after):
    return [
        callgrind(name, [("app.py", function, 1, own, {}) for function, own in functions.items()])
        for name, functions in [("before.callgrind", before), ("after.callgrind", after)]
    ]


def timed(before, after):
    """Each side maps (file, line, name) to seconds."""
    for name, functions in [("before.pstats", before), ("after.pstats", after)]:
        stats = {key: (1, 1, float(time), float(time), {}) for key, time in functions.items()}
        Path(name).write_bytes(marshal.dumps(stats))
    return "before.pstats", "after.pstats"


def verdicts(result):
    return {row["name"]: row["self"]["verdict"] for row in result["functions"]}


def pairs(result):
    return sorted((row["self"]["before"], row["self"]["after"]) for row in result["functions"])


def test_change_is_told_from_noise():
    files = samples(
        {"main;up": 1000, "main;down": 900, "main;steady": 5000, "main;rare": 3, "main;old": 200},
        {"main;up": 2000, "main;down": 400, "main;steady": 5100, "main;rare": 9, "main;new": 300},
    )
    result = diff(*files)
    assert verdicts(result) == {
        "up": "grew",
        "down": "shrank",
        "new": "grew",
        "old": "shrank",
        "steady": "noise",
        "rare": "too-few",
        "main": "same",
    }
    assert (result["evidence"], result["total"]["change"], result["gate"]) == ("sampled", 706, None)
    grew, shrank = truestack("diff", *files).stdout.split("Shrank")
    assert grew.index(" up ") < grew.index(" new ")
    assert "gone" in shrank
    assert "steady" not in grew + shrank
    assert "1 function has too few samples" in shrank
    assert " main " in truestack("diff", *files, "--sort", "total").stdout


@pytest.mark.parametrize(
    ("before", "after", "limit", "status"),
    [
        (10_000, 11_000, "5%", 1),
        (10_000, 11_000, "10%", 0),
        (10_000, 10_200, "1%", 0),
        (10, 15, "5", 0),
        (10_000, 5_000, "0", 0),
    ],
)
def test_the_gate_needs_growth_beyond_noise(before, after, limit, status):
    files = samples({"main": before}, {"main": after})
    assert diff(*files, "--fail-above", limit, status=status)["gate"]["failed"] == bool(status)


def test_too_few_samples_are_said_to_be_so():
    text = truestack("diff", *samples({"main": 10}, {"main": 15}), "--fail-above", "5%").stdout
    assert "Too few samples to tell" in text
    assert "above the limit of 5%, but" in text


def test_counts_have_no_noise():
    files = opcodes({"main": 1000}, {"main": 1001})
    assert diff(*files)["evidence"] == "exact"
    assert "Gate failed" in truestack("diff", *files, "--fail-above", "0%", status=1).stdout
    assert "Gate passed" in truestack("diff", *files, "--fail-above", "0.1%").stdout
    assert (
        "No function changed." in truestack("diff", files[0], files[0], "--fail-above", "0").stdout
    )


def test_the_gate_per_function_has_a_floor():
    files = opcodes(
        {"big": 9000, "tiny": 2, "other": 9000}, {"big": 10_000, "tiny": 8, "other": 10}
    )
    gate = ["--fail-above", "0", "--fail-function-above", "10%", "--function-floor"]
    done = truestack("diff", "--json", *files, *gate, "100", status=1)
    assert [row["name"] for row in json.loads(done.stdout)["functions"] if row["failed"]] == ["big"]
    assert "big grew by 1,000 opcodes" in done.stderr
    assert not diff(*files, *gate, "1001")["gate"]["failed"]
    assert "go together" in truestack("diff", *files, *gate[:-1], status=2).stderr
    assert "a number" in truestack("diff", *files, *gate, "5ms", status=2).stderr


def test_different_rates_compare_as_time():
    slow = perf_script("slow.txt", [("a", 1, 1, 10 * i, "main") for i in range(200)], 10_000_000)
    fast = perf_script("fast.txt", [("a", 2, 2, i, "main") for i in range(2000)])
    long = perf_script("long.txt", [("a", 2, 2, i, "main") for i in range(3000)])
    result = diff(slow, fast, "--fail-above", "1%")
    assert (result["unit"], result["total"]["before"], result["total"]["change"]) == (
        "microseconds",
        2e6,
        0,
    )
    gate = ["--fail-function-above", "10%", "--function-floor"]
    assert diff(slow, long, *gate, "900ms", status=1)["total"]["verdict"] == "grew"
    assert not diff(slow, long, *gate, "1.1s")["gate"]["failed"]
    assert diff(fast, long, "--to", "1s")["total"]["change"] == 0


def test_unlike_units_compare_only_as_shares():
    files = collapsed("a.txt", {"x": 5000, "y": 5000}), opcodes({}, {"x": 90, "y": 10})[1]
    assert "cannot compare samples with opcodes" in truestack("diff", *files, status=2).stderr
    assert pairs(diff(*files, "--shares")) == [(50, 10), (50, 90)]
    assert (
        "total 100" in truestack("diff", *files, "--shares", "--fail-above", "1", status=2).stderr
    )


def test_functions_match_across_folders_interpreters_and_lines():
    def checkout(root, python, shift, scale):
        functions = {
            (f"{root}/pkg/a/util.py", 3, "load"): 1,
            (f"{root}/pkg/b/util.py", 3, "load"): 2,
            (f"{root}/main.py", 10, "<lambda>"): 3,
            (f"{root}/main.py", 20, "<lambda>"): 4,
            (f"{root}/.venv/lib/{python}/site-packages/flask/app.py", 7, "run"): 5,
            (f"/usr/lib/{python}/json/__init__.py", 1, "<module>"): 6,
        }
        return {
            (file, line + shift, name): n * scale for (file, line, name), n in functions.items()
        }

    result = diff(
        *timed(checkout("/ci/base", "python3.11", 0, 1), checkout("/x/y/z", "python3.13", 9, 10))
    )
    assert pairs(result) == [(n, 10 * n) for n in range(1, 7)]
    assert result["evidence"] == "measured"


def test_namesakes_in_other_files_stay_apart():
    before = {("/old/main.py", 1, "main"): 1, ("/old/a/util.py", 1, "load"): 2}
    after = {("/new/main.py", 1, "main"): 1, ("/new/b/util.py", 1, "load"): 3}
    before["/usr/lib/python3.12/json/__init__.py", 1, "<module>"] = 4
    after["/usr/lib/python3.12/re/__init__.py", 1, "<module>"] = 5
    assert pairs(diff(*timed(before, after))) == [(0, 3), (0, 5), (1, 1), (2, 0), (4, 0)]


def test_namesakes_that_cannot_be_paired_share_a_row():
    before = {("app.py", 10, "<lambda>"): 1, ("app.py", 20, "<lambda>"): 2}
    after = {("app.py", 20, "<lambda>"): 4, ("app.py", 45, "<lambda>"): 8}
    result = diff(*timed(before, after))
    assert (pairs(result), result["functions"][0]["definitions"]) == ([(3, 12)], 2)


def test_a_renamed_script_matches():
    assert pairs(diff(*timed({("slow.py", 1, "work"): 5}, {("fast.py", 2, "work"): 1}))) == [(5, 1)]


def test_filters_apply_to_both_sides():
    files = samples({"main;a": 500}, {"main;a": 500, "main;b": 400})
    assert diff(*files, "--focus", "b", "--fail-above", "1", status=1)["total"]["growth"] is None
    assert verdicts(diff(*files, "--hide", "b")) == {"main": "grew", "a": "noise"}
