"""Moving about in the page: history, zooming, searching and the keyboard, also in a notebook."""

from pathlib import Path

import pytest
from harness import truestack
from made_profiles import collapsed, perf_script

ENCODER = "/usr/lib/python3.12/json/encoder.py"
STACKS = {"main;parse;tokenize": 50, f"main;render;encode ({ENCODER}:5)": 30, "main;walk": 20}


def two_threads():
    """`long` ran more in all, and `dense` more while `long` was in `middle`."""
    long = [(time, "main;first") for time in range(40)]
    long += [(time, "main;middle") for time in range(40, 60, 2)]
    long += [(time, "main;last") for time in range(60, 100)]
    samples = [("long", 7, 7, *row) for row in long]
    samples += [("dense", 7, 8, time, "other") for time in range(40, 60)]
    return perf_script("threads.txt", sorted(samples, key=lambda sample: sample[3]))


def test_back_undoes_each_kind_of_change_in_one_step(viewer):
    viewer.view(two_threads(), fragment="view=functions")
    changes = [
        ("/", "m", "i", "d", "Enter"),
        ("/", "l", "a", "Enter"),
        ("Escape",),
        ("ArrowDown", "ArrowDown", "ArrowDown"),
        ("t", "+", "+", "ArrowRight"),
        ("d",),
    ]
    steps = []
    for keys in changes:
        steps.append((viewer.fragment(), viewer.page.input_value(".search input"), viewer.total()))
        viewer.press(*keys)
        assert viewer.fragment() != steps[-1][0]
    for step in reversed(steps):
        viewer.back()
        assert (viewer.fragment(), viewer.page.input_value(".search input"), viewer.total()) == step


def test_an_address_keeps_its_function_in_a_new_recording_or_none(viewer):
    def record_again(stacks):
        truestack("view", collapsed("app.txt", stacks), "-o", "same.html")
        viewer.page.reload()
        viewer.page.wait_for_selector(".status")

    truestack("view", collapsed("app.txt", STACKS), "-o", "same.html")
    viewer.open("same.html").page.mouse.click(*viewer.flame_point(0.6, 2))
    record_again({"main;new;newer": 90, "main;render (app.py:7);fresh": 5, "main;walk": 5})
    assert viewer.text(".details h2") == "render"
    assert viewer.tooltip_at(0.1, 3).startswith("fresh")

    record_again({"main;a;b": 1, "main;c;d": 1, "main;e;render (other.py:1)": 1})
    assert not viewer.page.is_visible(".details h2")
    assert not viewer.page.is_visible("text=Reset zoom")


def test_an_address_chooses_no_thread_or_file_of_another_profile(viewer):
    viewer.view(two_threads(), fragment="view=threads").press("ArrowDown", "Enter")
    thread = viewer.fragment()["threads"]
    others = perf_script("others.txt", [("a", 9, 9, 0, "f"), ("b", 9, 10, 1, "g")])
    assert viewer.view(others, fragment=f"threads={thread}").page.locator(".chip").count() == 0

    viewer.view(collapsed("a.txt", {"f (a.py:3)": 2, "g (b.py:4)": 1}), fragment="view=functions")
    viewer.press("End", "Enter")
    fragment = viewer.page.url.partition("#")[2]
    viewer.view(collapsed("b.txt", {"g (b.py:4)": 1, "h (c.py:4)": 5}), fragment=fragment)
    assert viewer.text(".source .path") == "b.py"


def test_time_order_stays_with_its_thread_and_counts_only_that(viewer):
    everything = viewer.view(two_threads()).total()
    viewer.click("Time order")
    assert viewer.total() == pytest.approx(everything * 90 / 110)
    assert "in long" in viewer.text(".kept")
    assert "other" not in viewer.entries("Hottest, by self")

    viewer.page.mouse.click(*viewer.flame_point(0.5, 2))
    assert viewer.tooltip_at(0.5, 2).startswith("middle")
    assert viewer.total() <= everything * 11 / 110
    viewer.click("Top down")
    assert "other" in {viewer.tooltip_at(share, 1).split()[0] for share in (0.1, 0.9)}


def test_a_double_click_acts_once(viewer):
    spine = ";".join(f"level{n}" for n in range(24))
    below = ";".join(f"below{n}" for n in range(30))
    viewer.view(collapsed("deep.txt", {f"{spine};{below}": 5, "other": 1}))
    viewer.page.mouse.dblclick(*viewer.flame_point(0.5, 24))
    assert viewer.page.eval_on_selector(".flame", "flame => flame.scrollTop") > 0
    assert viewer.text(".details h2") == "level23"
    viewer.page.locator(".details [aria-label=Callers] .entry").dblclick()
    assert viewer.text(".details h2") == "level22"
    viewer.press("2")
    viewer.page.get_by_role("gridcell", name="level22").dblclick()
    assert viewer.fragment()["view"] == "source"

    viewer.view(two_threads(), fragment="view=threads")
    viewer.page.get_by_role("gridcell", name="dense").dblclick()
    assert viewer.text(".chip") == "dense"
    viewer.page.mouse.dblclick(60, viewer.timeline_point(0, 10)[1])
    assert viewer.text(".chip") == "long"


