"""The HTML page in a real browser. Its numbers must be those of `report --json`."""

import itertools
import json
import math
import os
import re
import xml.etree.ElementTree as ElementTree
from collections import Counter
from pathlib import Path

import pytest
import recording
from harness import ROOT, report, truestack
from made_profiles import callgrind, collapsed, perf_script
from pages import payload_of

LIBRARY = "/usr/lib/python3.12/json/encoder.py"
STACKS = {
    "main;parse;tokenize": 40,
    "main;parse": 10,
    f"main;render;encode ({LIBRARY}:5)": 20,
    "main;render;tokenize": 10,
    "main;walk;walk;walk": 20,
}

# With this, the page has importlib's frames and the names of modules as JSON has them.
AS_JSON = "--show-plumbing"

PROGRAM = """
    import asyncio, gc, json, threading, time

    def crunch():
        end = time.thread_time() + 0.25
        while time.thread_time() < end:
            json.dumps([{"n": n} for n in range(300)], indent=1)
            gc.collect(0)

    async def nap():
        await asyncio.sleep(0.3)

    async def main():
        await asyncio.gather(nap(), nap())

    workers = [threading.Thread(target=crunch, name=f"cruncher-{n}") for n in range(2)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    asyncio.run(main())
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    path = folder / "app.truestack"
    script = recording.script(PROGRAM, folder / "app.py")
    truestack("record", "--tasks", "--opcodes", "-o", path, "--", recording.python(), script)
    return path


def assert_same_functions(viewer, expected):
    assert viewer.total() == pytest.approx(expected["total"])
    ours = sorted((row["Name"], row["Self"], row["Total"]) for row in viewer.table())
    theirs = sorted(
        (f["name"] or "[unnamed]", f["self"], f["total"]) for f in expected["functions"]
    )
    assert [row[0] for row in ours] == [row[0] for row in theirs]
    for column in (1, 2):
        assert sorted(row[column] for row in ours) == pytest.approx(
            sorted(r[column] for r in theirs)
        )
    weighted = [Counter(), Counter()]
    for sums, rows in zip(weighted, (ours, theirs)):
        for name, own, total in rows:
            sums[name] += own + 3 * total
    assert weighted[0] == pytest.approx(weighted[1])


def test_every_mode_and_fold_equals_the_report(viewer, recorded):
    viewer.view(recorded, AS_JSON)
    for mode, folds in itertools.product(
        ["wall", "cpu", "gil", "gil-wait", "tasks"], [False, True]
    ):
        expected = report(recorded, "--mode", mode, *["--fold-libraries"] * folds)
        assert expected["total"] > 0
        viewer.go(f"view=functions&mode={mode}&fold={str(folds).lower()}")
        assert_same_functions(viewer, expected)


def test_modules_have_their_names_and_importlib_is_folded(viewer):
    load = "_find_and_load (<frozen importlib._bootstrap>:1)"
    rows = {f"main;{load};<module> ({LIBRARY}:1)": 30, "main": 10}
    viewer.view(collapsed("imports.txt", rows), fragment="view=functions")
    assert {row["Name"]: row["Total"] for row in viewer.table()} == {
        "main": 40,
        "import json.encoder": 30,
    }


def test_dragging_a_range_filters_every_view(viewer, recorded):
    viewer.view(recorded, AS_JSON, fragment="view=functions")
    everything = viewer.total()
    mouse = viewer.page.mouse
    mouse.move(*viewer.timeline_point(0.31, 40))
    mouse.down()
    mouse.move(*viewer.timeline_point(0.83, 40), steps=2)
    mouse.up()
    start, end = map(int, viewer.fragment()["range"].split("-"))
    assert (end - start) / report(recorded)["duration_ns"] == pytest.approx(0.52, abs=0.02)

    expected = report(recorded, "--from", f"{start // 1000}us", "--to", f"{end // 1000}us")
    assert 0 < expected["total"] < everything
    assert_same_functions(viewer, expected)
    viewer.click("Threads", role="tab")
    assert {(row["Thread"], row["Id"]): row["Total"] for row in viewer.table("Threads")} == {
        (each["name"], str(each["tid"] or "")): each["total"] for each in expected["thread_list"]
    }
    mouse.click(*viewer.timeline_point(0.5, 40))
    assert viewer.total() == everything


def test_a_thread_filters_and_has_its_states(viewer, recorded):
    viewer.view(recorded, fragment="view=threads")
    row = next(row for row in viewer.table("Threads") if row["Thread"] == "cruncher-1")
    only = ("--thread", "cruncher-1")
    assert row["GIL wait"] == report(recorded, *only, "--mode", "gil-wait")["total"] > 0
    assert row["Running"] > 0
    assert {"Running", "GIL", "Waiting", "Memory"} <= set(viewer.text(".timeline .legend").split())
    viewer.page.get_by_role("gridcell", name="cruncher-1").click()
    viewer.press("2")
    assert_same_functions(viewer, report(recorded, *only))


def test_tasks_and_findings_are_those_of_the_report(viewer, recorded):
    viewer.view(recorded, fragment="view=tasks")
    tasks = {row["Task"]: row["Total"] for row in viewer.table("Tasks")}
    assert sum(tasks.values()) == report(recorded, "--mode", "tasks")["total"]
    viewer.page.get_by_role("gridcell", name="nap", exact=True).first.click()
    assert viewer.total() == tasks["nap"]

    viewer.go("view=summary")
    text = " ".join(truestack("report", recorded).stdout.split())
    titles = viewer.page.locator(".findings h3").all_inner_texts()
    assert any(title.startswith("The GIL") for title in titles)
    assert any(title.startswith("Tasks") for title in titles)
    for words in [*titles, viewer.text(".quality")]:
        assert words in text


def test_findings_never_pass_for_those_of_a_range(viewer, recorded):
    viewer.view(recorded, fragment="view=summary")
    assert viewer.text(".summary header") == "Findings in the whole recording"
    viewer.go("view=threads").page.get_by_role("gridcell", name="cruncher-1").click()
    thread = viewer.fragment()["threads"]
    for choice in ("range=0-100000000", f"threads={thread}", "mode=cpu", "fold=true"):
        viewer.go(f"view=summary&{choice}")
        assert "don't change the findings" in viewer.text(".summary header")
    viewer.view(recorded, "--from", "10ms", fragment="view=summary")
    assert viewer.text(".summary header") == "Findings in all that this page holds"


def test_memory_is_shown_for_as_long_as_it_stands(viewer):
    with recording.ready(recording.python(), "-c", "print(flush=True); input()") as target:
        recording.attach(target.pid, duration="500ms")
    viewer.view(recording.OUT)
    viewer.page.mouse.move(*viewer.timeline_point(0.8, 10))
    assert "Resident memory" in viewer.text(".tooltip")


@pytest.mark.parametrize("folds", [False, True])
def test_waits_are_placed_at_the_lines_to_blame(viewer, folds):
    path = ROOT / "tests/fixtures/version-1-native.truestack"
    viewer.view(path, fragment=f"view=summary&fold={str(folds).lower()}")
    rows = viewer.page.locator("[aria-label^='Where threads waited'] .entry").evaluate_all(
        "all => all.map(e => [e.lastChild, ...e.firstChild.childNodes].map(n => n.textContent))"
    )
    assert [row[1] for row in rows].count("cpu") == 1
    assert [" ".join(" ".join(row).split()) for row in rows[:4]] == [
        "62.8% cpu any code: it was ready, but had no CPU",
        "21.3% poll "
        + ("<module> /srv/app.py:25" if folds else "an event loop with nothing ready to run"),
        "6.4% gil pack /srv/app.py:5",
        "5.3% sleep block /srv/app.py:16",
    ]


def test_source_has_the_reports_lines_and_instructions(viewer, recorded):
    viewer.view(recorded, fragment="view=source")
    assert viewer.text(".source .path").endswith("app.py")
    lines = report(recorded, "--lines")["lines"]
    line = next(
        line for line in lines if line["function"] == "crunch" and "json.dumps" in line["source"]
    )
    row = viewer.page.locator(f".line[data-line='{line['line']}']")
    assert row.locator("code").text_content() == line["source"]
    assert float(row.locator(".share").nth(1).get_attribute("data-value")) == line["total"]
    row.locator(".line-number").click()
    assert sorted(viewer.page.locator(".instruction .call").all_inner_texts()) == sorted(
        f"{each['opname']} at {each['offset']}"
        for part in lines
        if (part["file"], part["line"]) == (line["file"], line["line"])
        for each in part["instructions"]
    )


def test_native_frames_are_folded_as_in_the_report(viewer):
    script = recording.script(
        "def work(): sorted(map(str, range(50_000)))\nfor _ in range(30): work()"
    )
    recording.launch(recording.python(), script, options=["--native"])
    for flags in (["--focus", "work"], ["--show-plumbing"]):
        viewer.view(recording.OUT, *flags)
        assert "Native" in viewer.text("main .legend")
        assert_same_functions(viewer.go("view=functions"), report(recording.OUT, *flags))


def test_filters_on_the_command_line_leave_samples_out(viewer, recorded):
    filters = ["--mode", "cpu", "--thread", "cruncher-*", "--hide", "json", "--focus", "crunch"]
    filters += ["--from", "20ms"]
    viewer.view(recorded, *filters, fragment="view=functions")
    assert_same_functions(viewer, report(recorded, *filters))


@pytest.mark.parametrize(
    "name",
    [
        "others/austin.mojo",
        "others/austin.pprof.gz",
        "others/cprofile-3.12.pstats",
        "others/py-spy.speedscope.json",
        "others/valgrind.callgrind",
        "perf/plain.report-children.txt",
        "perf/xjit.script.txt",
        "perf/xperf.perf.data",
        "tachyon/deep-400-plain.bin",
    ],
)
def test_other_formats_equal_the_report_in_every_view(viewer, shared, name):
    viewer.view(shared / "corpus" / name, AS_JSON, fragment="view=functions")
    assert_same_functions(viewer, report(shared / "corpus" / name))
    viewer.press("ArrowDown")
    chosen = viewer.fragment()["fn"]
    for view in ("flame", "source", "threads", "summary"):
        assert viewer.go(f"view={view}&fn={chosen}").text("main")


def test_flame_graph_zooms_inverts_and_folds(viewer):
    viewer.view(collapsed("app.txt", STACKS))
    assert viewer.tooltip_at(0.2, 2).startswith("parse Your code · app.py Total 50 samples 50.0%")
    assert viewer.tooltip_at(0.45, 3) is None
    assert "Self 20 samples" in viewer.tooltip_at(0.9, 4)

    viewer.page.mouse.click(*viewer.flame_point(0.6, 2))
    assert viewer.tooltip_at(0.1, 3).startswith("encode Standard library")
    assert viewer.tooltip_at(0.9, 3).startswith("tokenize")
    viewer.page.reload()
    viewer.page.wait_for_selector(".status")
    assert viewer.tooltip_at(0.1, 2).startswith("render")
    viewer.page.go_back()
    viewer.page.wait_for_selector("text=Reset zoom", state="hidden")
    assert viewer.tooltip_at(0.1, 2).startswith("parse")

    viewer.click("Fold libraries")
    assert "Self 20 samples" in viewer.tooltip_at(0.6, 2)
    viewer.click("Inverted")
    assert viewer.tooltip_at(0.1, 1) == "tokenize Your code · app.py Self 50 samples 50.0%"
    assert viewer.tooltip_at(0.45, 2) == "render Your code · app.py On this path 10 samples 10.0%"


def test_time_order_follows_the_samples(viewer):
    order = ["main;a"] * 30 + ["main;b"] * 40 + ["main;a"] * 30
    viewer.view(perf_script("a.txt", [("app", 7, 7, *row) for row in enumerate(order)]))
    viewer.click("Time order")
    assert [viewer.tooltip_at(share, 2).split()[0] for share in (0.1, 0.5, 0.9)] == ["a", "b", "a"]


def test_search_counts_each_sample_once(viewer):
    viewer.view(collapsed("app.txt", STACKS))
    unmatched = viewer.colour_at(0.2, 2)
    for query, answer in [
        ("WALK", "20.0% in 1 function"),
        ("/^(parse|tokenize)$/", "60.0% in 2 functions"),
        ("json/", "20.0% in 1 function"),
        ("/(/", "Unfinished pattern"),
        ("nothing", "No match"),
    ]:
        assert viewer.search(query) == answer
    assert viewer.colour_at(0.2, 2) != unmatched


def test_table_sorts_and_shows_callers_and_callees(viewer):
    path = collapsed("app.txt", STACKS)
    viewer.view(path, fragment="view=functions")
    assert viewer.table()[0]["Name"] == "tokenize"
    viewer.page.get_by_role("columnheader", name="Total").click()
    assert [row["Total"] for row in viewer.table()] == [100, 50, 50, 30, 20, 20]
    viewer.page.get_by_role("columnheader", name="Total").click()
    assert [row["Total"] for row in viewer.table()] == [20, 20, 30, 50, 50, 100]
    viewer.page.get_by_role("gridcell", name="tokenize").click()
    assert viewer.entries("Callers") == {"parse": 40, "render": 10}
    viewer.page.locator(".details").get_by_role("button", name="render").click()
    assert viewer.entries("Callees") == {"encode": 20, "tokenize": 10}
    viewer.click("Libraries")
    assert {row["Name"]: (row["Self"], row["Total"]) for row in viewer.table()} == {
        group["name"]: (group["self"], group["total"])
        for group in report(path, "--by", "library")["groups"]
    }


def test_the_keyboard_is_enough(viewer):
    viewer.view(collapsed("app.txt", STACKS))
    viewer.press("ArrowDown", "ArrowDown", "ArrowRight")
    assert viewer.text(".tooltip").startswith("render")
    viewer.press("Enter", "ArrowDown")
    assert viewer.text(".tooltip").startswith("encode")
    viewer.press("Backspace")
    assert viewer.text(".details h2") == "main"
    viewer.press("Escape", "/", "w", "a", "Enter", "2", "ArrowDown")
    assert viewer.text(".details h2") == "walk"
    viewer.press("Enter")
    assert viewer.fragment()["view"] == "source"
    viewer.press("?")
    assert "Zoom out" in viewer.text("dialog")


def test_a_call_graph_has_exact_tables_and_an_estimated_flame_graph(viewer):
    functions = [("app.py", "main", 1, 10, {"work": 90}), ("app.py", "work", 5, 90, {})]
    viewer.view(callgrind("counts.txt", functions))
    assert "An estimate" in viewer.text("main")
    assert "Total ≈90 opcodes" in viewer.tooltip_at(0.5, 2)
    viewer.page.mouse.click(*viewer.flame_point(0.5, 2))
    assert viewer.entries("Callers") == {"main ×1": 90}  # noqa: RUF001


def test_a_diff_is_red_and_blue_only_beyond_noise(viewer):
    before = collapsed("a.txt", {"main;slower": 1000, "main;gone": 2000, "main;steady": 500})
    after = collapsed("b.txt", {"main;slower": 3000, "main;steady": 520})
    truestack("diff", before, after, "-o", "diff.html", "--fail-above", "50%")
    viewer.open("diff.html")
    assert "Gate passed." in viewer.text(".verdict")
    assert "Grew +2,000 +200.0%" in viewer.tooltip_at(0.3, 2)
    assert "Shrank -2,000 gone" in viewer.tooltip_at(0.7, 2)
    assert "Within noise" in viewer.tooltip_at(0.95, 2)
    (red, _, blue, _), shrank, steady = (viewer.colour_at(share, 2) for share in (0.3, 0.7, 0.95))
    assert red > blue + 60
    assert shrank[2] > shrank[0] + 60
    assert abs(steady[0] - steady[2]) < 10

    viewer.press("2")
    expected = json.loads(truestack("diff", before, after, "--json").stdout)["functions"]
    assert [(row["Name"], row["Before"], row["After"]) for row in viewer.table("Changes")] == [
        (row["name"], row["self"]["before"], row["self"]["after"]) for row in expected
    ]


def test_names_and_source_are_data(viewer):
    name = "</script><img src=x onerror=alert(1)>"
    code = "def f(): '</script><img src=x onerror=alert(2)>'  # <!-- &amp; \u202e"
    source = recording.script(code, "<img src=x onerror=alert(3)>.py")
    path = collapsed(
        "<img src=x onerror=alert(4)>", {f"__proto__;{name} ({source}:1)": 5, f"f ({source}:1)": 1}
    )
    viewer.view(path)
    assert viewer.tooltip_at(0.5, 2).startswith(name)
    viewer.page.mouse.click(*viewer.flame_point(0.5, 2))
    assert viewer.text(".details h2") == name
    assert viewer.text("h1") == path
    with viewer.page.expect_download() as download:
        viewer.click("Save SVG")
    assert name in ElementTree.parse(download.value.path()).getroot().itertext()
    viewer.press("s")
    assert viewer.page.text_content(".line code") == code.replace("\u202e", "\\u202e")
    viewer.go(f"view=functions&search={name}")
    assert [row["Name"] for row in viewer.table()] == [name]
    viewer.go("view=summary")
    assert viewer.page.locator("img").count() == 0


def as_seen(colour, matrix):
    """In CIELAB, after one of Machado, Oliveira and Fernandes's models of colour blindness."""
    linear = [((value / 255 + 0.055) / 1.055) ** 2.4 for value in colour[:3]]
    to_xyz = [(0.4339, 0.3762, 0.1899), (0.2126, 0.7152, 0.0722), (0.0178, 0.1095, 0.8727)]
    for rows in (matrix, to_xyz):
        linear = [max(sum(a * b for a, b in zip(row, linear)), 0) for row in rows]
    x, y, z = (value ** (1 / 3) for value in linear)
    return 116 * y - 16, 500 * (x - y), 200 * (y - z)


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_kinds_of_frames_differ_in_colour_for_every_eye(viewer, theme):
    viewer.view(collapsed("app.txt", STACKS), fragment=f"theme={theme}")
    eyes = [
        [(1, 0, 0), (0, 1, 0), (0, 0, 1)],
        [(0.152, 1.053, -0.205), (0.115, 0.786, 0.099), (-0.004, -0.048, 1.052)],
        [(0.367, 0.861, -0.228), (0.280, 0.673, 0.047), (-0.012, 0.043, 0.969)],
        [(1.256, -0.077, -0.179), (-0.078, 0.931, 0.148), (0.005, 0.691, 0.304)],
    ]
    for palette in ("own package stdlib native jit kernel", "running gc gil ready waiting"):
        colours = {
            name: bytes.fromhex(
                viewer.page.evaluate(
                    f"getComputedStyle(document.body).getPropertyValue('--{name}')"
                )[1:]
            )
            for name in palette.split()
        }
        for (a, b), eye in itertools.product(itertools.combinations(colours, 2), eyes):
            assert math.dist(as_seen(colours[a], eye), as_seen(colours[b], eye)) > 15, (a, b, eye)
    assert viewer.colour_at(0.55, 3) != viewer.colour_at(0.2, 3)


