"""--native: the order of Python and native frames, on code without frame pointers."""

import os

import harness
import pytest
import recording
from harness import VERSIONS
from native_code import (
    GAP,
    build,
    build_c,
    build_work,
    chains,
    gather,
    headers,
    looping,
    name_of,
    only,
    python,
    x86_only,
)
from recording import OUT, attach, launch, script, totals

# Tests of the unwinder alone keep to this one. The others ask for each engine.
pytestmark = pytest.mark.usefixtures("with_pause")

SPIN = ("middle", "inlined", "leaf")
CALL = ("py_call", "call_back")
NESTED = """
    import work
    def produce():
        yield work.call(inner)
    def outer():
        plain()
    def plain():
        next(produce())
    def inner():
        innermost()
    def innermost():
        work.{}()
"""
NESTED_CHAIN = (
    *("<module>", "main", *CALL, "outer", "plain", "produce"),
    *(*CALL, "inner", "innermost"),
)


def running(statement):
    build_work(python())
    return looping("import work", statement)


def is_whole(stack):
    """A thread that can't be stopped in time has only its Python frames."""
    return stack[-1] not in (GAP, "[unsure]", "[missed]")


def is_paused(stack):
    return any(name_of(frame).endswith("pause") for frame in stack)


def count(found, is_wanted):
    return sum(samples for stack, samples in found.items() if is_wanted(stack))


@pytest.mark.parametrize("version", [*VERSIONS, "system"])
def test_callbacks_interleave(version, exact_engine):
    """The system's Python is stripped."""
    interpreter = python() if version == "system" else harness.python(version)
    build_work(interpreter)
    with looping(NESTED.format("spin"), "work.call(outer)", interpreter) as target:
        found = chains(target, "work.so", ending="leaf")
    assert found == {(*NESTED_CHAIN, "py_spin", *SPIN)}


@pytest.mark.parametrize(
    ("version", "flag"), [("3.8", "-fomit-frame-pointer"), ("3.15", "-fno-omit-frame-pointer")]
)
def test_a_sleeping_thread_has_its_whole_stack(version, flag, exact_engine):
    interpreter = harness.python(version)
    build_work(interpreter, flag)
    with looping(NESTED.format("doze"), "work.call(outer)", interpreter) as target:
        found = chains(target, "work.so", ending="doze", mode="wall")
    assert found == {(*NESTED_CHAIN, "py_doze", "doze")}


@pytest.mark.parametrize("version", ["3.8", "3.10"])
@x86_only
def test_a_broken_chain_keeps_its_python_frames(version, exact_engine):
    interpreter = harness.python(version)
    build_work(interpreter)
    with looping(NESTED.format("lose_the_chain"), "work.call(outer)", interpreter) as target:
        found = chains(target, "work.so", ending="leaf")
    python_frames = [name for name in NESTED_CHAIN if name not in CALL]
    assert found == {(*python_frames, GAP, "without_table", "forever", *SPIN)}


@pytest.mark.parametrize("version", ["3.9", "3.10", "3.11"])
def test_fast_callbacks_give_no_impossible_stack(version, exact_engine):
    interpreter = harness.python(version)
    build_work(interpreter)
    source = """
        import work
        def first():
            work.call(second)
        def second():
            pass
    """
    with looping(source, "work.call(first)", interpreter) as target:
        found = gather(target, lambda found: count(found, is_whole) > 300, "-r", "5khz")
    chain = ("<module>", "main", *CALL, "first", *CALL, "second")
    for names in {only(stack, "work.so") for stack in found if is_whole(stack)}:
        names = tuple(name for name in names if not name.endswith("@plt"))
        assert names == chain[: len(names)]


def test_a_thread_that_sleeps_under_ctypes():
    """libffi's frame hangs on a frame pointer that is not saved, and that /proc doesn't tell."""
    with looping("import ctypes", "ctypes.CDLL(None).pause()") as target:
        found = gather(target, lambda found: count(found, is_paused) > 0, mode="wall")
    assert {only(stack) for stack in found if is_paused(stack)} == {("<module>", "main")}


def test_code_that_released_the_gil(exact_engine):
    with running("work.spin_released()") as target:
        found = chains(target, "work.so", ending="leaf")
    assert found == {("<module>", "main", "py_spin_released", "forever", *SPIN)}


def test_threads_without_python_frames(exact_engine):
    build_work(python())
    with looping("import time, work; work.start_threads()", "time.sleep(100)") as target:
        busy = chains(target, "work.so", ending="leaf")
        idle = chains(target, "work.so", ending="doze", mode="wall")
        assert harness.report(OUT)["threads"] == 3
        attach(target.pid)
        assert harness.report(OUT, "--focus", "main")["threads"] == 1
        assert harness.report(OUT, "--focus", "[native threads]")["total"] > 0
    assert busy == {("busy_thread", "forever", *SPIN)}
    assert idle == {("idle_thread", "doze")}


def test_through_the_vdso():
    def is_in_vdso(stack):
        return any("[vdso]" in frame for frame in stack)

    with running("work.read_clock()") as target:
        found = gather(target, lambda found: count(found, is_in_vdso) >= 20)
    assert {only(stack, "work.so") for stack in found if is_in_vdso(stack)} == {
        ("<module>", "main", "py_read_clock")
    }


@x86_only
def test_through_the_plt():
    with running("work.call_through_plt()") as target:
        found = chains(target, "work.so", ending="nothing@plt", count=2)
    assert found == {("<module>", "main", "py_call_through_plt", "nothing@plt")}


def test_through_a_signal_handler(exact_engine):
    with running("work.be_interrupted()") as target:
        found = chains(target, "work.so", ending="leaf")
    assert found == {("<module>", "main", "py_be_interrupted", "handler", *SPIN)}


