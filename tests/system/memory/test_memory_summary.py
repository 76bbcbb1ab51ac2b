"""What the summary and the default report say of memory."""

import re

import api
import pytest
import recording
from harness import report, truestack
from made_heaps import JOB, LEFT, MB, TOUCHED, Change, block, heap, job, marker
from recording import OUT, launch, script

# It keeps 100 kB each 10 ms, and catches up on what a busy machine has made it miss.
LEAK = """
    import time
    cache = []
    def remember(): cache.append(b"x" * 100_000)
    def fetch(): return len(b"x" * 1_000_000)
    start = time.monotonic()
    while len(cache) < 250:
        fetch()
        remember()
        time.sleep(max(0, start + len(cache) / 100 - time.monotonic()))
"""


@pytest.fixture(autouse=True)
def _unwrapped(monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")


def lines_of(text):
    return [" ".join(line.split()) for line in text.splitlines() if line]


def shown(*arguments):
    return lines_of(truestack("report", *arguments).stdout)


def leak():
    kept = [block("remember", MB, time) for time in range(0, 10_000, 100)]
    slow = [block("note", 1000, time) for time in range(0, 10_000, 100)]
    return heap("leak.truestack", block("load", 500 * MB, 0), *kept, *slow)


def test_memory_leads_with_each_line_once_and_the_rest_named():
    assert shown(job())[1:13] == [
        "Peak: 310 MB at 2 s, 65% of it from merge (app.py:41).",
        "Still held at the end: 120 MB, 83% of it from load (app.py:31).",
        "Allocated, freed or not: 810 MB, 62% of it from parse (app.py:71).",
        "No steady growth was seen.",
        "at peak at end allocated your line, and what it calls",
        "200 MB 200 MB app.py:41 merge",
        "100 MB 100 MB 100 MB app.py:31 load",
        "500 MB app.py:71 parse",
        "10 MB 10 MB app.py:61 cache",
        "10 MB 10 MB [program files] code, and other mapped files",
        "Time: 1 s",
        "share time your line, and what it calls",
    ]
    assert shown(job())[-2].endswith("truestack report job.truestack --mode peak --tree")


def test_lines_that_get_no_row_are_summed():
    assert "100 MB 110 MB 610 MB (smaller ones)" in shown(job(), "-n", "1")


@pytest.mark.parametrize("options", [["--mode", "wall"], ["--from", "0.5"], ["--process", "1"]])
def test_a_mode_of_time_or_a_part_of_the_profile_shows_only_time(options):
    text = "\n".join(shown(job(), *options))
    assert "Total: " in text
    assert "MB" not in text


def test_sizes_that_would_puzzle_are_explained():
    assert "These sizes are only of the stacks in focus." in shown(job(), "--focus", "load")
    kept = marker("[freed, not returned]", 90 * MB, 2000, 9000, LEFT)
    held = shown(heap("late", block("load", 50 * MB, 0, 1000), kept))[2]
    assert held.startswith("Still held at the end: 90 MB. The rows in brackets grew after")


def test_steady_growth_names_its_rate_and_lines():
    text = "\n".join(shown(leak()))
    assert re.search(r"grows steadily, by (9\.\d+|10\S*) MB a second .* remember \(app", text)
    assert re.search(r"MB/s .*app.py:\d+ remember", text)
    assert "note" not in text
    assert "--mode held --tree" in text
    for mode in ("wall", "held"):
        result = report(leak(), "--mode", mode)
        assert result["heap_growth"]["bytes_per_second"] == pytest.approx(10 * MB, rel=0.05)
        assert [line["name"] for line in result["heap_growth"]["lines"]] == ["remember", "note"]
        assert [finding["kind"] for finding in result["findings"]] == ["memory_growth"]
    assert (report(job())["heap_growth"], report(job())["resident_growth"]) == (None, [])


def test_growth_that_was_freed_is_looked_for_at_the_peak():
    built = [block("build", MB, time, 9800) for time in range(0, 9800, 100)]
    text = "\n".join(shown(heap("built", block("load", MB, 0), *built)))
    assert "grows steadily" in text
    assert "--mode peak --tree" in text


def test_pages_lead_where_there_are_no_blocks():
    path = heap("pages", [Change(1000, TOUCHED, "load", 90 * MB)], has_blocks=False)
    lines = shown(path)
    assert lines[1].startswith("Pages touched for the first time: 90 MB, 100% of it from load")
    assert "touched your line, and what it calls" in lines
    assert lines[-2].endswith("--mode growth --tree")


@pytest.mark.parametrize("mode", JOB)
def test_views_of_memory_say_nothing_of_time(mode):
    groupings = [["--by", group] for group in ("entry", "thread", "process", "package")]
    for view in ([], ["--lines"], ["--tree"], *groupings):
        text = "\n".join(shown(job(), "--mode", mode, *view))
        assert " MB" in text
        assert not re.search(r"waiting|CPU|hottest|\btime\b(?!:)|bytes", text)


def test_a_recording_tells_of_its_leak_as_its_report_does():
    summary = launch(recording.python(), script(LEAK), options=["--memory"]).stderr
    first = lines_of(summary)[:12]
    assert first == shown(OUT)[:12]
    text = "\n".join(first)
    assert re.search(r"Still held at the end: .* remember \(app.py:4\)", text)
    assert re.search(r"Allocated, freed or not: .* fetch \(app.py:5\)", text)
    assert re.search(r"Memory grows steadily, .* remember \(app.py:4\)", text)
    assert 'app.py:4 remember def remember(): cache.append(b"x" * 100_000)' in text


def test_growth_is_told_without_the_option():
    summary = launch(recording.python(), script(LEAK)).stderr
    for text in (summary, truestack("report", OUT).stdout):
        assert re.search("Resident memory grows steadily, .* record with --memory", text)
    [growth] = report(OUT)["resident_growth"]
    assert growth["bytes"] > 8 * MB


@pytest.mark.parametrize(("mode", "words"), [("held", "Still held"), ("growth", "Pages touched")])
def test_a_recording_leads_with_its_mode(mode, words):
    program = script("import time\nkept = b'x' * 50_000_000\ntime.sleep(0.1)")
    lines = lines_of(launch(recording.python(), program, options=["--mode", mode]).stderr)
    assert lines[2].startswith(words)
    assert lines[-1].endswith(f"--mode {mode} --tree")


def test_the_api_has_the_same_summary():
    source = """
        import truestack
        with truestack.record(memory=True) as recording:
            kept = b"x" * 50_000_000
        print(recording.summary, recording.profile, sep="\\n")
    """
    command = [recording.python(), script(source)]
    with recording.started(*command, env=api.ENVIRONMENT) as process:
        assert len(re.findall(r"^Peak: .* from app.py:4\.", process.stdout.read(), re.M)) == 2
