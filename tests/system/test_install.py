"""Each way of installing gives a working command, outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT

# A build takes minutes unless the compiler's cache has it.
pytestmark = pytest.mark.timeout(1500)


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
    monkeypatch.setenv("PATH", f"{Path('env/bin').resolve()}:{os.environ['PATH']}")
    monkeypatch.setenv("TMPDIR", os.getcwd())
    monkeypatch.setenv("CCACHE_BASEDIR", os.getcwd())
    monkeypatch.setenv("CMAKE_CXX_COMPILER_LAUNCHER", "ccache")
    monkeypatch.setenv("CMAKE_ARGS", os.environ.get("CMAKE_OPTIONS", ""))
    wanted = f"git+file://{source}" if route == "git" else source
    if route == "wheel":
        run("pip", "wheel", source)
        (wanted,) = Path().glob("truestack-*-py3-none-*linux*.whl")
    run("pip", "install", wanted)
    example = shutil.copy(source / "examples/word_count.py", ".")
    shutil.rmtree(source)

    assert Path(shutil.which("truestack")).samefile("env/bin/truestack")
    assert "distinct_words" in run("truestack", "record", "--", "python", example).stderr
    assert "download" in run("python", "-m", "truestack", "report", "word_count.truestack").stdout


def test_a_missing_build_dependency_is_named_with_its_remedy():
    hidden = ["-DCMAKE_FIND_ROOT_PATH=" + os.getcwd(), "-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY"]
    done = subprocess.run(
        ["cmake", "-S", ROOT, "-B", "build", *hidden], capture_output=True, text=True
    )
    assert done.returncode != 0
    assert "sudo apt-get install libcli11-dev libelf-dev" in " ".join(done.stderr.split())
