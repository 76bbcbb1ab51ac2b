"""Each way of installing gives a working command and package, outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import harness
import pytest
from harness import ROOT

# A build takes minutes.
pytestmark = pytest.mark.timeout(1500)

TOOLS = Path(sys.executable).parent

USER = """
import os, sys, time, truestack
from truestack import perfmap, vmprof

def spin() -> None:
    end = time.thread_time() + 0.1
    while time.thread_time() < end:
        pass

with truestack.record("block.truestack") as recording:
    spin()
total: float = recording.profile.function("spin").total
profiler = vmprof.Profiler()
with profiler.measure():
    spin()
assert profiler.get_stats().get_tree()["spin"].count > 0
if sys.hexversion >= 0x030A0000:
    with truestack.count() as counts:
        spin()
    assert counts.profile.function("spin").calls == 1
perfmap.init()
os.unlink(perfmap.path())
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture
def source():
    """A repository with the working tree's files, committed or not."""
    listed = run("git", "ls-files", "-coz", "--exclude-standard", cwd=ROOT).stdout.split("\0")
    for name in filter(lambda name: (ROOT / name).is_file(), listed):
        Path("source", name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, Path("source", name))
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "all"]):
        run("git", *command, cwd="source")
    return Path("source").resolve()


@pytest.mark.parametrize("route", ["folder", "wheel", "git"])
def test_pip_puts_a_working_command_on_path(route, source, monkeypatch):
    run(sys.executable, "-m", "venv", "env")
    monkeypatch.setenv("PATH", f"{Path('env/bin').resolve()}:{TOOLS}:{os.environ['PATH']}")
    monkeypatch.setenv("TMPDIR", os.getcwd())
    monkeypatch.setenv("CMAKE_ARGS", os.environ.get("CMAKE_OPTIONS", ""))
    wanted = f"git+file://{source}" if route == "git" else source
    if route == "wheel":
        run(source / "scripts/build-release.sh", ".")
        (wanted,) = Path().glob("truestack-*-py3-none-manylinux*.whl")
    run("pip", "install", wanted)
    example = shutil.copy(source / "examples/word_count.py", ".")
    shutil.rmtree(source)

    assert Path(shutil.which("truestack")).samefile("env/bin/truestack")
    assert "distinct_words" in run("truestack", "record", "--", "python", example).stderr
    assert "download" in run("python", "-m", "truestack", "report", "word_count.truestack").stdout
    assert "opcodes" in run("truestack", "count", "--", "python", "-c", "import json").stderr
    Path("user.py").write_text(USER)
    run("python", "user.py")
    if route == "wheel":
        check_wheel(wanted)
        check_notices(wanted)


def test_the_sdist_has_all_the_source_and_no_stray_file(source):
    for junk in ("src/cli/main.cpp.orig", "python/truestack/core", "notes.txt"):
        (source / junk).touch()
    run(TOOLS / "pyproject-build", "--sdist", "--outdir", ".", source)
    with tarfile.open(*Path().glob("truestack-*.tar.gz")) as archive:
        held = {name.partition("/")[2] for name in archive.getnames()}
    committed = set(run("git", "ls-files", cwd=source).stdout.split())
    assert held - committed == {"PKG-INFO"}
    needed = {name for name in committed if re.match("(cmake|python|src|viewer)/", name)}
    for_lint = re.compile(r"(\.clang-tidy|\.config\.js|\.d\.ts|\.json)$")
    assert {name for name in needed - held if not for_lint.search(name)} == set()


def check_notices(wheel):
    """One of each way in which others' code gets into the wheel."""
    with zipfile.ZipFile(wheel) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith("THIRD-PARTY-NOTICES.txt"))
        notices = archive.read(name).decode()
    for package, use in [("curl", "shared"), ("libiberty", "static"), ("protozero", "headers")]:
        assert re.search(rf"^- {package}=.*{use}", notices, re.MULTILINE), package
    assert Path("/usr/share/doc/libiberty-dev/copyright").read_text() in notices
    assert Path("/usr/share/common-licenses/LGPL-3").read_text() in notices


def check_wheel(wheel):
    """It is typed, needs no library but the system's own, and serves every Python."""
    run("mypy", "--strict", "--python-executable", "env/bin/python", "user.py")
    run("pip", "install", "--target", "anywhere", wheel)
    loaded = run("ldd", "anywhere/truestack/truestack", "anywhere/truestack/lib/libtruestack.so")
    outside = {
        x.split()[0] for x in loaded.stdout.splitlines() if " => /" in x and "anywhere" not in x
    }
    assert {name.split(".")[0] for name in outside} <= {
        "libc",
        "libm",
        "libgcc_s",
        "libstdc++",
        "libz",
    }
    for version in harness.VERSIONS:
        run(harness.python(version), "user.py", env={"PYTHONPATH": "anywhere"})

    # The command starts as a Python script, which must not show in what it launches.
    probe = ["python", "-c", "import os; print(os.environ['PROBED'])"]
    shell = 'PROBED="$LC_CTYPE $(grep SigIgn /proc/self/status)" exec "$@"'
    command, bare = ["sh", "-c", shell, "sh", *probe], {"PATH": os.environ["PATH"]}
    recorded = run("truestack", "record", "-o", "probe", "--", *command, env=bare)
    assert recorded.stdout == run(*command, env=bare).stdout

    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(jit C)\n"
        "find_package(TruestackPerfmap REQUIRED)\n"
        f'add_library(jit SHARED "{ROOT}/tests/system/targets/tiny_jit.c")\n'
        "target_link_libraries(jit truestack::perfmap_static)\n"
    )
    found = run("python", "-m", "truestack.perfmap", "--cmake-dir").stdout.strip()
    run("cmake", "-GNinja", "-B", "jit", f"-DTruestackPerfmap_DIR={found}")
    run("cmake", "--build", "jit")


def test_a_missing_build_dependency_is_named_with_its_remedy():
    hidden = ["-DCMAKE_FIND_ROOT_PATH=" + os.getcwd(), "-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY"]
    done = subprocess.run(
        ["cmake", "-S", ROOT, "-B", "build", *hidden], capture_output=True, text=True
    )
    assert done.returncode != 0
    remedy = done.stderr.partition("sudo apt-get install")[2].partition("Call Stack")[0]
    listed = (ROOT / "Makefile").read_text().partition("BUILD_PACKAGES :=")[2].partition(":=")[0]
    assert set(remedy.split()) == {word for word in listed.split() if word.endswith("-dev")}
