"""Each failure is one message with its remedy, and status 2."""

import os
import re
import subprocess
from pathlib import Path

import harness
import pytest
from harness import truestack
from recording import OUT, launch, python, ready, started, totals
from users import AS_NOBODY

IDLE = ["-c", "import sys; print(flush=True); sys.stdin.read()"]


def refusal(*arguments, **options):
    (message,) = truestack("record", *arguments, status=2, **options).stderr.splitlines()
    assert message.startswith("truestack: ")
    return message


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["-o", "missing/out.truestack"], "No such file or directory. Create its folder"),
        (["-o", "."], "Is a directory"),
        (["-o", "-", "-f", "collapsed"], "owns standard output"),
        (["-o", "out.xyz"], "Add -f"),
        (["-f", "svg"], "Choose one of"),
        (["-r", "0"], "not a rate"),
        (["-d", "soon"], "not a duration"),
        (["--engine", "magic"], "Choose auto, bpf, timer, peek or pause"),
        (["--mode", "busy"], "Choose wall, cpu"),
        (["-p", "1"], "either a command"),
        (["--bogus"], "--bogus"),
    ],
)
def test_bad_options_are_refused_before_the_launch(options, expected):
    assert expected in refusal(*options, "--", "touch", "launched")
    assert os.listdir() == []


def test_commands_that_cannot_start():
    assert "cannot run 'no-such-program'" in refusal("--", "no-such-program")
    assert "Put the interpreter first" in refusal("--", "app.py")
    assert "not expected: python app.py. Put -- before" in refusal("python", "app.py")
    assert os.listdir() == []


def test_no_such_process():
    with subprocess.Popen(["true"]) as gone:
        os.waitid(os.P_PID, gone.pid, os.WEXITED | os.WNOWAIT)
        assert "has already exited" in refusal("-p", gone.pid)
    assert f"there is no process {gone.pid}" in refusal("-p", gone.pid)
    assert "not a process id" in refusal("-p", "python")


def test_not_python_leaves_an_old_recording_alone():
    Path(OUT).write_text("precious")
    with started("cat") as cat:
        assert f"process {cat.pid} (cat) is not running Python" in refusal("-p", cat.pid, "-o", OUT)
    assert "no Python was seen" in refusal("-o", OUT, "--", "true")
    launch("false", status=1)
    assert Path(OUT).read_text() == "precious"


def test_an_unknown_version_is_named():
    with ready(harness.python("3.7"), *IDLE) as target:
        message = refusal("-p", target.pid)
        assert "is not supported" in truestack("doctor", "-p", target.pid, status=2).stdout
    assert "Python 3.7." in message
    assert "3.8 to 3.15" in message
    code = "import time; time.sleep(0.2); print('ran')"
    done = launch(harness.python("3.7"), "-c", code, status=2)
    assert (done.stdout, done.stderr) == ("ran\n", message + "\n")


def test_a_version_from_the_future_is_not_guessed_at():
    forge = """if True:
        import ctypes, sys
        (ctypes.c_uint64 * 2).in_dll(ctypes.pythonapi, "_PyRuntime")[1] = 0x036300F0
        print(flush=True); sys.stdin.read()
    """
    with ready(python(), "-c", forge) as target:
        assert "Python 3.99.0 is not supported" in refusal("-p", target.pid)


@pytest.fixture
def as_nobody(open_folder):
    def run(*arguments):
        command = [open_folder, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, **AS_NOBODY)

    return run


def test_no_permission_names_the_remedy(as_nobody):
    with ready(python(), *IDLE) as target:
        done = as_nobody("record", "-p", target.pid)
        examined = as_nobody("doctor", "-p", target.pid)
    assert done.returncode == examined.returncode == 2
    for text in (done.stderr, examined.stdout):
        assert f"no permission to read process {target.pid}" in text
        assert "CAP_SYS_PTRACE" in text


def test_an_ordinary_user_can_record_a_launched_command(as_nobody):
    code = "import time\ndef spin():\n while time.process_time() < 0.2: pass\nspin()"
    done = as_nobody("record", "--", "/usr/bin/python3", "-c", code)
    assert done.returncode == 0
    assert "spin" in done.stderr
    assert "engine timer" in done.stderr
    assert "sudo" not in done.stderr


def test_an_ordinary_user_is_told_how_to_get_bpf(as_nobody):
    done = as_nobody("record", "--engine", "bpf", "--", "touch", "launched")
    assert done.returncode == 2
    assert "root, or CAP_BPF and CAP_PERFMON" in done.stderr


def test_doctor_offers_an_ordinary_user_engines_and_no_sudo_for_them(as_nobody):
    engines = as_nobody("doctor").stdout.partition("Engines.")[2]
    defaults, _, on_request = engines.partition("Only if you ask")
    assert re.findall(r"(\w+) +engine (\w+):", defaults) == [
        ("no", "bpf"),
        ("yes", "timer"),
        ("yes", "peek"),
    ]
    assert "sudo" not in engines
    assert "engine pause" in on_request
    assert "a stop can cut a system call short" in on_request


def test_another_tracer_keeps_out_only_pause():
    trace = (
        "import ctypes, sys; ctypes.CDLL(None).ptrace(0x4206, int(sys.argv[1]), 0, 0); " + IDLE[1]
    )
    with ready(python(), *IDLE) as target, ready(python(), "-c", trace, target.pid) as tracer:
        assert f"traced by process {tracer.pid}" in refusal("-p", target.pid, "--engine", "pause")
        without_bpf = ["setpriv", "--bounding-set=-bpf,-sys_admin"] if os.geteuid() == 0 else []
        command = [*without_bpf, harness.TRUESTACK, "record", "-p", str(target.pid), "-d", "0.15"]
        messages = subprocess.run([*command, "-o", OUT], capture_output=True, text=True).stderr
    assert "engine peek" in messages
    assert totals()["<module>"] > 0


def test_doctor_describes_the_machine_and_a_process():
    assert "yes  engine pause" in truestack("doctor").stdout
    with ready(harness.python("3.14t"), *IDLE) as target, started("cat") as cat:
        assert "runs Python 3.14." in truestack("doctor", "-p", target.pid).stdout
        assert "no   record it" in truestack("doctor", "-p", cat.pid, status=2).stdout
