"""`diff` on counts, and the pytest plugin."""

import json
from pathlib import Path

from counting import environment, run_pytest, write
from harness import python, truestack

APP = """
    def parse(text):
        return [ord(letter) for letter in text]

    def handle(times):
        for _ in range(times):
            parse("request")

    def idle():
        for _ in range(1000):
            pass

    handle(TIMES)
    idle()
"""


def save(name, times, version="3.12", source=APP):
    write(source.replace("TIMES", str(times)))
    truestack("count", "-o", name, "--", python(version), "app.py", env=environment())
    return name


def test_the_gate_names_what_grew():
    base, new = save("base", 100), save("new", 103)
    assert "Gate passed" in truestack("diff", base, save("same", 100), "--fail-above", "0").stdout
    truestack("diff", base, new, "--fail-above", "3%")
    done = truestack("diff", base, new, "--fail-above", "1%", status=1)
    assert done.stderr == ""
    functions, edges = done.stdout.split("Edges that grew")
    assert "parse" in functions
    assert all(edge in edges for edge in ("handle → parse", "parse → ord", "100 → 103"))
    assert "idle" not in done.stdout

    result = json.loads(truestack("diff", base, new, "--json").stdout)
    parse = next(each for each in result["functions"] if each["name"] == "parse")
    edge = next(each for each in result["edges"] if each["callee"]["name"] == "parse")
    assert (edge["caller"]["name"], edge["total"]) == ("handle", parse["total"])
    assert edge["calls"] == {"before": 100, "after": 103}


def test_markdown():
    renamed = APP.replace(
        "    handle(TIMES)",
        "    parse.__code__ = parse.__code__.replace(co_qualname='`a|<b>@c')\n    handle(TIMES)",
    )
    base, new = save("base", 100, source=renamed), save("new", 110, source=renamed)
    limits = ["--fail-above", "1%", "--fail-function-above", "1%", "--function-floor", "1"]
    done = truestack("diff", base, new, "--markdown", *limits, status=1)
    assert done.stdout.startswith("### ")
    assert "**Gate failed: `` `a|<b>@c `` grew by" in done.stdout
    assert "\n| `` handle → `a\\|<b>@c `` | `app.py:4` | +" in done.stdout
    assert "Gate failed" in done.stderr
    rows = [row.replace("\\|", "") for row in done.stdout.splitlines() if row.startswith("|")]
    assert len({row.count("|") for row in rows}) == 1
    truestack("diff", base, new, "--markdown", "--json", status=2)


def test_different_versions_are_warned_of():
    done = truestack("diff", save("base", 1, "3.12"), save("new", 1, "3.13"), "--markdown")
    assert "different Python versions, 3.12." in done.stderr
    assert "> Warning: the counts come from different Python versions" in done.stdout


TESTS = """
    import os, unittest
    import pytest

    def work(n):
        for _ in range(n):
            pass

    @pytest.fixture
    def costly():
        work(100 * SIZE)

    def test_steady(costly):
        work(100)

    @pytest.mark.parametrize("name", ["a/b", "a b"])
    def test_grows(name):
        work(SIZE)

    @pytest.mark.truestack(fail_above="50%")
    def test_tolerant():
        work(SIZE)

    @pytest.mark.truestack(count=False)
    def test_not_counted():
        work(SIZE)

    class Old(unittest.TestCase):
        def test_grows_too(self):
            work(100 * SIZE)

    SIZE = int(os.environ["SIZE"])
"""


def test_plugin():
    write(TESTS, "test_app.py")
    assert "truestack: 5 saved" in run_pytest(100, "--truestack-save=base")
    [steady] = Path("base").glob("*test_steady*")
    names = [
        each["name"]
        for each in json.loads(truestack("report", "--json", steady).stdout)["functions"]
    ]
    assert names == ["work", "test_steady"]

    saved = {path: path.read_bytes() for path in Path("base").glob("*test_grows*")}
    write("def test_new(): pass", "test_new.py")
    text = run_pytest(110, "--truestack-baseline=base", "--truestack-save=base", status=1)
    assert "truestack: 3 grew, 2 within the limit, 1 without a baseline" in text
    assert "3 failed, 4 passed" in text
    assert "above the limit of 1%" in text
    assert "test_grows → work" in text
    assert saved == {path: path.read_bytes() for path in saved}
    run_pytest(110, "--truestack-baseline=base", "--truestack-fail-above=10%")
    other = run_pytest(100, "--truestack-baseline=base", "-k", "steady", status=1, version="3.11")
    assert "the baseline is from Python 3.14." in other


def test_workers_of_xdist_count_what_one_process_does():
    write(
        """
        import os
        import pytest, truestack

        @pytest.mark.parametrize("number", range(4))
        def test_run(number, pytestconfig):
            with truestack.exclude():
                # A message arrives while the test runs, as xdist's own orders do by chance.
                if echo := getattr(pytestconfig, "workerinput", {}).get("echo"):
                    echo.send(number)
                    assert echo.receive() == number
            for _ in range(int(os.environ["SIZE"]) if number == 3 else 1):
                pass
        """,
        "test_app.py",
    )
    run_pytest(1, "--truestack-save=base")
    write(
        """
        def pytest_configure_node(node):
            echo = node.workerinput["echo"] = node.gateway.newchannel()
            echo.setcallback(echo.send)
        """,
        "conftest.py",
    )
    options = ["-p", "xdist.plugin", "-n2", "--truestack-baseline=base", "--truestack-fail-above=0"]
    text = run_pytest(2, *options, status=1)
    assert "truestack: 1 grew, 3 within the limit" in text
    assert "FAILED test_app.py::test_run[3]" in text


def test_plugin_is_inert_and_checks_its_options():
    write(
        """
        import sys

        def test_nothing_is_loaded():
            loaded = [name for name in sys.modules if name.startswith("truestack.")]
            assert loaded == ["truestack.pytest_plugin"]
        """,
        "test_app.py",
    )
    assert "truestack:" not in run_pytest(0)
    assert "holds no counts" in run_pytest(0, "--truestack-baseline=absent", status=4)
    assert "takes a percentage" in run_pytest(0, "--truestack-fail-above=much", status=4)
