"""What the wheels in dist hold, and how they install on this machine."""

import json
import re
import shutil
import sys
import zipfile
from pathlib import Path

import harness
import pytest
from machines import PLATFORMS, wheel_for
from recording import TARGETS
from roots import run

TOOLS = Path(sys.executable).parent
C_LIBRARY = {"libc.so", "libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0"}


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("platform", PLATFORMS)
def test_a_wheel_is_small_and_needs_only_the_c_library(platform):
    wheel = wheel_for(platform)
    assert wheel.stat().st_size < 6_000_000
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall()
    (program,) = Path().glob("*.data/scripts/truestack")
    dynamic = run("readelf", "--dynamic", "--version-info", program, *Path().rglob("*.so"))
    needed = set(re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic))
    assert set() < {name for name in needed if not name.startswith("ld-linux")} <= C_LIBRARY
    assert "PATH)" not in dynamic
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", dynamic)), default=0) <= 17


@pytest.mark.parametrize("platform", PLATFORMS[:2])
def test_auditwheel_agrees_with_the_tag(platform):
    said = run(TOOLS / "auditwheel", "show", wheel_for(platform))
    assert re.search(rf'platform\s+tag:\s+"{platform}"', said), said


@pytest.mark.parametrize("platform", PLATFORMS)
def test_each_library_has_its_licence_and_its_source(platform):
    with zipfile.ZipFile(wheel_for(platform)) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith("THIRD-PARTY-NOTICES.txt"))
        notices = archive.read(name).decode()
    titles = set(re.findall(r"^(\S+\.orig\.\S+): ", notices, re.MULTILINE))
    assert titles == {path.name for path in (harness.ROOT / "dist/sources").iterdir()} != set()
    for text in ("GNU LESSER GENERAL PUBLIC LICENSE", "LLVM Exceptions"):
        assert text in notices


def test_one_wheel_serves_every_python_and_is_typed():
    wheel = wheel_for(PLATFORMS[0])
    user = shutil.copy(TARGETS / "uses_the_api.py", ".")
    run(TOOLS / "pip", "install", "--target", "anywhere", wheel)
    for version in harness.VERSIONS:
        run("env", "-i", "PYTHONPATH=anywhere", harness.python(version), user)
    run(sys.executable, "-m", "venv", "env")
    run("env/bin/pip", "install", wheel)
    run(TOOLS / "mypy", "--strict", "--python-executable", "env/bin/python", user)


def test_a_jit_links_the_wheels_perf_map_library():
    run(TOOLS / "pip", "install", "--target", "anywhere", wheel_for(PLATFORMS[0]))
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(jit C)\n"
        "find_package(TruestackPerfmap REQUIRED)\n"
        f"add_library(jit SHARED {json.dumps(str(TARGETS / 'tiny_jit.c'))})\n"
        "target_link_libraries(jit truestack::perfmap_static)\n"
    )
    python = ["env", "PYTHONPATH=anywhere", sys.executable]
    found = run(*python, "-m", "truestack.perfmap", "--cmake-dir").strip()
    run("cmake", "-GNinja", "-B", "jit", f"-DTruestackPerfmap_DIR={found}")
    run("cmake", "--build", "jit")
    assert "truestack_perfmap" in run("nm", "jit/libjit.so")


@pytest.mark.timeout(3600)
def test_the_wheels_program_passes_the_system_tests():
    """It has another compiler and C++ library than the one that CI tests."""
    run(TOOLS / "pip", "install", "--target", "anywhere", wheel_for(PLATFORMS[0]))
    program = f"TRUESTACK={Path('anywhere/bin/truestack').resolve()}"
    run("env", "-C", harness.ROOT, program, TOOLS / "pytest", "-q", "--short", "--tb=short")
