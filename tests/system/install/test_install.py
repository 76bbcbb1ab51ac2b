"""Each way of installing gives a working command and package, outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import harness
import pytest
from harness import ROOT
from recording import TARGETS

# A build takes minutes.
pytestmark = pytest.mark.timeout(1500)

TOOLS = Path(sys.executable).parent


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


@pytest.mark.parametrize("route", ["folder", "git"])
def test_pip_puts_a_working_command_on_path(route, source, monkeypatch):
    run(sys.executable, "-m", "venv", "env")
    monkeypatch.setenv("PATH", f"{Path('env/bin').resolve()}:{TOOLS}:{os.environ['PATH']}")
    monkeypatch.setenv("TMPDIR", os.getcwd())
    monkeypatch.setenv("CMAKE_ARGS", os.environ.get("CMAKE_OPTIONS", ""))
    wanted = f"git+file://{source}" if route == "git" else source
    run("pip", "install", wanted)
    example = shutil.copy(source / "examples/word_count.py", ".")
    shutil.rmtree(source)

    assert Path(shutil.which("truestack")).samefile("env/bin/truestack")
    assert "distinct_words" in run("truestack", "record", "--", "python", example).stderr
    assert "download" in run("python", "-m", "truestack", "report", "word_count.truestack").stdout
    assert "opcodes" in run("truestack", "count", "--", "python", "-c", "import json").stderr
    run("python", shutil.copy(TARGETS / "uses_the_api.py", "."))


def test_the_sdist_has_all_the_source_and_no_stray_file(source):
    for junk in ("src/cli/main.cpp.orig", "python/truestack/core", "notes.txt"):
        (source / junk).touch()
    run(TOOLS / "pyproject-build", "--sdist", "--outdir", ".", source)
    with tarfile.open(*Path().glob("truestack-*.tar.gz")) as archive:
        held = {name.partition("/")[2] for name in archive.getnames()}
    committed = set(run("git", "ls-files", cwd=source).stdout.split())
    assert held - committed == {"PKG-INFO"}
    needed = {name for name in committed if re.match("(cmake|packaging|python|src|viewer)/", name)}
    for_lint = re.compile(r"(\.clang-tidy|\.config\.js|\.d\.ts|\.json)$")
    assert {name for name in needed - held if not for_lint.search(name)} == set()


@pytest.mark.parametrize(
    ("site", "recorded", "program"),
    [
        ("env/lib/python3.12/site-packages", "../../../bin/truestack", "env/bin/truestack"),
        ("target", "../../bin/truestack", "target/bin/truestack"),  # as pip's --target leaves it
    ],
)
def test_the_package_finds_the_program_where_the_installer_put_it(site, recorded, program):
    shutil.copytree(ROOT / "python/truestack", f"{site}/truestack")
    Path(site, "truestack-1.0.dist-info").mkdir()
    Path(site, "truestack-1.0.dist-info/RECORD").write_text(f"{recorded},sha256=0,1\r\n")
    command = [sys.executable, "-m", "truestack", "--version"]
    options = {"env": {"PYTHONPATH": site}}
    assert (
        "copy its bin folder"
        in subprocess.run(command, capture_output=True, text=True, **options).stderr
    )
    Path(program).parent.mkdir()
    Path(program).symlink_to(harness.TRUESTACK)
    assert run(*command, **options).stdout.startswith("truestack ")


def test_a_missing_build_dependency_is_named_with_its_remedy():
    hidden = ["-DCMAKE_FIND_ROOT_PATH=" + os.getcwd(), "-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY"]
    done = subprocess.run(
        ["cmake", "-S", ROOT, "-B", "build", *hidden], capture_output=True, text=True
    )
    assert done.returncode != 0
    remedy = done.stderr.partition("sudo apt-get install")[2].partition("Call Stack")[0]
    listed = (ROOT / "Makefile").read_text().partition("BUILD_PACKAGES :=")[2].partition(":=")[0]
    assert set(remedy.split()) == {word for word in listed.split() if word.endswith("-dev")}
