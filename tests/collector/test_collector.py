"""Sends a recording to the OpenTelemetry Collector that build.sh made. Run by `make collector`."""

import json
import re
import socket
import subprocess
from pathlib import Path

import harness
import pytest
from harness import report, truestack
from otlp_tools import environment
from recording import python, script, started, wait_until

PROGRAM = """
    import os, time

    def busy_child():
        kept = b"x" * 30_000_000
        end = time.monotonic() + 1.2
        while time.monotonic() < end: pass

    if os.fork() == 0:
        busy_child()
    else:
        os.wait()
"""


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def send(*options):
    """Gives what the Collector shows, and the files that were saved meanwhile."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{free.getsockname()[1]}"
    config = {
        "receivers": {"otlp": {"protocols": {"http": {"endpoint": address}}}},
        "exporters": {"debug": {"verbosity": "detailed"}},
        "service": {
            "pipelines": {"profiles": {"receivers": ["otlp"], "exporters": ["debug"]}},
            "telemetry": {"metrics": {"level": "none"}},
        },
    }
    Path("config.yaml").write_text(json.dumps(config))
    command = [harness.CACHE / "tools/collector-v0.166.0/collector", "--config=file:config.yaml"]
    command.append("--feature-gates=service.profilesSupport")
    log = Path("collector.log")
    with log.open("w") as output, started(*command, stdout=output, stderr=subprocess.STDOUT):
        wait_until(lambda: "Everything is ready" in log.read_text())
        options += ("--every", "500ms", "-o", "rolled", "--otlp", f"http://{address}")
        env = environment(OTEL_SERVICE_NAME="shop")
        done = truestack("record", *options, "--", python(), script(PROGRAM), env=env)
    assert "warning" not in done.stderr
    return log.read_text(), sorted(Path("rolled").glob("*.truestack"))


def total_in(shown):
    return sum(map(int, re.findall(r"Values: \[(-?\d+)\]", shown)))


def test_the_collector_receives_every_sample():
    shown, files = send("--native", "--mode", "wall")
    saved = report(*files)
    assert total_in(shown) == saved["total"] > 0
    pids = {process["pid"] for process in saved["process_list"]}
    assert set(map(int, re.findall(r"process\.pid: Int\((\d+)\)", shown))) == pids
    for text in ("service.name: Str(shop)", "host.name", "busy_child", "MainThread", "libc.so"):
        assert text in shown


@pytest.mark.parametrize("mode", ["allocated", "held", "peak"])
def test_the_collector_receives_every_byte(mode):
    shown, files = send("--memory", "--mode", mode)
    assert total_in(shown) == sum(report(file, "--mode", mode)["total"] for file in files) > 30e6
    assert "busy_child" in shown


def test_memory_arrives_beside_time():
    shown, _ = send("--memory")
    for kind in ("samples", "cpu", "alloc_space", "inuse_space"):
        assert re.search(rf"^\s+{kind}$", shown, re.MULTILINE), kind
