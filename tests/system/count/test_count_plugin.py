"""The pytest plugin's seeds, selections and refusals."""

from pathlib import Path

from counting import run_pytest, tools, write

SAVE = "--truestack-save=base"
COMPARE = "--truestack-baseline=base"

RANDOM = """
    import random
    import pytest

    def spin():
        for _ in range(random.randrange(10_000)):
            pass

    @pytest.fixture(scope="module")
    def shared():
        return random.random()

    @pytest.mark.parametrize("number", range(3))
    def test_unseeded(shared, number):
        spin()
        with open(f"drawn-{number}", "ab") as file:
            file.write(f"{shared} {random.random()}\\n".encode())
"""

SEEDED = """
    import random
    import pytest

    @pytest.fixture
    def seeded():
        random.seed(1)

    def test_by_its_fixture(seeded):
        assert random.random() == random.Random(1).random()

    class TestTogether:
        @classmethod
        def setup_class(cls):
            random.seed(2)
            cls.twin = random.Random(2)

        @pytest.mark.parametrize("number", range(2))
        def test_in_sequence(self, number):
            assert random.random() == self.twin.random()
"""


def test_random_is_seeded_for_each_test():
    write(SEEDED, "test_a.py")
    write(RANDOM, "test_b.py")
    run_pytest(0, SAVE)
    assert "6 within the limit" in run_pytest(0, COMPARE, "--truestack-fail-above=0")
    run_pytest(0, "--truestack-save=other", "test_b.py::test_unseeded[2]")
    drawn = [set(Path(f"drawn-{number}").read_text().splitlines()) for number in range(3)]
    assert [len(lines) for lines in drawn] == [1, 1, 1]
    assert len(set.union(*drawn)) == 3


def test_a_seed_for_the_whole_session_is_kept():
    write("import random; random.seed(3)", "conftest.py")
    write(
        """
        import random

        twin = random.Random(3)
        def test_first(): assert random.random() == twin.random()
        def test_second(): assert random.random() == twin.random()
        """,
        "test_app.py",
    )
    run_pytest(0, SAVE)


def test_beside_pytest_randomly():
    write(RANDOM, "test_app.py")
    options = {"version": "3.12", "paths": [tools()]}
    run_pytest(0, "-p", "pytest_randomly", SAVE, **options)
    assert "3 within the limit" in run_pytest(0, "-p", "pytest_randomly", COMPARE, **options)
    run_pytest(0, "-p", "pytest_randomly", "--randomly-seed=5", SAVE, **options)
    run_pytest(0, "-p", "pytest_randomly", "--randomly-seed=5", **options)
    first, second, chosen, alone = Path("drawn-0").read_text().splitlines()
    assert first == second != chosen == alone


CACHED = """
    import functools, os
    import pytest

    def spin(n):
        for _ in range(n):
            pass

    @functools.cache
    def table():
        spin(1000)

    def work():
        for _ in range(SIZE):
            pass

    @pytest.fixture
    def fresh():
        return []

    def test_first():
        table()

    def test_second(fresh, tmp_path):
        table(), work()
        fresh.append(1)
        assert fresh == [1] and not os.listdir(tmp_path)

    def test_once(ran=[]):
        table()
        ran.append(1)
        assert ran == [1]

    SIZE = int(os.environ["SIZE"])
"""


def test_a_changed_selection_is_told_from_a_regression():
    write(CACHED, "test_app.py")
    run_pytest(100, SAVE)
    saved = {path: path.read_bytes() for path in Path("base").iterdir()}
    subset = run_pytest(100, COMPARE, SAVE, "-k", "second")
    assert "truestack: 1 dearer only because the selection changed" in subset
    assert saved == {path: path.read_bytes() for path in saved}
    run_pytest(100, COMPARE, "test_app.py::test_second", "test_app.py::test_first")

    assert "truestack: 1 grew" in run_pytest(110, COMPARE, "-k", "second", status=1)
    assert "failed when it was run again" in run_pytest(100, COMPARE, "-k", "once", status=1)

    # A new test is no excuse for work that is done only once.
    write("def test_new(): pass", "test_added.py")
    write(CACHED.replace("spin(1000)", "spin(2000) "), "test_app.py")
    text = run_pytest(100, COMPARE, status=1)
    assert "truestack: 1 grew, 2 within the limit, 1 without a baseline" in text


def test_no_test_passes_on_a_partial_count():
    write("[pytest]\nfilterwarnings = error\n", "pytest.ini")
    write(
        """
        import os, subprocess, sys

        def test_child():
            if os.environ["SIZE"] == "1":
                subprocess.run([sys.executable, "-c", "pass"])
        """,
        "test_app.py",
    )
    assert "1 saved, but incomplete" in run_pytest(1, SAVE)
    assert "its baseline is incomplete" in run_pytest(0, COMPARE, status=1)
    run_pytest(0, SAVE)
    run_pytest(0, COMPARE)
    assert "this test's count is incomplete" in run_pytest(1, COMPARE, status=1)
    [path] = Path("base").glob("*.truestack")
    path.write_bytes(path.read_bytes()[:-1])
    assert "cut off" in run_pytest(0, COMPARE, status=1)
