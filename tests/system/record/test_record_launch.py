"""A launched command can't tell that truestack stands between it and its caller."""

import os
import pty
import select
import signal
import subprocess

import harness
import pytest
from harness import report, truestack
from recording import OUT, launch, profiler, python, script, state_of, totals, wait_until

COUNT_SIGNALS = """
    import os, signal, sys
    wanted = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1}
    signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
    print(os.getpid(), flush=True)
    received = [signal.sigwait(wanted)]
    while extra := signal.sigtimedwait(wanted, 0.2): received.append(extra.si_signo)
    print(*map(int, received))
    sys.exit(5)
"""


def test_streams_arguments_and_status_pass_through():
    code = "import sys; print(sys.stdin.read().upper(), sys.argv[1:]); sys.exit('failed')"
    done = launch(python(), "-c", code, "-o", "--", "[a,b]", "", input="in", status=1)
    assert done.stdout == "IN ['-o', '--', '[a,b]', '']\n"
    assert done.stderr.startswith("failed\n")


def test_death_by_signal_gives_128_plus_its_number():
    launch(python(), "-c", "import os; os.kill(os.getpid(), 9)", status=137)
    assert report(OUT)["format"] == "truestack"


def test_the_command_inherits_exactly_what_it_would_have():
    def unusual_settings():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR2})
        os.close(0)

    code = """if True:
        import os
        print([row for row in open("/proc/self/status") if row.startswith(("SigBlk", "SigIgn"))])
        print(open("/proc/self/limits").read(), open("/proc/self/timerslack_ns").read())
        print(os.listdir("/proc/self/fd"), os.getpgrp(), os.environ, os.sched_getaffinity(0))
    """
    plain = subprocess.check_output([python(), "-c", code], text=True, preexec_fn=unusual_settings)
    assert launch(python(), "-c", code, preexec_fn=unusual_settings).stdout == plain


def test_closing_standard_output_is_seen_by_the_reader():
    with profiler("--", python(), "-c", "import os; os.close(1); os.read(0, 1)") as recorder:
        assert recorder.stdout.read() == ""
        assert recorder.poll() is None
        recorder.stdin.close()
        assert recorder.wait() == 0


def test_the_duration_ends_the_recording_and_not_the_program():
    code = "import sys\ndef wait(): sys.stdin.read()\nwait(); sys.exit(3)"
    with profiler("-d", "300ms", "--", python(), "-c", code) as recorder:
        wait_until(lambda: os.path.exists(OUT) and truestack("report", OUT).stderr == "")
        assert recorder.poll() is None
        recorder.stdin.close()
        assert recorder.wait() == 3
    assert report(OUT)["duration_ns"] == 300_000_000


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
def test_a_signal_reaches_the_command_once(number, send):
    with profiler("--", python(), script(COUNT_SIGNALS), start_new_session=True) as recorder:
        recorder.stdout.readline()
        wait_until(lambda: os.path.exists(OUT))
        send(recorder.pid, number)
        assert recorder.communicate()[0] == f"{int(number)}\n"
        assert recorder.returncode == 5
    assert truestack("report", OUT).stderr == ""


class Shell:
    """An interactive shell on its own terminal."""

    def __init__(self):
        self.pid, self.terminal = pty.fork()
        if self.pid == 0:
            os.execvpe(
                "bash", ["bash", "--norc", "-i"], {**os.environ, "PS1": "> ", "TERM": "dumb"}
            )
        self.seen = ""

    def type(self, keys):
        os.write(self.terminal, keys.encode())

    def expect(self, text):
        while text not in self.seen:
            assert select.select([self.terminal], [], [], 30)[0], self.seen
            self.seen += os.read(self.terminal, 4096).decode(errors="replace")
        before, _, self.seen = self.seen.partition(text)
        return before


@pytest.fixture
def shell():
    shell = Shell()
    yield shell
    os.close(shell.terminal)
    os.waitpid(shell.pid, 0)


def test_the_terminal_and_job_control_belong_to_the_command(shell):
    program = script("""
        import os, signal, sys, threading
        def spin():
            while True: pass
        threading.Thread(target=spin, daemon=True).start()
        print("terminal", all(map(os.isatty, range(3))), os.getpid(), "end")
        try:
            while True:
                line = input()
                if line == "suspend": os.kill(os.getpid(), signal.SIGTSTP)
                print(line.upper())
        except KeyboardInterrupt:
            sys.exit(42)
    """)
    shell.type(f"{harness.TRUESTACK} record -o {OUT} -- {python()} {program}\n")
    shell.expect("terminal True")
    pid = int(shell.expect("end"))
    for keys in ("\x1a", "suspend\n"):
        shell.type(keys)
        shell.expect("Stopped")
        assert state_of(pid) == "T"
        shell.type("fg\n")
        wait_until(lambda: state_of(pid) != "T")
        shell.type("hello\n")
        shell.expect("HELLO")
    shell.type("\x03")
    shell.expect("Quality")
    shell.expect("> ")
    shell.type("echo status $?\n")
    shell.expect("status 42")
    assert totals()["spin"] > 0


def test_without_an_output_each_recording_gets_a_new_name():
    program = script("import time; time.sleep(0.05)", "job.py")
    for name in ("job.truestack", "job-2.truestack"):
        summary = truestack("record", "--", python(), program).stderr
        assert summary.splitlines()[-2] == f"Saved {name}"
        assert f"truestack report {name} --" in summary.splitlines()[-1]
        assert len(summary.splitlines()) <= 24
        assert report(name)["total"] > 0


def test_collapsed_is_written_directly():
    program = script("import time\ndef nap(): time.sleep(0.05)\nnap()")
    truestack("record", "-f", "collapsed", "-o", "out.txt", "--", python(), program)
    with open("out.txt") as rows:
        assert any(row.startswith(f"<module> ({program}:3);nap ({program}:2) ") for row in rows)
