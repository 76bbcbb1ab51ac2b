"""The counts are those of CPython's own instruction events."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from counting import (
    COUNTED,
    TARGETS,
    count,
    each_kind,
    each_version,
    edges,
    environment,
    run,
    tools,
    with_package,
    write,
)
from generated_programs import program
from harness import missing, python, truestack
from truestack import load


def assert_exact(version, *paths, least, env=None):
    results = json.loads(
        run(version, "-W", "ignore", TARGETS / "oracle.py", *paths, env=env).stdout
    )
    assert results["differences"] == []
    assert results["opcodes"] > least


@each_version
def test_standard_library_and_generated_programs(version):
    first = 2 * COUNTED.index(version)
    paths = [write(program(seed), f"program{seed}.py") for seed in range(first, first + 2)]
    assert_exact(version, TARGETS / "library.py", *paths, least=250_000)


@pytest.mark.parametrize("version", ["3.12", "3.14"])
def test_a_loop_without_events_is_counted_by_instruction(version):
    write("""
        import dis

        def spin(n):
            while True:
                n -= 1
                1 / n

        # No compiler writes this: the jump that closes the loop has no event.
        code = bytearray(spin.__code__.co_code)
        steps = list(dis.get_instructions(spin))
        jump = next(each for each in steps if each.opname == "JUMP_BACKWARD")
        caches = dis._inline_cache_entries
        caches = caches.get(jump.opname, 0) if isinstance(caches, dict) else caches[jump.opcode]
        quiet = [dis.opmap["JUMP_BACKWARD_NO_INTERRUPT"], jump.arg - caches]
        code[jump.offset : jump.offset + 2 + 2 * caches] = quiet + [dis.opmap["NOP"], 0] * caches
        spin.__code__ = spin.__code__.replace(co_code=bytes(code))

        def main():
            for _ in range(2):
                try:
                    spin(100)
                except ZeroDivisionError:
                    pass
    """)
    assert_exact(version, "app.py", least=1000)


def test_greenlets():
    write("""
        from greenlet import getcurrent, greenlet

        def work(n):
            for step in range(n):
                if step % 3:
                    getcurrent().parent.switch()

        def main():
            workers = [greenlet(work) for _ in range(3)]
            while workers:
                workers = [each for each in workers if each.switch(100) or not each.dead]
    """)
    done = run("3.12", TARGETS / "oracle.py", "app.py", env=with_package(tools()))
    results = json.loads(done.stdout)
    assert results["differences"] == []
    assert results["opcodes"] > 3000


CALLS = """
    import asyncio

    def fib(n):
        return n if n < 2 else fib(n - 1) + fib(n - 2)

    def numbers():
        yield from range(10)

    def negate(n):
        return -n

    async def nap():
        for _ in range(3):
            await asyncio.sleep(0)

    def main():
        fib(10)
        found = []
        for n in numbers():
            found.append(abs(n))
        sorted(found, key=negate)
        asyncio.run(nap())

    main()
"""


@each_version
def test_calls_and_edges(version):
    profile = count(version, write(CALLS)).profile
    fib, negate = profile.function("fib"), profile.function("negate")
    assert (fib.calls, fib.total, fib.line) == (177, fib.self, 3)
    assert profile.function("numbers").calls == profile.function("nap").calls == 1
    pairs = edges(profile)
    assert pairs["main", "fib"] == (1, fib.self)
    assert pairs["fib", "fib"][0] == 176
    assert 0.95 * fib.self < pairs["fib", "fib"][1] < fib.self
    assert pairs["main", "list.append"] == pairs["main", "abs"] == (10, 0)
    assert pairs["main", "sorted"] == (1, negate.self)
    assert pairs["sorted", "negate"] == (10, negate.self)
    assert negate.self == 30
    assert profile.function("abs").kind == "native"
    assert [each.line for each in profile.calls if each.callee == "numbers"] == [19]
    assert profile.total == sum(each.self for each in profile.lines)


def test_callgrind_annotate_agrees():
    if not shutil.which("callgrind_annotate"):
        missing("callgrind_annotate")
    profile = count("3.13", write(CALLS.replace("asyncio", "os").replace("os.run", "id"))).profile
    arguments = [python("3.13"), "app.py"]
    truestack("count", "-o", "out.callgrind", "--", *arguments, env=environment())
    for option, column in (("--inclusive=no", "self"), ("--inclusive=yes", "total")):
        command = ["callgrind_annotate", "--auto=no", "--threshold=100", option, "out.callgrind"]
        text = subprocess.check_output(command, text=True)
        for name in ("main", "fib", "numbers", "negate"):
            cost = re.search(rf"^ *([\d,]+) .*app.py:{name}\b", text, re.M)[1]
            assert int(cost.replace(",", "")) == getattr(profile.function(name), column)
    assert load("out.callgrind").total == profile.total


WORK = """
    import os, sys

    def work(n):
        total = 0
        for step in range(n):
            total += step if step % 3 else 1
        return total
