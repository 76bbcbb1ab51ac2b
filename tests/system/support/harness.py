"""Runs the built program and finds the interpreters that tests use."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
SHARED = ROOT.parent / "shared"
BUILD = ROOT / "build/release"
TRUESTACK = os.environ.get("TRUESTACK", str(BUILD / "truestack"))
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "truestack"
VERSIONS = ["3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15"]


def missing(what):
    """Skips the test; in CI, where everything must have been installed, fails it."""
    if os.environ.get("TRUESTACK_REQUIRE_ALL"):
        pytest.fail(f"{what} is not installed")
    pytest.skip(f"{what} is not installed")


def python(version):
    path = CACHE / "pythons" / version / "bin/python3"
    if not path.exists() and version == "{}.{}".format(*sys.version_info):
        return os.path.realpath(sys.executable)
    if not path.exists():
        missing(f"Python {version} (make interpreters)")
    return str(path)


def with_packages(*folders):
    """Options for a process that imports from these folders of tests/tools.sh."""
    for folder in folders:
        if not (CACHE / "tools" / folder.split("/")[0] / "installed").exists():
            missing(f"{folder} (tests/tools.sh)")
    path = ":".join(str(CACHE / "tools" / folder) for folder in folders)
    return {"env": {**os.environ, "PYTHONPATH": path}}


def truestack(*arguments, status=0, **options):
    options.setdefault("text", True)
    done = subprocess.run(
        [TRUESTACK, *map(str, arguments)], capture_output=True, timeout=120, **options
    )
    assert done.returncode == status, f"status {done.returncode}: {done.stderr}"
    return done


def report(*arguments):
    return json.loads(truestack("report", "--json", *arguments).stdout)
