"""Runs every example of every `--help` as it is written, but for the pid, the time and the URL."""

import os
import pty
import re
import select
import shutil
import subprocess
import sys
import termios
from pathlib import Path

import harness
import pytest
from dumping import gcore
from harness import truestack
from otlp_tools import backend, environment
from recording import python, ready, script

APP = """
    import sys, time

    def malloc():
        end = time.thread_time() + 0.1
        while time.thread_time() < end:
            pass

    time.sleep(float(sys.argv[1]) if sys.argv[1:] else 0)
    malloc()
"""
SERVER = "import sys\nprint(flush=True)\nsys.stdin.read()"
PROFILES = [
    *(f"{name}.truestack" for name in ("app", "base", "new", "before", "after", "worker-1")),
    *("worker-2.truestack", "worker-1.prof", "worker-2.prof", "perf.data"),
]
COMMANDS = [
    "record",
    "count",
    "dump",
    "top",
    "report",
    "view",
    "diff",
    "convert",
    "doctor",
    "completion",
]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """It has what the examples ask for: a malloc, and samples from the third second on."""
    folder = tmp_path_factory.mktemp("help")
    app = script(APP, folder / "app.py")
    truestack("record", "--engine", "pause", "-o", folder / "all", "--", python(), app, "2.2")
    return folder / "all"


def furnish(recorded):
    """Makes the files and programs that the examples name. Returns their environment."""
    for name in PROFILES:
        shutil.copy(recorded, name)  # a format is told by its content
    script(APP)
    script("def test_nothing(): pass", "test_app.py")
    for name in ("app", "rootfs", "bin"):
        Path(name).mkdir()
    for name, program in {"truestack": harness.TRUESTACK, "python": python()}.items():
        Path("bin", name).symlink_to(program)
    Path("bin/flamegraph.pl").symlink_to(shutil.which("cat"))
    path = f"{Path('bin').resolve()}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    quick = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": ""}
    return environment(PATH=path, HOME=os.getcwd(), BROWSER="true", TERM="xterm", **quick)


def run_in_terminal(example, env):
    """Leaves `top` once it has drawn. Returns the exit status and all that was shown."""
    shell = next((name for name in ("zsh", "fish") if name in example), "bash")
    if not shutil.which(shell):
        harness.missing(shell)
    before = {"bash": "set -o pipefail", "zsh": "autoload compinit; compinit -u", "fish": ""}
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (30, 100))
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    shown, drawn = b"", b"<module>" if " -p " in example else b"command ended"
    must_quit = " top " in example
    with subprocess.Popen([shell, "-c", f"{before[shell]}\n{example}"], env=env, **streams) as run:
        while (has_output := select.select([ours], [], [], 0.02)[0]) or run.poll() is None:
            if has_output:
                shown += os.read(ours, 65536)
            if must_quit and drawn in shown:
                os.write(ours, b"q")
                must_quit = False
    os.close(ours)
    os.close(theirs)
    return run.returncode, shown.decode(errors="replace")


def test_no_command_is_left_out():
    offered = truestack("completion", "bash", "--", "").stdout.split()
    assert set(offered) == {*COMMANDS, "--help", "--version"}


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_the_examples_work(command, recorded):
    text = truestack(*command.split(), "--help").stdout.partition("Examples:\n")[2]
    assert f"truestack {command}" in text
    env = furnish(recorded)
    with ready(python(), "-c", SERVER) as server, backend() as collector:
        if "--core" in text:
            gcore(server)
            Path(f"gcore.{server.pid}").rename(f"core.{server.pid}")
        for example in filter(str.strip, text.splitlines()):
            # These two would run for long, or until the server ends.
            example = example.replace("-d 30s", "-d 200ms").replace("--every", "-d 200ms --every")
            example = re.sub(
                r"https?://\S+", collector.url, example.replace("1234", str(server.pid))
            )
            if command == "count" and " diff " in example:
                shutil.copy("new.truestack", "base.truestack")
            status, shown = run_in_terminal(example, env)
            assert status == 0, f"{example}\n{shown}"
