"""What blocked threads wait for, who holds it, and which waits are deadlocks."""

import signal

import harness
import pytest
from dumping import all_wait, allow_core, cycles, dump, dump_when, kernel_core
from harness import VERSIONS, truestack
from recording import FEW_VERSIONS, TARGETS, python, ready, script, started, state_of, wait_until

PROBABLE = ["mixed", "bare", "finally", "managed", "guarded", "condition"]
CYCLES = {
    **{f"{name}_a {name}_b": False for name in PROBABLE},
    **{f"{name}_a {name}_b": True for name in ["recursive", "joiner", "importer"]},
    "pool_0 pool_1": True,
    "diner0 diner1 diner2": False,
    "reenters": False,
}

# By thread: the kind of wait, the object's name, whether it is timed, and its holder. A question
# mark follows a holder that is only probable.
WAITS = {
    "mixed_a": ("lock", "table_lock", False, "mixed_b?"),
    "mixed_b": ("rlock", "index_lock", False, "mixed_a"),
    "timed_a": ("rlock", "lock", True, "timed_b"),
    "guarded_a": ("lock", "self.inner", False, "guarded_b?"),
    "diner2": ("lock", "self.forks[0]", False, "diner0?"),
    "importer_b": ("import_lock", "slow_module", False, "importer_a"),
    "behind": ("join", "mixed_a", False, "mixed_a"),
    "impatient": ("join", "mixed_a", True, "mixed_a"),
    "busy_waiter": ("lock", "busy_lock", False, "busy_holder?"),
    "notifier_waiter": ("lock", "shared_condition._lock", False, "notifier_holder?"),
    "in_condition": ("condition", "shared_condition", False, None),
    "signalled": ("lock", "baton", False, "signaller?"),
    "alarmed": ("lock", "alarm", False, "timer?"),
    "unsignalled": ("lock", "lock", False, None),
    "orphan": ("rlock", "abandoned", False, "nobody?"),
    "get": ("queue", "jobs", False, None),
    "put": ("queue", "full", False, None),
    "drain": ("queue", "full", False, None),
    "simple": ("queue", "simple", False, None),
    "event": ("event", "done", True, None),
    "semaphore": ("semaphore", "permits", False, None),
    "barrier": ("barrier", "gate", False, None),
    "future": ("future", "future", False, None),
    "accept": ("socket", None, None, None),
    "recv": ("socket", None, None, None),
    "sleep": ("sleep", None, True, None),
    "child": ("child", None, False, None),
}


def waits(process):
    name = {thread["tid"]: thread["name"] for thread in process["threads"]}
    found = {}
    for thread in process["threads"]:
        wait = thread["wait"]
        holder = wait["holder"]
        holder = holder and name.get(holder["tid"], "nobody") + ("" if holder["certain"] else "?")
        found[thread["name"]] = (wait["kind"], wait["name"], wait["timed"], holder)
    return {thread: found[thread] for thread in WAITS}


def dump_at_rest(pid):
    """Two equal dumps in a row, in which all threads wait, show that none will move again."""
    seen = []

    def is_at_rest(process):
        seen.append(process)
        return all_wait(process) and seen[-2:] == [process, process]

    return dump_when(is_at_rest, "-p", pid)


@pytest.mark.parametrize("version", VERSIONS)
def test_each_wait_holder_and_cycle(version):
    with ready(harness.python(version), TARGETS / "blocked.py") as target:
        process = dump_at_rest(target.pid)
    assert waits(process) == WAITS
    assert cycles(process) == CYCLES
    named = process["named"]
    behind = {tid: d["threads"] for d in process["deadlocks"] for tid in d["behind"]}
    assert behind == {named["behind"]["tid"]: sorted(named[f"mixed_{x}"]["tid"] for x in "ab")}

    server, client, child = target.greeting.split()
    what = {name: thread["wait"]["what"] for name, thread in named.items()}
    assert what["put"] == "room in LifoQueue full"
    assert what["accept"].startswith(f"a connection to TCP socket 127.0.0.1:{server} (")
    assert f"socket 127.0.0.1:{client} -> 127.0.0.1:{server} (" in what["recv"]
    assert f"socket 127.0.0.1:{server} -> 127.0.0.1:{client} (" in what["timed_recv"]
    assert what["pipe"].startswith("data from a pipe (descriptor")
    assert "TCP socket" in what["select"]
    assert "a pipe" in what["select"]
    assert what["child"] == f"child process {child} to exit"
    assert "/locked (descriptor" in what["file_lock"]
    assert named["file_lock"]["wait"]["holder"]["pid"] == int(child)
    assert what["bare_a"] != what["bare_b"]


