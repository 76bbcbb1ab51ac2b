"""What could not be counted is saved with the count, and no gate passes on it."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from counting import compile_c, count, each_version, environment, run, write
from harness import TRUESTACK, python, report, truestack
from truestack import load

pytestmark = pytest.mark.filterwarnings("ignore::truestack.ProfileWarning")


def omissions_after(*command, version="3.12"):
    """Of a Python that runs the command."""
    source = "import subprocess, sys; subprocess.run(sys.argv[1:], env={})"
    done = count(version, "-c", source, *command)
    assert all(each in done.stderr for each in done.profile.omissions)
    return " ".join(done.profile.omissions)


def partial_and_whole():
    source = "import os, sys; os.system(sys.argv[1] + ' -c pass')"
    count("3.12", "-c", source, python("3.12"))
    os.rename("out.truestack", "whole")
    count("3.12", "-c", source, python("3.9"))
    os.rename("out.truestack", "partial")


def test_no_form_of_the_gate_passes():
    partial_and_whole()
    truestack("diff", "whole", "whole", "--fail-above", "0")
    for sides in (["whole", "partial"], ["partial", "whole"], ["partial", "partial"]):
        done = truestack("diff", *sides, "--fail-above", "1000%", status=1)
        assert "profile is incomplete: a process was not counted" in " ".join(done.stdout.split())
        assert "The total" not in done.stdout
    for form in (["--json"], ["--markdown"], ["-o", "page.html"], ["--hide", "system"]):
        done = truestack("diff", "whole", "partial", "--fail-above", "1%", *form, status=1)
        assert "Gate failed: the later profile is incomplete" in done.stdout + done.stderr
    limits = ["--fail-function-above", "1000%", "--function-floor", "1000000", "--json"]
    gate = json.loads(truestack("diff", "whole", "partial", *limits, status=1).stdout)["gate"]
    assert gate == {"failed": True, "total_failed": False, "incomplete": True}

    for command in (["diff", "whole", "partial"], ["report", "partial"]):
        assert "partial is incomplete: a process was not counted" in truestack(*command).stderr
    assert report("whole")["omissions"] == []
    assert report("whole", "partial")["omissions"] == load("partial").omissions != []


def test_no_format_loses_that_a_count_is_partial():
    partial_and_whole()
    for name in ("callgrind", "pstats", "collapsed", "speedscope", "pprof", "otlp", "truestack"):
        for source, status in (("whole", 0), ("partial", 1)):
            truestack("convert", source, "-f", name, "-o", "saved")
            truestack("convert", "saved", "-o", "again.collapsed")
            for path in ("saved", "again.collapsed"):
                truestack("diff", path, path, "--fail-above", "1%", status=status)
            assert name == "pstats" or report("saved")["total"] == report(source)["total"]


@pytest.mark.parametrize("name", ["truestack", "callgrind", "pstats", "speedscope", "pprof"])
def test_a_file_that_is_cut_off_passes_no_gate(name):
    command = ["--", python("3.12"), "-c", "import argparse, json"]
    truestack("count", "-o", "whole", "-f", name, *command, env=environment())
    Path("cut").write_bytes(Path("whole").read_bytes()[: -1 if name == "truestack" else -100])
    command = [TRUESTACK, "diff", "whole", "cut", "--fail-above", "1%"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=100)
    assert "cut off" in done.stderr
    if done.returncode != 2:  # nothing of it could be read
        assert done.returncode == 1
        assert "Gate failed: the later profile is incomplete: cut is" in done.stdout


# All that the loader sees of a Python, without one that is built so.
LOOKS_LIKE_PYTHON = """
    #include <stdio.h>

    int Py_IsInitialized(void) { return 0; }
    int PySys_AddAuditHook(void) { return 0; }
    int main(int count, char** arguments) {
      if (count > 1) puts("Could not find platform independent libraries <prefix>");
    }
