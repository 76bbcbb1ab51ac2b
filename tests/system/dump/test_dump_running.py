"""`dump` reads a running thread without a stop."""

import json
import os
import re
import subprocess
from pathlib import Path

import accuracy
import harness
import pytest
from dumping import dump_when, names
from harness import VERSIONS
from recording import python, ready, script
from rights import filtered
from samplers import HERE
from stacks import Stack

BUSY_TASK = """
    import asyncio
    async def spin(step):
        print(flush=True)
        while True: pass
    asyncio.run(spin(3))
"""
FIRST_CPU = min(os.sched_getaffinity(0))
LAST_CPU = max(os.sched_getaffinity(0))


def keep_to(cpu):
    return lambda: os.sched_setaffinity(0, {cpu})


def dump_without_ptrace(*arguments):
    command = [*filtered(ptrace="KILL"), harness.TRUESTACK, "dump", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_kernel_sees_no_ptrace_call_and_no_stop_unless_it_is_asked_for():
    def sleeps():
        return re.search(r"\nvoluntary.*", Path(f"/proc/{target.pid}/status").read_text())[0]

    everything = ["--native", "--locals", "--tasks"]
    with ready(python(), script(BUSY_TASK)) as target:
        before = sleeps()
        for options in ([], ["--no-stop"], everything):
            done = dump_without_ptrace("-p", target.pid, *options)
            assert done.returncode == 0
            assert "    spin  app.py:" in done.stdout
        assert "step = 3" in done.stdout
        assert sleeps() == before
        done = dump_without_ptrace("-p", target.pid, *everything, "--stop")
        assert "a seccomp filter refuses ptrace" in done.stderr
        done = harness.truestack("dump", "-p", target.pid, *everything, "--stop")
    assert "--stop has a risk: a stop can cut a system call short" in done.stderr


def dumped_stacks(version, case, **options):
    with ready(harness.python(version), HERE / "cases.py", case) as target:
        known = accuracy.known_facts(target.greeting)
        stacks = []
        for _ in range(8):
            done = harness.truestack("dump", "--json", "-p", target.pid, **options)
            frames = json.loads(done.stdout)["processes"][0]["threads"][0]["frames"]
            shown = [
                (os.path.basename(each["file"]), each["name"].split(".")[-1], each["line"] or 0)
                for each in frames
                if each["kind"] == "python"
            ]
            stacks.append(Stack(shown, "[unsure]" in names(frames), 1))
    # Between two rounds, the target is in no case.
    in_case = [stack for stack in stacks if len(stack.frames) > 2]
    assert [stack for stack in in_case if not accuracy.is_possible(stack, known)] == []
    return stacks


@pytest.mark.parametrize("version", VERSIONS)
def test_a_busy_thread_has_a_whole_and_true_stack(version):
    stacks = dumped_stacks(version, "generators") + dumped_stacks(version, "recursion")
    assert sum(stack.unsure for stack in stacks) <= 1


@pytest.mark.parametrize("version", ["3.8", "3.14t"])
def test_from_another_cpu_a_stack_is_true_as_far_as_it_goes(version):
    stacks = dumped_stacks(version, "calls", preexec_fn=keep_to(FIRST_CPU))
    assert all(stack.frames for stack in stacks)


@pytest.mark.parametrize("version", ["3.8", "3.14t"])
def test_from_another_cpu_variables_are_shown_only_if_they_are_sure(version):
    program = script("""
        def count():
            print(flush=True)
            i = 0
            while True:
                i += 1
                pair = (i, str(i))
        def outer(steady): count()
        outer("yes")
    """)
    with ready(harness.python(version), program, preexec_fn=keep_to(LAST_CPU)) as target:
        arguments = ["dump", "--json", "--locals", "-p", target.pid]
        dump_when(lambda each: "'pair'" in str(each), *arguments[2:])
        done = harness.truestack(*arguments, preexec_fn=keep_to(FIRST_CPU))
    outer, count = json.loads(done.stdout)["processes"][0]["threads"][0]["frames"][1:3]
    assert outer["locals"] == {"steady": "'yes'"}
    if "locals" in count:  # another program had its CPU
        i = int(count["locals"]["i"])
        assert count["locals"]["pair"] in (repr((i, str(i))), repr((i - 1, str(i - 1))))
    else:
        assert "lacks some variables. --stop" in done.stderr
