"""What `record --memory` leaves in files of each format, in periods and at a backend."""

import api
import pytest
import recording
from format_tools import by_name
from harness import report, truestack
from made_heaps import MB
from otlp_tools import backend, environment, profiles_of, stacks_of, type_of

SOURCE = """
import time

def keep():
    return bytearray(20_000_000)

def spike():
    bytearray(50_000_000)

kept = keep()
spike()
time.sleep({seconds})
"""


def record(*options, seconds=0, **more):
    script = recording.script(SOURCE.format(seconds=seconds))
    return truestack("record", *options, "--", recording.python(), script, **more)


def megabytes(*arguments):
    sizes = by_name(report(*arguments))
    return {name: sizes[name] // MB for name in ("keep", "spike") if sizes.get(name, 0) >= MB}


PEAK = {"keep": 20, "spike": 50}


def test_a_mode_of_memory_implies_the_flag_and_discards_nothing():
    record("--mode", "peak", "-o", "out.truestack")
    result = report("out.truestack", "--lines")
    assert result["mode"] == "peak"
    assert result["lines"][0]["source"].strip() == "bytearray(50_000_000)"
    assert megabytes("out.truestack") == PEAK
    assert megabytes("out.truestack", "--mode", "held") == {"keep": 20}
    assert report("out.truestack", "--mode", "wall")["unit"] == "samples"


@pytest.mark.parametrize("name", ["out.pprof", "out.otlp"])
def test_a_format_with_columns_gets_time_and_memory(name, tmp_path):
    record("--memory", "-o", name)
    assert report(name)["unit"] == "samples"
    assert megabytes(name, "--mode", "peak") == PEAK
    assert megabytes(name, "--mode", "inuse_space") == {"keep": 20}
    assert not list(tmp_path.glob("*.truestack"))


@pytest.mark.parametrize("name", ["out.collapsed", "out.speedscope.json"])
def test_a_format_without_columns_gets_the_mode_or_keeps_the_recording(name, tmp_path):
    record("--mode", "peak", "-o", name)
    assert megabytes(name) == PEAK
    assert not list(tmp_path.glob("*.truestack"))
    assert f"{name}.truestack" in record("--memory", "-o", name).stderr
    assert megabytes(name) == {}
    assert megabytes(f"{name}.truestack", "--mode", "peak") == PEAK


def test_each_period_stands_alone_and_is_sent(tmp_path):
    with backend() as server:
        options = ["--memory", "--every", "200ms", "-o", "periods", "--otlp", server.url]
        record(*options, seconds=0.7, env=environment())
    periods = sorted(tmp_path.glob("periods/*.truestack"))
    assert megabytes(*periods, "--mode", "peak") == megabytes(*periods, "--mode=allocated") == PEAK
    assert megabytes(*periods, "--mode", "held") == {"keep": 20}
    quiet = [each for each in periods if not megabytes(each, "--mode", "allocated")]
    assert sum(megabytes(each, "--mode", "held") == {"keep": 20} for each in quiet) >= 2

    def sent(kind):
        return [
            sum(size for (_, stack), size in stacks_of(message).items() if stack.endswith("keep"))
            for *_, message in server.requests
            if type_of(profiles_of(message)[0], message.dictionary)
            == [kind, "bytes", "space", "bytes"]
        ]

    assert sum(sent("alloc_space")) // MB == 20
    assert sum(size // MB == 20 for size in sent("inuse_space")) >= 3


def test_a_recording_in_python_has_the_modes():
    assert api.run("""
        def work():
            bytearray(30_000_000)

        result = []
        for options in ({"memory": True}, {"mode": "peak"}):
            with truestack.record(**options) as recording:
                work()
            profile = recording.profile
            result += [profile.mode, profile.filter(mode="peak").function("work").self // 10**6]
    """) == ["wall", 30, "peak", 30]