def test_the_theme_follows_the_system_until_it_is_chosen(viewer):
    viewer.view(collapsed("app.txt", STACKS))
    light = viewer.colour_at(0.5, 1)
    viewer.page.emulate_media(color_scheme="dark")
    viewer.page.wait_for_selector("[data-theme=dark]")
    assert viewer.colour_at(0.5, 1) != light
    viewer.press("d")
    assert viewer.colour_at(0.5, 1) == light
    viewer.page.emulate_media(color_scheme="light")


def test_empty_states_say_what_to_do(viewer, recorded):
    viewer.view(recorded, fragment="range=900000000000-901000000000")
    assert "No samples here" in viewer.text("main")
    viewer.click("Show everything")
    assert viewer.total() > 0
    viewer.go("view=no&mode=no&range=5&threads=99&fn=-1&zoom=1-1&file=99999&layout=x&sort=x")
    assert viewer.total() == report(recorded)["total"]

    viewer.view(recorded, "--thread", "cruncher-0", "--to", "1us")
    assert "no samples" in viewer.text("main")
    page = Path("whole.html")
    truestack("view", recorded, "-o", page)
    page.write_text(re.sub(r'(id="payload">.{400}).{400}', r"\1", page.read_text("utf-8")), "utf-8")
    assert "damaged" in viewer.open(page).text("body")


