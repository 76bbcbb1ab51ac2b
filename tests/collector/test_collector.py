"""Sends a recording to the OpenTelemetry Collector that build.sh made. Run by `make collector`."""

import json
import re
import socket
import subprocess
from pathlib import Path

import harness
from harness import report, truestack
from otlp_tools import environment
from recording import python, script, started, wait_until

PROGRAM = """
    import os, time

    def busy_child():
        end = time.monotonic() + 1.2
        while time.monotonic() < end: pass

    if os.fork() == 0:
        busy_child()
    else:
        os.wait()
"""


def test_the_collector_receives_every_sample(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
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
        options = ["--every", "500ms", "-o", "rolled", "--native", "--otlp", f"http://{address}"]
        options += ["--mode", "wall"]
        env = environment(OTEL_SERVICE_NAME="shop")
        done = truestack("record", *options, "--", python(), script(PROGRAM), env=env)

    shown = log.read_text()
    saved = report(*Path("rolled").glob("*.truestack"))
    assert "warning" not in done.stderr
    assert sum(map(int, re.findall(r"Values: \[(\d+)\]", shown))) == saved["total"] > 0
    pids = {process["pid"] for process in saved["process_list"]}
    assert set(map(int, re.findall(r"process\.pid: Int\((\d+)\)", shown))) == pids
    for text in ("service.name: Str(shop)", "host.name", "busy_child", "MainThread", "libc.so"):
        assert text in shown
