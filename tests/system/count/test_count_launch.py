"""`truestack count` leaves the program as it was, and keeps the counts however it ends."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from counting import count, each_kind, each_version, environment, tools, write
from harness import ROOT, TRUESTACK, python, report, truestack
from truestack import load

WORK = """
    import _signal as signal, os, sys

    def work():
        return sum(n for n in range(100))

    work()
"""


def plainly(version, *arguments, **options):
    options.setdefault("env", environment())
    command = [python(version), *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=100, **options)


@each_version
def test_the_program_sees_nothing(version):
    Path("site").mkdir()
    write("import builtins; builtins.customised = True", "site/sitecustomize.py")
    write("""
        import os, sys
        print(sys.argv, sys.path, sorted(sys.modules), customised, sys.modules["sitecustomize"])
        print(__name__, sorted(globals()), __spec__ and __spec__.name, os.listdir("/proc/self/fd"))
        print(sys.gettrace(), sys.getprofile(), getattr(sys, "_is_gil_enabled", bool)())

        def depth(n):
            try:
                return depth(n + 1)
            except RecursionError:
                return n

        def fail():
            raise ValueError(depth(0))

        fail()
    """)
    options = {"env": environment("site", PYTHONDONTWRITEBYTECODE="1")}
    for arguments in (["app.py", "-x"], ["-m", "app", "--"]):
        plain = plainly(version, *arguments, **options)
        done = count(version, *arguments, status=1, **options)
        assert "ValueError" in plain.stderr
        assert (done.stdout, done.stderr) == (plain.stdout, plain.stderr)
        assert done.profile.function("fail").calls == 1


@each_kind
@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("sys.exit(7)", 7),
        ("os._exit(3)", 3),
        ("signal.raise_signal(signal.SIGINT)", 130),
        ("os.kill(os.getpid(), signal.SIGKILL)", 137),
    ],
)
def test_counts_outlive_any_ending(version, ending, status):
    write(WORK + f"    def end(): work(), {ending}\n    end()")
    profile = count(version, "app.py", status=status).profile
    work = profile.function("work")
    assert work.calls == 2
    assert profile.function("end").total == profile.function("end").self + work.total / 2


def test_ctrl_c():
    write(WORK + "    print(flush=True)\n    while True: pass")
    command = [TRUESTACK, "count", "--", python("3.13"), "app.py"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        os.killpg(process.pid, signal.SIGINT)
        errors = process.communicate(timeout=100)[1]
    assert process.returncode == 130
    assert "KeyboardInterrupt" in errors
    assert "too low" not in errors
    assert load("app.truestack").function("work").calls == 1


@each_kind
def test_every_way_to_start_python(version):
    source = Path(write(WORK)).read_text()
    plainly(version, "-m", "compileall", "-b", "app.py")
    for arguments in (
        ["-S", "app.py"],
        ["-X", "dev", "app.py"],
        ["-c", source],
        ["app.pyc"],
        ["-"],
    ):
        done = count(version, *arguments, input=source)
        assert (done.profile.function("work").calls, done.stderr) == (1, "")
    isolated = count(version, "-I", "app.py")
    assert isolated.profile.function("work").calls == 1
    assert "ignores PYTHONHASHSEED" in isolated.stderr


def test_the_program_needs_no_other_file_and_leaves_none(tmp_path):
    shutil.copy(TRUESTACK, "alone")
    Path("tmp").mkdir()
    command = ["./alone", "count", "--", python("3.12"), write(WORK)]
    options = {"env": environment(TMPDIR=str(tmp_path / "tmp")), "capture_output": True}
    done = subprocess.run(command, text=True, check=True, **options)
    assert "work.<locals>.<genexpr>" in done.stderr
    assert done.stderr.endswith("Saved app.truestack\n")
    assert report("app.truestack")["unit"] == "opcodes"
    assert os.listdir("tmp") == []


def test_the_library_needs_only_libc_and_exports_only_its_own():
    library = ROOT / "build/release/lib/libtruestack_counter.so"
    symbols = subprocess.check_output(["nm", "-Dj", "--defined-only", library], text=True).split()
    assert symbols
    assert all(symbol.startswith("truestack_counter_") for symbol in symbols)
    dynamic = subprocess.check_output(["readelf", "-d", library], text=True)
    assert not any(name in dynamic for name in ("stdc++", "gcc_s", "fmt", "python"))


def test_randomness():
    source = "import os; print(os.getenv('PYTHONHASHSEED'), open('/proc/self/personality').read())"
    command = ["--", python("3.12"), "-c", source]
    fixed = truestack("count", *command, env=environment())
    if "cannot turn off address randomisation" not in fixed.stderr:
        assert fixed.stdout.split() == ["0", "00040000"]
        assert "address randomisation was turned off" in fixed.stderr
    assert "PYTHONHASHSEED=0" in fixed.stderr
    own = truestack("count", *command, env=environment(PYTHONHASHSEED="42"))
    assert own.stdout.startswith("42 ")
    assert "hash seed" not in own.stderr
    kept = truestack("count", "--keep-randomness", *command, env=environment())
    assert kept.stdout == plainly("3.12", "-c", source).stdout


@pytest.mark.parametrize(
    ("version", "core"), [("3.12", "ctrace"), ("3.12", "sysmon"), ("3.14", "sysmon")]
)
def test_beside_coverage(version, core):
    write("""
        def work(n):
            for step in range(n):
                if step == 150:
                    n += 1
                elif step < 0:
                    n -= 1

        work(200)
    """)
    alone = count(version, "app.py").profile.function("work")
    options = {"env": environment(tools(), COVERAGE_CORE=core)}
    branches = ["--branch"] if (version, core) != ("3.12", "sysmon") else []
    done = count(version, "-m", "coverage", "run", *branches, "app.py", **options)
    assert done.stderr == ""
    assert done.profile.function("work") == alone
    plainly(version, "-m", "coverage", "json", "--include=app.py", **options)
    covered = json.loads(Path("coverage.json").read_text())["files"]["app.py"]
    assert covered["missing_lines"] == [6]
    assert covered.get("missing_branches", [[5, 6]]) == [[5, 6]]


def test_another_tracer_before_312():
    cleared = count("3.11", write(WORK + "    sys.settrace(None); sys.setprofile(None); work()"))
    assert (cleared.profile.function("sum").calls, cleared.stderr) == (2, "")
    write(WORK + "    sys.settrace(lambda *_: None); work(); sys.settrace(None); work()")
    replaced = count("3.11", "app.py")
    assert replaced.profile.function("work").calls == 2
    assert "too low: it set a trace function" in replaced.stderr


def test_no_room_for_the_counts():
    write("""
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        import argparse, difflib, json
        print("unharmed")
    """)
    done = count("3.12", "app.py")
    assert done.stdout == "unharmed\n"
    assert "too low: there was no room" in done.stderr


def test_errors():
    Path("old.truestack").write_text("precious")

    def fails(*command, status=2):
        return truestack("count", "-o", "old.truestack", "--", *command, status=status)

    old = fails(python("3.9"), "-c", "print('ran')")
    assert old.stdout == "ran\n"
    assert "nothing was counted: counting needs Python 3.10 or later" in old.stderr
    assert "ran no Python code" in fails("true").stderr
    assert "ran no Python code" in fails(python("3.12"), "-X", "dev", "-V").stderr
    fails("sh", "-c", "exit 5", status=5)
    assert "cannot run 'no-such-program'" in fails("no-such-program").stderr
    assert "give a command" in fails().stderr
    assert "owns standard output" in truestack("count", "-o", "-", "--", "true", status=2).stderr
    truestack("count", "-o", "no/such/folder.truestack", "--", "touch", "ran", status=2)
    assert os.listdir() == ["old.truestack"]
    assert Path("old.truestack").read_text() == "precious"


@pytest.mark.parametrize("name", ["out.pstats", "out.collapsed", "out.speedscope.json"])
def test_other_formats(name):
    exact = count("3.12", write(WORK)).profile.function("work")
    done = truestack("count", "-q", "-o", name, "--", python("3.12"), "app.py", env=environment())
    assert ("estimate" in done.stderr) == (name != "out.pstats")
    saved = [each for each in report(name)["functions"] if each["name"] == "work"]
    assert len(saved) == 1
    assert saved[0]["calls"] == 1 if name == "out.pstats" else saved[0]["self"] == exact.self
