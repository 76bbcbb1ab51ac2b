"""`%%truestack` in a real kernel, which all tests share, and in IPython's terminal."""

import html
import re
import subprocess
import sys
from pathlib import Path

import api
import harness
import kernel as kernels
import pytest
import recording

HELPERS = """\
import asyncio, json, multiprocessing, threading, time
def spin(seconds=0.1):
    end = time.thread_time() + seconds
    while time.thread_time() < end: pass
"""
SPIN_LINE = [4, "while time.thread_time() < end: pass"]
MACHINERY = re.compile(r"IPython|ipykernel|tornado|base_events|runpy|truestack/_")


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    with kernels.started(tmp_path_factory.mktemp("k")) as started:
        assert started.run("%load_ext truestack").status == "ok"
        started.helpers = started.run(HELPERS).label
        yield started


def lines_of(kernel, profile="p"):
    return kernel.value(f"[[l.file, l.line, (l.source or '').strip()] for l in {profile}.lines]")


def stacks_of(kernel, profile="p"):
    """Each as its thread's name and its frames, outermost first."""
    frames = "[f'{f.name} {f.file}:{f.line}' for f in s.stack]"
    return kernel.value(f"[[s.thread, {frames}] for s in {profile}.samples()]")


def test_a_cell_shows_its_own_lines_and_nothing_of_the_kernel(kernel):
    cell = kernel.run("\n%%truestack -v p\n\nkept = 6\nspin()\ntime.sleep(0.1)\nkept * 7")
    assert (cell.status, cell.value, kernel.value("kept")) == ("ok", "42", 6)
    lines = lines_of(kernel)
    assert [cell.label, 5, "spin()"] in lines
    assert [cell.label, 6, "time.sleep(0.1)"] in lines
    assert [kernel.helpers, *SPIN_LINE] in lines
    for thread, stack in stacks_of(kernel):
        assert thread == "MainThread" or thread.startswith("[")
        assert stack[0].startswith((f"<module> {cell.label}:", "["))

    [display] = cell.displays
    assert display["text/plain"].startswith(cell.label)
    assert kernel.helpers in display["text/plain"]
    summary, page = re.fullmatch(
        r'<pre [^>]*>([^<]*)</pre>\s*<iframe sandbox="allow-scripts allow-downloads" '
        r'[^>]*srcdoc="([^"]*)".*',
        display["text/html"],
    ).groups()
    assert html.unescape(summary) == display["text/plain"]
    assert html.unescape(page).lower().startswith("<!doctype html>")


def test_the_threads_and_processes_that_work_for_a_cell_are_kept(kernel):
    kernel.run(
        "from concurrent.futures import ThreadPoolExecutor\n"
        "pools = [ThreadPoolExecutor(1, name) for name in ('used', 'unused')]\n"
        "for pool in pools: pool.submit(int).result()\n"
        "began, done = threading.Event(), threading.Event()\n"
        "def poll():\n"
        "    while not done.wait(0.001): began.set()\n"
        "threading.Thread(target=poll, name='earlier').start(); began.wait()"
    )
    cell = kernel.run(
        "%%truestack -v p\n"
        "thread = threading.Thread(target=spin, name='new'); thread.start(); thread.join()\n"
        "pools[0].submit(spin).result()\n"
        "child = multiprocessing.get_context('fork').Process(target=spin)\n"
        "child.start(); child.join()"
    )
    kernel.run("done.set()\nfor pool in pools: pool.shutdown()")
    stacks = stacks_of(kernel)
    assert {name for name, _ in stacks if name[0] != "["} == {"MainThread", "new", "used_0"}
    spinning = [(name, s) for name, s in stacks if s[-1].startswith(f"spin {kernel.helpers}:")]
    assert {name for name, _ in spinning} == {"MainThread", "new", "used_0"}
    forked = {stack[0] for name, stack in spinning if name == "MainThread"}
    assert forked == {f"<module> {cell.label}:5"}


def test_a_cell_shows_its_memory_and_nothing_of_the_kernels(kernel):
    cell = kernel.run(
        "%%truestack --memory -v p\n"
        "blob = b'x' * 30_000_000\n"
        "print(len(b'x' * 60_000_000), flush=True)\n"
        "spin()"
    )
    [display] = cell.displays
    assert re.search(rf"^Peak: .* from {re.escape(cell.label)}:3", display["text/plain"], re.M)
    held = kernel.value("{l.line: l.self for l in p.filter(mode='held').lines}")
    assert held["2"] == pytest.approx(30e6, rel=0.01)
    assert held.get("3", 0) < 1e6
    for _, stack in stacks_of(kernel, "p.filter(mode='allocated')"):
        assert stack[0].startswith((f"<module> {cell.label}:", "["))


