"""The page has the figures of a report for any moment or range of memory."""

import random
import string

import pytest
import recording
from harness import report, truestack
from made_heaps import (
    FREED,
    JOB,
    LEFT,
    MB,
    MILLISECOND,
    PASSING,
    TOUCHED,
    Change,
    block,
    heap,
    job,
    marker,
)

LABELS = {"peak": "Peak", "held": "Held", "allocated": "Allocated", "growth": "Growth"}

PROGRAM = """
    def keep():
        return bytes(range(256)) * 100_000

    def churn():
        return len([str(n) for n in range(200_000)])

    kept = keep()
    churn()
"""


def shown(viewer):
    return {row["Name"]: row["Self"] for row in viewer.table() if row["Self"]}


def reported(*arguments):
    return {row["name"]: row["self"] for row in report(*arguments)["functions"] if row["self"]}


def assert_as_reported(viewer, path, mode, start, end, *filters):
    """Times are in milliseconds. Without a start, the end is a moment."""
    options = ["--to", f"{end}ms"] + ([] if start is None else ["--from", f"{start}ms"])
    place = f"at={end * MILLISECOND}"
    if start is not None:
        place = f"range={start * MILLISECOND}-{end * MILLISECOND}"
    viewer.go(f"view=functions&mode={mode}&{place}")
    ours = shown(viewer) if viewer.total() else {}
    assert ours == reported(path, "--mode", mode, *options, *filters), (mode, start, end)


def churning(count, longest):
    """Few sizes, so that peaks are often level; and two processes, of which one ends early."""
    chance = random.Random(1)
    groups = [marker("[program files]", 3 * MB, 0, 9000, LEFT)]
    for _ in range(count):
        name, size, born = (
            chance.choice(string.ascii_letters),
            chance.choice([MB, 2 * MB]),
            chance.randrange(4000),
        )
        pid, last = chance.choice([(1, 9000), (2, 4000)])
        born *= 3 - pid
        end = min(born + chance.randrange(longest), last)
        groups.append(block(name, size, born, end, LEFT if end == last else FREED, pid=pid))
        if chance.random() < 0.2:
            groups.append([Change(born, chance.choice([PASSING, TOUCHED]), name, size, pid=pid)])
    return heap("churn.truestack", *groups)


def curve_point(viewer, share):
    return viewer.timeline_point(share, -20)


def test_each_mode_is_beside_time_in_every_view(viewer):
    viewer.view(job(), fragment="view=functions")
    assert shown(viewer) == {"main": 1000}
    for mode, label in LABELS.items():
        viewer.click(label)
        assert shown(viewer) == JOB[mode]
    viewer.go("mode=peak")
    assert viewer.text(".status b") == "Peak: 310 MB at 2 s"
    assert "200 MB" in viewer.tooltip_at(0.5, 2)
    assert "200 MB" in viewer.texts(".cause")[0]
    viewer.go("mode=peak&view=threads")
    assert sum(row["Total"] for row in viewer.table("Threads")) == 310 * MB


def test_the_first_view_leads_to_memory(viewer):
    viewer.view(job())
    assert viewer.texts(".headline")[0].startswith("Peak: 310 MB at 2 s, 65% of it from merge")
    viewer.click("Show the memory")
    assert viewer.total() == 310 * MB
    viewer.go("view=summary").page.locator(".findings tr:has-text('parse') .link").click()
    assert viewer.fragment()["mode"] == "allocated"


def test_the_curve_chooses_a_moment_or_a_range(viewer):
    viewer.view(job(), fragment="view=functions")
    viewer.page.mouse.click(*curve_point(viewer, 0.25))
    assert shown(viewer) == JOB["peak"]
    assert "in memory at 2.5" in viewer.text(".headline")
    viewer.press("t", *"....")
    assert shown(viewer)["[freed, not returned]"] == 250 * MB

    viewer.page.mouse.move(*curve_point(viewer, 0.15))
    viewer.page.mouse.down()
    viewer.page.mouse.move(*curve_point(viewer, 0.7))
    viewer.page.mouse.up()
    assert shown(viewer) == {"cache": 10 * MB}
    viewer.click("Allocated")
    assert shown(viewer) == {"parse": 500 * MB, "merge": 200 * MB, "cache": 10 * MB}


def test_ranges_have_the_figures_of_the_report(viewer):
    path = churning(60, 2500)
    viewer.view(path)
    for start, end in [
        (0, 10_000),
        (1, 700),
        (1234, 4000),
        (3999, 4001),
        (5000, 9000),
        (8500, 9500),
    ]:
        for mode in LABELS:
            assert_as_reported(viewer, path, mode, start, end)
        assert_as_reported(viewer, path, "held", None, end)
    viewer.view(path, "--process", "2", "--from", "1s", "--to", "3500ms")
    for mode in LABELS:
        assert_as_reported(viewer, path, mode, 1000, 3500, "--process", "2")
        assert_as_reported(viewer, path, mode, 2000, 3000, "--process", "2")


def test_many_changes_make_longer_steps_that_are_still_exact(viewer):
    path = churning(160_000, 200)
    viewer.view(path, fragment="mode=peak&range=1001000000-1002000000")
    assert viewer.text(".chip") == "1.0000 s to 1.0100 s"
    for mode in LABELS:
        assert_as_reported(viewer, path, mode, 1000, 3000)


@pytest.mark.parametrize("mode", ["peak", "cpu"])
def test_view_opens_in_a_mode_and_keeps_the_others(viewer, mode):
    viewer.view(job(), "--mode", mode)
    assert viewer.total() == {"peak": 310 * MB, "cpu": 1000}[mode]
    viewer.click("CPU")
    assert viewer.total() == 1000
    viewer.click("Held")
    assert viewer.total() == 120 * MB


def test_record_writes_memory_into_the_page(viewer):
    command = ["--", recording.python(), recording.script(PROGRAM)]
    done = truestack("record", "--mode", "held", "-o", "app.html", *command)
    assert "can't hold" not in done.stderr
    viewer.open("app.html")
    assert viewer.texts(".cause")[0].startswith("app.py:3 keep")
    assert "25.6 MB" in viewer.texts(".cause")[0]
    viewer.click("Wall")
    assert viewer.text(".status b").startswith("Total: ")


def test_view_opens_a_real_recording_in_the_mode_that_it_is_given(viewer):
    command = ["--", recording.python(), recording.script(PROGRAM)]
    truestack("record", "--mode", "held", "-o", "app.truestack", *command)
    for options in ([], ["--mode", "peak"], ["--mode", "allocated"], ["--mode", "cpu"]):
        assert viewer.view("app.truestack", *options).total() == pytest.approx(
            report("app.truestack", *options)["total"]
        )


def test_sizes_read_as_sizes_in_other_pages(viewer):
    truestack("convert", job(), "-o", "heap.pb.gz")
    assert "120 MB" in viewer.view("heap.pb.gz", "--mode", "held").text(".status b")
    truestack("diff", job(), job("same.truestack"), "--mode", "peak", "-o", "diff.html")
    assert viewer.open("diff.html").text(".status b") == "310 MB → 310 MB"
