"""truestack.load, against the command line and profiles of known content."""

import copy
import io
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import api
import format_tools
import harness
import pytest
import recording
import truestack
from format_tools import READ_AND_WRITTEN, ROWS, SELF, TOTAL, convert, rows, run, write
from truestack._files import find


@pytest.fixture
def known():
    return truestack.load(write("known.txt", ROWS))


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    write(folder / "app.py", format_tools.PROGRAM)
    recording.launch(recording.python(), folder / "app.py", cwd=folder)
    return folder / recording.OUT


@pytest.mark.parametrize("name", READ_AND_WRITTEN)
def test_each_format_saves_and_loads_as_on_the_command_line(name, known):
    known.save("saved", format=name)
    profile = truestack.load(Path("saved"))
    assert profile.format == name
    assert profile.rows() == harness.report(convert("known.txt", name))["functions"]


def test_functions_lines_calls_and_threads(known):
    assert (known.unit, known.total, known.period_ns) == ("samples", 100, None)
    assert {each.name: each.self for each in known.functions if each.self} == SELF
    assert {each.name: each.total for each in known.functions} == TOTAL
    assert known.function("memcpy") == ("memcpy", "libc.so.6", None, "native", 13, 13, None)
    assert [(x.line, x.self) for x in known.lines if x.function == "größe"] == [(5, 40), (6, 0)]
    calls = [(call.line, call.callee, call.total) for call in known.calls if call.caller == "main"]
    assert calls == [(20, "größe", 40), (21, "fib", 30)]
    assert [thread[1:] for thread in known.threads] == [(11, "Main", 70), (12, "工人 1", 30)]


def test_the_tree_has_each_path_once(known):
    assert [(depth, node.name, node.self, node.total) for depth, node in known.tree().walk()] == [
        (0, "[all]", 0, 100),
        *[(1, "<module>", 0, 70), (2, "main", 0, 70), (3, "größe", 40, 40)],
        *[(3, "fib", 5, 30), (4, "fib", 25, 25)],
        *[(1, "run", 0, 30), (2, "even", 0, 17), (3, "odd", 0, 17), (4, "even", 17, 17)],
        *[(2, "größe", 0, 13), (3, "memcpy", 13, 13)],
    ]
    assert known.tree()["run"]["even"].total == 17


def test_a_stack_deeper_than_pythons_own_is_no_trouble():
    deep = truestack.load(io.BytesIO(b";".join(b"f%d" % i for i in range(5000)) + b" 3\n"))
    assert max(depth for depth, _ in deep.tree().walk()) == 5000
    assert [len(sample.stack) for sample in deep.samples()] == [5000]


def test_samples_have_their_time_thread_state_and_stack(recorded):
    profile = truestack.load(recorded)
    samples = list(profile.samples())
    assert sum(sample.weight for sample in samples) == profile.total
    assert sum(sample.observations for sample in samples) == profile.observations
    for mode, state in (("cpu", "on_cpu"), ("gil", "holds_gil"), ("gil-wait", "waits_for_gil")):
        chosen = sum(sample.weight for sample in samples if getattr(sample, state))
        assert chosen == harness.report(recorded, "--mode", mode)["total"]
    assert all(0 <= sample.time_ns <= profile.duration_ns for sample in samples)
    assert any(sample.wait == "sleep" and sample.tid != sample.pid for sample in samples)
    busy = next(s for s in samples if "fib" in [frame.name for frame in s.stack])
    assert [(f.name, f.line) for f in busy.stack[:2]] == [("<module>", 13), ("größe", 9)]
    assert busy.thread == "MainThread"


def test_what_a_format_lacks_is_none(known):
    sample = next(known.samples())
    assert (sample.time_ns, sample.pid, sample.on_cpu, sample.wait, sample.task) == 5 * (None,)


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ({"mode": "cpu", "thread": "main"}, ["--mode", "cpu", "--thread", "main"]),
        ({"start": 0.05, "end": "200ms"}, ["--from", "50ms", "--to", "200ms"]),
        (
            {"focus": ["größe", "run"], "hide": "fib"},
            ["--focus=größe", "--focus=run", "--hide=fib"],
        ),
        ({"fold_libraries": True, "start": 0}, ["--fold-libraries"]),
    ],
)
def test_a_filter_keeps_what_report_shows_and_saves_that(recorded, arguments, options):
    whole = truestack.load(recorded)
    part = whole.filter(**arguments)
    expected = harness.report(recorded, *options)["functions"]
    assert part.rows() == expected != whole.rows()
    part.save("part.truestack")
    assert harness.report("part.truestack")["functions"] == expected


