"""Installs a wheel in a root, and runs shell scripts there: on this kernel, or in QEMU."""

import importlib.metadata
import os
import re
import shutil
import subprocess
from pathlib import Path

import harness
from roots import HERE, link_tree, run

PLATFORMS = ["manylinux_2_17_x86_64", "manylinux_2_17_aarch64", "musllinux_1_2_x86_64"]
# The wheel is installed by the system's own Python, whose pip must take the tag.
PRELUDE = """\
set -eu
umask 022
export PATH=/opt/env/bin:/usr/local/bin:/usr/bin:/usr/sbin LANG=C.UTF-8 TERM=xterm HOME=/tmp
export XDG_CACHE_HOME=/opt/cache TRUESTACK=/opt/env/bin/truestack
python3 -m venv --without-pip /opt/env
PYTHONPATH=/opt/tools python -m pip install --quiet --no-index --no-cache-dir --no-compile \\
  --disable-pip-version-check --root-user-action=ignore /opt/*.whl
ln -s /opt/env/lib/python3*/site-packages /opt/checkout/python
echo /opt/tools > /opt/checkout/python/tools.pth
cd /opt/checkout
"""
TOOLS = ["iniconfig", "packaging", "pip", "pluggy", "pygments", "pytest", "pytest-timeout"]
CERTIFICATE = (
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    " -addext subjectAltName=IP:127.0.0.1"
)


def wheel_for(platform):
    wheels = list(harness.ROOT.glob(f"dist/*{platform}.whl"))
    assert wheels, f"dist has no wheel for {platform}. Run make release."
    return max(wheels, key=lambda wheel: wheel.stat().st_mtime)


def furnish(root, system, wheel, pythons):
    """`pythons` has the folder of each version that the system tests are to find."""
    link_tree(system, root)
    (root / "tmp").chmod(0o1777)
    checkout = root / "opt/checkout"
    for name in ("bench", "examples", "docs", "tests"):
        shutil.copytree(harness.ROOT / name, checkout / name)
    shutil.copy(harness.ROOT / "pyproject.toml", checkout)
    shutil.copy(wheel, root / "opt")
    for tool in TOOLS:
        for file in importlib.metadata.files(tool):
            if ".." not in file.parts and file.suffix != ".pyc":
                (root / "opt/tools" / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file.locate(), root / "opt/tools" / file)
    for version, folder in pythons.items():
        link_tree(folder, root / "opt/cache/truestack/pythons" / version)
    # Where conda has written a Python's path into it, that is this machine's.
    (root / harness.CACHE.relative_to("/")).parent.mkdir(parents=True, exist_ok=True)
    (root / harness.CACHE.relative_to("/")).symlink_to("/opt/cache/truestack")
    if not os.path.lexists(root / "usr/bin/python3"):
        (root / "usr/bin/python3").symlink_to("/opt/cache/truestack/pythons/3.12/bin/python3")
    given = checkout / HERE.relative_to(harness.ROOT)
    run(*CERTIFICATE.split(), "-keyout", given / "key.pem", "-out", given / "cert.pem")
    run("chmod", "-R", "a+rX", checkout)


def in_container(root, *command):
    """All mounts and processes belong to its namespaces, and end with them."""
    enter = """
        mount --bind "$0" "$0"; cd "$0"
        mount -t proc proc proc; mount -t sysfs -o ro sysfs sys; mount --rbind /dev dev
        mkdir -p old; pivot_root . old
        exec /usr/bin/env -i /bin/sh -c 'umount -l /old; exec "$@"' sh "$@"
    """
    return ["unshare", "-mp", "--kill-child", "sh", "-ec", enter, str(root), *command]


def run_in_container(root, script):
    done = subprocess.run(
        in_container(root, "sh", "-c", PRELUDE + script), stdin=subprocess.DEVNULL
    )
    assert done.returncode == 0


BOOT = """\
#!/bin/sh
mount -t proc proc /proc; mount -t sysfs sysfs /sys; mount -t devtmpfs dev /dev
mkdir /dev/pts /dev/shm; mount -t devpts -o ptmxmode=666 devpts /dev/pts
mount -t tmpfs shm /dev/shm; ln -s /proc/self/fd /dev/fd; ip link set lo up
exec /opt/main
"""
MAIN = """\
#!/bin/sh
uname -srm
TRUESTACK_TEST_OWNS_KERNEL=1 sh /opt/script </dev/null 2>&1 | cat
echo "The script ended with $(cat /tmp/status 2>/dev/null || echo a failure)."
sleep 1; echo b >/proc/sysrq-trigger; sleep 60
"""
UNIT = """\
[Service]
ExecStart=/opt/main
StandardOutput=tty
TTYPath=/dev/console
"""
QEMU = {
    "amd64": ("qemu-system-x86_64 -M q35 -cpu max", "ttyS0"),
    # With signed return addresses, but by a cheap method.
    "arm64": ("qemu-system-aarch64 -M virt -cpu max,pauth-impdef=on,sve=off", "ttyAMA0"),
}


def run_in_qemu(root, kernel, processor, script, with_systemd=False):
    """The machine has no network, and its disk is a copy of `root`."""
    files = {"opt/boot": BOOT, "opt/main": MAIN, "etc/systemd/system/main.service": UNIT}
    files["opt/script"] = f"{PRELUDE}{script}\necho success >/tmp/status\n"
    for name, text in files.items():
        (root / name).write_text(text)
        (root / name).chmod(0o755)
    disk = Path(f"{root}.disk")
    run("mke2fs", "-q", "-t", "ext4", "-d", root, disk, "8G")
    program, console = QEMU[processor]
    start = (
        "/usr/lib/systemd/systemd systemd.firstboot=off systemd.unit=main.service"
        if with_systemd
        else "/opt/boot"
    )
    hardware = "-accel tcg -smp 2 -m 3G -nic none -display none -serial stdio -no-reboot"
    options = f"console={console} quiet panic=-1 root=/dev/nvme0n1 rw rootwait init={start}"
    command = [*program.split(), *hardware.split(), "-device", "nvme,drive=disk,serial=1"]
    command += ["-drive", f"file={disk},format=raw,if=none,id=disk,cache=unsafe"]
    command += ["-kernel", *kernel.glob("boot/vmlinuz-*"), "-append", options]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    said = ""
    with subprocess.Popen(command, **pipes, text=True, errors="replace") as machine:
        try:
            for line in machine.stdout:
                said += line
                print(line, end="", flush=True)
        finally:
            machine.kill()
            disk.unlink()
    assert re.search(r"^The script ended with success", said, re.MULTILINE)
