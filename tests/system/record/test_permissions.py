"""The tables of permissions and containers in the docs, row by row, and the sidecar's recipe.

Each remedy that truestack prints is followed. These tests need only root, /usr/bin/python3 and
util-linux, so that they also run on other kernels. There, TRUESTACK_TEST_OWNS_KERNEL=1 lets them
change the kernel's settings.
"""

import contextlib
import ctypes.util
import json
import os
import re
import shutil
import signal
import subprocess
import textwrap
from pathlib import Path

import harness
import pytest
from harness import truestack
from recording import OUT, need_engine, ready, script, stacks, started, totals, wait_until
from rights import (
    DOCKER,
    OWNS_KERNEL,
    ROOT,
    SECONDS,
    SERVICE,
    Rights,
    assert_both_seen,
    engine_used,
    kernel_setting,
    service,
    user,
    warning,
)
from users import SYSTEM_PYTHON

pytestmark = pytest.mark.usefixtures("open_folder")

APP, OTHER = 4001, 4002
PTRACER = Rights().adding("SYS_PTRACE")
SCOPE, PARANOID = "yama.ptrace_scope", "perf_event_paranoid"
each_uid = pytest.mark.parametrize("uid", [0, OTHER])
# Not 3, which only a reboot undoes.
each_scope = pytest.mark.parametrize("scope", [0, 1, 2] if OWNS_KERNEL else [None])


@pytest.fixture
def sysctl():
    """Changes a setting until the test ends. Given None, it only tells the value."""
    before = {}

    def write(name, value):
        Path("/proc/sys/kernel", name.replace(".", "/")).write_text(str(value))

    def change(name, value):
        if value is not None:
            assert OWNS_KERNEL
            if kernel_setting(name) is None:
                pytest.skip(f"this kernel has no {name}")
            before.setdefault(name, kernel_setting(name))
            write(name, value)
        return kernel_setting(name) or 0

    yield change
    for name, value in before.items():
        write(name, value)


def sysctl_in(remedy):
    return re.search(r"sysctl kernel\.([\w.]+)=(\d)'", remedy).groups()


def seeming(rights, name, value):
    """It is shown another value of a setting. The kernel's stays."""
    Path(name).write_text(f"{value}\n")
    mount = f'mount --bind {name} /proc/sys/kernel/{name} && exec "$@"'
    return rights.but(inside=("unshare", "--mount", "sh", "-c", mount, "sh"))


def is_perf_restricted():
    """Asks the kernel for a CPU's clock, with CAP_PERFMON alone."""
    probe = """if True:
        import ctypes, os, struct
        number = {"x86_64": 298, "aarch64": 241}[os.uname().machine]
        anyone, cpu, no_group, flags = map(ctypes.c_long, [-1, 0, -1, 0])
        clock = struct.pack("II56x", 1, 64)
        print(ctypes.CDLL(None).syscall(number, clock, anyone, cpu, no_group, flags))
    """
    command = Rights().adding("PERFMON").command(SYSTEM_PYTHON, "-c", probe)
    return int(subprocess.check_output(command)) < 0


def with_bpf(rights):
    need_engine("bpf")
    return rights.adding("BPF", "PERFMON", *["SYS_ADMIN"] * is_perf_restricted())


def waits_of(thread):
    text = truestack("report", OUT, "--thread", thread).stdout
    return set(re.findall(r"%.* m?s (\w+) .* nap ", text))


def frames_below(function, *options):
    """The names of all that it calls."""
    rows = [[frame.split(" (")[0] for frame in stack] for stack in stacks(*options)]
    return {name for row in rows if function in row for name in row[row.index(function) + 1 :]}


@each_scope
def test_a_launched_command_needs_nothing(sysctl, scope):
    is_closed = sysctl(SCOPE, scope) >= 2
    messages = user(OTHER).launch()
    obstacle = user(OTHER).doctor().obstacle("see its waits")
    assert engine_used() == "timer"
    assert totals("--mode", "cpu")["spin"] > 0
    assert bool(obstacle) == ("waits are missing" in messages) == is_closed
    if is_closed:
        assert "ptrace_scope is 2" in obstacle
        Rights(OTHER).following(obstacle).launch()
    else:
        assert "warning" not in messages
    assert_both_seen()


