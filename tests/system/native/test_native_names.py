"""--native: where names come from, and what damaged files cost."""

import contextlib
import functools
import http.server
import json
import os
import random
import re
import struct
import subprocess
import threading
from pathlib import Path

import harness
import pytest
from harness import truestack
from native_code import (
    build_plain,
    build_work,
    chains,
    gather,
    looping,
    only,
    python,
    run,
    x86_only,
)
from recording import OUT, TARGETS, ready, script, stacks

# Names are found in the same way under each engine.
pytestmark = pytest.mark.usefixtures("with_pause")

LIBRARY = "libplain.so"
LOAD = f"import ctypes, os; entry = ctypes.PyDLL('./{LIBRARY}').entry"
WHOLE = ("<module>", "main", "entry", "hidden", "inlined")


def chains_in_plain(ending, setup=LOAD, options=()):
    with looping(setup, "entry(1000000)") as target:
        return chains(target, LIBRARY, ending=ending, options=options)


def address_of(symbol):
    return hex(int(re.search(rf"(\w+) t {symbol}\n", run("nm", LIBRARY))[1], 16))


def split_off_debug_file(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", LIBRARY, path)
    run("strip", LIBRARY)


def build_id():
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", LIBRARY))[1]


def test_source_lines():
    build_work(python())
    with looping("import work", "work.spin()") as target:
        chains(target, "work.so", ending="leaf", count=1)
    rows = truestack("report", OUT, "--lines", "--json").stdout
    source = (TARGETS / "native/work.c").read_text().splitlines()
    lines = {
        (row["function"], row["line"])
        for row in json.loads(rows)["lines"]
        if "work.c" in (row["file"] or "")
    }
    for name in ("leaf", "inlined", "middle"):
        (line,) = (i + 1 for i, text in enumerate(source) if text.endswith(f"line of {name}"))
        assert (name, line) in lines


@pytest.mark.parametrize("flag", ["-gdwarf-4", "-gdwarf-5", "-gz", "-flto"])
def test_inlined_functions(flag):
    build_plain(LIBRARY, flag)
    assert chains_in_plain("inlined") == {WHOLE}


def test_a_stripped_function_is_named_by_its_start():
    build_plain()
    start = address_of("hidden")
    run("strip", LIBRARY)
    with looping(LOAD, "entry(1000000)") as target:
        assert chains(target, LIBRARY, ending=start) == {(*WHOLE[:3], start)}
    assert not any("neighbour" in frame for stack in stacks() for frame in stack)


@pytest.mark.parametrize("flag", ["-Wl,--build-id", "-Wl,--build-id=none"])
def test_a_debug_link(flag):
    build_plain(LIBRARY, flag)
    start = address_of("hidden")
    split_off_debug_file(".debug/plain.debug")
    run("objcopy", "--add-gnu-debuglink=.debug/plain.debug", LIBRARY)
    assert chains_in_plain("inlined") == {WHOLE}
    build_plain(".debug/plain.debug", flag, hidden="other")
    assert chains_in_plain(start) == {(*WHOLE[:3], start)}


def test_mini_debug_info():
    build_plain()
    run("objcopy", "--only-keep-debug", LIBRARY, "mini")
    run("objcopy", "--strip-all", "--keep-symbol=hidden", "mini")
    run("xz", "mini")
    run("strip", LIBRARY)
    run("objcopy", "--add-section", ".gnu_debugdata=mini.xz", LIBRARY)
    assert chains_in_plain("hidden") == {WHOLE[:4]}


@contextlib.contextmanager
def serving(folder):
    """Yields the address of a server of these files, and the paths that it is asked for."""
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    handler = functools.partial(Handler, directory=os.path.abspath(folder))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()


def test_debuginfod_is_asked_only_on_request(monkeypatch):
    build_plain(LIBRARY, "-Wl,--build-id")
    start = address_of("hidden")
    split_off_debug_file(f"served/buildid/{build_id()}/debuginfo")
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", os.path.abspath("cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving("served") as (address, asked):
        monkeypatch.setenv("DEBUGINFOD_URLS", address)
        assert chains_in_plain(start) == {(*WHOLE[:3], start)}
        assert not asked
        assert chains_in_plain("inlined", options=["--debuginfod"]) == {WHOLE}
    monkeypatch.delenv("DEBUGINFOD_URLS")
    done = truestack("record", "--native", "--debuginfod", "--", python(), "-V", status=2)
    assert "DEBUGINFOD_URLS" in done.stderr


def test_several_executable_segments():
    build_plain(LIBRARY, "-DAPART", "-Wl,--section-start=.apart=0x200000")
    assert run("readelf", "-lW", LIBRARY).count("R E") == 2
    assert chains_in_plain("inlined") == {WHOLE}


def test_a_library_that_was_replaced_on_disk():
    """Its names need privileges; its unwind table is in memory. The new file's names are wrong."""
    build_plain()
    ending = "inlined" if os.geteuid() == 0 else address_of("hidden")
    build_plain("new.so", hidden="newcomer")
    found = chains_in_plain(ending, LOAD + f"; os.rename('new.so', '{LIBRARY}')")
    assert [(chain[:2], len(chain)) for chain in found] in ([(WHOLE[:2], 5)], [(WHOLE[:2], 4)])


def test_libraries_that_take_turns_at_one_address(exact_engine):
    for name in ("first", "second"):
        build_plain(f"lib{name}.so", hidden=f"in_{name}")
    source = """
        import _ctypes, ctypes, time
        def use(name):
            library = ctypes.PyDLL(f"./lib{name}.so")
            end = time.process_time() + 0.15  # truestack must look once in each turn
            while time.process_time() < end:
                library.entry(1000000)
            place = ctypes.cast(library.entry, ctypes.c_void_p).value
            _ctypes.dlclose(library._handle)
            return place
        def first():
            return use("first")
        def second():
            return use("second")
        assert first() == second()
    """

    def wanted(found):
        reduced = {only(stack, "libfirst.so", "libsecond.so") for stack in found}
        return {chain for chain in reduced if chain[-1:] == ("inlined",)}

    with looping(source, "first(), second()") as target:
        found = gather(target, lambda found: len(wanted(found)) >= 2, seconds=0.7)
    assert wanted(found) == {
        ("<module>", "main", name, "use", "entry", f"in_{name}", "inlined")
        for name in ("first", "second")
    }


# Each calls its argument, or spins by itself.
WITH_FRAME_POINTER = "55 4889e5 4883ec20 ffd7 31c0 c9 c3"
LEAF = "b900001000 ffc9 75fc c3"
GENERATE = """
    import ctypes, mmap, os, struct, work
    code = bytes.fromhex("{}")
    rights = mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC
    memory = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, rights)
    memory[64 : 64 + len(code)] = code
    start = ctypes.addressof(ctypes.c_char.from_buffer(memory)) + 64
"""
PERF_MAP = """
    with open(f"/tmp/perf-{os.getpid()}.map", "w") as file:
        file.write(f"junk\\n{start:x} {len(code):x} older\\n")
        file.write(f"{start:x} {len(code):x} made at run time\\n")
        file.write(f"{start:x} {len(code):x} half writ")
"""
JIT_DUMP = """
    with open(f"jit-{os.getpid()}.dump", "w+b") as file:
        file.write(struct.pack("6I2Q", 0x4A695444, 1, 40, 62, 0, os.getpid(), 0, 0))
        body = struct.pack("2I4Q", 0, 0, start, start, len(code), 0) + b"made at run time\\0" + code
        file.write(struct.pack("2IQ", 0, 16 + len(body), 0) + body + b"cut")
        file.flush()
        marker = mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_READ)
"""
GENERATED = ("<module>", "main", "py_run_generated", "made at run time")


@x86_only
@pytest.mark.parametrize("announce", [PERF_MAP, JIT_DUMP, ""], ids=["map", "dump", "neither"])
@pytest.mark.parametrize("code", [WITH_FRAME_POINTER, LEAF], ids=["frame", "leaf"])
def test_generated_code(code, announce):
    build_work(python())
    chain = GENERATED if announce else (*GENERATED[:-1], "[unnamed JIT code]")
    chain += () if code == LEAF else ("middle", "inlined", "leaf")
    with looping(GENERATE.format(code) + announce, "work.run_generated(start)") as target:
        try:
            assert chains(target, "work.so", ending=chain[-1]) == {chain}
        finally:
            Path(f"/tmp/perf-{target.pid}.map").unlink(missing_ok=True)


@x86_only
def test_files_in_a_container(exact_engine):
    """The target has its own pids, /tmp and /usr/lib/debug."""
    contain = ["unshare", "--user", "--map-root-user", "--mount", "--pid", "--kill-child"]
    if subprocess.run([*contain, "true"], capture_output=True).returncode:
        pytest.skip("namespaces can't be made here")
    if not os.path.isdir("/usr/lib/debug"):
        harness.missing("/usr/lib/debug (libc6-dbg)")
    build_work(python())
    build_plain(LIBRARY, "-Wl,--build-id")
    split_off_debug_file(f"debug/.build-id/{build_id()[:2]}/{build_id()[2:]}.debug")
    source = GENERATE.format(LEAF) + PERF_MAP + f"    {LOAD}\n"
    source += "    def main():\n        while True: work.run_generated(start); entry(1000000)\n"
    script(source + "    print(os.getpid(), flush=True); main()\n")
    setup = "mount --bind debug /usr/lib/debug && mount --rbind . /tmp && cd /tmp"
    with ready(*contain, "sh", "-c", f"{setup} && exec {python()} app.py") as target:
        assert target.greeting == "1\n"
        assert chains(target, "work.so", ending=GENERATED[-1]) == {GENERATED}
        assert chains(target, LIBRARY, ending="inlined") == {WHOLE}


def damaged(original, section, seed):
    """With random bytes in the section, or in the table of sections, or cut off after the code."""
    chance = random.Random(seed)
    data = bytearray(original.read_bytes())
    table = run("readelf", "-SW", original)
    if section == "headers":
        start = struct.unpack_from("Q", data, 0x28)[0]
        size = len(data) - start
    else:
        name = re.escape(section.replace("cut at ", ""))
        start, size = (
            int(n, 16) for n in re.search(rf" {name} +\S+ +\w+ (\w+) (\w+)", table).groups()
        )
    if section.startswith("cut at "):
        return data[: start + chance.randrange(size)]
    for _ in range(1 + size // 16):
        data[start + chance.randrange(size)] = chance.randrange(256)
    return data


def test_damaged_files_cost_only_names():
    original = build_plain()
    sections = ["headers", ".eh_frame", ".eh_frame_hdr", ".symtab", ".strtab", "cut at .debug_info"]
    sections += [".debug_info", ".debug_abbrev", ".debug_line", ".debug_str"]
    for seed, section in enumerate(sections * 5):
        Path(f"lib{seed}.so").write_bytes(damaged(original, section, seed))
    source = """
        import ctypes, glob
        entries = [ctypes.PyDLL(path).entry for path in glob.glob("./lib*.so")]
        def use_all():
            for entry in entries:
                entry(200000)
    """

    def libraries(stacks):
        return {name for s in stacks for name in re.findall(r"lib(\d+|plain)\.so", "".join(s))}

    def has_enough(found):
        return len(libraries(found)) > 40 and "plain" in libraries(found)

    with looping(source, "use_all()") as target:
        found = gather(target, has_enough, seconds=0.3)
    outer = ("<module>", "main", "use_all")
    assert {only(stack)[:3] for stack in found if libraries([stack])} == {outer}
    assert (*outer, *WHOLE[2:]) in {only(stack, LIBRARY) for stack in found}
