"""A file saved by any release opens whole. Each version has a fixture, which never changes."""

import pytest
from harness import ROOT, report, truestack

FIXTURE = ROOT / "tests/fixtures/version-1.truestack"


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
