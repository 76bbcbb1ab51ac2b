"""Runs the wheels in dist on other C libraries, kernels and processors. Run by `make platforms`."""

import json
import shutil
import subprocess
import sys

import harness
import machines
import pytest
import roots
from machines import PLATFORMS, furnish, in_container, run_in_container, run_in_qemu, wheel_for
from recording import ready

pytestmark = pytest.mark.timeout(3600)

X86, ARM, MUSL = PLATFORMS
PYTHONS = {version: harness.CACHE / "pythons" / version for version in harness.VERSIONS}
CHECK = "python tests/release/check.py"
AS_ROOT = f"HAS_BPF=1 {CHECK}"
# Busybox has no command for this.
AS_USER = (
    "python -c 'import subprocess as s, sys; "
    f"s.check_call(sys.argv[1:], user=65534, group=65534, extra_groups=[])' {CHECK}"
)
CAPABILITIES = "+bpf,+perfmon,+sys_ptrace"
WITH_CAPABILITIES = (
    "sysctl -q kernel.perf_event_paranoid=2\n"
    "HAS_BPF=1 setpriv --reuid 65534 --regid 65534 --clear-groups "
    f"--inh-caps {CAPABILITIES} --ambient-caps {CAPABILITIES} {CHECK}"
)


# Of the tests that depend on the C library, those that need no tool but Python.
ANY_C_LIBRARY = """
    record/test_record_accuracy.py record/test_record_stacks.py record/test_record_launch.py
    record/test_record_processes.py record/test_record_harm.py record/test_timer_neighbours.py
    record/test_waiting.py count/test_count_exact.py count/test_count_launch.py
    memory/test_hooks_harm.py memory/test_hooks_running.py api/test_api_record.py
    dump/test_dump_waits.py dump/test_dump_verdicts.py
"""


# These need the build's own tools, binutils, a dynamic shell or setarch, or expect `libc.so.6`.
UNFIT = """
    line_tables needs_only_libc environment_and_descriptors no_randomisation1
    no_allocator_is_touched
"""
IS_FIT = " and ".join(f"not {name}" for name in UNFIT.split())
# What depends on the processor, and is not so timed that an emulator would fail it.
ON_ARM = """
    record/test_record_stacks.py native/test_native_stacks.py dump/test_dump_waits.py
    count/test_count_exact.py memory/test_hooks.py
"""
ON_ARM_ONLY = (
    "(stacks_and_names and park) or calls_and_edges or vdso or signal_handler or ((3.9 or 3.14t)"
    " and (callbacks_interleave or each_wait_holder or charged_one_by_one))"
)


def system_tests(files, only=IS_FIT, length="--short"):
    paths = " ".join(f"tests/system/{file}" for file in files.split())
    options = f"-v {length} --tb=short --timeout 200 -p no:cacheprovider"
    return f"python -m pytest {options} -k '{only}' {paths}"


def script(*lines):
    return "\n".join(lines)


@pytest.mark.parametrize("library", ["old_glibc", "musl"])
def test_another_c_library(root, library):
    if library == "musl":
        furnish(root, roots.musl(), wheel_for(MUSL), {})
    else:
        furnish(root, roots.old_glibc(), wheel_for(X86), PYTHONS)
    run_in_container(root, script(AS_ROOT, AS_USER, system_tests(ANY_C_LIBRARY)))


@pytest.mark.parametrize("engine", ["bpf", "pause", "peek"])
def test_the_host_reads_a_musl_program_in_a_container(root, tmp_path, engine):
    roots.link_tree(roots.musl(), root)
    shutil.copy(machines.HERE / "target.py", root)
    roots.run(sys.executable, "-m", "pip", "install", "--target", tmp_path, wheel_for(X86))
    out = tmp_path / "out.truestack"

    def truestack(*arguments):
        return roots.run(tmp_path / "bin/truestack", *arguments)

    with ready(*in_container(root, "python3", "/target.py")) as container:
        pid = subprocess.check_output(["pgrep", "-P", str(container.pid)], text=True).strip()
        options = ["--engine", engine, "--tasks", "--native", "-o", out]
        truestack("record", "-p", pid, "-d", "1s", *options)
        dump = truestack("dump", "-p", pid, "--tasks")
    assert "spin" in dump
    assert "await_forever" in dump
    assert "zlib.compress(DATA)" in truestack("report", out, "--lines")
    found = json.loads(truestack("report", "--json", "--mode", "cpu", out))["functions"]
    totals = {function["name"]: function["total"] for function in found}
    assert totals["squeeze"] > 0.8 * totals["spin"]
    assert engine == "peek" or totals["deflate"] > 0.5 * totals["squeeze"]


def on_debian(root, suite, processor, *lines, **options):
    if processor == "arm64":
        platform, pythons = ARM, {each: roots.arm_python(each) for each in roots.ARM_VERSIONS}
    else:
        platform, pythons = X86, {}
    furnish(root, roots.debian(processor), wheel_for(platform), pythons)
    run_in_qemu(root, roots.kernel(suite, processor), processor, script(*lines), **options)


@pytest.mark.parametrize("suite", ["bookworm", "trixie"])
def test_debians_kernel(root, suite):
    permissions = system_tests("record/test_permissions.py")
    on_debian(root, suite, "amd64", permissions, AS_ROOT, AS_USER, WITH_CAPABILITIES)


@pytest.mark.parametrize("processor", ["amd64", "arm64"])
@pytest.mark.parametrize("suite", ["bookworm", "trixie"])
def test_the_timer_for_threads_that_have_just_woken(root, suite, processor):
    on_debian(root, suite, processor, system_tests("record/test_bpf.py", "its_own_kernel_frames"))


def test_a_kernel_without_our_bpf(root):
    on_debian(root, "bullseye", "amd64", AS_USER)


def test_the_recipe_for_systemd(root):
    recipe = "python tests/release/under_systemd.py"
    on_debian(root, "trixie", "amd64", recipe, with_systemd=True)


@pytest.mark.parametrize("suite", ["bookworm", "trixie"])
def test_aarch64_commands(root, suite):
    on_debian(root, suite, "arm64", AS_ROOT, AS_USER)


def test_aarch64_accuracy(root):
    on_debian(
        root, "trixie", "arm64", "PYTHONPATH=bench python tests/release/accuracy_cases.py 3.10 3.14"
    )


def test_aarch64_with_each_python(root):
    on_debian(root, "trixie", "arm64", system_tests(ON_ARM, ON_ARM_ONLY, length=""))
