"""truestack.vmprof, against vmprof itself."""

import io
import json
import os
import subprocess
import textwrap
from collections import Counter
from pathlib import Path

import api
import harness
import pytest
import recording
from format_tools import ROWS, ask_tools, convert, program, run, write
from truestack import ProfileWarning, vmprof
from truestack.vmprof import AddressSpace, LibraryData, read_prof, read_profile

# Runs with either vmprof.
DESCRIBE = """
def describe(path):
    stats = vmprof.read_profile(path)
    tree, nodes = stats.get_tree(), []
    tree.walk(lambda node: nodes.append([node.addr, node.self_count, node.lines]))
    addrs = list(stats.functions)
    return json.loads(json.dumps({
        "profiles": stats.profiles,
        "kinds": [[type(word).__name__ for word in trace[0]] for trace in stats.profiles],
        "names": stats.adr_dict,
        "top": stats.top_profile(),
        "below": [stats.function_profile(addr) for addr in addrs[:8]],
        "about": [[stats.get_name(addr), stats.get_addr_info(addr)] for addr in [*addrs, 2]],
        "found": sorted(stats.find_addrs_containing_name("mod")),
        "display": stats.display(0),
        "tree": json.loads(tree.as_json()),
        "nodes": nodes,
        "cumulative": tree.cumulative_meta(),
        "header": [stats.interp, stats.meta, stats.getargv(), stats.getmeta("bits", None)],
        "times": [str(stats.start_time), stats.get_runtime_in_microseconds()],
        "modes": [stats.profile_lines, stats.profile_memory],
        "losses": [stats.get_lost_fraction(), stats.lost_time],
    }))
"""


def agreed(*paths):
    """What both readers make of each file."""
    paths = list(map(str, paths))
    theirs = ask_tools(f"import vmprof{DESCRIBE}result = list(map(describe, sys.argv[1:]))", *paths)
    scope = {"vmprof": vmprof, "json": json}
    exec(DESCRIBE, scope)
    for path, expected in zip(paths, theirs):
        for key, value in scope["describe"](path).items():
            assert value == expected[key], (path, key)
    return theirs


def weights(description):
    sums = Counter()
    for name, weight in description["top"]:
        sums[":".join(name.split(":")[:2])] += weight
    return sums


def ask(source, *arguments):
    imports = "from truestack import vmprof\nfile = open('out.prof', 'w+b')\n"
    return api.run(imports + textwrap.dedent(source), *arguments)


def test_stats_agree_on_the_corpus(shared):
    folder = shared / "corpus/vmprof"
    paths = [*folder.glob("v[3-6]-*.prof"), *folder.glob("v1-*.prof"), *folder.glob("made-v[67]*")]
    assert len(agreed(*paths)) > 10


def test_stats_agree_on_a_file_that_vmprof_has_just_written():
    code = f"""{api.PRELUDE.replace("import truestack", "import vmprof")}
with open("theirs.prof", "w+b") as file:
    vmprof.enable(file.fileno(), memory=True, lines=True)
    spin(0.3)
    vmprof.disable()
"""
    ask_tools(code)
    assert weights(*agreed("theirs.prof"))["py:spin"] > 0


@pytest.mark.parametrize("version", ["3.10", "3.14t"])
def test_enable_writes_what_vmprof_reads(version):
    source = """
    class Job:
        def work(self):
            spin()
    def idle():
        time.sleep(0.2)
    states = [(vmprof.is_enabled(), vmprof.get_profile_path())]
    vmprof.enable(file.fileno(), native=False)
    states.append((vmprof.is_enabled(), vmprof.get_profile_path()))
    Job().work()
    idle()
    if os.fork() == 0:
        def in_child(): spin()
        in_child()
        vmprof.disable()
        sys.exit()
    os.wait()
    vmprof.disable()
    result = [*states, (vmprof.is_enabled(), vmprof.read_prof(file)[0])]
    """
    states = ask(source, harness.python(version))
    assert states == [[False, None], [True, os.path.abspath("out.prof")], [False, 990]]
    (found,) = agreed("out.prof")
    assert found["modes"] == [False, False]
    assert f"py:work:23:{os.path.abspath('app.py')}" in found["names"].values()
    assert weights(found)["py:idle"] < 100
    assert "py:in_child" not in weights(found)
    assert found["tree"][0].startswith("py:<module>:")
    assert not [name for name in found["names"].values() if "python/truestack/" in name]