def test_smaller_calls_open_until_each_can_be_read(viewer):
    stacks = {f"main;tiny{n}": 1 for n in range(5000)}
    viewer.view(collapsed("many.txt", stacks))
    assert viewer.tooltip_at(0.05, 2).startswith("62")
    viewer.page.mouse.click(*viewer.flame_point(0.05, 2))
    assert "smaller calls" in viewer.tooltip_at(0.5, 3)
    viewer.page.mouse.click(*viewer.flame_point(0.5, 3))
    name = viewer.tooltip_at(0.5, 3)
    assert name.startswith("tiny")
    viewer.page.reload()
    viewer.page.wait_for_selector(".status")
    assert viewer.tooltip_at(0.5, 3) == name
    viewer.press("Backspace")
    assert viewer.tooltip_at(0.5, 3) is None


@pytest.mark.parametrize(("layout", "depth"), [("down", 2), ("inverted", 1)])
def test_smaller_calls_show_a_match_below_them(viewer, layout, depth):
    stacks = {"main;big": 100_000, "main;small;needle;leaf": 1, "main;small2": 1}
    viewer.view(collapsed("app.txt", stacks), fragment=f"layout={layout}")
    viewer.search("big")
    plain = viewer.colour_at(0.998, depth)
    assert viewer.tooltip_at(0.998, depth).startswith("big")
    viewer.search("needle")
    assert viewer.colour_at(0.998, depth) not in (plain, viewer.colour_at(0.5, depth))
    assert "has a match" in viewer.tooltip_at(0.998, depth)
    viewer.page.mouse.click(*viewer.flame_point(0.998, depth))
    assert viewer.tooltip_at(0.1, depth + 2).startswith("needle")


def test_search_finds_paths_and_places(viewer):
    functions = [("/srv/c++/app.py", "two", 2, 10), ("/srv/c++/app.py", "later", 25, 30)]
    functions.append((ENCODER, "encode", 5, 60))
    Path("a.callgrind").write_text(
        "# callgrind format\nevents: opcodes\n"
        + "".join(f"fl={file}\nfn={name}\n{n} {cost}\n" for file, name, n, cost in functions)
    )
    viewer.view("a.callgrind")
    for query, share in [
        (ENCODER, 60),
        ("python3.12", 60),
        ("/usr/lib/", 60),
        ("…/json/encoder.py:5", 60),
        ("app.py:2", 10),
        ("/srv/c++/app.py:25", 30),
        ("app.py:", 40),
        ("/srv/c++/", 40),
        (r"/encoder\.py$/", 60),
        ("/^(?!encode)t/", 10),
    ]:
        assert viewer.search(query).startswith(f"≈{share}.0% in"), query
    assert viewer.search("app.py:3") == "No match"


def test_a_pattern_that_never_ends_is_given_up(viewer):
    viewer.view(collapsed("app.txt", {"a" * 60 + "!": 1, "other": 1}))
    assert viewer.search("/^(a+)+\\1$/") == "Pattern too slow"
    assert viewer.search("/^oth/") == "50.0% in 1 function"


def test_the_keyboard_keeps_the_flame_graph(viewer):
    viewer.view(two_threads(), fragment="range=900000000000-901000000000")
    assert "No samples here" in viewer.text("main")
    viewer.press("Escape", "ArrowDown")
    assert viewer.text(".tooltip").startswith("main")
    viewer.press("Enter")
    viewer.click("Reset zoom")
    viewer.press("ArrowDown")
    assert viewer.text(".tooltip").startswith("main")


@pytest.mark.parametrize("sandbox", ["allow-scripts", "allow-scripts allow-same-origin"])
def test_in_a_notebook_the_page_is_usable_and_a_guest(viewer, sandbox):
    truestack("view", two_threads(), "-o", "cell.html")
    frame = viewer.embed("cell.html", sandbox)
    page = viewer.page
    assert page.evaluate("[document.activeElement.tagName, scrollY]") == ["INPUT", 0]

    page.evaluate("scrollTo(0, 1100)")  # which leaves the frame's lower edge out of sight
    before = page.evaluate("[history.length, location.href, scrollY]")
    flame = frame.locator(".flame").bounding_box()
    assert flame["width"] > 600
    assert flame["height"] > 320
    page.mouse.click(flame["x"] + 100, flame["y"] + 30)
    assert frame.inner_text(".details h2") == "main"
    viewer.press("2", "ArrowDown", "3", "1", "t", "+", "/", *"/^mid/")
    frame.wait_for_selector(".search output:has-text('in 1 function')")
    assert page.evaluate("[history.length, location.href, scrollY]") == before
