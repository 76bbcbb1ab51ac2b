"""What --memory charges to whom."""

import os
import shutil
import signal
from pathlib import Path

import harness
import pytest
from hooking import MB, allocators, bytes_in, hooked
from recording import OUT, profiler, python, script, stacks, started, wait_until
from timing import WAYS

MIB = 1 << 20
OBJECTS = """
        import os, sys
        def passing(number): return [str(i) * 9 for i in range(number % 7, 12)]
        def small(number): return f"{number:0150}"
        def grown(number): return bytes(i for i in range(100 + number % 2))
        def large(number): return bytes(600 + number % 2)
        kept = {small: [], grown: [], large: []}
        for number in range(6000):
            passing(number)
            for make, objects in kept.items(): objects.append(make(number))
        print(*(sum(map(sys.getsizeof, objects)) for objects in kept.values()))
"""


def check_objects(done, within):
    held = bytes_in("held")
    for name, size in zip(["small", "grown", "large"], map(int, done.stdout.split())):
        assert held[name] == pytest.approx(size, rel=within), name
    assert held["passing"] < 50_000
    assert bytes_in("allocated")["passing"] > 2 * MB
    assert "missing" not in done.stderr


@pytest.mark.parametrize("version", harness.VERSIONS)
def test_objects_are_charged_one_by_one_and_once(version):
    check_objects(hooked(OBJECTS, python=harness.python(version), gap=400), within=0.1)


@pytest.mark.parametrize(
    ("version", "allocator"), [("3.8", "debug"), ("3.13", "malloc"), ("3.14t", "debug")]
)
def test_any_of_pythons_allocators_serves(version, allocator):
    environment = {**os.environ, "PYTHONMALLOC": allocator}
    done = hooked(OBJECTS, python=harness.python(version), gap=400, env=environment)
    check_objects(done, within=0.1)


def test_a_gap_of_one_counts_every_byte():
    source = """
        import sys
        def make(): return bytes(77)
        kept = [None] * 1000
        for i in range(1000): kept[i] = make()
        print(sys.getsizeof(kept[0]) * 1000)
    """
    size = int(hooked(source, gap=1).stdout)
    assert bytes_in("held")["make"] == size


def test_every_engine_has_the_peak_and_the_growth(each_engine):
    hooked("""
        import time
        def spike(): bytes(90_000_000)
        def keep(): return b"x" * 60_000_000
        spike()
        kept = keep()
        time.sleep(0.1)
    """)
    peak, held = bytes_in("peak"), bytes_in("held")
    assert (peak["spike"], peak["keep"]) == (90_000_033, 0)
    assert (held["spike"], held["keep"]) == (0, 60_000_033)
    growth = bytes_in("growth")
    assert growth["keep"] > 40 * MB
    assert growth["spike"] < 5 * MB