def test_the_interpreters_plumbing_is_folded_as_in_report():
    recording.launch(
        recording.python(), api.program("spin()"), options=["--native"], env=api.ENVIRONMENT
    )
    profile = truestack.load(recording.OUT)
    for part, options in [
        (profile, []),
        (profile.filter(hide="spin"), ["--hide", "spin"]),
        (profile.filter(show_plumbing=True), ["--show-plumbing"]),
    ]:
        assert part.rows() == harness.report(recording.OUT, *options)["functions"]
        in_samples = {frame.name for sample in part.samples() for frame in sample.stack}
        assert in_samples == {function.name for function in part.functions}
    assert len(part.functions) > len(profile.functions)


def test_filters_chain_and_files_merge(known):
    assert known.filter(focus="größe").filter(thread=12).total == 13
    assert truestack.load("known.txt", "known.txt").function("fib").total == 60


def test_saving_as_truestack_loses_nothing(recorded):
    assert truestack.load(recorded).save("copy.truestack") == []
    assert harness.report("copy.truestack") == harness.report(recorded)


def test_a_call_graph_has_exact_calls_and_an_estimated_tree():
    code = "import cProfile\ndef f(): return [abs(-1), abs(-2)]\ncProfile.run('f()', 'out.pstats')"
    run(recording.python(), "-c", code)
    profile = truestack.load("out.pstats")
    assert [call.calls for call in profile.calls if call.caller == "f"] == [2]
    assert [node.name for node in profile.tree()] == ["[estimated]"]
    assert "f" in [function.name for function in profile.filter(focus="f").functions]
    assert "an estimate" in profile.save("out.collapsed")[0]
    assert rows("out.collapsed") == rows("out.pstats")
    with pytest.raises(truestack.Error, match="only caller-callee totals"):
        profile.samples()


def test_pandas_takes_the_rows(recorded):
    import pandas  # slow to import

    profile = truestack.load(recorded)
    tables = ["functions", "lines", "calls", "threads", "processes", "memory", "samples"]
    frames = {table: pandas.DataFrame(profile.rows(table)) for table in tables}
    assert not any(frame.empty for frame in frames.values())
    assert frames["functions"].equals(pandas.DataFrame(profile.functions))
    assert frames["functions"]["self"].sum() == profile.total
    by_samples = frames["samples"].groupby("function").weight.sum()
    assert by_samples["fib"] == profile.function("fib").self > 0


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (lambda p: truestack.load("absent"), "cannot read absent: No such file"),
        (lambda p: truestack.load(io.BytesIO(b"\1\2\3")), "not a profile in a format"),
        (lambda p: p.save("out.what"), "Pass format= with one of: truestack"),
        (lambda p: p.save("out", format="mojo"), "Choose one of: truestack"),
        (lambda p: p.save("absent/out.pstats"), "Create its folder"),
        (lambda p: p.filter(mode="cpu"), "Leave out mode"),
        (lambda p: p.filter(start=1), "Leave out start and end"),
        (lambda p: p.filter(start=2, end=1), "end='1' must be later than start='2'"),
        (lambda p: p.filter(focus="absent"), "Its functions attribute lists"),
        (lambda p: p.filter(thread="nobody"), "Its threads attribute lists them"),
        (lambda p: p.filter(focus="fi"), "write '*fi*'"),
    ],
)
def test_errors_give_their_remedy_in_pythons_terms(known, job, message):
    with pytest.raises(truestack.Error, match=re.escape(message)):
        job(known)


def test_misuse_cannot_reach_the_c_interface(known):
    with pytest.raises(ValueError, match="null character"):
        truestack.load("known.txt\0other")
    with pytest.raises(TypeError, match="binary mode"):
        truestack.load(io.StringIO(ROWS))
    with pytest.raises(TypeError, match="can't be pickled"):
        copy.deepcopy(known)
    with pytest.raises(TypeError, match="load"):
        truestack.Profile("known.txt")


def test_a_cut_off_file_loads_with_a_warning(known):
    known.save("whole.vmprof")
    with pytest.warns(truestack.ProfileWarning, match="cut off"):
        profile = truestack.load(write("cut", Path("whole.vmprof").read_bytes()[:-100]))
    assert 90 < profile.total < 100


def test_threads_may_share_a_profile(recorded):
    profile = truestack.load(recorded)
    with ThreadPoolExecutor(4) as pool:
        tables = list(pool.map(lambda _: profile.filter(hide="fib").rows(), range(16)))
    assert all(table == tables[0] for table in tables)


def test_the_library_exports_only_its_own_functions():
    listed = run("nm", "-D", "--defined-only", "--format=just-symbols", find("lib/libtruestack.so"))
    assert {name.split("_")[0] for name in listed.stdout.split()} == {"truestack"}