def test_through_a_realigned_frame():
    with running("work.realign(1000)") as target:
        found = chains(target, "work.so", ending="leaf")
    assert found == {("<module>", "main", "py_realign", "realigned", *SPIN)}


@pytest.mark.parametrize(
    ("version", "option"), [("3.12", "perf"), ("3.13", "perf_jit"), ("3.15", "perf")]
)
def test_through_perf_trampolines(version, option):
    interpreter = harness.python(version)
    build_work(interpreter)
    with looping(NESTED.format("spin"), "work.call(outer)", interpreter, ["-X", option]) as target:
        try:
            found = chains(target, "work.so", ending="leaf")
        finally:
            for name in (f"/tmp/perf-{target.pid}.map", f"/tmp/jit-{target.pid}.dump"):
                if os.path.exists(name):
                    os.remove(name)

    def is_trampoline(name):
        return name.startswith("py::") or name == "[unnamed JIT code]"

    (chain,) = found
    assert sum(map(is_trampoline, chain)) == 7
    assert tuple(n for n in chain if not is_trampoline(n)) == (*NESTED_CHAIN, "py_spin", *SPIN)
    assert not any(map(is_trampoline, totals("--focus", "leaf")))


CALLBACK = """
    import {0}
    def inner():
        {0}.spin()
"""


def test_an_extension_in_cxx():
    build_c("shapes.cc", "shapes.so", headers(python()), compiler="g++")
    hidden = "shapes::(anonymous namespace)::"
    with looping(CALLBACK.format("shapes"), "shapes.call(inner)") as target:
        found = chains(target, "shapes.so", ending="add_up")
    visit = "shapes::Polygon<3>::visit"
    assert found == {
        ("<module>", "main", hidden + "call", visit, "inner", hidden + "spin", "add_up")
    }


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]])
def test_an_extension_in_rust(flags):
    build("crab.rs", "crab.so", "rustc", "--edition=2021", "--crate-type=cdylib", "-O", *flags)

    def is_counting(stack):
        return name_of(stack[-1]).endswith("::count")

    with looping(CALLBACK.format("crab"), "crab.call(inner)") as target:
        found = gather(target, lambda found: count(found, is_counting) >= 20)
    (chain,) = {only(stack, "crab.so") for stack in found if is_counting(stack)}
    assert chain[:-1] == ("<module>", "main", "crab::call", "inner", "crab::spin")
    assert chain[-1] in ("crab::Counter<_>::count", "<crab::Counter<2>>::count")


def test_forked_children(exact_engine):
    build_work(python())
    source = """
        import os, time, work
        def child():
            while time.process_time() < 0.01:
                work.spin()
        def fork():
            if os.fork() == 0:
                child()
                os._exit(0)
            os.wait()
    """
    with looping(source, "fork()") as target:
        found = chains(target, "work.so", ending="leaf")
    assert found == {("<module>", "main", "fork", "child", "py_spin", *SPIN)}


def test_the_summary_folds_the_plumbing():
    source = "for i in range(3_000_000): pass"
    done = launch(python(), script(source), options=["--native"])
    assert "<module>" in done.stderr
    assert "_PyEval_" not in done.stderr


@pytest.mark.parametrize("version", ["3.14", "system"])
def test_reports_fold_the_plumbing(version):
    interpreter = python() if version == "system" else harness.python(version)
    build_work(interpreter)
    with looping(NESTED.format("spin"), "work.call(outer)", interpreter) as target:
        chains(target, "work.so", ending="leaf", count=1)
    functions = harness.report(OUT, "--focus", "leaf")["functions"]
    shown = {function["name"] for function in functions if function["kind"] != "kernel"}
    assert shown == {*NESTED_CHAIN, "py_spin", *SPIN}
    assert "_PyEval_EvalFrameDefault" in totals("--show-plumbing")


@pytest.mark.parametrize("engine", ["bpf", "peek"])
def test_no_long_write_is_cut_short(engine, monkeypatch):
    """The writer runs without the GIL, and is in the kernel nearly all the time."""
    source = """
        import os, subprocess
        reader = subprocess.Popen("exec cat >/dev/null", shell=True, stdin=subprocess.PIPE)
        block = bytes(50_000_000)
        def write(): return os.write(reader.stdin.fileno(), block)
        print(*[number for number in range(20) if write() != len(block)])
    """
    recording.need_engine(engine)
    monkeypatch.setattr(recording, "ENGINE_OPTION", ["--engine", engine])
    done = launch(python(), script(source), options=["--native"])
    functions = harness.report(OUT)["functions"]
    assert ("write", "python") in {(each["name"], each["kind"]) for each in functions}
    assert done.stdout.split() == []


@pytest.mark.parametrize("version", ["3.8", "3.11", "3.14t"])
def test_peek_has_the_native_frames_of_sleepers_and_a_gap_for_the_rest(version, monkeypatch):
    monkeypatch.setattr(recording, "ENGINE_OPTION", ["--engine", "peek"])
    interpreter = harness.python(version)
    build_work(interpreter)
    with looping(NESTED.format("doze"), "work.call(outer)", interpreter) as target:
        asleep = chains(target, "work.so", ending="doze", mode="wall")
    with looping(NESTED.format("spin"), "work.call(outer)", interpreter) as target:
        busy = chains(target, "work.so", ending=GAP)
    assert asleep == {(*NESTED_CHAIN, "py_doze", "doze")}
    whole = (*(name for name in NESTED_CHAIN if name not in CALL), GAP)
    assert whole in busy
    assert all(chain[:-1] == whole[: len(chain) - 1] for chain in busy)
