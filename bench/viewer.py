#!/usr/bin/env python3
"""Measures the HTML page beside Tachyon's flame graph, for one large recording, in Chromium.

The recording is made up, so that its size is exact: four threads, a million samples in random
order, and 100,000 distinct stacks that are random walks through the calls of 4,000 functions.
Run it with the Python that has Playwright: ~/.cache/truestack/venv/bin/python.
"""

from __future__ import annotations

import argparse
import itertools
import os
import random
import shutil
import statistics
import struct
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from playwright.sync_api import Browser, Page, sync_playwright

ROOT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "truestack"
SAMPLES, STACKS, FUNCTIONS, THREADS = 1_000_000, 100_000, 4_000, 4
CALLS_EACH = 6
FLAGS = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]

# Notes when the frame after the first drawn graph begins, counted from the start of navigation.
WATCH_LOADING = """(selector) => {
  window.afterPaint = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  window.loaded = new Promise((done) => {
    const look = () =>
      document.querySelector(selector) ? afterPaint().then(done) : setTimeout(look, 5);
    look();
  }).then(() => performance.now());
}"""

# From a click to the first frame after it. An animation that follows is not counted.
WATCH_CLICK = """() => {
  window.clicked = new Promise((done) => addEventListener("click", ({ timeStamp }) =>
    afterPaint().then(() => done(performance.now() - timeStamp)), { capture: true, once: true }));
}"""


class Viewer(NamedTuple):
    name: str
    page: Path
    graph: str  # selects what is there once the graph is drawn
    inverter: str


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def make_stacks(chance: random.Random) -> list[tuple[int, ...]]:
    """Frame `function * CALLS_EACH + n` is the line of that function's nth call."""
    callees = [chance.randrange(FUNCTIONS) for _ in range(FUNCTIONS * CALLS_EACH)]
    favour = list(itertools.accumulate(4.0**-n for n in range(CALLS_EACH)))
    stacks: dict[tuple[int, ...], None] = {}
    while len(stacks) < STACKS:
        function, frames = 0, []
        for call in chance.choices(range(CALLS_EACH), cum_weights=favour, k=chance.randint(10, 40)):
            frames.append(function * CALLS_EACH + call)
            function = callees[frames[-1]]
        stacks[tuple(frames)] = None
    return list(stacks)


def write_recording(path: Path) -> None:
    """In Tachyon's format, which both programs read."""
    chance = random.Random(1)
    stacks = [varint(len(s)) + b"".join(map(varint, reversed(s))) for s in make_stacks(chance)]
    popularity = list(itertools.accumulate(rank**-0.8 for rank in range(1, STACKS + 1)))
    samples = stacks + chance.choices(stacks, cum_weights=popularity, k=SAMPLES - STACKS)
    chance.shuffle(samples)
    records = b"".join(
        struct.pack("<QIB", 100 + i % THREADS, 0, 1)
        + varint(chance.randint(900, 1100))
        + bytes([chance.choice((3, 3, 8, 0))])
        + stack
        for i, stack in enumerate(samples)
    )
    names = [f"function_{n}" for n in range(FUNCTIONS)]
    names += [f"/srv/app/module_{n}.py" for n in range(FUNCTIONS // 20)]
    strings = b"".join(varint(len(name)) + name.encode() for name in names)
    frames = b"".join(
        varint(FUNCTIONS + f // 20) + varint(f) + varint(2 * (f % 20 * 10 + n + 1)) + b"\0\1\0\xff"
        for f, n in itertools.product(range(FUNCTIONS), range(CALLS_EACH))
    )
    tables = (64 + len(records), 64 + len(records) + len(strings))
    fields = (0x54414348, 1, 3, 15, 0, 0, 0, 1000, SAMPLES, THREADS, *tables, 0, 0)
    body = struct.pack("<II4BQQQIQQII", *fields) + records + strings + frames
    footer = struct.pack("<IIQ16x", len(names), FUNCTIONS * CALLS_EACH, len(body) + 32)
    path.write_bytes(body + footer)


def seconds_for(*command: str | Path) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def time_click(page: Page, x: float, y: float) -> float:
    page.mouse.move(x, y)
    page.evaluate(WATCH_CLICK)
    page.mouse.click(x, y)
    elapsed = float(page.evaluate("clicked"))
    page.wait_for_timeout(400)  # for an animation to end
    return elapsed


def measure(browser: Browser, viewer: Viewer) -> tuple[float, float, float]:
    """Milliseconds to load, for the slowest of four zooms, and to invert."""
    page = browser.new_page(viewport={"width": 1600, "height": 1000})
    page.add_init_script(f"({WATCH_LOADING})({viewer.graph!r})")
    page.goto(viewer.page.resolve().as_uri())
    loading = float(page.evaluate("loaded"))
    page.wait_for_timeout(400)
    box = page.locator(viewer.graph).first.bounding_box()
    switch = page.locator(viewer.inverter).bounding_box()
    assert box
    assert switch
    middle = box["x"] + box["width"] / 2
    zooms = [time_click(page, middle, box["y"] + 20 * row + 10) for row in (4, 7, 10, 0)]
    inverting = time_click(page, switch["x"] + 5, switch["y"] + switch["height"] / 2)
    page.close()
    return loading, max(zooms), inverting


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--truestack", default=str(ROOT / "build/release/truestack"))
    parser.add_argument("--python", default=str(CACHE / "pythons/3.15/bin/python3"))
    parser.add_argument("--folder", type=Path, default=ROOT / "build/bench-viewer")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    recording = options.folder / "million.bin"
    ours = Viewer("truestack", options.folder / "ours.html", ".flame canvas", "[value=inverted]")
    theirs = Viewer("Tachyon", options.folder / "theirs.html", "#chart g.frame", "#toggle-invert")
    if not recording.exists():
        write_recording(recording)
    if not theirs.page.exists():
        replay = [options.python, "-m", "profiling.sampling", "replay", "--flamegraph"]
        print(
            f"Tachyon wrote its page in {seconds_for(*replay, '-o', theirs.page, recording):.1f} s"
        )
    writing = seconds_for(options.truestack, "view", "-o", ours.page, recording)
    print(f"truestack wrote its page in {writing:.1f} s")

    results: dict[Viewer, list[tuple[float, float, float]]] = {ours: [], theirs: []}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        for _, viewer in itertools.product(range(options.runs), results):
            results[viewer].append(measure(browser, viewer))
    print("| | Size | Usable after | Slowest zoom | Inverting |\n|---|---|---|---|---|")
    for viewer, runs in results.items():
        times = " | ".join(f"{statistics.median(each):.0f} ms" for each in zip(*runs))
        print(f"| {viewer.name} | {viewer.page.stat().st_size / 1e6:.1f} MB | {times} |")


if __name__ == "__main__":
    main()
