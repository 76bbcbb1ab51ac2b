"""Code and processes whose plain names or lines would mislead."""

import re
import subprocess
from pathlib import Path

import harness
import pytest
from dumping import dump, names
from harness import report, truestack, with_packages
from native_code import headers, run
from recording import BURN, OUT, attach, launch, python, ready, script

LOOPS = "loops/site-packages"


@pytest.fixture(autouse=True)
def _whole_lines(monkeypatch):
    monkeypatch.setenv("COLUMNS", "1000")


JOINING = """
    import time
    def main():
        text = "x" * 200_000
        for i in range(30_000):
            size = abs(i)
            both = text + text
    main()
"""


def self_by_line(function):
    lines = report(OUT, "--lines")["lines"]
    return {
        line["line"]: line["self"]
        for line in lines
        if line["function"] == function and "app.py" in line["file"]
    }


@pytest.mark.usefixtures("each_engine")
@pytest.mark.parametrize("version", ["3.13", "3.14", "3.15"])
def test_the_jit_gives_no_time_to_the_line_before(version, monkeypatch):
    monkeypatch.setenv("PYTHON_JIT", "1")
    launch(harness.python(version), script(JOINING))
    lines = self_by_line("main")
    assert lines.get(7, 0) + lines.get(None, 0) >= 0.9 * sum(lines.values()) > 0


def test_code_without_lines_is_explained_and_has_them_without_the_jit(monkeypatch):
    monkeypatch.setenv("PYTHON_JIT", "1")
    assert "PYTHON_JIT=0" in launch(harness.python("3.14"), script(JOINING)).stderr
    monkeypatch.setenv("PYTHON_JIT", "0")
    assert "PYTHON_JIT" not in launch(harness.python("3.14"), script(JOINING)).stderr
    assert None not in self_by_line("main")


def test_the_report_by_line_lists_a_function_that_has_none():
    Path("stacks.folded").write_text("main (app.py:3);spin (app.py) 9\nmain (app.py:4) 1\n")
    text = truestack("report", "stacks.folded", "--lines").stdout
    assert re.search(r"without a line\n.* 90.0% +spin ", text)


GENERATED = """
    import collections, dataclasses, time
    @dataclasses.dataclass
    class Point:
        x: int
    @dataclasses.dataclass
    class Order:
        item: int
        amount: int = 1
    class Rush(Order): pass
    Pair = collections.namedtuple("Pair", "left right")
    Triple = collections.namedtuple("Triple", "a b c")
"""
METHODS = {"Point.__init__", "Order.__init__", "Pair.__new__", "Triple.__new__"}


@pytest.mark.usefixtures("each_engine")
@pytest.mark.parametrize("version", ["3.8", "3.10", "3.12", "3.14t"])
def test_generated_methods_are_named_for_their_class(version):
    work = """
    end = time.process_time() + 0.6
    while time.process_time() < end:
        for i in range(100): Point(i); Rush(i); Pair(i, i); Triple(i, i, i)
    """
    launch(harness.python(version), script(GENERATED + work))
    generated = {
        function["name"]
        for function in report(OUT)["functions"]
        if function["file"] == "<string>"
        and function["name"].endswith(("__init__", "__new__", "<lambda>"))
        and function["self"] >= 5
    }
    assert generated <= METHODS
    assert generated


@pytest.mark.parametrize("version", ["3.10", "3.11", "3.14t"])
def test_generated_methods_are_counted_apart(version):
    work = """
    for i in range(7): Point(i)
    for i in range(5): Rush(i)
    for i in range(3): Pair(i, i)
    for i in range(2): Triple(i, i, i)
    """
    truestack("count", "-o", OUT, "--", harness.python(version), script(GENERATED + work))
    calls = {f["name"]: f["calls"] for f in report(OUT)["functions"] if f["name"] in METHODS}
    assert calls == {
        "Point.__init__": 7,
        "Order.__init__": 5,
        "Pair.__new__": 3,
        "Triple.__new__": 2,
    }


def test_a_method_from_attrs_in_a_dump():
    source = script("""
        import attrs, sys
        @attrs.define
        class Job:
            text: str = attrs.field(factory=lambda: print(flush=True) or sys.stdin.read())
        Job()
    """)
    with ready(python(), source, **with_packages(LOOPS)) as target:
        assert names(dump("-p", target.pid)["threads"][0]["frames"])[1] == "Job.__init__"


@pytest.mark.usefixtures("each_engine")
def test_a_forked_worker_has_its_own_title_and_a_main_thread():
    source = script(
        BURN
        + """
        from setproctitle import setproctitle
        def fork():
            if os.fork() == 0:
                burn(0.05)
                setproctitle("worker 1")
                burn(0.4)
                os._exit(0)
            os.wait()
        setproctitle("MainProcess")
        threading.Thread(target=fork, name="forker").start()
    """
    )
    launch(python(), source, **with_packages(LOOPS))
    groups = report(OUT, "--by", "process")["groups"]
    (worker,) = [group for group in groups if group["name"] == "worker 1"]
    threads = report(OUT, "--by", "thread", "--process", worker["pid"], "--focus", "burn")["groups"]
    assert ["MainThread" in thread["name"] for thread in threads] == [True]


def test_cythons_frames_have_their_lines(exact_engine):
    Path("fast.pyx").write_text(
        "cdef double inner(long n) noexcept:\n"
        "    cdef double total = 1\n"
        "    cdef long i\n"
        "    for i in range(n):\n"
        "        total = total * 0.5 + 1 / total\n"
        "    return total\n"
        "def outer(n):\n"
        "    return inner(n)\n"
    )
    subprocess.run([python(), "-m", "cython", "fast.pyx"], check=True, **with_packages(LOOPS))
    run("gcc", "-O0", "-g", "-shared", "-fPIC", headers(python()), "fast.c", "-o", "fast.so")
    Path("fast.c").write_bytes(Path("fast.c").read_bytes().replace(b"\n", b" \r\n"))
    source = script("import fast\nfast.outer(60_000_000)")

    def hottest_places():
        launch(python(), source, options=["--native"])
        lines = sorted(report(OUT, "--lines")["lines"], key=lambda line: line["total"])
        return {line["function"]: (Path(line["file"] or "").name, line["line"]) for line in lines}

    places = hottest_places()
    assert places["fast.inner"] in [("fast.pyx", 4), ("fast.pyx", 5)]
    assert places["fast.outer"] in [("fast.pyx", 7), ("fast.pyx", 8)]
    # The C of another build would give wrong lines.
    Path("fast.c").write_text("\n" * 500 + Path("fast.c").read_text())
    assert hottest_places()["fast.inner"][0] == "fast.c"


@pytest.mark.usefixtures("each_engine")
def test_an_empty_recording_says_why():
    program = [python(), "-c", "import time; time.sleep(0.05)"]
    assert "never in the state" in launch(*program, options=["--mode", "gil-wait"]).stderr


@pytest.mark.usefixtures("with_bpf")
def test_a_recording_that_is_too_short_for_its_rate_says_so():
    with ready(python(), "-c", "print(flush=True); input()") as target:
        summaries = [attach(target.pid, "-r", "1", duration="1ms").stderr for _ in range(2)]
    assert any("at a higher rate" in summary for summary in summaries)