@pytest.mark.parametrize("version", FEW_VERSIONS)
def test_waits_are_the_same_after_a_stop_and_in_a_core(version):
    with ready(harness.python(version), TARGETS / "blocked.py", preexec_fn=allow_core()) as target:
        live = dump_at_rest(target.pid)
        target.send_signal(signal.SIGSTOP)
        wait_until(lambda: state_of(target.pid) == "T")
        target.send_signal(signal.SIGCONT)
        assert waits(dump_at_rest(target.pid)) == WAITS
        process = dump("--core", kernel_core(target))
    assert waits(process) == WAITS
    assert process["deadlocks"] == live["deadlocks"]


def test_the_shared_deadlock_gives_its_stated_result(shared):
    with started(python(), shared / "programs/deadlock.py") as target:
        process = dump_when(lambda each: each["deadlocks"] and all_wait(each), "-p", target.pid)
        text = truestack("dump", "-p", target.pid).stdout
    main, reader, writer = (f"{t['name']} ({t['tid']})" for t in process["threads"])
    assert cycles(process) == {"reader writer": False}
    assert (
        "Probable deadlock: 2 threads wait for each other\n"
        f"  {reader} waits for Lock table_lock, probably held by {writer}\n"
    ) in text
    assert f"  {writer} waits for RLock index_lock, held by {reader}\n" in text
    assert f"Thread {main}: waits for {reader} to end, with a timeout\n" in text


@pytest.mark.parametrize("version", FEW_VERSIONS)
def test_locks_that_keep_changing_hands_are_never_a_deadlock(version):
    program = script("""
        import threading, time
        def relay(mine, other):
            while True:
                mine.acquire(); time.sleep(0.0001); other.release()
        def alternate(locks):
            while True:
                for lock in locks:
                    with lock: time.sleep(0.0001)
        def start(job, *args): threading.Thread(target=job, args=args, daemon=True).start()
        for kind in threading.Lock, threading.RLock:
            locks = [kind(), kind()]
            for order in locks, locks, locks[::-1], locks[::-1]: start(alternate, order)
        ping, pong = threading.Lock(), threading.Lock()
        pong.acquire()
        start(relay, ping, pong); start(relay, pong, ping)
        print(flush=True); input()
    """)
    with ready(harness.python(version), program) as target:
        held = 0
        for look in range(1000):
            if look >= 40 and held:
                break
            process = dump("-p", target.pid)
            assert process["deadlocks"] == []
            held += sum(bool(t["wait"] and t["wait"]["holder"]) for t in process["threads"])
    assert held > 0


@pytest.mark.parametrize("version", ["3.8", "3.12", "3.15"])
def test_a_native_mutex_and_the_gil_form_a_cycle(version):
    program = script("""
        import ctypes, threading, time
        mutex, taken = ctypes.create_string_buffer(64), threading.Event()
        def owner():
            ctypes.CDLL(None).pthread_mutex_lock(mutex)
            taken.set()
            while True: time.sleep(0.001)
        threading.Thread(target=owner, name="owner").start()
        taken.wait()
        print(flush=True)
        ctypes.PyDLL(None).pthread_mutex_lock(mutex)
    """)
    with ready(harness.python(version), program) as target:
        process = dump_when(lambda each: each["deadlocks"], "-p", target.pid)
    main, owner = process["threads"]
    assert cycles(process) == {"MainThread owner": False}
    assert main["holds_gil"]
    assert main["wait"]["kind"] == "native_lock"
    assert owner["wait"]["kind"] == "gil"
    assert owner["wait"]["holder"] == {"tid": main["tid"], "pid": target.pid, "certain": True}


@pytest.mark.parametrize("version", FEW_VERSIONS)
def test_a_program_that_cannot_exit_names_the_thread_that_keeps_it(version):
    program = (
        "import sys, threading; threading.Thread(target=sys.stdin.read, name='keeper').start()"
    )
    with ready(harness.python(version), "-c", program + "; print(flush=True)") as target:
        process = dump_when(
            lambda each: "_shutdown" in str(each) and all_wait(each), "-p", target.pid
        )
    wait = process["threads"][0]["wait"]
    assert (wait["kind"], wait["name"], process["deadlocks"]) == ("join", "keeper", [])


def test_a_lone_thread_that_acquires_twice_waits_for_itself():
    program = (
        "import threading as t; lock = t.Lock(); print(flush=True); lock.acquire(); lock.acquire()"
    )
    with ready(python(), "-c", program) as target:
        assert cycles(dump_when(all_wait, "-p", target.pid)) == {"MainThread": False}
        assert "or use an RLock" in truestack("dump", "-p", target.pid).stdout
