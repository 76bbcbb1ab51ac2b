"""Runs truestack with few rights, and follows the remedies that it prints."""

import contextlib
import dataclasses
import os
import re
import subprocess
import sys
from pathlib import Path

import harness
from recording import OUT, TARGETS, ready, script, totals
from users import SYSTEM_PYTHON

OWNS_KERNEL = os.environ.get("TRUESTACK_TEST_OWNS_KERNEL") == "1"
# Enough for some samples. A kernel that tests own is in an emulator, which is slow.
SECONDS = 3 if OWNS_KERNEL else 0.4

# It greets once its three other threads wait. Closing its input makes it say how it fared.
SERVICE = """\
    import asyncio, ctypes, os, sys, threading, time
    def spin():
        while True: sum(range(999))
    def nap():
        global cuts
        while True: cuts += ctypes.CDLL(None).sleep(999) != 0
    async def serve():
        started.set()
        await asyncio.sleep(999)
    def finish():
        sys.stdin.read()
        print("calls cut short:", cuts, flush=True)
        os._exit(0)
    def waits(thread):
        return open(f"/proc/self/task/{thread.native_id}/stat").read().split()[2] == "S"
    cuts, started = 0, threading.Event()
    jobs = {"napper": nap, "loop": lambda: asyncio.run(serve()), "finisher": finish}
    threads = [threading.Thread(target=job, name=name) for name, job in jobs.items()]
    for thread in threads: thread.start()
    started.wait()
    while time.sleep(0.02) or not all(map(waits, threads)): pass
    print(os.getpid(), flush=True)
    spin()
"""
JOB = """
    import time
    def spin():
        end = time.thread_time() + 0.2
        while time.thread_time() < end: sum(range(999))
    def nap(): time.sleep(0.2)
    def keep(): return bytearray(20_000_000)
    kept = keep(); spin(); nap()
    print("done")
"""

DOCKERS_CAPABILITIES = frozenset(
    [
        "AUDIT_WRITE",
        "CHOWN",
        "DAC_OVERRIDE",
        "FOWNER",
        "FSETID",
        "KILL",
        "MKNOD",
        "NET_BIND_SERVICE",
        "NET_RAW",
        "SETFCAP",
        "SETGID",
        "SETPCAP",
        "SETUID",
        "SYS_CHROOT",
    ]
)
# Of the calls that Docker's default profile refuses, those that a profiler or a C library may make,
# by the capabilities that lift the refusal.
DOCKER_REFUSES = {
    "": "io_uring_setup keyctl move_pages personality userfaultfd",
    "BPF SYS_ADMIN": "bpf",
    "DAC_READ_SEARCH": "open_by_handle_at",
    "PERFMON SYS_ADMIN": "perf_event_open",
    "SYSLOG SYS_ADMIN": "syslog",
    "SYS_ADMIN": "clone3 mount setns unshare",
    "SYS_NICE": "get_mempolicy mbind",
    "SYS_PTRACE": "kcmp pidfd_getfd process_madvise",
}


def filtered(**actions):
    """The start of a command. An action is KILL or the name of an errno."""
    rules = [f"{call}={action}" for call, action in actions.items()]
    return [sys.executable, "-IS", str(TARGETS / "filtered.py"), *rules, "--"] if rules else []


@dataclasses.dataclass(frozen=True)
class Rights:
    """In a container, the `capabilities` are all that even root can have."""

    uid: int = 0
    capabilities: frozenset = frozenset()
    is_container: bool = True
    has_dockers_filter: bool = False
    actions: tuple = ()  # more rules of the filter, as (call, action). None allows the call
    inside: tuple = ()  # the start of a command that enters namespaces

    def but(self, **changes):
        return dataclasses.replace(self, **changes)

    def adding(self, *capabilities):
        return self.but(capabilities=self.capabilities | set(capabilities))

    def allowing(self, *calls):
        return self.but(actions=(*self.actions, *((call, None) for call in calls)))

    def following(self, remedy):
        """What the remedy's `docker run` gives."""
        (options,) = set(re.findall(r"docker run((?: --[\w-]+ \w+)+)", remedy))
        added = re.findall(r"--cap-add (\w+)", options)
        assert not self.capabilities & set(added), f"it has that already: {remedy}"
        return self.adding(*added).but(uid=0 if "--user 0" in options else self.uid)

    def command(self, *words):
        actions = {
            call: "ENOSYS" if call == "clone3" else "EPERM"
            for lifting, calls in DOCKER_REFUSES.items()
            for call in calls.split()
            if self.has_dockers_filter and not self.capabilities & set(lifting.split())
        }
        actions = {call: act for call, act in {**actions, **dict(self.actions)}.items() if act}
        held = ",".join(["-all", *(f"+{name.lower()}" for name in sorted(self.capabilities))])
        setpriv = ["setpriv", f"--reuid={self.uid}", f"--regid={self.uid}", "--clear-groups"]
        setpriv += [f"--bounding-set={held}"] if self.is_container else []
        setpriv += [f"--inh-caps={held}", f"--ambient-caps={held}"] if self.uid != 0 else []
        return [*self.inside, *filtered(**actions), *setpriv, *map(str, words)]

    def run(self, *arguments, status=0):
        """Runs the truestack of the `open_folder` fixture."""
        command = self.command("./truestack", *arguments)
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert done.returncode == status, f"status {done.returncode}: {done.stderr}"
        return done

    def record(self, *arguments, status=0):
        """Gives its messages."""
        Path(OUT).unlink(missing_ok=True)
        done = self.run("record", "-o", OUT, *arguments, status=status)
        assert done.stdout == ("done\n" if "--" in arguments and status == 0 else "")
        return done.stderr

    def launch(self, *options, status=0):
        return self.record(*options, "--", SYSTEM_PYTHON, script(JOB, "job.py"), status=status)

    def attach(self, pid, *options, status=0):
        return self.record("-p", pid, "-d", SECONDS, *options, status=status)

    def doctor(self, *options, status=0):
        return Diagnosis(self.run("doctor", *options, status=status).stdout)


ROOT = Rights(is_container=False)
DOCKER = Rights(capabilities=DOCKERS_CAPABILITIES, has_dockers_filter=True)


def user(uid):
    return Rights(uid, is_container=False)


class Diagnosis:
    def __init__(self, text):
        self.lines = re.findall(r"^  (yes|no) +(.*)\n(?: {7}(.*))?", text, re.MULTILINE)

    def obstacle(self, start):
        """Of the last line that starts so. None if that works."""
        answer, _, note = [line for line in self.lines if line[1].startswith(start)][-1]
        return note if answer == "no" else None

    def engines(self):
        names = ["bpf", "timer", "peek", "pause"]
        return [name for name in names if not self.obstacle(f"engine {name}")]


@contextlib.contextmanager
def service(rights, *command):
    """SERVICE, which must come to no harm."""
    command = command or [SYSTEM_PYTHON, script(SERVICE)]
    with ready(*rights.command(*command)) as target:
        yield target
        assert target.communicate(timeout=60)[0] == "calls cut short: 0\n"


def warning(messages, words):
    (line,) = [line for line in messages.splitlines() if words in line]
    return line


def engine_used():
    return harness.report(OUT)["quality"]["engine"]


def assert_both_seen():
    assert totals("--mode", "cpu")["spin"] > 0
    assert totals()["nap"] > 0


def kernel_setting(name):
    path = Path("/proc/sys/kernel", name.replace(".", "/"))
    return int(path.read_text()) if path.exists() else None