def test_lines_memory_and_native_symbols():
    write("burn.c", "void burn(void) { for (volatile long i = 0; i < 20000000; ++i) {} }")
    run(program("gcc"), "-shared", "-fPIC", "burn.c", "-o", "burn.so")
    source = """
    import ctypes
    burn = ctypes.CDLL("./burn.so").burn
    vmprof.enable(file.fileno(), 0.001, True, True)
    for _ in range(30):
        burn(); result = sys._getframe().f_lineno
    vmprof.disable()
    """
    line = ask(source)
    (found,) = agreed("out.prof")
    assert found["modes"] == [True, True]
    assert all(trace[3] > 1000 for trace in found["profiles"])
    # On a busy machine, a thread that waits for a CPU has a gap in place of its native frames.
    assert weights(found)["n:burn"] > 0
    assert weights(found)["n:burn"] + weights(found)["py:[gap]"] > len(found["profiles"]) / 2
    assert any(n.startswith("n:burn:") and n.endswith("burn.so") for n in found["names"].values())
    assert found["tree"][0].startswith("py:<module>:")
    lines = found["nodes"][0][2]
    assert max(lines, key=lines.get) == str(line)
    python_only = read_profile("out.prof", virtual_only=True).top_profile()
    assert {name[:3] for name, _ in python_only} == {"py:"}


def test_real_time_samples_the_registered_threads():
    source = """
    done = threading.Event()
    def registered(): done.wait()
    def ignored(): done.wait()
    def while_in(): spin()
    def while_out(): time.sleep(0.3)
    threads = [threading.Thread(target=target) for target in (registered, ignored)]
    for thread in threads:
        thread.start()
    result = [vmprof.insert_real_time_thread()]
    vmprof.enable(file.fileno(), real_time=True, native=False)
    result.append(vmprof.insert_real_time_thread(threads[0].ident))
    while_in()
    result += [vmprof.remove_real_time_thread(), vmprof.remove_real_time_thread()]
    while_out()
    vmprof.disable()
    done.set()
    """
    assert ask(source) == [-1, 2, 1, -1]
    found = weights(*agreed("out.prof"))
    assert found["py:registered"] > 0
    assert found["py:while_in"] > 0
    assert found["py:while_out"] < 150
    assert "py:ignored" not in found


def test_profiler_measures_a_block_and_misuse_is_explained():
    source = """
    profiler = vmprof.Profiler()
    result = [
        failure(profiler.get_stats),
        failure(lambda: vmprof.enable(file.fileno(), 1)),
        failure(lambda: vmprof.enable(file.fileno(), 0.0)),
        failure(lambda: vmprof.enable(os.open(__file__, os.O_RDONLY))),
        failure(lambda: vmprof.enable(999)),
    ]
    with profiler.measure():
        spin()
        result += [failure(profiler.get_stats), failure(lambda: vmprof.enable(file.fileno()))]
    assert profiler.get_stats().get_tree()["spin"].count > 0
    with profiler.measure("named.prof", real_time=True):
        spin()
    vmprof.enable(os.open("/dev/full", os.O_WRONLY), native=False)
    result += [failure(vmprof.disable), failure(lambda: vmprof.read_profile(file))]
    """
    messages = ask(source)
    assert [message.split(":")[0] for message in messages] == [
        *("VMProfError", "ValueError", "ValueError", "ValueError", "ValueError"),
        *("VMProfError", "ValueError", "Error", "FileReadError"),
    ]
    assert "No space left" in messages[-2]
    assert weights(*agreed("named.prof"))["py:<module>"] > 0


def test_the_module_runs_a_script():
    script = api.program("spin(); print(sys.argv[1:]); sys.exit(3)")
    command = [recording.python(), "-m", "truestack.vmprof", "-n"]
    options = {"capture_output": True, "text": True, "env": api.ENVIRONMENT, "timeout": 120}
    done = subprocess.run([*command, script, "-o"], **options)
    assert (done.returncode, done.stdout.split("\n")[0]) == (3, "['-o']")
    assert f"%  spin  {script}:4" in done.stdout
    assert subprocess.run([*command, "-o", "out.prof", script], **options).stdout == "[]\n"
    assert read_profile("out.prof").get_tree().name == f"py:<module>:1:{script}"


def test_files_that_are_not_whole():
    whole = Path(convert(write("known.txt", ROWS), "vmprof")).read_bytes()
    assert read_profile(io.BytesIO(whole)).n_samples == 100
    with pytest.warns(ProfileWarning, match="cut off"):
        assert read_profile(io.BytesIO(whole[:-30])).n_samples == 99
    with pytest.raises(vmprof.reader.FileReadError, match="not a vmprof file"):
        read_profile("known.txt")
    with pytest.raises(FileNotFoundError):
        read_profile("absent")
    with pytest.raises(vmprof.EmptyProfileFile):
        vmprof.Stats([([], 1)]).get_tree()


def test_read_prof_gives_the_tuple_of_2015(shared):
    with open(shared / "corpus/vmprof/history/test.prof", "rb") as file:
        _, profiles, symbols, ranges, _ = read_prof(file)
        assert read_prof(file, virtual_ips_only=True) == symbols == sorted(symbols)
    library = (ranges[5].name, ranges[5].start, ranges[5].end)
    assert library == ("/lib/x86_64-linux-gnu/liblzma.so.5.0.0", 140682901667840, 140682901803008)
    ids = {name: address for address, name in symbols}
    assert {"py:f:7:x.py", "py:g:4:x.py"} <= set(ids)
    virtual = LibraryData("virtual", 0x7000000000000000, 0x7000000000010000, True, symbols)
    space, module = AddressSpace([virtual]), "py:<module>:2:x.py"
    assert space.lookup(ids[module]) == (module, ids[module], True, virtual)
    assert len(space.filter(profiles)) > len(profiles) / 2


