"""Opens pages in a real Chromium, and reads them as a user would."""

import contextlib
import html
import shutil
from pathlib import Path

import harness
import pytest

# Chromium calls home unless it is told not to.
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
FLAME_ROW = 20
WINDOW = {"width": 1280, "height": 800}

# A table has elements only for the rows in sight.
READ_TABLE = """async (table) => {
  const titles = [...table.querySelectorAll("[role=columnheader]")].map((head) => head.textContent);
  const rows = new Map();
  for (let top = 0; top < table.scrollHeight; top += table.clientHeight) {
    table.scrollTop = top;
    table.dispatchEvent(new Event("scroll"));
    for (const row of table.querySelectorAll("[aria-rowindex]")) {
      const cells = [...row.children].map(({ className, dataset: { value } }, i) =>
        [titles[i], className === "number" ? Number(value) : value]);
      rows.set(row.ariaRowIndex, Object.fromEntries(cells));
    }
  }
  table.scrollTop = 0;
  table.dispatchEvent(new Event("scroll"));
  return [...rows.values()];
}"""


@contextlib.contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        harness.missing("Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture(scope="module")
def tab():
    with chromium() as browser:
        yield Viewer(browser)


@pytest.fixture
def viewer(tab):
    tab.faults.clear()
    tab.page.set_viewport_size(WINDOW)
    yield tab
    assert tab.faults == []


class Viewer:
    """One tab. It notes everything that a page must never do."""

    def __init__(self, browser):
        self.page = browser.new_page(viewport=WINDOW, color_scheme="light")
        self.page.set_default_timeout(60_000)
        self.faults = []
        self.opened = set()
        self.page.on("pageerror", self.faults.append)
        self.page.on("dialog", lambda dialog: (self.faults.append(dialog), dialog.dismiss()))
        self.page.on("console", lambda m: m.type == "error" and self.faults.append(m.text))
        self.page.on("request", self._note_request)

    def _note_request(self, request):
        is_worker = request.url.startswith("blob:")
        if not is_worker and request.url.partition("#")[0] not in self.opened:
            self.faults.append(f"a request for {request.url}")

    def open(self, path, fragment=""):
        url = Path(path).resolve().as_uri()
        self.opened.add(url)
        self.page.goto(f"{url}#{fragment}")
        self.page.wait_for_selector(".status, .empty strong")
        return self

    def view(self, *arguments, fragment=""):
        path = f"page-{len(self.opened)}.html"
        harness.truestack("view", *arguments, "-o", path)
        return self.open(path, fragment)

    def embed(self, path, sandbox):
        """Far down a notebook in which the user is typing. Returns the frame."""
        page = html.escape(Path(path).read_text(encoding="utf-8"))
        Path("notebook.html").write_text(
            '<!doctype html><meta charset="utf-8"><body style="margin: 0; height: 3000px">'
            '<input class="status"><script>document.querySelector("input").focus()</script>'
            '<iframe style="position: absolute; top: 1500px; width: 900px; height: 500px;'
            f' border: 0" sandbox="{sandbox}" srcdoc="{page}"></iframe>',
            encoding="utf-8",
        )
        frame = self.open("notebook.html").page.frames[1]
        frame.wait_for_selector(".status")
        return frame

    def back(self):
        self.page.evaluate(
            """() => new Promise((done) => {
              addEventListener("hashchange", () => done(), { once: true });
              history.back();
            })"""
        )

    def search(self, query):
        """Returns what the search field answers."""
        self.page.fill(".search input", query)
        self.page.wait_for_selector(".search output:has-text('Searching')", state="detached")
        return self.text(".search output")

    def go(self, fragment):
        """As if the user had edited the address."""
        self.page.evaluate(
            """(fragment) => {
              history.replaceState(null, "", `#${fragment}`);
              dispatchEvent(new Event("hashchange"));
            }""",
            fragment,
        )
        return self

    def fragment(self):
        return self.page.evaluate("Object.fromEntries(new URLSearchParams(location.hash.slice(1)))")

    def text(self, selector):
        return " ".join(self.page.inner_text(selector).split())

    def texts(self, selector):
        return [" ".join(text.split()) for text in self.page.locator(selector).all_inner_texts()]

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def click(self, name, role="button"):
        self.page.get_by_role(role, name=name, exact=True).click()

    def table(self, label="Functions"):
        return self.page.eval_on_selector(f"[role=grid][aria-label={label}]", READ_TABLE)

    def total(self):
        return float(self.page.get_attribute(".status b", "data-value"))

    def entries(self, title):
        """A list of the side panel, as weights by label."""
        return dict(
            self.page.eval_on_selector_all(
                f".details [aria-label='{title}'] .entry",
                "(all) => all.map((e) => [e.firstChild.textContent, Number(e.dataset.value)])",
            )
        )

    def flame_point(self, share, depth):
        box = self.page.locator(".flame canvas").first.bounding_box()
        return box["x"] + share * box["width"], box["y"] + (depth + 0.5) * FLAME_ROW

    def tooltip_at(self, share, depth):
        self.page.mouse.move(*self.flame_point(share, depth))
        return self.text(".tooltip") if self.page.is_visible(".tooltip") else None

    def colour_at(self, share, depth):
        """Just below a box's top edge, where its label is not."""
        return tuple(self._pixel(".flame canvas", share, depth * FLAME_ROW + 2))

    def _pixel(self, selector, share, y):
        return self.page.eval_on_selector(
            selector,
            """(canvas, [share, y]) =>
              [...canvas.getContext("2d").getImageData(share * canvas.width, y, 1, 1).data]""",
            [share, y],
        )

    def timeline_point(self, share, y):
        track = self.page.locator(".track").bounding_box()
        return track["x"] + share * track["width"], self.page.locator(".lanes").bounding_box()[
            "y"
        ] + y
