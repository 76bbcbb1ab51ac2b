"""Runs programs under the counter."""

import os
import re
import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest
from harness import CACHE, ROOT, VERSIONS, missing, python, truestack
from truestack import load

COUNTED = [version for version in VERSIONS if version not in ("3.8", "3.9")]
REFUSAL = re.compile("truestack: warning: cannot turn off address randomisation.*\n")
TARGETS = Path(__file__).parents[1] / "targets/count"

each_version = pytest.mark.parametrize("version", COUNTED)
# One of each way to count: trace functions, paired branch events, and split ones without the GIL.
each_kind = pytest.mark.parametrize("version", ["3.11", "3.12", "3.14t"])


def write(source, name="app.py"):
    Path(name).write_text(textwrap.dedent(source).lstrip("\n"))
    return name


def environment(*paths, **more):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    return {**inherited, "PYTHONPATH": os.pathsep.join(map(str, paths)), **more}


def with_package(*paths, **more):
    return environment(ROOT / "python", *paths, **more)


def tools():
    """The folder with coverage.py, greenlet and pytest-randomly, built for Python 3.12."""
    folder = CACHE / "tools/count"
    if not (folder / "installed").exists():
        missing("coverage.py, greenlet and pytest-randomly (tests/tools.sh)")
    return folder


def count(version, *arguments, options=(), **more):
    """The finished command, with the counts as its `profile`."""
    more.setdefault("env", environment())
    command = [python(version), *arguments]
    done = truestack("count", "-q", "-o", "out.truestack", *options, "--", *command, **more)
    done.is_repeatable = not REFUSAL.search(done.stderr)
    done.stderr = REFUSAL.sub("", done.stderr)
    done.profile = load("out.truestack")
    return done


def run(version, *arguments, env=None):
    done = subprocess.run(
        [python(version), *map(str, arguments)],
        env=env or with_package(),
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert done.returncode == 0, done.stderr
    return done


def run_pytest(size, *options, status=0, version="3.14", paths=()):
    command = [python(version), "-m", "pytest", "-p", "truestack.pytest_plugin", *options]
    variables = {"SIZE": str(size), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": ""}
    env = with_package(Path(pytest.__file__).parents[1], *paths, **variables)
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=200)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def compile_c(source, name, *options, compiler="gcc"):
    if not shutil.which(compiler):
        missing(compiler)
    command = [compiler, "-o", name, write(source, f"{name}.c"), *map(str, options)]
    subprocess.run(command, check=True, timeout=100)
    return os.path.abspath(name)


def edges(profile):
    """The calls and total of each pair of names."""
    pairs = {}
    for each in profile.calls:
        calls, total = pairs.get((each.caller, each.callee), (0, 0))
        pairs[each.caller, each.callee] = (calls + each.calls, total + each.total)
    return pairs
