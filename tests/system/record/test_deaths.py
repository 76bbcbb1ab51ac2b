"""How a program died is said first, with where it was last seen."""

import os
import re
import signal

import pytest
from harness import truestack
from recording import OUT, launch, python, script

DYING = """
    import os, signal, subprocess, sys, threading, time
    def fatal(number):
        time.sleep(0.1); os.kill(os.getpid(), number); time.sleep(9)
    threading.Thread(target=threading.Event().wait, daemon=True).start()
    if sys.argv[2:]:
        subprocess.run([sys.executable, __file__, sys.argv[1]])
    else:
        fatal(int(sys.argv[1]))
"""
NO_CORE = ["prlimit", "--core=0"]
SEEN = r"It was last seen in fatal \(app\.py:\d\)\."


def kernel_keeps_exit_status():
    return tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (6, 15)


@pytest.mark.parametrize("name", ["SIGSEGV", "SIGKILL"])
def test_record_says_how_the_command_died(each_engine, name):
    number = getattr(signal, name)
    done = launch(*NO_CORE, python(), script(DYING), int(number), status=128 + number)
    expected = rf"the command was killed by {name} \([\w ]+\)\. {SEEN}"
    after_the_run = re.sub(r"\A.* the pause engine has a risk.*\n", "", done.stderr)
    assert re.match(f"truestack: {expected}", after_the_run)
    assert "Quality" in done.stderr
    assert re.search(expected, truestack("report", OUT).stderr)


@pytest.mark.parametrize(
    "options", [["record"], ["count"], ["record", "--every", "60s", "-o", "."]], ids=" ".join
)
def test_it_is_said_even_quietly(options):
    done = truestack(*options, "-q", "--", python(), script(DYING), 9, status=137)
    assert re.match(
        rf"truestack: the command was killed by SIGKILL \(Killed\)\. {SEEN}", done.stderr
    )


@pytest.mark.parametrize("verb", ["record", "count"])
def test_a_child_that_crashes_is_named(verb):
    if verb == "record" and not kernel_keeps_exit_status():
        pytest.skip("before Linux 6.15 a child's status goes with its parent's wait")
    command = ["--", *NO_CORE, python(), script(DYING)]
    said = truestack(verb, *command, 11, "parent").stderr
    assert re.match(rf"truestack: process \d+ \(.*\) was killed by SIGSEGV .* {SEEN}", said)
    assert "killed" not in truestack(verb, *command, 15, "parent").stderr


def test_a_child_that_is_not_python_is_not_taken_for_its_parent(each_engine):
    program = script("""
        import os, time
        pid = os.fork()
        if pid == 0: time.sleep(0.1); os.execvp("sleep", ["sleep", "9"])
        time.sleep(0.5); os.kill(pid, 9); os.wait()
    """)
    assert "killed" not in launch(python(), program).stderr


def test_a_death_after_the_recording_is_said_too():
    program = script("import os, time\ntime.sleep(0.5)\nos.kill(os.getpid(), 9)")
    done = launch(python(), program, options=["-q", "-d", "0.2"], status=137)
    assert done.stderr.startswith("truestack: the command was killed by SIGKILL")


def test_no_gate_passes_on_a_count_that_was_cut_short():
    truestack("count", "-o", OUT, "--", python(), script(DYING), 9, status=137)
    done = truestack("diff", OUT, OUT, "--fail-above", "1%", status=1)
    assert "SIGKILL ended the command early" in " ".join(done.stdout.split())
