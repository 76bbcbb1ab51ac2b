"""`top` in a real terminal emulator, started from a shell as a user would."""
# ruff: noqa: RUF001

import os
import re
import shlex
import shutil
import signal
import subprocess
import time
import unicodedata
from pathlib import Path

import harness
import pytest
import recording
from harness import truestack

PROGRAM = """
    import os, threading, time

    def 数を数える():
        for _ in range(100_000): pass

    def first_phase():
        while not os.path.exists("next"):
            数を数える()

    def second_phase():
        while not os.path.exists("end"):
            for _ in range(100_000): pass

    def doze():
        time.sleep(600)

    threading.Thread(target=doze, name="眠る\\x1b[2J", daemon=True).start()
    print("printed by the program", flush=True)
    first_phase()
    second_phase()
    raise SystemExit(3)
"""


class Tmux:
    def __init__(self, socket):
        self.command = ["tmux", "-u", "-f", "/dev/null", "-S", str(socket)]
        self(
            "new-session",
            "-d",
            "-x",
            "110",
            "-y",
            "30",
            "exec env PS1='prompt$ ' bash --norc +o history",
        )
        self.wait_for(r"prompt\$")

    def __call__(self, *arguments):
        environment = {**os.environ, "LC_ALL": "C.UTF-8"}
        return subprocess.check_output([*self.command, *arguments], env=environment).decode()

    def type(self, line):
        self("send-keys", "-l", line)
        self.press("Enter")

    def press(self, *keys):
        self("send-keys", *keys)

    def top(self, *arguments):
        """From sh, which unlike an interactive bash repairs nothing."""
        command = shlex.join([harness.TRUESTACK, "top", *map(str, arguments)])
        steps = ["trap : INT", "stty -g >before", command, "status=$?", "stty -g >after"]
        Path("run.sh").write_text("\n".join([*steps, "echo status=$status"]))
        self.type("sh run.sh")

    def screen(self):
        return self("capture-pane", "-p")

    def wait_for(self, pattern, without=None):
        deadline = time.monotonic() + 30
        while True:
            screen = self.screen()
            if re.search(pattern, screen, re.M) and not (without and re.search(without, screen)):
                return screen
            assert time.monotonic() < deadline, screen
            time.sleep(0.03)

    def modes(self):
        return self("display", "-p", "#{alternate_on} #{cursor_flag} #{wrap_flag}").split()

    def assert_left_with(self, status):
        self.wait_for(f"status={status}$")
        assert self.modes() == ["0", "1", "1"]
        assert Path("before").read_text() == Path("after").read_text()

    def pid_of_top(self):
        pid = self("display", "-p", "#{pane_pid}").strip()
        for _generation in ("sh", "truestack"):
            pid = subprocess.check_output(["pgrep", "-P", pid], text=True).split()[0]
        return int(pid)


@pytest.fixture
def tmux(tmp_path):
    if not shutil.which("tmux"):
        harness.missing("tmux")
    terminal = Tmux(tmp_path / "tmux")
    yield terminal
    Path("next").touch()
    Path("end").touch()
    terminal("kill-server")


@pytest.fixture
def target():
    with recording.ready(recording.python(), recording.script(PROGRAM)) as process:
        yield process


def columns(text):
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in text)


def test_functions_lines_callers_and_threads(tmux, target):
    tmux.top("-p", target.pid)
    tmux.wait_for(r"^›.*  数を数える +app\.py:4$")
    tmux.wait_for(r"\d% +[\d.]+% +\S+  MainThread +in 数を数える$")
    tmux.wait_for(r"· +· +·  眠る\\x1b\[2J +in doze$")
    tmux.press("Enter")
    tmux.wait_for(r"Callers of 数を数える(.*\n)+›.*first_phase +app\.py:9$")
    tmux.press("Enter")
    tmux.wait_for(r"Callers of first_phase(.*\n)+›.*<module> +app\.py:20$")
    tmux.press("l")
    tmux.wait_for(r"^›.*  数を数える +app\.py:5$", without="Callers")

    tmux.press("o", "o", "o")
    tmux.wait_for(r"line▾\n›.*<module>")
    tmux.type("/DOZ")
    tmux.wait_for(r"filter DOZ(.*\n)+›.*doze", without="first_phase")
    tmux.press("m")
    tmux.wait_for(r"mode cpu(.*\n)+.*Nothing fits the filter")
    tmux.press("Escape")
    tmux.wait_for("first_phase", without="filter DOZ")
    tmux.press("t", "Down", "Enter")
    tmux.wait_for(r"only 眠る(.*\n)+.*No samples in this mode")
    tmux.press("q")
    tmux.assert_left_with(0)
    assert target.poll() is None