@each_scope
@pytest.mark.parametrize("rights", [user(APP), DOCKER], ids=["host", "container"])
def test_a_running_process_of_ones_own(sysctl, scope, rights):
    scope = sysctl(SCOPE, scope)
    with service(rights) as target:
        assert bool(rights.doctor().obstacle("attach to your own")) == (scope > 0)
        if scope > 0:
            refusal = rights.attach(target.pid, status=2)
            assert f"ptrace_scope is {scope}" in refusal
            rights.following(refusal).attach(target.pid)
            assert_both_seen()
            if scope > 1 or not OWNS_KERNEL:
                return
            sysctl(*sysctl_in(refusal))
        assert "warning" not in rights.attach(target.pid)
    assert_both_seen()
    assert waits_of("napper") == {"sleep"}


@pytest.mark.parametrize(
    "rights",
    [user(OTHER), DOCKER, DOCKER.but(uid=OTHER, capabilities=frozenset()), Rights()],
    ids=["host", "container", "user-in-container", "drop-all"],
)
def test_another_users_process_takes_cap_sys_ptrace(rights):
    with service(user(APP)) as target:
        refusal = rights.attach(target.pid, status=2)
        assert "it belongs to another user, so reading it takes CAP_SYS_PTRACE." in refusal
        assert ("sudo" in refusal) == (not rights.is_container)
        diagnosis = rights.doctor("-p", target.pid, status=2)
        assert diagnosis.obstacle("read its memory") in refusal
        assert rights.following(diagnosis.obstacle("attach to other")) == rights.following(refusal)
        (ROOT if "sudo" in refusal else rights.following(refusal)).attach(target.pid)
    assert_both_seen()


def test_a_setuid_process_takes_cap_sys_ptrace():
    if os.statvfs(".").f_flag & os.ST_NOSUID:
        pytest.skip("the temporary folder is mounted nosuid")
    gate = shutil.copy("/usr/bin/env", ".")
    os.chown(gate, OTHER, OTHER)
    os.chmod(gate, 0o4755)
    with service(user(APP), gate, SYSTEM_PYTHON, script(SERVICE)) as target:
        refusal = user(APP).attach(target.pid, status=2)
        assert "more privileges or is not dumpable, so reading it takes CAP_SYS_PTRACE" in refusal
        user(APP).adding("SYS_PTRACE").attach(target.pid)
    assert_both_seen()


@each_uid
@pytest.mark.parametrize("engine", ["peek", "pause", "bpf"])
def test_cap_sys_ptrace_alone_records_another_user_and_says_what_it_lacks(uid, engine):
    rights = with_bpf(PTRACER.but(uid=uid)) if engine == "bpf" else PTRACER.but(uid=uid)
    options = ["--engine", engine, "--native", "--tasks"]
    with service(user(APP)) as target:
        remedy = warning(rights.attach(target.pid, *options), "for what they wait for")
        assert_both_seen()
        assert totals("--mode", "tasks")["serve"] > 0
        assert (frames_below("spin") <= {"[gap]", "[unsure]"}) == (engine == "peek")
        assert (waits_of("napper"), frames_below("nap")) == ({"other"}, {"[gap]"})

        assert "takes CAP_DAC_READ_SEARCH" in remedy
        assert "they wait for" not in rights.following(remedy).attach(target.pid, *options)
    assert waits_of("napper") == {"sleep"}
    assert "sleep" in " ".join(frames_below("nap"))


@each_uid
def test_dump_and_doctor_admit_that_they_cannot_see_a_deadlock(uid):
    source = """
        import threading
        lock = threading.Lock()
        with lock:
            print(flush=True)
            with lock: pass
    """
    rights = PTRACER.but(uid=uid)
    with ready(*user(APP).command(SYSTEM_PYTHON, script(source))) as target:
        wait_until(lambda: "eadlock: " in truestack("dump", "-p", target.pid).stdout)
        done = rights.run("dump", "-p", target.pid)
        assert done.stdout.startswith("A deadlock can't be ruled out: the program waits")
        diagnosis = rights.doctor("-p", target.pid)
        assert not diagnosis.obstacle("attach to other")
        assert diagnosis.obstacle("see what their threads") in done.stderr
        assert diagnosis.obstacle("see what its threads") in done.stderr

        done = rights.following(done.stderr).run("dump", "-p", target.pid)
    assert (done.stderr, "a thread waits for itself" in done.stdout) == ("", True)


def test_forks_and_execs_are_followed_with_cap_sys_ptrace_alone():
    source = """
        import os, sys, time
        def spin():
            while True: pass
        def before():
            end = time.time() + float(sys.argv[1])
            while time.time() < end: pass
        # The pointers before its auxiliary vector are no longer as the kernel left them.
        for name in list(os.environ): del os.environ[name]
        print(flush=True)
        sys.stdin.readline()
        if os.fork() == 0:
            before()
            os.execv(sys.executable, ["python3", "-c", "def after():\\n"
                f" import time; time.sleep({sys.argv[1]})\\nafter()"])
        os.wait()
    """
    with ready(*user(APP).command(SYSTEM_PYTHON, script(source), SECONDS)) as target:
        command = PTRACER.command("./truestack", "record", "-o", OUT, "-p", target.pid)
        with started(*command) as profiler:
            wait_until(Path(OUT).exists)
            target.stdin.close()
            assert profiler.wait(60) == 0
    assert totals()["before"] > 0
    assert totals()["after"] > 0


