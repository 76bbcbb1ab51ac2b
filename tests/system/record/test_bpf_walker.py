"""The exact walker, as the kernel has it and from outside. These tests need no privileges."""

import json
import subprocess

import harness
import pytest
from recording import TARGETS, ready, script
from stacks import parse


def walk_both_ways(target, steps):
    walker = harness.BUILD / "tests/step_walker"
    output = subprocess.check_output([walker, str(target.pid), str(steps)], text=True)
    return zip(*(line.split("\t") for line in output.splitlines()))


def walk(target, steps):
    in_kernel, from_outside = walk_both_ways(target, steps)
    assert [pair for pair in zip(in_kernel, from_outside) if pair[0] != pair[1]] == []
    return in_kernel


def frames_of(row):
    return row.rpartition(" ")[0].split(";")


@pytest.mark.parametrize("version", harness.VERSIONS)
def test_stacks_equal_the_interpreters_own(version):
    with ready(harness.python(version), TARGETS / "standing.py", "park") as target:
        walked = [frames_of(row) for row in walk(target, 0)]
    for frames in json.loads(target.greeting).values():
        assert frames in walked


@pytest.mark.parametrize("version", ["3.8", "3.11", "3.12", "3.13", "3.14t", "3.15"])
def test_the_stack_is_possible_at_every_machine_instruction(version):
    steps = 36_000  # more than one turn of the target's loop
    with ready(harness.python(version), TARGETS / "links.py") as target:
        stacks = [parse(row) for row in walk(target, steps)]
    known = set(map(tuple, json.loads(target.greeting)))
    seen = set()
    for stack in stacks:
        frames = [(name, line) for _, name, line in stack.frames]
        names = [name for name, _ in frames]
        assert names[:3] == ["<module>", "main", "turn"][: len(names)], stack
        assert len(names) >= 2 or stack.unsure, stack
        calls = {(*caller, callee) for caller, callee in zip(frames[2:], names[3:])}
        assert calls | set(frames[2:]) <= known, stack
        seen |= calls
    assert seen == {fact for fact in known if len(fact) == 3 and fact[0] != "main"}
    assert sum(stack.count for stack in stacks if stack.unsure) < steps / 100


@pytest.mark.parametrize("version", ["3.8", "3.11", "3.15"])
@pytest.mark.parametrize("depth", [1023, 5000])
def test_1024_frames_in_the_kernel_and_more_from_outside_are_whole_even_with_c_between_them(
    version, depth
):
    program = script(f"""
        import _thread, sys, threading
        sys.setrecursionlimit(100_000)
        threading.stack_size(200_000_000)
        def down(n):
            if n > 1: return next(map(down, [n - 1]))
            print(flush=True); sys.stdin.read()
        _thread.start_new_thread(lambda: down({depth}), ())
        threading.Event().wait()
    """)
    with ready(harness.python(version), program) as target:
        deepest = [max(map(frames_of, rows), key=len) for rows in walk_both_ways(target, 0)]
    names, from_outside = ([frame.split()[0] for frame in frames] for frames in deepest)
    assert from_outside == ["<lambda>"] + ["down"] * depth
    assert names[0] == ("<lambda>" if depth == 1023 else "[truncated]")
    assert names[1:] == ["down"] * (1023 if depth == 1023 else max(len(names) - 1, 1024))
