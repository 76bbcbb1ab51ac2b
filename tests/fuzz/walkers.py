#!/usr/bin/env python3
"""Fuzzes all that walks a target's memory, under ASan and UBSan. See docs/fuzzing.md."""

import argparse
import collections
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD = ROOT / "build/fuzz"
IMAGES = BUILD / "images"
CORPUS = BUILD / "walker-corpus"
FUZZER = [str(BUILD / "fuzz_walkers"), f"--images={IMAGES}"]
PYTHONS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "truestack/pythons"
LIMITS = ["-max_len=256", "-timeout=10", "-rss_limit_mb=2000", "-malloc_limit_mb=200"]
JIT_ADDRESS = "0x10000000"
ALL_VERSIONS = ["3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15"]
TARGETS = {
    HERE / "targets/varied.py": ALL_VERSIONS,
    ROOT / "tests/system/targets/blocked.py": ["3.8", "3.10", "3.12", "3.14t", "3.15"],
    ROOT / "tests/system/targets/awaiting.py": ["3.11", "3.12", "3.13", "3.14t", "3.15"],
    HERE / "targets/suspended.py": ["3.13"],
}


def build_jit() -> None:
    compiler = ["clang", str(HERE / "targets/jit.c"), "-nostdlib", "-fno-omit-frame-pointer"]
    placed = f"-Wl,-Ttext-segment={JIT_ADDRESS},-z,noseparate-code,-e,call_back,--eh-frame-hdr"
    subprocess.run([*compiler, "-static", placed, "-o", BUILD / "jit"], check=True)
    subprocess.run([*compiler, "-shared", "-fPIC", "-o", BUILD / "jit.so"], check=True)


def shrink_stacks() -> None:
    """gcore writes out all of each thread's stack."""
    resource.setrlimit(resource.RLIMIT_STACK, (512 * 1024, 512 * 1024))


def make_image(target: Path, version: str, folder: str) -> Path:
    python = PYTHONS / version / "bin/python3"
    if not python.exists():
        sys.exit(f"Python {version} is not installed. Run: make interpreters")
    with subprocess.Popen(
        [python, target, BUILD, JIT_ADDRESS],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd=folder,
        env={
            **os.environ,
            "MALLOC_ARENA_MAX": "1",
            "MIMALLOC_ARENA_RESERVE": "0",
            "SITE_PACKAGES": str(PYTHONS.parent / "tools/loops/site-packages"),
        },
        preexec_fn=shrink_stacks,
    ) as process:
        try:
            if not process.stdout or not process.stdout.readline():
                sys.exit(f"{target} failed on Python {version}.")
            time.sleep(0.5)  # for the last threads to block
            gcore = ["gcore", "-o", f"{folder}/core", str(process.pid)]
            made = subprocess.run(gcore, capture_output=True, text=True)
        finally:
            process.kill()
    if made.returncode != 0:
        sys.exit(f"{made.stderr}gcore failed. It needs root, or kernel.yama.ptrace_scope=0.")
    core = Path(f"{folder}/core.{process.pid}")
    subprocess.run(["fallocate", "--dig-holes", core], check=False)  # most of it is zeros
    return core


def make_images() -> None:
    """Inputs mean something only with the images that they were found on."""
    wanted = {
        IMAGES / f"{target.stem}-{version}": (target, version)
        for target, versions in TARGETS.items()
        for version in versions
    }
    missing = [image for image in wanted if not image.exists()]
    if missing:
        shutil.rmtree(CORPUS, ignore_errors=True)
        IMAGES.mkdir(exist_ok=True)
        build_jit()
    for image in missing:
        print(f"Making {image}", flush=True)
        with tempfile.TemporaryDirectory(dir=BUILD) as folder:
            make_image(*wanted[image], folder).rename(image)


def fuzz(walker: str, seconds: int) -> bool:
    corpus = CORPUS / walker
    corpus.mkdir(parents=True, exist_ok=True)
    options = [f"-max_total_time={seconds}", f"-artifact_prefix={BUILD}/{walker}-"]
    before = os.times()
    done = subprocess.run(
        [*FUZZER, f"--walker={walker}", *LIMITS, *options, "-print_final_stats=1", corpus],
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
    )
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    runs = "".join(re.findall(r"number_of_executed_units: (\d+)", done.stderr)) or "0"
    if done.returncode != 0:
        print(re.sub(r"(?m)^#\d+\t.*\n", "", done.stderr))
    verdict = "FAULT" if done.returncode != 0 else "no fault"
    print(f"{walker:10} {int(runs):9,} runs in {cpu:4.0f} s of CPU time: {verdict}", flush=True)
    return done.returncode == 0


def print_coverage() -> None:
    """Of the control flow's edges, checks by the sanitizers among them."""
    command = [*FUZZER, *LIMITS, "-runs=0", "-print_coverage=1", str(CORPUS)]
    listing = subprocess.run(command, stderr=subprocess.PIPE, text=True, check=True).stderr
    (BUILD / "coverage.txt").write_text(listing)
    totals: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    pattern = r"COVERED_FUNC: .* edges: (\d+)/(\d+) .*/src/(\S+\.cpp|cpython/walk/\S+):\d+"
    for reached, edges, file in re.findall(pattern, listing):
        totals[file].update(reached=int(reached), edges=int(edges))
        totals[file].update(entered=int(reached != "0"), functions=1)
    print("\nfunctions    edges")
    for file, n in sorted(totals.items()):
        if n["entered"]:
            print(
                f"{n['entered']:3} of {n['functions']:2} {n['reached'] / n['edges']:8.0%}  {file}"
            )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("walkers", nargs="*", help="default: all")
    parser.add_argument("--seconds", type=int, default=90, help="for each walker")
    parser.add_argument("--no-coverage", action="store_true")
    arguments = parser.parse_args()

    subprocess.run([HERE / "build.sh", "fuzz_walkers"], check=True)
    known = subprocess.check_output(FUZZER[:1], text=True).split()
    if not set(arguments.walkers) <= set(known):
        parser.error(f"the walkers are: {' '.join(known)}")
    make_images()
    faulty = [name for name in arguments.walkers or known if not fuzz(name, arguments.seconds)]
    if faulty:
        print(f"To run a saved input again: {' '.join(FUZZER + LIMITS)} FILE")
    elif not arguments.no_coverage:
        print_coverage()
    return 1 if faulty else 0


if __name__ == "__main__":
    sys.exit(main())
