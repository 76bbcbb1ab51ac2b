"""--native on packages from PyPI."""

import os
import re
from collections import Counter

from native_code import GAP, gather, looping, name_of, only, wheels
from recording import launch, stacks


def has(stack, pattern):
    return any(re.search(pattern, frame) for frame in stack)


def test_matrices(shared, exact_engine):
    launch(
        *(wheels(), shared / "programs/matrices.py"),
        options=["--native"],
        env={**os.environ, "OPENBLAS_NUM_THREADS": "2"},
    )
    found = stacks()
    assert any(has(s, "^multiply ") and has(s, "dgemm_kernel") for s in found)
    assert any(has(s, "^order ") and has(s, "sort.*_multiarray_umath") for s in found)
    if len(os.sched_getaffinity(0)) > 1:
        assert any(has(s, "openblas") and not has(s, r"\.py") for s in found)
    if exact_engine == "bpf":
        assert any(has(s, "^touch ") and has(s, "fault.*kernel") for s in found)


def test_cython(with_pause):
    setup = "import numpy; generator = numpy.random.default_rng()"
    name = "numpy.random._generator.Generator.standard_normal"

    def wanted(found):
        return {only(stack) for stack in found if name in map(name_of, stack)}

    with looping(setup, "generator.standard_normal(100000)", wheels()) as target:
        assert wanted(gather(target, wanted)) == {("<module>", "main")}


def test_numba_needs_no_setting():
    setup = """
        import numba
        @numba.njit
        def crunch(rounds):
            total = 0.0
            for i in range(rounds):
                total = (total + i) ** 0.5
            return total
        crunch(1)
    """

    def wanted(found):
        return Counter({s: n for s, n in found.items() if has(s, "^__main__::crunch$")})

    with looping(setup, "crunch(1000000)", wheels()) as target:
        found = gather(target, lambda found: sum(wanted(found).values()) >= 20)
    for stack in wanted(found):
        assert only(stack)[:2] == ("<module>", "main")
        assert GAP not in stack
