"""Follows the manual's recipe for systemd, word for word. It is for a virtual machine."""

import os
import re
import subprocess
import time
from pathlib import Path

from check import functions, receiver

import target

MANUAL = Path(__file__).parents[2] / "docs/production.md"
APP = f"[Service]\nUser=nobody\nType=exec\nExecStart=/usr/bin/python3 {target.__file__} 1000\n"
FILES = Path("/var/lib/truestack/app")


def systemctl(*arguments):
    return subprocess.check_output(["systemctl", *arguments], text=True).strip()


def status(unit, name):
    return systemctl("show", "--value", "-p", name, unit)


def record_for_a_while(files):
    deadline = time.monotonic() + 120
    while len(list(FILES.glob("*.truestack*"))) < files:
        assert time.monotonic() < deadline, "the profiler began no file"
        time.sleep(0.5)
    time.sleep(10)
    return int(status("app", "MainPID"))


def main():
    assert os.environ["TRUESTACK_TEST_OWNS_KERNEL"] == "1"
    (unit,) = re.findall(r"```ini\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    path, command = re.match(r"# (\S+); then: systemctl (.*)", unit).groups()
    Path(path).write_text(unit)
    Path(path).with_name("app.service").write_text(APP)
    Path("/usr/local/bin").mkdir(parents=True, exist_ok=True)
    Path("/usr/local/bin/truestack").symlink_to(os.environ["TRUESTACK"])
    with receiver("http", 4318) as (_, messages):
        systemctl("start", "app")
        systemctl(*command.split())
        first = record_for_a_while(files=1)
        systemctl("restart", "app")
        second = record_for_a_while(files=2)
        systemctl("stop", "app")
        systemctl("start", "app")
        third = record_for_a_while(files=3)
        systemctl("stop", "app-profiler")
        assert (status("app", "MainPID"), status("app", "ActiveState")) == (str(third), "active")
    assert len({first, second, third}) == 3
    assert (status("app-profiler", "Result"), status("app-profiler", "NRestarts")) == (
        "success",
        "0",
    )
    saved = list(FILES.glob("*.truestack"))
    assert len(saved) == len(messages) == 3
    for file in saved:
        assert functions(file, "--mode", "cpu")["squeeze"]["total"] > 0
    for message in messages:
        assert b"squeeze" in message


if __name__ == "__main__":
    try:
        main()
    finally:
        subprocess.run(["journalctl", "--no-pager", "-u", "app-profiler"])
