"""Makes the systems that the wheels are tried on. Each is a folder that is kept in the cache."""

import functools
import inspect
import shutil
import subprocess
from pathlib import Path

import harness

HERE = Path(__file__).parent
TOOLS = (
    "base-files,bash,coreutils,dash,grep,iproute2,libc-bin,libcap2-bin,mount,procps,sed,util-linux"
)
# All of the supported ones that conda-forge has for that processor.
ARM_VERSIONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t"]


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, (done.stdout + done.stderr)[-5000:]
    return done.stdout


def link_tree(source, into):
    """As a copy, but at no cost. No file of it may then be changed in place."""
    into.mkdir(parents=True, exist_ok=True)
    run("cp", "-al", "--remove-destination", f"{source}/.", into)


def cached(make):
    @functools.wraps(make)
    def get(*arguments):
        folder = harness.CACHE / "roots" / "-".join([make.__name__, *arguments])
        recipe = folder.with_name(f"{folder.name}.recipe")
        if not recipe.exists() or recipe.read_text() != inspect.getsource(make):
            recipe.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            folder.parent.mkdir(parents=True, exist_ok=True)
            make(folder, *arguments)
            recipe.write_text(inspect.getsource(make))
        return folder

    return get


def extract(root, suite, processor, packages):
    """No package's script is run, so any processor will do."""
    options = ["--variant=extract", f"--arch={processor}", f"--include={packages}"]
    run(
        "mmdebstrap",
        *options,
        suite,
        root,
        run(harness.ROOT / "packaging/debian-mirror.sh").strip(),
    )
    (root / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\nnogroup:x:65534:\n")


def conda(prefix, platform, package):
    installer = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])))
    options = ["--yes", "--platform", platform, "--override-channels", "-c", "conda-forge"]
    run(installer, "create", "--prefix", prefix, *options, package)


def compile_python(version, *folders):
    """An emulator would take minutes. The version is that of the Python that will run them."""
    command = [harness.python(version), "-m", "compileall", "-qq", "-j0", "-x", "/test/"]
    subprocess.run([*command, *folders], check=False)


@cached
def debian(root, processor):
    extract(root, "trixie", processor, f"{TOOLS},gcc,g++,libc6-dev,libcurl4t64,python3-dev,systemd")
    compile_python("3.13", root / "usr/lib/python3.13")


@cached
def kernel(root, suite, processor):
    extract(root, suite, processor, f"linux-image-cloud-{processor}")
    for each in root.iterdir():
        if each.name != "boot":
            run("rm", "-r", each)


@cached
def arm_python(prefix, version):
    name = "python-freethreading" if version.endswith("t") else "python"
    conda(prefix, "linux-aarch64", f"{name}={version.rstrip('t')}")
    compile_python(version, prefix / "lib")


@cached
def without_c_library(root):
    extract(root, "trixie", "amd64", "bash-static,busybox-static")
    for folder in ("lib", "lib64", "usr/lib", "usr/lib64", "bin"):
        run("rm", "-rf", root / folder)
    for folder in ("dev", "proc", "sys", "tmp"):
        (root / folder).mkdir(exist_ok=True)
    (root / "bin").symlink_to("usr/bin")
    (root / "usr/bin/bash").symlink_to("bash-static")
    run("chroot", root, "/bin/busybox", "--install", "-s", "/usr/bin")


@cached
def old_glibc(root):
    """CentOS 7's own build of glibc 2.17, and a Python that is linked to it."""
    link_tree(without_c_library(), root)
    conda(root / "centos", "linux-64", "sysroot_linux-64=2.17")
    (root / "lib64").symlink_to("centos/x86_64-conda-linux-gnu/sysroot/lib64")
    link_tree(harness.CACHE / "pythons/3.12", root / "usr/local")


@cached
def musl(root):
    link_tree(without_c_library(), root)
    (root / "lib").mkdir()
    shutil.copy("/lib/ld-musl-x86_64.so.1", root / "lib")
    (root / "lib/libc.so").symlink_to("ld-musl-x86_64.so.1")
    run(HERE / "build-musl-python.sh", root)
