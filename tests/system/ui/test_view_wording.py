"""The page says what its figures are of, and keeps names readable."""

import pytest
import recording
from harness import report, truestack
from made_profiles import collapsed, perf_script

LONG = "a_name_that_goes_on" * 12

SERVER = f"""
    import asyncio, gc, sys, threading, time

    def park():
        time.sleep(600)

    async def {LONG}():
        while True:
            sum(range(20_000))
            await asyncio.sleep(0)

    async def nap():
        await asyncio.sleep(600)

    async def greet():
        print(flush=True)

    async def main():
        await asyncio.gather(nap(), nap(), {LONG}(), greet())

    gc.disable()
    for n in range(3):
        spare = threading.Thread(target=park, name=f"spare-{{n}}", daemon=True)
        spare.start()
        while sys._current_frames()[spare.ident].f_code is not park.__code__:
            time.sleep(0)
    asyncio.run(main())
"""

CALLBACKS = """
    import heapq
    def by_name(x): return str(x)
    def by_size(x): return x * x
    def names(): heapq.nsmallest(5, range(300), key=by_name)
    def sizes(): heapq.nsmallest(5, range(300), key=by_size)
    names()
    sizes()
"""

# Notes the text that canvases get from now on.
WATCH_TEXT = """() => {
  const { prototype } = CanvasRenderingContext2D, { fillText } = prototype;
  window.drawn = [];
  prototype.fillText = function (text, ...rest) {
    drawn.push(text);
    fillText.call(this, text, ...rest);
  };
}"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    path = folder / "server.truestack"
    with recording.ready(recording.python(), recording.script(SERVER, folder / "app.py")) as target:
        truestack("record", "--tasks", "-p", target.pid, "-d", "600ms", "-o", path)
    truestack("view", path, "-o", path.with_suffix(".html"))
    return path


def open_page(viewer, server, fragment):
    return viewer.open(server.with_suffix(".html")).go(fragment)


def drawn_text(viewer):
    viewer.page.evaluate(WATCH_TEXT)
    viewer.press("d")
    return viewer.page.evaluate("drawn")


def test_estimates_are_marked_and_invent_no_call(viewer):
    truestack("count", "-o", "n.truestack", "--", recording.python(), recording.script(CALLBACKS))
    viewer.view("n.truestack", fragment="view=source")
    assert "≈" not in viewer.text("main")
    assert "These figures" not in viewer.text("main")

    def calls():
        return {text.split()[0] for text in viewer.page.locator("button.call").all_inner_texts()}

    viewer.click("Fold libraries")
    assert "These figures are estimates" in viewer.text("main")
    assert viewer.text(".line:has-text('def names')").startswith("≈")
    assert calls() == {"names", "sizes"}
    viewer.press("2")
    viewer.page.get_by_role("gridcell", name="by_size").click()
    assert "Total ≈" in viewer.text(".details")
    assert viewer.entries("Callers") == {}

    viewer.view("n.truestack", "--fold-libraries", fragment="view=source")
    assert "These figures are estimates" in viewer.text("main")
    assert calls() == set()
    assert "libraries folded" in viewer.text(".kept")


def test_a_comparison_states_its_filters(viewer, server):
    filters = ["--mode", "cpu", "--thread", "main", "--from", "10ms", "--hide", "<b>*", "--hide"]
    truestack("diff", server, server, *filters, "asyncio", "--focus", LONG, "-o", "some.html")
    assert viewer.open("some.html").text(".scope") == (
        "Mode: On CPU. Filters on both profiles: only thread main; only from 10 ms to the end; "
        f"only stacks with {LONG}; without the frames of <b>* or asyncio."
    )
    truestack("diff", server, server, "--mode", "tasks", "-o", "tasks.html")
    assert "task-seconds" in viewer.open("tasks.html").text(".kept")
    truestack("diff", server, server, "-o", "all.html")
    assert not viewer.open("all.html").page.is_visible(".scope")


def test_idle_threads_are_set_aside_until_a_click(viewer, server):
    everything = report(server)
    assert len(everything["idle_threads"]) == 3
    spares = sum(t["total"] for t in everything["thread_list"] if t["name"].startswith("spare"))
    open_page(viewer, server, "")
    assert viewer.text(".idle") == "3 idle threads set aside. Show"
    assert viewer.total() == pytest.approx(everything["total"] - spares)
    assert "MainThread" in (drawn := drawn_text(viewer))
    assert not {"park", "spare-0"} & set(drawn)
    assert "park" not in [row["Name"] for row in viewer.go("view=functions").table()]
    assert "spare-0" not in [row["Thread"] for row in viewer.go("view=threads").table("Threads")]
    assert viewer.go("mode=cpu").total() == pytest.approx(report(server, "--mode", "cpu")["total"])

    viewer.go("").click("Show")
    assert viewer.total() == pytest.approx(everything["total"])
    assert {"park", "spare-0"} <= set(drawn_text(viewer))
    assert viewer.view(server, "--focus", "park").total() == pytest.approx(spares)


def test_links_in_findings_lead_to_lines_with_a_cost(viewer, server):
    for choices in ("", "mode=cpu&range=0-1000000&search=nothing&fold=true"):
        for card in ("Your awaits:", "Tasks by"):
            open_page(viewer, server, f"view=summary&{choices}")
            viewer.page.locator(f".card[aria-label^='{card}'] .link", has_text="nap").click()
            assert "%" in viewer.text(".line.hot:has-text('sleep(600)')")
            assert "task-seconds" in viewer.text(".kept")


def test_tasks_have_cpu_time_and_their_own_unit(viewer, server):
    open_page(viewer, server, "view=tasks")
    assert "task-s" in viewer.text("[aria-label=Tasks] .cost")
    ran = {row["Task"]: row["Running"] for row in viewer.table("Tasks")}[LONG]
    viewer.click("CPU")
    on_cpu = {row["Task"]: row["Total"] for row in viewer.table("Tasks")}
    assert (on_cpu[LONG], on_cpu.get("nap")) == (ran, None)
    viewer.page.get_by_role("gridcell", name=LONG).first.click()
    viewer.press("2")
    assert viewer.total() == ran > 0
    assert "task-s" in viewer.text("[aria-label=Functions] .cost")

    viewer.go("mode=tasks")
    assert viewer.text(".status b").split(": ")[1] in truestack("report", server).stdout
    assert "task-seconds" in viewer.tooltip_at(0.1, 1)
    assert "task-s" not in viewer.go("").text("body")
    viewer.view(server, "--mode", "tasks", fragment="mode=cpu")
    assert viewer.total() == pytest.approx(sum(on_cpu.values()))


def test_the_keyboard_finds_the_flame_graph_after_an_empty_mode(viewer, server):
    open_page(viewer, server, "mode=gil")
    viewer.click("Exception")
    assert "No samples here" in viewer.text("main")
    viewer.press("m", "ArrowDown")
    assert "Total" in viewer.text(".tooltip")


def test_a_chosen_process_or_thread_says_which(viewer):
    samples = [("MainThread", pid, pid, 0, "f") for pid in (7, 8)] + [("helper", 8, 9, 0, "f")]
    viewer.view(perf_script("processes.txt", samples))
    names = []
    for y in (10, 57, 85):
        viewer.page.mouse.click(60, viewer.timeline_point(0, y)[1])
        names.append(viewer.text(".chip"))
    assert names == ["Process 7", "Process 8", "MainThread (pid 8)"]


def test_a_pools_lanes_read_apart_and_can_all_be_seen(viewer):
    names = [f"{LONG}-{n // 6}_{n % 6}-{LONG}" for n in range(12)] + ["twin", "twin"]
    samples = [(name, 7, 10 + n, n, "f") for n, name in enumerate(names)]
    viewer.view(perf_script("pool.txt", samples))
    edge = viewer.page.get_by_role("separator")
    x, y = 640, edge.bounding_box()["y"] + 4
    viewer.page.mouse.move(x, y)
    viewer.page.mouse.down()
    viewer.page.mouse.move(x, y + 200)
    viewer.page.mouse.up()
    assert edge.bounding_box()["y"] + 4 == pytest.approx(y + 200, abs=15)
    assert len({text for text in drawn_text(viewer) if text.startswith(("a_n", "twin"))}) == 14

    viewer.press(*["ArrowDown"] * 12)
    assert viewer.page.locator("main").bounding_box()["height"] > 50


def test_long_names_stay_in_their_place(viewer, server):
    open_page(viewer, server, "view=summary")
    assert LONG in viewer.text(".findings")
    spilled = "all => all.filter((each) => each.scrollWidth > each.clientWidth).length"
    for width in (1280, 600):
        viewer.page.set_viewport_size({"width": width, "height": 800})
        assert viewer.page.locator(".card, .summary").evaluate_all(spilled) == 0

    sides = collapsed("a.txt", {LONG: 100}), collapsed("b.txt", {LONG: 900})
    gate = ["--fail-function-above", "1%", "--function-floor", "1"]
    truestack("diff", *sides, *gate, "-o", "diff.html", status=1)
    viewer.open("diff.html", "view=functions")
    for width in (1280, 900, 770, 420):
        viewer.page.set_viewport_size({"width": width, "height": 800})
        # In one step, since a new size has the rows drawn anew.
        right, room = viewer.page.locator(".table").evaluate(
            """(table, name) => [
              [...table.querySelectorAll("[role=gridcell]")]
                .find((cell) => cell.textContent.includes(name)).getBoundingClientRect().right,
              table.getBoundingClientRect().width]""",
            LONG,
        )
        assert 0 < right <= room
        assert viewer.page.locator(".notices").evaluate_all(spilled) == 0