def test_a_cell_may_await(kernel):
    cell = kernel.run(
        "%%truestack -v p\n"
        "async def job(): spin(); return 3\n"
        "[result] = await asyncio.gather(job())\n"
        "await asyncio.sleep(0.3)\n"
        "result"
    )
    assert (cell.status, cell.value) == ("ok", "3")
    roots = {stack[0].partition(" ")[0] for _, stack in stacks_of(kernel)}
    assert {"job", "[awaiting]"} <= roots
    if sys.version_info < (3, 11):
        return
    tasks = "p.filter(mode='tasks')"
    assert [cell.label, 4, "await asyncio.sleep(0.3)"] in lines_of(kernel, tasks)
    assert not any(MACHINERY.search(stack[0]) for _, stack in stacks_of(kernel, tasks))


def test_an_exception_has_its_usual_traceback_and_a_profile(kernel):
    cell = kernel.run("%%truestack\nspin()\n1 / 0")
    assert cell.status == "error"
    assert "----> 3 1 / 0" in cell.traceback
    assert cell.traceback.count("--> ") == 1
    assert "spin" in cell.displays[0]["text/plain"]


# With or without the magic, the kernel's loop hears of an interrupt only when it next wakes.
@pytest.mark.parametrize("wait", ["time.sleep(0.01)", "await asyncio.sleep(0.01)"])
def test_an_interrupted_cell_has_a_profile(kernel, wait):
    cell = kernel.run(f"%%truestack\nspin()\nprint('now', flush=True)\nwhile True: {wait}", "now")
    assert cell.status == "error"
    assert re.search("KeyboardInterrupt|CancelledError", cell.traceback)
    assert "spin" in cell.displays[0]["text/plain"]


def test_ipythons_own_syntax_works_in_the_cell(kernel):
    assert kernel.run("%%truestack\n  said = !echo 5\n  said;").value is None
    assert kernel.value("said") == ["5"]
    cell = kernel.run("%%truestack -v p\nget_ipython().run_cell('1')\nspin()")
    assert [cell.label, 3, "spin()"] in lines_of(kernel)
    cell = kernel.run("%%truestack\n%%time\nspin()")
    assert "Wall time" in cell.text
    assert "spin" in cell.displays[0]["text/plain"]


def test_the_magic_may_stand_under_another(kernel):
    assert kernel.run("%%capture said\n%%truestack\nspin()").traceback == ""
    assert "spin" in kernel.value("said.outputs[0].data['text/plain']")


def test_two_cells_of_one_number_keep_their_own_source(kernel):
    kernel.run("%%truestack -v p\nfor t in ('0.11', '0.12'): get_ipython().run_cell(f'spin({t})')")
    files = {source: file for file, _, source in lines_of(kernel)}
    assert files["spin(0.11)"].startswith("In [")
    assert files["spin(0.12)"].startswith("In [")
    assert files["spin(0.11)"] != files["spin(0.12)"]


def test_a_statement_gives_its_value_and_sees_local_variables(kernel):
    cell = kernel.run(
        "def outer(seconds):\n"
        "    got = %truestack --rate=500 -v p spin(seconds) or {'seconds': seconds}\n"
        "    return got\n"
        "outer(0.1)"
    )
    assert cell.value == "{'seconds': 0.1}"
    assert kernel.value("p.period_ns") == 2_000_000
    typed = "got = %truestack --rate=500 -v p spin(seconds) or {'seconds': seconds}"
    assert [cell.label, 2, typed] in lines_of(kernel)
    assert not any(MACHINERY.search(" ".join(stack)) for _, stack in stacks_of(kernel))
    failed = kernel.run("%truestack spin() or 1 / 0")
    assert (failed.status, len(failed.displays)) == ("error", 1)


def test_a_program_may_call_the_cell_magic(kernel):
    cell = kernel.run("get_ipython().run_cell_magic('truestack', '', 'spin()\\n8')")
    assert cell.value == "8"
    assert "spin" in cell.displays[0]["text/plain"]