"""


@each_version
def test_threads(version):
    once = count(version, write(WORK + "\n    work(300)")).profile.function("work").self
    write(
        WORK
        + """
    import _thread, threading

    for _ in range(3):
        threads = [threading.Thread(target=work, args=(300,)) for _ in range(40)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    done = threading.Event()
    _thread.start_new_thread(lambda: (work(300), done.set()), ())
    done.wait()
    """
    )
    work = count(version, "app.py").profile.function("work")
    assert (work.calls, work.self, work.total) == (121, 121 * once, 121 * once)


@each_kind
def test_child_processes(version):
    once = count(version, write(WORK + "\n    work(300)")).profile.function("work").self
    write(
        WORK
        + """
    if __name__ == "__main__":
        work(300)
        if len(sys.argv) == 1:
            import multiprocessing, subprocess

            for method in ("fork", "spawn"):
                # Leaving the block kills the workers.
                with multiprocessing.get_context(method).Pool(1) as pool:
                    pool.map(work, [300] * 3)
            subprocess.run(f"PYTHONPATH=other {sys.executable} app.py child", shell=True)
            os.execv(sys.executable, [sys.executable, "app.py", "again"])
    """
    )
    profile = count(version, "-W", "ignore", "app.py").profile
    work = profile.function("work")
    assert (work.calls, work.self, work.total) == (9, 9 * once, 9 * once)
    assert len(profile.processes) >= 5


@each_kind
def test_a_forked_child_goes_on_from_the_fork(version):
    source = """
        import os

        def split():
            pid = FORK()
            for _ in range(5):
                pass
            return pid

        os.wait() if split() else os._exit(0)
    """
    both = count(version, write(source.replace("FORK", "os.fork"))).profile
    alone = count(version, write(source.replace("FORK", "os.getpid")), status=1).profile

    def lines(profile):
        return {each.line: each.self for each in profile.lines if each.function == "split"}

    assert both.function("split").calls == 1
    assert lines(both) == {4: lines(alone)[4] + 1, **{n: 2 * lines(alone)[n] for n in (5, 6, 7)}}


@each_version
def test_counts_repeat(version):
    write("""
        class Thing:
            pass

        def position(wanted, among):
            for each in among:
                if each is wanted:
                    return

        for things in ([Thing() for _ in range(300)], [str(n) for n in range(300)]):
            among = set(things)
            for thing in things[:30]:
                position(thing, among)
        print(id(things))
    """)
    first, second = count(version, "app.py"), count(version, "app.py")
    if not first.is_repeatable:
        pytest.skip("this machine refuses to turn off address randomisation")
    assert first.stdout == second.stdout
    for table in ("functions", "calls", "lines"):
        assert first.profile.rows(table) == second.profile.rows(table)


@each_kind
def test_memory_follows_functions_not_code_objects(version):
    write("""
        import glob, os

        maps = open("/proc/self/maps").read().split()
        (folder,) = [os.path.dirname(word) for word in maps if word.endswith("/journal")]

        def size():
            return os.path.getsize(glob.glob(folder + "/*.counts")[0])

        size()
        sizes = []
        for _ in range(2):
            for n in range(3000):
                eval(f"(lambda: {n}.5)()" if n % 2 else f"[{n}.5]")
            sizes.append(size())
        print(sizes[1] - sizes[0])
    """)
    done = count(version, "app.py")
    assert done.stdout == "0\n"
    lambdas = [each for each in done.profile.functions if each[:2] == ("<lambda>", "<string>")]
    assert [each.calls for each in lambdas] == [3000]
    assert Path("out.truestack").stat().st_size < 100_000
