"""Leaves a thread in each kind of wait. A thread has the name of its function."""

import concurrent.futures
import contextlib
import fcntl
import os
import queue
import select
import socket
import subprocess
import sys
import threading
import time

threads = {}


def start(*jobs):
    for job in jobs:
        threads[job.__name__] = threading.Thread(target=job, name=job.__name__, daemon=True)
    for job in jobs:
        threads[job.__name__].start()


def thread(job):
    start(job)


def rest():
    time.sleep(1000)


def cycle(name, hold, first, second, take=None):
    """Two threads that each hold one lock, and then want the other's."""
    both = threading.Barrier(2)

    def job(mine, other):
        hold(mine, lambda: (both.wait(), (take or enter)(other)))

    jobs = [lambda: job(first, second), lambda: job(second, first)]
    jobs[0].__name__, jobs[1].__name__ = f"{name}_a", f"{name}_b"
    start(*jobs)


def enter(lock, then=None):
    with lock:
        then()


def acquire_only(lock, then):
    lock.acquire()
    then()


def try_finally(lock, then):
    lock.acquire()
    try:
        if then is None:
            return
        then()
    finally:
        lock.release()


@contextlib.contextmanager
def locked(lock):
    with lock:
        yield


class Guard:
    __slots__ = ("inner",)

    def __init__(self):
        self.inner = threading.Lock()

    def __enter__(self):
        self.inner.acquire()

    def __exit__(self, *_):
        self.inner.release()


def plain_condition():
    return threading.Condition(threading.Lock())


index_lock, table_lock = threading.RLock(), threading.Lock()
cycle("mixed", enter, index_lock, table_lock)
cycle("recursive", enter, threading.RLock(), threading.RLock())
cycle("bare", acquire_only, threading.Lock(), threading.Lock(), lambda lock: lock.acquire())
cycle("finally", try_finally, threading.Lock(), threading.Lock())
cycle("managed", lambda lock, then: enter(locked(lock), then), threading.Lock(), threading.Lock())
cycle("guarded", enter, Guard(), Guard())
cycle("condition", try_finally, plain_condition(), plain_condition())
cycle("timed", enter, threading.RLock(), threading.RLock(), lambda lock: lock.acquire(timeout=1000))


class Table:
    def __init__(self):
        self.forks = [threading.Lock() for _ in range(3)]
        self.seated = threading.Barrier(3)

    def dine(self, seat, neighbour):
        self.forks[seat].acquire()
        self.seated.wait()
        self.forks[neighbour].acquire()
        self.forks[neighbour].release()
        self.forks[seat].release()


def seat_diners(table):
    for i in range(3):
        arguments = (i, (i + 1) % 3)
        threading.Thread(target=table.dine, args=arguments, name=f"diner{i}", daemon=True).start()


seat_diners(Table())


@thread
def reenters():
    lock = threading.Lock()
    enter(lock, lambda: enter(lock))


met = threading.Barrier(2)


def joiner_a():
    met.wait()
    threads["joiner_b"].join()


def joiner_b():
    met.wait()
    threads["joiner_a"].join()


start(joiner_a, joiner_b)


@thread
def behind():
    threads["mixed_a"].join()


@thread
def impatient():
    threads["mixed_a"].join(1000)


def queue_behind(name, lock, hold):
    """A thread holds the lock and could go on, and another waits for it."""
    taken = threading.Event()
    jobs = [lambda: hold(lock, lambda: (taken.set(), rest())), lambda: (taken.wait(), enter(lock))]
    jobs[0].__name__, jobs[1].__name__ = f"{name}_holder", f"{name}_waiter"
    start(*jobs)
    taken.wait()


busy_lock = threading.Lock()
left = threading.Semaphore(0)


@thread
def left_with():
    with busy_lock:
        pass
    left.release()
    rest()


@thread
def left_finally():
    busy_lock.acquire()
    try:
        left.release()
    finally:
        busy_lock.release()
    rest()


@thread
def only_mentions():
    take = busy_lock.acquire
    threading.Thread(target=busy_lock.acquire, args=(take,))
    rest()


left.acquire()
left.acquire()
queue_behind("busy", busy_lock, acquire_only)

shared_condition = plain_condition()


@thread
def in_condition():
    with shared_condition:
        left.release()
        shared_condition.wait()


left.acquire()
queue_behind("notifier", shared_condition, acquire_only)

baton = threading.Lock()


@thread
def signalled():
    baton.acquire()
    baton.acquire()


@thread
def signaller():
    rest()
    baton.release()


alarm = threading.Lock()


@thread
def alarmed():
    alarm.acquire()
    timer = threading.Timer(1000, alarm.release)
    timer.name = "timer"
    timer.start()
    alarm.acquire()


pool = concurrent.futures.ThreadPoolExecutor(2, "pool")
submitted = threading.Barrier(3)
results = [pool.submit(lambda i: (submitted.wait(), results[i].result()), i) for i in (1, 0)]
submitted.wait()

sys.path.append(".")
importing = threading.Barrier(2)
with open("slow_module.py", "w") as source:
    source.write("from __main__ import *\nimporting.wait()\nenter(import_guard)\n")
import_guard = threading.RLock()


def importer_a():
    __import__("slow_module")


def importer_b():
    with import_guard:
        importing.wait()
        __import__("slow_module")


start(importer_a, importer_b)


@thread
def unsignalled():
    lock = threading.Lock()
    lock.acquire()
    lock.acquire()


abandoned = threading.RLock()
jobs, full, simple = queue.Queue(), queue.LifoQueue(1), queue.SimpleQueue()
full.put(0)
done, permits, gate = threading.Event(), threading.Semaphore(0), threading.Barrier(2)
future = concurrent.futures.Future()
listener = socket.create_server(("127.0.0.1", 0))
quiet = socket.create_connection(listener.getsockname())
peer, _ = listener.accept()
peer.settimeout(1000)
pipe = os.pipe()
LOCKER = (
    'import fcntl, os, sys; fcntl.lockf(1, fcntl.LOCK_EX); os.write(2, b"\\n"); sys.stdin.read()'
)
file = os.open("locked", os.O_CREAT | os.O_RDWR)
child = subprocess.Popen([sys.executable, "-Sc", LOCKER], stdin=-1, stdout=file, stderr=-1)
child.stderr.readline()

for name, call in {
    "get": lambda: jobs.get(),
    "put": lambda: full.put(1),
    "drain": lambda: full.join(),
    "simple": lambda: simple.get(),
    "event": lambda: done.wait(1000),
    "semaphore": lambda: permits.acquire(),
    "barrier": lambda: gate.wait(),
    "future": lambda: future.result(),
    "accept": lambda: listener.accept(),
    "recv": lambda: quiet.recv(1),
    "timed_recv": lambda: peer.recv(1),
    "pipe": lambda: os.read(pipe[0], 1),
    "select": lambda: select.select([pipe[0], quiet], [], []),
    "sleep": rest,
    "child": lambda: child.wait(),
    "file_lock": lambda: fcntl.lockf(file, fcntl.LOCK_EX),
    "orphan": lambda: (left.acquire(), abandoned.acquire()),
}.items():
    call.__name__ = name
    start(call)

# Last, since a later thread could get its identity.
leaver = threading.Thread(target=abandoned.acquire)
leaver.start()
leaver.join()
left.release()
print(listener.getsockname()[1], quiet.getsockname()[1], child.pid, flush=True)
sys.stdin.read()
os._exit(0)
