"""Without a click, the page names the cause as the first screen of a report does."""

import pytest
import recording
from harness import truestack
from made_profiles import collapsed
from made_recordings import weighed

SITE = "/venv/lib/python3.13/site-packages"
IMPORTLIB = "_find_and_load (<frozen importlib._bootstrap>:1360)"

JOB = """
    import statistics, time

    def spread():
        while time.thread_time() < 0.2: statistics.stdev(range(2000))

    def rest():
        time.sleep(0.4)

    spread()
    rest()
"""


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    path = folder / "job.truestack"
    script = recording.script(JOB, folder / "job.py")
    truestack("record", "-o", path, "--", recording.python(), script)
    truestack("view", path, "-o", path.with_suffix(".html"))
    return path


def test_it_leads_with_the_lines_of_the_report(viewer, job):
    text = " ".join(truestack("report", job).stdout.split())
    viewer.open(job.with_suffix(".html"))
    assert viewer.texts(".details h3")[0] == "Your lines"
    row = viewer.text(".cause:has-text('job.py:5')")
    assert "statistics.stdev(range(2000)) → stdev" in row
    assert viewer.text(".cause:has-text('job.py:5') .figure") in text
    viewer.page.locator(".cause .link", has_text="job.py:8").click()
    assert (viewer.fragment()["view"], viewer.fragment()["line"]) == ("source", "8")


def test_a_choice_has_its_own_lines(viewer, job):
    viewer.open(job.with_suffix(".html")).click("CPU")
    assert viewer.texts(".headline") == []
    assert viewer.texts(".details h3")[0] == "Your lines, in what you chose"
    assert viewer.texts(".cause")[0].startswith("job.py:5 spread")
    assert "→ stdev" in viewer.texts(".cause")[0]


def test_it_fits_a_notebook_and_keeps_source_out_if_asked(viewer, job):
    frame = viewer.embed(job.with_suffix(".html"), "allow-scripts")
    assert frame.eval_on_selector(".cause", "row => row.getBoundingClientRect().bottom") < 470
    viewer.view(job, "--no-source")
    assert "job.py:8" in viewer.text(".details")
    assert "sleep(0.4)" not in viewer.text(".details")


def test_entries_lead_to_the_flame_graph_and_imports_have_names(viewer):
    flask = f"wsgi_app ({SITE}/flask/app.py:5);dispatch_request ({SITE}/flask/app.py:9)"
    rows = {
        f"{flask};orders (shop.py:20);query (shop.py:7)": 300,
        f"{flask};price (shop.py:30)": 200,
        f"<module> (shop.py:1);{IMPORTLIB};<module> ({SITE}/pandas/core/api.py:3)": 500,
    }
    viewer.view(collapsed("shop.txt", rows))
    headline = viewer.text(".headline").removesuffix(" More")
    assert headline.startswith("Imports took 50.0%")
    assert headline in " ".join(truestack("report", "shop.txt").stdout.split())
    assert "import pandas.core.api" in viewer.entries("Hottest, by self")
    assert viewer.texts(".cause")[0].startswith("orders 30.0% query (shop.py:7)")
    viewer.page.locator(".cause .link", has_text="price").click()
    assert {viewer.tooltip_at(share, 3).split()[0] for share in (0.05, 0.95)} == {"price"}
    assert "price" in viewer.text(".details h2")


def test_uneven_observations_leave_no_gaps_but_lost_ones_do(viewer):
    times = [0, 1, 11, 12, 13, 23, *range(24, 60, 4), *range(80, 100, 4)]
    viewer.view(weighed("in.truestack", [(t, "work", 4) for t in times]), fragment="layout=time")
    empty = [time for time in range(100) if viewer.colour_at((time + 0.5) / 100, 1)[3] == 0]
    assert empty == list(range(60, 80))
