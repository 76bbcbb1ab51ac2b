"""What the report says about loop stalls, the GIL and the collector."""

import json
import os
import re

import harness
import pytest
from harness import truestack
from recording import OUT, attach, launch, need_engine, profiler, ready, script, totals, wait_until


@pytest.fixture(autouse=True)
def _whole_lines(monkeypatch):
    monkeypatch.setenv("COLUMNS", "1000")


def longest_stalls():
    """In seconds, by the innermost function of the target in their largest part."""
    stalls = {}
    for stall in harness.report(OUT)["stalls"]:
        own = [f["name"] for f in stall["parts"][0]["stack"] if f["file"].endswith("app.py")]
        stalls.setdefault(own[-1], stall["duration_ns"] / 1e9)
    return stalls


def test_a_stall_is_one_callback_and_not_many_short_ones(each_engine):
    version = {"bpf": "3.12", "timer": "3.13", "pause": "3.8", "peek": "3.15"}[each_engine]
    source = """
        import asyncio, json, time

        longest = {}

        def note(name, start):
            longest[name] = max(longest.get(name, 0), time.monotonic() - start)

        def blocks():
            start = time.monotonic()
            time.sleep(0.4)
            note("blocks", start)

        async def yields_often():
            end = time.monotonic() + 0.8
            while (start := time.monotonic()) < end:
                sum(range(20_000))
                await asyncio.sleep(0)
                note("yields_often", start)

        async def main():
            await yields_often()
            asyncio.get_running_loop().call_soon(blocks)
            await asyncio.sleep(0.01)

        asyncio.run(main())
        print(json.dumps(longest))
    """
    done = launch(harness.python(version), script(source))
    truth, stalls = json.loads(done.stdout), longest_stalls()
    assert stalls["blocks"] == pytest.approx(truth["blocks"], abs=0.2)
    assert stalls.get("yields_often", 0) < truth["yields_often"] + 0.3
    assert re.search(r"blocks \(app.py:11\) stalls the loop", done.stderr)


CONTENTION = """
    import sys, threading, time

    def crunch():
        while True:
            sum(range(2000))

    def hog():
        crunch()

    def victim():
        print(flush=True)
        while True:
            time.sleep(0.0001)

    sys.setswitchinterval(0.05)
    for job, arguments in ((time.sleep, [3600]), (hog, []), (victim, [])):
        threading.Thread(target=job, args=arguments, name=job.__name__).start()
"""


def check_contention(version, **options):
    with ready(harness.python(version), script(CONTENTION), **options) as target:
        attach(target.pid, duration="400ms")
    check_blame()


def check_blame():
    threads = {thread["thread"]: thread for thread in harness.report(OUT)["gil"]}
    victim, hog, sleeper = threads["victim"], threads["hog"], threads["sleep"]
    assert victim["waiting"] > 0.3 * victim["total"] > victim["holding"]
    assert hog["holding"] > 0.3 * hog["total"]
    assert sleeper["waiting"] == sleeper["holding"] == 0
    holder = victim["holders"][0]
    assert (holder["thread"], holder["name"]) == ("hog", "crunch")
    assert "hog" in [frame["name"] for frame in holder["stack"]]
    assert 0.2 * victim["waiting"] < sum(h["total"] for h in victim["holders"]) <= victim["waiting"]


@pytest.mark.parametrize("version", [each for each in harness.VERSIONS if "t" not in each])
def test_a_wait_for_the_gil_is_charged_to_the_stack_that_held_it(version):
    check_contention(version)


@pytest.mark.usefixtures("each_engine")
def test_every_engine_sees_who_holds_the_gil():
    check_contention("3.12")
    by_thread = harness.report(OUT, "--by", "thread")["groups"]
    threads = [group for group in by_thread if group["tid"]]
    assert max(threads, key=lambda group: group["waiting_for_gil"])["name"] == "victim"
    assert "Thread hog held it" in truestack("report", OUT, "--thread", "victim").stdout


def test_the_timer_sees_who_holds_the_gil_although_not_at_the_same_moments():
    need_engine("timer")
    ending = "    time.sleep(0.5)\n    __import__('os')._exit(0)\n"
    launch(harness.python("3.12"), script(CONTENTION + ending), options=["--engine", "timer"])
    check_blame()


def test_a_free_threaded_build_has_a_gil_only_if_it_is_turned_on():
    check_contention("3.14t", env={**os.environ, "PYTHON_GIL": "1"})
    with ready(harness.python("3.14t"), script(CONTENTION)) as target:
        attach(target.pid)
    assert harness.report(OUT)["gil"] == []


@pytest.mark.usefixtures("exact_engine")
@pytest.mark.parametrize("version", ["3.8", "3.12", "3.14t", "3.15"])
def test_collections_are_charged_to_the_code_that_sets_them_off(version):
    source = """
        import gc, time

        class Node:
            def __del__(self):
                sum(range(300))

        def make_garbage():
            gc.enable()
            for _ in range(20_000):
                node = Node()
                node.me = node
            gc.disable()

        def count():
            sum(range(300_000))

        def main():
            gc.disable()
            print(flush=True)
            input()
            while time.process_time() < 0.7:
                make_garbage()
                count()
            print(flush=True)
            input()

        main()
    """
    with ready(harness.python(version), script(source)) as target:  # noqa: SIM117
        with profiler("-p", target.pid) as recorder:
            wait_until(lambda: os.path.exists(OUT))
            print(file=target.stdin, flush=True)
            target.stdout.readline()
            recorder.terminate()
            assert recorder.wait() == 0
    assert {cause["name"] for cause in harness.report(OUT)["gc"]} == {"make_garbage"}
    assert totals()["Node.__del__" if version != "3.8" else "__del__"] > 0


def test_the_report_names_a_hog_and_its_victim(shared):
    launch(harness.python("3.13"), shared / "programs/gil_hog.py")
    (finding,) = [each for each in harness.report(OUT)["findings"] if each["kind"] == "gil"]
    assert re.search(
        r"Thread victim waited for the GIL .* Thread hog held it .* in hog", finding["text"]
    )
    sleeper = next(row for row in harness.report(OUT)["gil"] if row["thread"] == "sleeper")
    assert sleeper["waiting"] + sleeper["holding"] < 0.2 * sleeper["total"]
    assert "Thread hog held it" in truestack("report", OUT).stdout


@pytest.mark.parametrize("options", [(), ("--native",)])
def test_the_summary_leads_to_the_line_that_waits_for_native_threads(options):
    source = """
        import ctypes, os, threading, time

        libc = ctypes.CDLL(None)
        lock, thread = ctypes.c_int(), ctypes.c_ulong()

        def hand_over():
            spin = libc.pthread_spin_lock
            libc.pthread_create(ctypes.byref(thread), None, spin, ctypes.byref(lock))
            while time.process_time() < 0.5:
                deadline = (ctypes.c_long * 2)(*divmod(time.time_ns() + 10**8, 10**9))
                libc.pthread_timedjoin_np(thread, None, deadline)

        threading.Thread(target=threading.Event().wait).start()
        libc.pthread_spin_init(ctypes.byref(lock), 0)
        libc.pthread_spin_lock(ctypes.byref(lock))
        hand_over()
        os._exit(0)
    """
    summary = launch(harness.python("3.13"), script(source), options=options).stderr
    assert re.search(r"s native +\S+ +hand_over", summary)
    assert re.search(r"run no Python used .* while hand_over \(app.py:\d+\) waited", summary)
    assert ("record --native" in summary) == (not options)
    assert [wait["name"] for wait in harness.report(OUT)["native_threads"]["waits"]] == [
        "hand_over"
    ]