def test_the_window_moves_on_and_all_is_saved(tmux, target):
    tmux.top("-p", target.pid, "--window", "500ms")
    tmux.wait_for(r"first_phase")
    tmux.press("Space")
    paused = tmux.wait_for("Paused").splitlines()
    Path("next").touch()

    def has_saved_second_phase():
        tmux.press("Up")
        tmux.wait_for("q quit")
        tmux.press("s")
        tmux.wait_for(f"Saved pid{target.pid}.truestack")
        names = {f["name"] for f in harness.report(f"pid{target.pid}.truestack")["functions"]}
        return {"first_phase", "second_phase"} <= names

    recording.wait_until(has_saved_second_phase)
    assert tmux.screen().splitlines()[2:-1] == paused[2:-1]
    tmux.press("Space")
    tmux.wait_for("second_phase", without="first_phase|Paused")
    tmux.press("w")
    tmux.wait_for("first_phase")

    Path("end").touch()
    tmux.wait_for("The process ended(.*\n)+.*first_phase")
    tmux.press("q")
    tmux.assert_left_with(0)


def test_it_fits_any_size(tmux, target):
    tmux.top("-p", target.pid)
    lines = tmux.wait_for(r"^›.*数を数える(.*\n)+.*doze +app.py").splitlines()
    starts = {columns(line[: line.index("app.py:")]) for line in lines if "app.py:" in line}
    assert len(starts) == 1
    for width, height in [(44, 12), (24, 6), (3, 2), (1, 1), (150, 40)]:
        tmux("resize-window", "-x", str(width), "-y", str(height))
        if width > 20:
            tmux.wait_for(rf"\A(.*\n){{{height - 1}}}q quit.*\n\Z")
            tmux.wait_for("^›.*%.*  数")
    tmux.wait_for("f fold")


def test_a_launched_command_keeps_its_output_and_status(tmux):
    tmux.top("--", recording.python(), recording.script(PROGRAM))
    tmux.wait_for("first_phase", without="printed by")
    Path("next").touch()
    Path("end").touch()
    tmux.wait_for("The command ended with status 3")
    tmux.press("q")
    tmux.assert_left_with(3)
    assert "printed by the program" in tmux.screen()


@pytest.mark.parametrize(("key", "status"), [("q", 130), ("C-c", 130), ("d", 3)])
def test_leaving_a_launched_command(tmux, key, status):
    wrapper = ["sh", "-c", '"$@"; exit $?', "sh"]
    tmux.top("--", *wrapper, recording.python(), recording.script(PROGRAM))
    tmux.wait_for("first_phase")
    tmux.press(key)
    tmux.wait_for("the command goes on" if key == "d" else "KeyboardInterrupt")
    Path("next").touch()
    Path("end").touch()
    tmux.assert_left_with(status)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 0), (signal.SIGUSR1, 138)])
def test_a_signal_gives_the_terminal_back(tmux, target, number, status):
    tmux.top("-p", target.pid)
    tmux.wait_for("first_phase")
    os.kill(tmux.pid_of_top(), number)
    tmux.assert_left_with(status)
    recording.wait_until(lambda: recording.state_of(target.pid) == "R")


def test_job_control_gives_the_terminal_back_and_takes_it_again(tmux, target):
    tmux.top("-p", target.pid)
    tmux.wait_for("first_phase")
    tmux.press("C-z")
    recording.wait_until(lambda: recording.state_of(tmux.pid_of_top()) == "T")
    tmux.wait_for("Stopped|prompt")
    assert tmux.modes() == ["0", "1", "1"]
    tmux.type("fg")
    tmux.wait_for("first_phase")
    tmux.press("q")
    tmux.assert_left_with(0)


def test_errors_stay_on_the_screen(tmux):
    tmux.top("--", "true")
    tmux.assert_left_with(2)
    assert "no Python was seen" in tmux.screen()


def test_without_a_terminal_it_points_to_record():
    done = truestack("top", "--", "touch", "ran", status=2, stdin=subprocess.DEVNULL)
    assert "truestack record" in done.stderr
    assert not Path("ran").exists()


def test_memory_is_shown_live_in_each_mode(tmux):
    source = """
        import os, time
        def burst(): return len(b"x" * 90_000_000)
        def keep(): return b"x" * 40_000_000
        burst()
        kept = keep()
        while not os.path.exists("end"): time.sleep(0.01)
    """
    program = recording.script(source)
    tmux.top("--memory", "--window", "60s", "-o", recording.OUT, "--", recording.python(), program)
    screen = tmux.wait_for(r"^At .* mode held(.|\n)* 40 MB +keep")
    assert "burst" not in screen.partition("self%")[2]  # the thread above is listed by its time
    assert "cpu%" not in screen
    tmux.press("m")
    tmux.wait_for(r"^Last .* mode allocated(.|\n)* 90 MB +burst(.|\n)* 40 MB +keep")
    tmux.press("m")
    tmux.wait_for(r"mode growth(.|\n)* MB +keep")
    tmux.press("m")
    tmux.wait_for(r"mode wall(.|\n)*cpu%")
    tmux.press(*"mmmmm")
    assert " keep" not in tmux.wait_for(r"mode peak(.|\n)* 90 MB +burst").partition("self%")[2]
    tmux.press("s")
    tmux.wait_for("Saved")
    assert recording.totals("--mode", "held")["keep"] == pytest.approx(40e6, rel=0.01)