def test_old_files_have_the_totals_that_report_gives(shared):
    paths = [*(shared / "corpus/vmprof/history").glob("*.prof")]
    for path in [*paths, shared / "corpus/vmprof/made-v2-pypy.prof"]:
        stats = read_profile(path)
        totals = Counter()
        for stack, weight, *_ in stats.profiles:
            for name in {stats.get_name(addr) for addr in stack if addr in stats.adr_dict}:
                totals[name] += weight
        name, total = totals.most_common(1)[0]
        assert total == harness.report(path, "--focus", name)["total"], path
        assert stats.get_tree().count > 0
    assert len(paths) > 10


def test_an_address_space_resolves_and_filters():
    native = LibraryData("lib", 100, 200, symbols=[(100, "first"), (150, "second")])
    virtual = LibraryData("<virtual>", 1000, 2000, True, [(1000, "py:a"), (1010, "py:b")])
    space = AddressSpace([virtual, native])
    assert space.lookup(148) == ("first", 100, False, native)
    assert space.lookup(149) == ("second", 150, False, native)
    assert space.lookup(199) == ("0x00000000000000c8", 200, False, None)
    assert space.reverse_lookup("py:") == [1000, 1010]
    # Innermost first. In the last, machine code at 501 runs py:b.
    profiles = [([160, 1011, 110, 1001], 1), ([120], 1), ([500, 1, 1011, 2, 1001], 1)]
    assert space.filter(profiles) == 2 * [(["py:a", "py:b"], 1)]
    assert space.filter_addr(profiles) == (2 * [([1000, 1010], 1)], {1000, 1010}, {501})
    assert space.filter_addr(profiles, False)[0][:2] == [([1000, 100, 1010, 150], 1), ([100], 1)]


def test_a_library_reads_the_symbols_that_nm_lists():
    write("two.c", "static int inner(void) { return 1; } int outer(void) { return inner(); }")
    run(program("gcc"), "-shared", "-fPIC", "two.c", "-o", "two.so")
    ours, theirs, moved = (LibraryData("two.so", start, 2**40) for start in (4096, 4096, 8192))
    theirs.read_object_data(reader=lambda name: run("nm", "-n", name).stdout)
    wanted = [symbol for symbol in theirs.symbols if symbol[1] in ("inner", "outer")]
    assert [name for _, name in wanted] == ["inner", "outer"]
    assert set(wanted) <= set(ours.read_object_data())
    moved.get_symbols_from(ours)
    assert AddressSpace([moved]).lookup(wanted[1][0] + 4096)[0] == "outer"
    assert AddressSpace([moved]).lookup(2**30)[3] is None


def old_file(*stacks):
    """A PyPy profile from 2015: a program at 0x1000, a library at 0x5000, one Python function."""

    def words(*values):
        return b"".join(value.to_bytes(8, "little") for value in values)

    samples = b"".join(b"\1" + words(1, len(stack), *stack) for stack in stacks)
    name = b"\2" + words(0x7000000000000010, 11) + b"py:f:1:a.py"
    maps = b"\0031000-2000 r-xp 0 08:01 1 /absent/pypy\n5000-6000 r-xp 0 08:01 2 /absent/lib.so\n"
    return io.BytesIO(words(0, 3, 0, 1000, 0) + b"\4\4pypy" + samples + name + maps)


def test_the_older_arguments_of_read_profile():
    function, collector = 0x7000000000000010, "pypy_g_IncrementalMiniMarkGC_minor_collection"
    file = old_file([0x1110, function], [0x5120, function], [0x9010, function])
    cache = {
        "/absent/pypy": LibraryData("/absent/pypy", 0x1000, 0x2000, False, [(0x1100, collector)]),
        "/absent/lib.so": LibraryData("/absent/lib.so", 0, 0x1000, False, [(0x100, "cached")]),
    }
    extra = [LibraryData("extra", 0x9000, 0xA000, symbols=[(0x9000, "added")])]
    stats = read_profile(file, cache, extra, virtual_only=False)
    assert dict(stats.top_profile()) == {"py:f:1:a.py": 3, collector: 1, "cached": 1, "added": 1}
    assert stats.get_addr_info(0x9000) == ("n", "added", "0", "-")
    assert read_profile(file, cache).get_tree().meta == {"gc:minor": 1}
    plain = read_profile(file, cache, include_extra_info=False).get_tree()
    assert (plain.count, plain.meta, plain.children) == (3, {}, {})
    read_profile(file, filled := {})
    assert set(filled) == set(cache)
