"""Observations that stand for several periods keep their time, and count once."""

import json
from collections import Counter
from pathlib import Path

import browsing
import pytest
from harness import report, truestack
from made_recordings import weighed


def busy_then_slow():
    """The last of `quick` overlaps `slow`, as a late reading can."""
    quick = [(time, "quick", 4) for time in range(0, 100, 4)]
    return weighed("in.truestack", [*quick, (97, "slow", 50), (150, "quick", 4)])


def selves(*arguments):
    return {row["name"]: row["self"] for row in report(*arguments)["functions"]}


def test_a_range_cuts_an_observation_by_its_periods():
    whole = report(busy_then_slow())
    assert (whole["total"], whole["samples"]) == (154, 27)
    assert whole["quality"]["rate_hz"] == pytest.approx(250, abs=5)
    assert selves("in.truestack", "--from", "90ms", "--to", "120ms") == {"quick": 10, "slow": 23}
    assert report("in.truestack", "--from", "120ms")["samples"] == 1


@pytest.mark.parametrize("form", ["collapsed", "pprof", "speedscope", "otlp", "vmprof", "tachyon"])
def test_formats_keep_the_time_and_say_that_the_observations_are_gone(form):
    done = truestack("convert", busy_then_slow(), "-f", form, "-o", "out")
    assert "how many samples were really taken" in done.stderr
    assert selves("out") == {"quick": 104, "slow": 50}
    assert not report("out")["quality"]["lost"]


def test_timelines_show_each_period():
    truestack("convert", busy_then_slow(), "-f", "firefox", "-o", "firefox.json")
    samples = json.loads(Path("firefox.json").read_text())["threads"][0]["samples"]
    assert (samples["length"], set(samples["weight"])) == (154, {1})
    assert samples["time"][:6] == [0, 1, 2, 3, 4, 5]

    truestack("convert", "in.truestack", "-f", "chrome", "-o", "chrome.json")
    lengths = Counter()
    for event in json.loads(Path("chrome.json").read_text())["traceEvents"]:
        lengths[event["name"]] += {"B": -1, "E": 1}[event["ph"]] * event["ts"]
    assert lengths == {"quick": 104_000, "slow": 50_000}


def test_the_page_cuts_and_compares_as_the_commands_do():
    def side(name, light, heavy):
        samples = [(0, "light", 1)] * light + [(0, "heavy", 20)] * heavy
        return weighed(name, samples)

    files = side("before.truestack", 200, 10), side("after.truestack", 400, 20)
    rows = json.loads(truestack("diff", *files, "--json").stdout)["functions"]
    assert {row["name"]: row["self"]["verdict"] for row in rows} == {
        "light": "grew",
        "heavy": "too-few",
    }
    truestack("diff", *files, "-o", "diff.html")
    with browsing.chromium() as browser:
        viewer = browsing.Viewer(browser).open("diff.html")
        tips = sorted(viewer.tooltip_at(share, 1) for share in (0.25, 0.75))
        assert ["Grew" in tip for tip in tips] == [False, True], tips
        viewer.view(busy_then_slow(), fragment="view=functions&range=90000000-120000000")
        assert {row["Name"]: row["Self"] for row in viewer.table()} == {"quick": 10, "slow": 23}
        assert viewer.faults == []