def test_source_is_found_or_left_out():
    Path("moved").mkdir()
    recording.script("def main(): the_secret_sauce()", "moved/app.py")
    Path("key.pem").write_text("the_secret_key")
    path = collapsed("a.txt", {f"main (/gone/app.py:1);read ({os.getcwd()}/key.pem:1)": 1})
    truestack("view", path, "-o", "with.html", "--source-dir", "moved")
    assert b"the_secret_sauce" in payload_of("with.html")
    assert b"the_secret_key" not in payload_of("with.html")
    truestack("view", path, "-o", "without.html", "--source-dir", "moved", "--no-source")
    assert b"the_secret" not in payload_of("without.html")


@pytest.mark.parametrize("command", ["record", "count", "convert"])
def test_other_commands_write_pages(viewer, command):
    script = recording.script("import time\ndef sauce():\n    time.sleep(0.2)  # secret\nsauce()")
    rest = ["--", recording.python(), script]
    if command == "convert":
        rest = [collapsed("a.txt", {f"sauce ({script}:3)": 1})]
    truestack(command, "-o", "with.html", *rest)
    assert "sauce" in [row["Name"] for row in viewer.open("with.html", "view=functions").table()]
    assert b"# secret" in payload_of("with.html")
    truestack(command, "-o", "without.html", "--no-source", *rest)
    assert b"# secret" not in payload_of("without.html")


def test_view_names_its_page_and_opens_it_only_when_asked():
    path = collapsed("app.txt", STACKS)
    browser = {"env": {**os.environ, "BROWSER": "no-such-browser:cp %s opened.html"}}
    assert "Saved app.html" in truestack("view", path, **browser).stderr
    assert not Path("opened.html").exists()
    assert "Saved app-2.html" in truestack("view", path, "--open", **browser).stderr
    recording.wait_until(Path("opened.html").exists)

    failed = truestack("view", path, "--open", status=2, env={**os.environ, "BROWSER": "/no/such"})
    assert "Set BROWSER" in failed.stderr
    assert Path("app-3.html").exists()
    assert "would replace" in truestack("view", path, "-o", path, status=2).stderr
    assert "fits no function" in truestack("view", path, "--focus", "nope", status=2).stderr
    assert "not a profile" in truestack("view", "app.html", status=2).stderr
    assert not Path("app-4.html").exists()