"""


def test_pythons_that_cannot_be_counted():
    assert "3.10 or later" in omissions_after(python("3.9"), "-c", "pass")
    assert "3.10 or later" in omissions_after(python("3.7"), "-c", "pass")
    musl = compile_c(LOOKS_LIKE_PYTHON, "a", "-rdynamic", compiler="musl-gcc")
    assert f"{musl} could not load the counter" in omissions_after(musl)
    static = compile_c(LOOKS_LIKE_PYTHON, "b", "-static", compiler="musl-gcc")
    Path("script").write_text(f"#!{static}\n")
    Path("script").chmod(0o755)
    assert f"{static} is statically linked" in omissions_after("./script")
    assert "statically linked" in truestack("count", "--", "./script", status=2).stderr

    compile_c("int answer;", "libpython3.so", "-shared")
    source = '#include <dlfcn.h>\nint main() { dlopen("./libpython3.so", RTLD_NOW); }'
    assert "with dlopen" in omissions_after(compile_c(source, "late", "-ldl"))
    inner = [TRUESTACK, "count", "-o", "inner", "--", python("3.12"), "-c", "pass"]
    assert "another truestack" in omissions_after(*inner)
    assert load("inner").omissions == []


@pytest.mark.skipif(os.getuid() != 0, reason="needs root, to give a file to another group")
def test_a_program_with_other_privileges():
    shutil.copy(shutil.which("env"), "env")
    os.chown("env", 0, 12345)
    os.chmod("env", 0o2755)
    if run("3.12", "-c", "import os; os.system('./env id -g')").stdout != "12345\n":
        pytest.skip("set-group-ID has no effect here")
    assert omissions_after("./env", "true") == ""
    assert "other privileges" in omissions_after("./env", python("3.12"), "-c", "secret = 1")
    assert b"secret" not in " ".join(load("out.truestack").omissions).encode()


def test_a_child_without_room_for_any_file():
    limited = ["/bin/sh", "-c", 'ulimit -f 0; exec "$0" -c pass', python("3.12")]
    assert "File too large" in omissions_after(*limited)


def test_a_child_that_cannot_reach_the_loader():
    write("""
        import os

        maps = open("/proc/self/maps").read().split()
        (folder,) = [word.rsplit("/", 2)[0] for word in maps if word.endswith("/journal")]
        os.rename(folder, folder + "-away")
        os.spawnl(os.P_WAIT, "/bin/echo", "echo", "unharmed")
        os.rename(folder + "-away", folder)
    """)
    done = count("3.12", "app.py")
    assert done.stdout == "unharmed\n"
    assert "ld.so" not in done.stderr
    assert "/bin/echo was started where" in done.profile.omissions[-1]


def test_a_thread_that_was_found_late():
    write("""
        import ctypes, sys

        @ctypes.CFUNCTYPE(None)
        def run():
            global has_run
            has_run = True
            libc.pause()

        libc, has_run = ctypes.CDLL(None), False
        libc.pthread_create(ctypes.pointer(ctypes.c_ulong()), None, run, None)
        while not has_run:
            pass
        sys.getrecursionlimit()
    """)
    assert "a thread that C code started" in count("3.11", "app.py").profile.omissions[0]
    assert count("3.12", "app.py").profile.omissions == []


def test_a_process_that_outlives_the_command():
    source = """if 1:
        import subprocess as s
        print(s.Popen(["sleep", "100"], stdout=s.DEVNULL, stderr=s.DEVNULL).pid)
    """
    done = count("3.12", "-c", source)
    os.kill(int(done.stdout), signal.SIGKILL)
    assert "1 process is still running" in done.profile.omissions[0]


SUBINTERPRETER = """
    import os, sys

    name = "_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters"
    interpreters = __import__(name)
    if sys.argv[1:]:
        interpreters.destroy(interpreters.create())
    os._exit(0)
"""


@each_version
def test_subinterpreters(version):
    assert count(version, write(SUBINTERPRETER)).profile.omissions == []
    [omission] = count(version, "app.py", "create").profile.omissions
    assert "subinterpreter" in omission


@pytest.mark.parametrize("version", ["3.10", "3.14t"])
def test_the_api_knows_what_it_lacks(version):
    write("""
        import multiprocessing, os, subprocess, sys, warnings
        import truestack

        def lacks(action):
            with truestack.count() as counts:
                action()
            return " ".join(counts.profile.omissions)

        def child():
            subprocess.run([sys.executable, "-c", "pass"])

        def excluded():
            with truestack.exclude():
                child()

        def spawn():
            process = multiprocessing.get_context("spawn").Process()
            process.start()
            process.join()

        def subinterpreter():
            is_new = sys.version_info >= (3, 13)
            module = __import__("_interpreters" if is_new else "_xxsubinterpreters")
            module.destroy(module.create())

        if __name__ == "__main__":
            warnings.simplefilter("ignore")
            for action in (
                child,
                spawn,
                lambda: os.system(f"true && {sys.executable} -c pass"),
                lambda: os.waitpid(os.fork() or os._exit(0), 0),
            ):
                assert "another Python process" in lacks(action), action
            assert "subinterpreter" in lacks(subinterpreter)
            no_python = lambda: subprocess.run(["echo", "python"])
            for action in (excluded, truestack.exclude()(child), no_python):
                assert lacks(action) == "", action
    """)
    run(version, "app.py")


def test_a_command_line_keeps_its_arguments_apart():
    [process] = count("3.12", "-c", "pass", "two words", "x" * 5000).profile.processes
    assert process.command.endswith(" -c pass 'two words' ...")