def is_recording(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    caught = int(re.search(r"SigCgt:\t(\w+)", status)[1], 16)
    return "truestack" in status.split("\n")[0] and caught >> (signal.SIGTERM - 1) & 1


@pytest.mark.parametrize("rights", [user(OTHER), DOCKER], ids=["host", "container"])
def test_bpf_takes_two_capabilities_or_on_debian_three(sysctl, rights):
    need_engine("bpf")
    refusal = rights.launch("--engine", "bpf", status=2)
    assert ("root, or" in refusal) == (not rights.is_container)
    assert rights.doctor().obstacle("engine bpf") in refusal
    assert ("CAP_SYS_ADMIN" in refusal) == (kernel_setting(PARANOID) > 2)
    rights = rights.following(refusal).but(uid=rights.uid)
    assert rights.capabilities >= {"BPF", "PERFMON"}
    if is_perf_restricted():
        refusal = rights.launch("--engine", "bpf", status=2)
        assert rights.doctor().obstacle("engine bpf") in refusal
        assert "or add CAP_SYS_ADMIN" in refusal
        assert "--cap-add" not in refusal
        rights.adding("SYS_ADMIN").launch("--engine", "bpf")
        assert_both_seen()
        if not OWNS_KERNEL:
            return
        sysctl(*sysctl_in(refusal))
    assert not rights.doctor().obstacle("engine bpf")
    rights.launch()
    assert engine_used() == "bpf"
    assert_both_seen()


@pytest.mark.parametrize("level", [3, 4])
def test_a_refused_perf_event_is_not_blamed_on_capabilities_that_are_there(level):
    need_engine("bpf")
    as_on_debian = Rights(actions=(("perf_event_open", "EACCES"),)).adding("BPF", "PERFMON")
    rights = seeming(as_on_debian, PARANOID, level)
    obstacle = rights.doctor().obstacle("engine bpf")
    assert f"kernel.perf_event_paranoid at {level}" in obstacle
    assert sysctl_in(obstacle) == (PARANOID, "2")
    assert "or add CAP_SYS_ADMIN" in obstacle
    assert "--cap-add" not in obstacle


def test_capabilities_in_a_user_namespace_do_not_serve_bpf():
    need_engine("bpf")
    unshare = ["unshare", "--user", "--map-root-user"]
    if subprocess.run([*unshare, "true"]).returncode != 0:
        pytest.skip("there are no user namespaces")
    done = subprocess.run([*unshare, "./truestack", "doctor"], capture_output=True, text=True)
    assert "BPF is refused in a user namespace" in done.stdout
    assert "yes  engine timer" in done.stdout


@pytest.mark.parametrize("restriction", [0, 1, 2] if OWNS_KERNEL else [None])
def test_kernel_frames_are_named_or_the_reason_is(sysctl, restriction):
    def kernel_names():
        frames = {frame for stack in stacks() for frame in stack if "kallsyms" in frame}
        return {frame.split(" (")[0] for frame in frames} - {"[unknown]"}

    restriction = sysctl("kptr_restrict", restriction)
    rights = with_bpf(Rights())
    first = subprocess.check_output(rights.command("head", "-n", "99", "/proc/kallsyms"), text=True)
    if not any(int(line.split()[0], 16) for line in first.splitlines()):
        remedy = warning(rights.launch("--native"), "kernel frames are [unknown]")
        assert not kernel_names()
        assert rights.doctor().obstacle("name its kernel frames") in remedy
        assert ("kptr_restrict" in remedy) == (restriction == 2)
        if restriction == 2:
            if not OWNS_KERNEL:
                return
            sysctl(*sysctl_in(remedy))
        rights = rights.following(remedy)
    assert "kernel frames" not in rights.launch("--native")
    assert not rights.doctor().obstacle("name its kernel frames")
    assert "schedule" in " ".join(kernel_names())


def test_a_container_launches_with_nothing_added():
    assert "warning" not in DOCKER.but(uid=OTHER, capabilities=frozenset()).launch()
    assert_both_seen()


def child_of(pid):
    (child,) = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return int(child)


@contextlib.contextmanager
def pod():
    """A service whose interpreter and script are in its own mount namespace alone."""
    folder = Path("image").resolve()
    folder.mkdir()
    script(f"#!{folder}/python3\n" + textwrap.dedent(SERVICE), "source")
    setup = f"""
        mount -t tmpfs -o mode=755 image {folder}
        cp {SYSTEM_PYTHON} {folder}; cp source {folder}/gunicorn; chmod 755 {folder}/*; rm source
        sleep 0.05  # or the script's time would be too near that of its process to be trusted
        "$@"; true
    """
    inside = ("unshare", "--pid", "--mount-proc", "--fork", "--kill-child", "sh", "-ec", setup, "-")
    with service(Rights(APP, inside=inside), folder / "gunicorn") as target:
        assert not list(folder.iterdir())
        target.inner_pid, target.host_pid = int(target.greeting), child_of(child_of(target.pid))
        yield target


def recipe():
    text = (harness.ROOT / "docs/production.md").read_text()
    return text.partition("## Kubernetes")[2].split("```")[1]


def sidecar_of(target):
    """With the recipe's user and capabilities, and no others."""
    assert "shareProcessNamespace: true" in recipe()
    added = re.search(r"capabilities: \{drop: \[ALL\], add: \[(.*)\]\}", recipe())[1]
    inside = ("nsenter", f"--target={target.host_pid}", "--pid", "unshare", "--mount-proc")
    uid = int(re.search(r"runAsUser: (\d+)", recipe())[1])
    return Rights(uid, has_dockers_filter=True, inside=inside).adding(*added.split(", "))


def assert_all_is_seen():
    assert_both_seen()
    assert waits_of("napper") == {"sleep"}
    assert "sum(range(999))" in truestack("report", OUT, "--lines").stdout
    assert any("/image/python3" in frame for stack in stacks() for frame in stack)


def test_a_container_is_recorded_from_the_host():
    with pod() as target:
        user(OTHER).adding("SYS_PTRACE").attach(target.host_pid)
        assert_both_seen()
        ROOT.attach(target.host_pid, "--native")
    assert_all_is_seen()


@pytest.mark.parametrize("engine", ["peek", "bpf"])
def test_a_container_is_recorded_from_another(engine):
    with pod() as target:
        sidecar = with_bpf(sidecar_of(target)) if engine == "bpf" else sidecar_of(target)
        assert "they wait for" not in sidecar.attach(target.inner_pid, "--native")
        dump = json.loads(sidecar.run("dump", "--json", "-p", target.inner_pid).stdout)
    assert engine_used() == engine
    assert_all_is_seen()
    assert "napper" in [thread["name"] for thread in dump["processes"][0]["threads"]]


def test_the_sidecars_command_sends_profiles():
    if not shutil.which("pgrep") or not ctypes.util.find_library("curl"):
        harness.missing("pgrep or libcurl")
    otlp = pytest.importorskip("otlp_tools")
    command = textwrap.dedent(re.search(r"- \|\n((?: {10}.*\n)+)", recipe())[1])
    variables = dict(re.findall(r'name: (OTEL_\w+), value: "?(.*?)"?\}', recipe()))
    variables = {name: value.replace("$(POD)", "pod-1") for name, value in variables.items()}

    def cpu_seconds():
        fields = Path(f"/proc/{target.host_pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    with pod() as target, otlp.backend() as collector:
        variables.update(OTEL_EXPORTER_OTLP_ENDPOINT=collector.url)
        environment = otlp.environment(**variables, PATH=f"{Path.cwd()}:{os.environ['PATH']}")
        words = sidecar_of(target).command("sh", "-c", command)
        with started(*words, env=environment, stderr=subprocess.PIPE) as sidecar:
            wait_until(lambda: Path(f"/proc/{sidecar.pid}/task/{sidecar.pid}/children").read_text())
            profiler = child_of(sidecar.pid)
            wait_until(lambda: is_recording(profiler))
            start = cpu_seconds()
            wait_until(lambda: cpu_seconds() > start + SECONDS)
            os.kill(profiler, signal.SIGTERM)  # as Kubernetes ends it
            messages = sidecar.communicate(timeout=60)[1]
    assert (sidecar.returncode, "warning" in messages) == (0, False), messages
    (request,) = collector.requests
    (sent,) = request.message.resource_profiles
    resource = {each.key: each.value.string_value for each in sent.resource.attributes}
    assert (resource["service.name"], resource["k8s.pod.name"]) == ("app", "pod-1")
    assert sent.scope_profiles[0].profiles[0].samples
    assert "spin" in request.message.dictionary.string_table