def test_a_saved_file_has_the_labels_and_the_source(kernel):
    kernel.run(f"folder = {str(Path.cwd())!r}")
    cell = kernel.run("%%truestack --native --mode cpu -o '{folder}/a b.truestack'\nspin(0.2)")
    assert harness.report("a b.truestack")["mode"] == "cpu"
    text = harness.truestack("report", "a b.truestack", "--lines").stdout
    assert all(part in text for part in (cell.label, kernel.helpers, "spin(0.2)", SPIN_LINE[1]))
    assert not MACHINERY.search(harness.truestack("report", "a b.truestack", "-n0").stdout)
    cell = kernel.run("%%truestack -o $folder/cell.txt -f collapsed\nspin()")
    assert f"({cell.label}:2);spin ({kernel.helpers}:4) " in Path("cell.txt").read_text()


def test_a_cell_that_is_too_short_says_so(kernel):
    cell = kernel.run("%%truestack --rate 0.1\n3")
    assert (cell.value, cell.displays) == ("3", [])
    assert "ended before it was sampled" in cell.text


def test_a_cell_that_is_run_again_has_its_new_number(kernel):
    for _ in range(2):
        cell = kernel.run("%%truestack -v p\nspin(0.05)")
        assert [cell.label, 2, "spin(0.05)"] in lines_of(kernel)


def test_a_kernel_that_is_recorded_from_outside_has_the_labels(kernel):
    cell = kernel.run(
        "done = threading.Event()\ndef stay(): done.wait()\nthreading.Thread(target=stay).start()"
    )
    recording.attach(kernel.pid)
    kernel.run("done.set()")
    lines = harness.report(recording.OUT, "--lines")["lines"]
    found = [(line["file"], line["source"]) for line in lines if line["function"] == "stay"]
    assert found == [(cell.label, "def stay(): done.wait()")]


@pytest.mark.parametrize(
    ("code", "complaint"),
    [
        ("%%truestack --fast\nran = 1", "%truestack? lists the options"),
        ("%%truestack --rate never\nran = 1", "never"),
        ("%%truestack ran = 1\nran = 1", "next line"),
        ("%%truestack -o /no/such/folder/a.html\nran = 1", "no such folder"),
        ("%%truestack -o a.what\nran = 1", "Pass --format with one of"),
        ("%%truestack -v a.b\nran = 1", "plain name"),
        ("%truestack --native", "give %truestack a statement"),
        ("%truestack ran = await asyncio.sleep(0)", "begin its cell with %%truestack"),
    ],
)
def test_a_mistake_is_told_before_anything_runs(kernel, code, complaint):
    cell = kernel.run(code)
    assert (cell.status, cell.displays, cell.traceback) == ("error", [], "")
    assert complaint in cell.text
    assert not kernel.value("'ran' in globals()")


def test_a_recording_and_a_profile_display_themselves(kernel):
    path = Path("shown.truestack").resolve()
    cell = kernel.run(
        f"import truestack\nwith truestack.record({str(path)!r}) as made: spin()\n"
        "display(made, made.profile, truestack.record())"
    )
    made, profile, unstarted = cell.displays
    assert made["text/plain"] == kernel.value("made.summary")
    report = harness.truestack("report", path, env={**api.ENVIRONMENT, "COLUMNS": "100"}).stdout
    assert profile["text/plain"] == report.partition("\n\nNext, ")[0]
    assert "<iframe" in made["text/html"]
    assert "<iframe" in profile["text/html"]
    assert unstarted == {"text/plain": "<Recording: not started>"}


def test_the_terminal_gets_text():
    typed = f"%load_ext truestack\nexec({HELPERS!r})\n"
    typed += "%%truestack\nx = 4\nspin(); time.sleep(0.1)\nx + 1\n\n\n"
    typed += "%unload_ext truestack\n%%truestack\n1\n\n\n"
    said = subprocess.run(
        [sys.executable, "-m", "IPython", "--simple-prompt", "--no-banner", "--colors=nocolor"],
        input=typed,
        text=True,
        capture_output=True,
        timeout=120,
        env={**api.ENVIRONMENT, "IPYTHONDIR": "."},
    )
    assert "Out[3]: 5" in said.stdout
    assert re.search(r"In \[3\]:\d", said.stdout)
    assert "<iframe" not in said.stdout
    assert "`%%truestack` not found" in said.stderr
