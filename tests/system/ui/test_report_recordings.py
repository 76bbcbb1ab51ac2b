"""Reports on what only real recordings have: states, runs of a sleeper, and instructions."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import harness
import pytest
from harness import report, truestack
from made_profiles import costs

PROGRAM = """\
import threading
def spin():
    for _ in range(1500):
        sum(range(10000))
def wait(event):
    event.wait()
event = threading.Event()
threading.Thread(target=wait, args=(event,), name="sleeper").start()
spin()
event.set()
"""

INSTRUCTIONS = """
import dis, json
code = compile(open("app.py").read(), "app.py", "exec")
spin = next(c for c in code.co_consts if getattr(c, "co_name", "") == "spin")
print(json.dumps({i.offset: i.opname for i in dis.get_instructions(spin)}))
"""


def record(version, *options, program=PROGRAM):
    Path("app.py").write_text(program)
    truestack("record", *options, "-o", "app.truestack", "--", harness.python(version), "app.py")
    return "app.truestack"


def test_the_default_report_tells_running_from_waiting():
    with_a_wait = PROGRAM.replace("event.set()", "event.wait(0.1)\nspin()\nspin()\nevent.set()")
    recording = record("3.13", program=with_a_wait)
    text = truestack("report", recording).stdout
    assert re.search(
        r"Total: .* on CPU, .* waiting\)\nLeft out: 1 idle thread.*spin.*Quality: ", text, re.DOTALL
    )
    groups = {group["name"]: group for group in report(recording, "--by", "thread")["groups"]}
    assert groups["sleeper"]["on_cpu"] < groups["sleeper"]["total"] / 2
    assert report(recording, "--mode", "cpu")["total"] == sum(g["on_cpu"] for g in groups.values())


def test_a_time_range_cuts_a_sleepers_run():
    sleeper = [record("3.13"), "--thread", "sleeper"]
    middle = f"{report(*sleeper)['duration_ns'] // 2000}us"
    first, second = report(*sleeper, "--to", middle), report(*sleeper, "--from", middle)
    assert first["samples"] + second["samples"] == report(*sleeper)["samples"]
    assert min(first["samples"], second["samples"]) > 0


@pytest.mark.parametrize("version", ["3.9", "3.12", "3.15"])
def test_instructions_are_those_that_dis_shows(version):
    recording = record(version, "--opcodes")
    names = json.loads(subprocess.check_output([harness.python(version), "-c", INSTRUCTIONS]))
    lines = [line for line in report(recording, "--lines")["lines"] if line["function"] == "spin"]
    hottest = max(lines, key=lambda line: line["self"])
    assert hottest["source"] == "        sum(range(10000))"
    assert sum(row["self"] for row in hottest["instructions"]) == hottest["self"]
    call = max(hottest["instructions"], key=lambda row: row["self"])
    assert call["opname"] == names[str(call["offset"])]

    text = truestack("report", recording, "--lines", "--mode", "cpu", "-n", "1").stdout
    carets = "" if version == "3.9" else "        " + "^" * len("sum(range(10000))") + " "
    assert f"  {carets}{call['opname']} at {call['offset']}\n" in text


def test_source_from_the_disk_that_was_edited_since_is_pointed_out():
    recording = record("3.13", "--no-source")
    assert "newer than the recording" not in truestack("report", recording, "--lines").stdout
    os.utime("app.py")
    assert "app.py is newer than the recording" in truestack("report", recording, "--lines").stdout


def test_opcode_tables_are_those_of_the_interpreters():
    interpreters = [harness.python(v) for v in harness.VERSIONS if not v.endswith("t")]
    script = harness.ROOT / "scripts/generate_opcode_tables.py"
    fresh = subprocess.check_output([sys.executable, script, *interpreters], text=True)
    assert fresh == (harness.ROOT / "src/analysis/code/opcode_tables.h").read_text()


def test_every_view_of_the_corpus_adds_up(shared):
    corpus = shared / "corpus"
    checked = 0
    for name in json.loads((corpus / "expected.json").read_text()):
        done = subprocess.run(
            [harness.TRUESTACK, "report", corpus / name, "--json", "--graph", "--by", "package"],
            capture_output=True,
        )
        assert done.returncode in (0, 2), name
        if done.returncode == 2:
            continue
        result = json.loads(done.stdout)
        own = sum(row["self"] for row in report(corpus / name)["functions"])
        assert sum(own for own, _ in costs(result["groups"]).values()) == pytest.approx(own), name
        for row in result["graph"]:
            below = sum(branch["total"] for branch in row["branches"] if branch["depth"] == 1)
            assert below <= row["total"] * (1 + 1e-9) <= result["total"] * 1.01, name
        checked += 1
    assert checked > 40
