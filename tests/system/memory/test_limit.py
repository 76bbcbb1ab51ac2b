"""`@pytest.mark.truestack(max_memory=...)`."""

import re

from counting import run_pytest, write

TESTS = """
    import sys, threading, unittest
    import pytest

    pytestmark = [pytest.mark.truestack(max_memory="10MB"), pytest.mark.filterwarnings("error")]

    def strings(size):
        length = 1000 - sys.getsizeof("")
        return ["x" * length for _ in range(size // 1008)]

    @pytest.fixture
    def large():
        return bytearray(50_000_000)

    def test_good_beside_a_fixture(large):
        for _ in range(5):
            bytearray(9_900_000)

    def test_good_just_under():
        strings(9_900_000)

    @pytest.mark.truestack(max_memory=None)
    def test_good_without_limit():
        bytearray(50_000_000)

    @pytest.mark.truestack(count=False)
    def test_bad_block():
        bytearray(10_100_000)

    def test_bad_objects_in_a_thread():
        thread = threading.Thread(target=strings, args=[12_000_000])
        thread.start()
        thread.join()

    class Case(unittest.TestCase):
        def test_bad_case(self):
            bytearray(20_000_000)

    @pytest.mark.truestack(max_memory="lots")
    def test_bad_size():
        pass

    def test_bad_by_itself():
        assert not bytearray(20_000_000), "its own reason"
"""


def test_a_test_that_holds_too_much_fails_with_its_lines():
    write(TESTS, "test_sizes.py")
    output = run_pytest(0, "-v", "--assert=plain", status=1)
    outcomes = dict(re.findall(r"::test_(\w+) (PASSED|FAILED)", output))
    assert len(outcomes) == 8
    assert outcomes == {name: "PASSED" if "good" in name else "FAILED" for name in outcomes}
    assert re.search(r"Held 10.1\d* MB .*at its peak, above max_memory of 10 MB", output)
    assert re.search(r"10.1 MB  test_sizes.py:\d+ in test_bad_block  bytearray\(10_1", output)
    assert re.search(r'MB  test_sizes.py:\d+ in strings  return \["x"', output)
    assert "max_memory takes a size such as '50MB', not 'lots'" in output
    assert "its own reason" in output


def test_a_limit_leaves_the_count_as_it_is():
    source = "import pytest\n{}\ndef test_sum():\n    assert sum(n for n in range(100))\n"
    write(source.format(""), "test_sum.py")
    run_pytest(0, "--truestack-save=base")
    write(source.format("@pytest.mark.truestack(max_memory='5MB')"), "test_sum.py")
    options = ["--truestack-baseline=base", "--truestack-fail-above=0"]
    assert "1 within the limit" in run_pytest(0, *options)
