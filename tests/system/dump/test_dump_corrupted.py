"""Targets whose objects are out of the ordinary, or have been overwritten."""

import textwrap

import harness
import pytest
from dumping import dump, dump_all, names
from recording import FEW_VERSIONS, python, ready, script

WAIT = "\nprint(flush=True); sys.stdin.read(); os._exit(0)"
CHAIN = """
    async def link(depth):
        await (link(depth - 1) if depth else asyncio.sleep(1000))
    sys.setrecursionlimit(5000)
    loop = asyncio.new_event_loop()
    task = loop.create_task(link(int(sys.argv[1])))
    loop.run_until_complete(asyncio.sleep(0))
"""


def program(*parts):
    imports = "import asyncio, ctypes, gc, os, sys, threading\ngc.disable()\n"
    return script(imports + "".join(map(textwrap.dedent, parts)) + WAIT)


def frames_of_task(version, source, depth):
    with ready(harness.python(version), source, depth) as target:
        [task] = dump("-p", target.pid, "--tasks")["tasks"]
    return names(task["frames"])


@pytest.mark.parametrize("version", ["3.11", "3.13"])
def test_a_coroutine_that_seems_to_await_its_caller_is_unsure(version):
    overwrite = """
        outer = task.get_coro()
        inner = outer.cr_await
        words = (ctypes.c_size_t * (inner.__sizeof__() // 8)).from_address(id(inner))
        words[list(words).index(id(inner.cr_await))] = id(outer)
    """
    assert frames_of_task(version, program(CHAIN, overwrite), 3) == ["link", "[unsure]"]


def test_a_chain_of_awaits_that_is_too_long_to_read_says_so():
    assert frames_of_task("3.11", program(CHAIN), 1022) == ["link"] * 1023 + ["sleep"]
    assert frames_of_task("3.11", program(CHAIN), 1100) == ["link"] * 1024 + ["[unsure]"]


def test_an_overwritten_string_is_not_shown_as_empty():
    source = program("""
        text = "x" * len(sys.argv[0])
        ctypes.memset(id(text) + object.__basicsize__ + 16, 0, 4)  # its kind
    """)
    with ready(python(), source) as target:
        frames = dump("-p", target.pid, "--locals")["threads"][0]["frames"]
    assert frames[0]["locals"]["text"] == "<unreadable>"


@pytest.mark.parametrize("version", FEW_VERSIONS)
def test_a_thread_does_not_get_the_name_of_another_with_its_ident(version):
    source = program("""
        for name in ("itself", "successor"):
            thread = threading.Thread(target=threading.Event().wait, name=name)
            thread.start()
        thread._native_id += 1
        ctypes.CDLL(None).pthread_setname_np(ctypes.c_ulong(thread.ident), b"system name")
    """)
    with ready(harness.python(version), source) as target:
        assert set(dump("-p", target.pid)["named"]) == {"MainThread", "itself", "system name"}


@pytest.mark.parametrize("version", FEW_VERSIONS)
def test_a_thread_that_forks_is_the_main_thread_of_the_child(version):
    source = script("""
        import os, threading
        def fork():
            if os.fork() == 0:
                print(flush=True); os.read(0, 1); os._exit(0)
            os.wait()
        threading.Thread(target=fork, name="forker").start()
    """)
    with ready(harness.python(version), "-Wignore", source) as target:
        child = dump_all("-p", target.pid)["processes"][1]
    assert [thread["name"] for thread in child["threads"]] == ["MainThread"]