@pytest.mark.parametrize("way", WAYS)
def test_each_function_of_c_is_seen_in_a_library_that_is_loaded_later(way):
    names = ["malloc", "calloc", "realloc", "reallocarray", "aligned_alloc", "memalign", "valloc"]
    sizes = {f"by_{name}": (5 + i) * MB for i, name in enumerate([*names, "posix_memalign"])}
    sizes["freed_through_a_pointer"] = 0
    calls = "".join(f"def {name}(): native.{name}()\n{name}()\n" for name in sizes)
    hooked(allocators() + calls, way=way, gap="1GB")
    held = bytes_in("held")
    assert {name: held[name] // MB * MB for name in sizes} == sizes
    assert held["<module>"] >= sum(sizes.values()) + 4 * MB  # the library's constructor


def held_now(name):
    """Of the recording that is under way."""
    try:
        return bytes_in("held")[name]
    except AssertionError:
        return 0


def test_native_stacks_go_on_into_c_without_the_agent():
    source = allocators() + "def take(): native.by_calloc(); bytes(9_000_000)\ntake(); input()"
    with profiler("--memory", "--native", "--", python(), script(source)) as process:
        wait_until(lambda: held_now("take") >= 6 * MB)
        process.communicate("\n")
    large = [stack for stack, size in stacks("--mode", "allocated").items() if size >= 6 * MB]
    assert "by_calloc" in [stack[-1].split()[0] for stack in large]
    assert len(large) == 2
    assert all("take (" in ";".join(stack) for stack in large)
    files = harness.report(OUT, "--mode", "allocated", "--show-plumbing")["functions"]
    assert not [each for each in files if "truestack_loader" in str(each["file"])]


def test_a_mapping_counts_for_the_line_that_waited_while_it_was_filled():
    source = allocators() + (
        "def reserve(): native.reserve()\n"
        "def first(): native.fill_in_thread(60)\n"
        "def second(): native.give_back(50); native.fill_in_thread(30)\n"
        "import threading, time\n"
        "def beat():\n    while True: time.sleep(0.001)\n"
        "threading.Thread(target=beat, daemon=True).start()\n"
        "reserve(); first(); second()\n"
    )
    with profiler("--memory", "--", python(), script(source)) as process:
        for name, size in [("first", 60 * MIB), ("second", 30 * MIB)]:
            assert process.stdout.readline() == "filled\n"
            wait_until(lambda: held_now(name) > size * 0.7)  # noqa: B023
            print(file=process.stdin, flush=True)
        assert process.wait() == 0
    held = bytes_in("held")
    assert held["reserve"] < 10 * MIB
    assert held["first"] < 25 * MIB
    assert sum(held[name] for name in ("reserve", "first", "second")) == pytest.approx(
        40 * MIB + 8 * MB, abs=MB
    )


@pytest.mark.parametrize("way", WAYS)
def test_the_books_balance(way):
    source = """
        import time
        def fill(): return [bytes(200) for _ in range(200_000)]
        kept = fill()[::100]
        time.sleep(0.3)
        print(int(open("/proc/self/statm").read().split()[1]) * 4096)
    """
    resident = int(hooked(source, 'earlier = b"x" * 30_000_000\n', way).stdout)
    held = bytes_in("held", column="self")
    assert sum(held.values()) == pytest.approx(resident, rel=0.04)
    assert held["[freed, not returned]"] > 40 * MB
    assert held["[program files]"] > 3 * MB
    assert (held["[before the recording]"] > 30 * MB) == (way == "api")


def test_forks_share_pages_and_descendants_add_up():
    source = """
        import os, subprocess, sys, time
        def shared(): return b"x" * 100_000_000
        def in_fork(): return b"x" * 20_000_000
        data = shared()
        ready, done = os.pipe(), os.pipe()
        for _ in range(3):
            if os.fork() == 0:
                os.close(done[1])
                own = in_fork()
                os.write(ready[1], b"x"); os.read(done[0], 1); os._exit(0)
            os.read(ready[0], 1)
        time.sleep(0.3)
        code = "def in_child(): bytes(30_000_000)\\nin_child()"
        subprocess.run([sys.executable, "-c", code], env={})
        os.close(done[1])
        for _ in range(3): os.wait()
    """
    hooked(source)
    peak = bytes_in("peak", column="self")
    assert [peak[name] // MB for name in ("shared", "in_fork", "in_child")] == [100, 60, 30]
    assert sum(peak.values()) < 250 * MB


@pytest.mark.parametrize(
    ("ending", "status"),
    [("os.kill(os.getpid(), 9)", 137), ("os.execv('/bin/sleep', ['sleep', '0.1'])", 0)],
)
def test_what_was_alive_at_a_sudden_end_is_held(ending, status):
    hooked(
        f"import os\ndef keep(): return bytes(5_000_000)\nkept = keep()\n{ending}", status=status
    )
    assert bytes_in("held")["keep"] == 5_000_033


def test_a_full_buffer_is_told_and_makes_no_leak():
    source = """
        def early(): return [bytes(100) for _ in range(30_000)]
        def late(): return [bytes(100) for _ in range(30_000)]
        kept = early()
        print(flush=True); input()
        late()
        del kept
        print(flush=True); input()
    """
    with profiler("--memory-gap=1", "--", python(), script(source)) as process:
        for signal_number in (signal.SIGSTOP, signal.SIGCONT):
            process.stdout.readline()
            process.send_signal(signal_number)
            print(file=process.stdin, flush=True)
        assert "missing, because a buffer was full" in process.communicate()[1]
    held = bytes_in("held")
    assert bytes_in("allocated")["early"] > 3 * MB
    assert held["early"] + held["late"] < 1000


def test_a_block_outlasts_the_renumbering_of_a_rolling_recording():
    source = """
        import time
        def first(): return bytes(5_000_000)
        def second(): return bytes(6_000_000)
        freed, kept = first(), second()
        for i in range(40_000): eval(compile("bytes(9_000)", f"<{i}>", "eval"))
        del freed
        print(flush=True); input()
    """
    options = ["--memory-gap=8kB", "--every=200ms", "-o", "periods", "--", python(), script(source)]
    with started(harness.TRUESTACK, "record", *options) as process:
        process.stdout.readline()
        count = len(os.listdir("periods"))
        wait_until(lambda: len(os.listdir("periods")) >= count + 5)
        latest = sorted(Path("periods").glob("*.truestack"))[-2]
        process.communicate("\n")
    shutil.copy(latest, OUT)
    held = bytes_in("held")
    assert (held["first"], held["second"]) == (0, 6_000_033)


def test_a_bad_gap_is_refused():
    for gap, words in [("many", "is not a size"), ("2GB", "--memory-gap must be from 1")]:
        done = harness.truestack("record", "--memory-gap", gap, "--", "true", status=2)
        assert words in done.stderr
