"""Hangs in the way that its argument names. A comment marks each line that a verdict names."""

import asyncio
import concurrent.futures as futures
import io
import logging
import multiprocessing
import multiprocessing.pool
import os
import queue
import socket
import subprocess
import sys
import threading
import time

lock, rlock = threading.Lock(), threading.RLock()


def fetch(_=None):
    server = socket.create_server(("127.0.0.1", 0))
    client = socket.create_connection(server.getsockname())
    client.recv(1)  # fetch


def job(number):
    if number < 2:
        fetch()


def die(number):
    if number == 1:
        os._exit(1)


class StrictError(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} {second}")


def fail(_):
    raise StrictError(1, 2)


def pool(method="fork", work=job, size=4):
    with multiprocessing.get_context(method).Pool(size) as workers:
        workers.map(work, range(size), 1)  # pool


def spawned_pool():
    pool("spawn")


def served_pool():
    pool("forkserver")


def dead_worker():
    pool(work=die)


def dead_collector():
    pool(work=fail)


def terminated_pool():
    with multiprocessing.get_context("fork").Pool(1) as workers:
        results = workers.imap(time.sleep, [1000])
    next(results)  # terminated_pool


def thread_pool():
    multiprocessing.pool.ThreadPool(4).map(job, range(4), 1)  # thread_pool


def process_executor():
    with futures.ProcessPoolExecutor(2) as workers:
        list(workers.map(job, range(4)))  # process_executor


def process_shutdown():
    with futures.ProcessPoolExecutor(2) as workers:  # process_shutdown
        workers.map(job, range(4))


def as_completed():
    workers = futures.ThreadPoolExecutor(2)
    next(futures.as_completed([workers.submit(job, n) for n in range(4)]))  # as_completed


def starved_pool():
    workers, both = futures.ThreadPoolExecutor(2), threading.Barrier(2)

    def outer(_):
        both.wait()
        workers.submit(int).result()  # outer

    list(workers.map(outer, range(2)))  # starved_pool


def fork_while(hold, child):
    """Forks three children while another thread is in `hold`, and waits for them."""
    held = threading.Event()
    threading.Thread(target=hold, args=(lambda: (held.set(), time.sleep(1000)),)).start()
    held.wait()
    for _ in range(3):
        if os.fork() == 0:
            child()
    os.wait()  # fork_while


def enter(which, then=None):
    with which:  # enter
        then()


def forked_lock():
    fork_while(lambda rest: enter(lock, rest), lambda: enter(lock))


def forked_rlock():
    fork_while(lambda rest: enter(rlock, rest), lambda: enter(rlock))


def forked_logging():
    """logging renews its own locks after a fork, but not that of its file's buffer."""

    class Slow(io.RawIOBase):
        def writable(self):
            return True

        def write(self, _):
            self.rest()

    def hold(rest):
        raw.rest = rest
        logging.error("parent")

    raw = Slow()
    logging.basicConfig(stream=io.TextIOWrapper(io.BufferedWriter(raw)))
    fork_while(hold, lambda: logging.error("child"))  # forked_logging


def forked_queue():
    jobs = queue.Queue()
    fork_while(lambda rest: rest(), lambda: jobs.get())  # forked_queue


def forked_contention():
    """No fault: the holder is a thread of the child."""
    if os.fork():
        os.wait()
    threading.Thread(target=enter, args=(lock, fetch)).start()
    while not lock.locked():
        time.sleep(0.001)
    enter(lock)


def abandoned_lock():
    taker = threading.Thread(target=lock.acquire)
    taker.start()
    taker.join()
    enter(lock)


def full_pipe():
    child = subprocess.Popen("yes; true", shell=True, stdout=subprocess.PIPE)
    child.wait()  # full_pipe


def both_pipes():
    child = subprocess.Popen("cat", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    child.stdin.write(bytes(10**7))  # both_pipes


def slow_reader():
    """No fault: a thread may yet read."""
    child = subprocess.Popen("yes", stdout=subprocess.PIPE)
    threading.Thread(target=lambda: (time.sleep(1000), child.stdout.read())).start()
    child.wait()  # slow_reader


def full_queue():
    results = multiprocessing.Queue()
    children = [multiprocessing.Process(target=put, args=(results,)) for _ in range(2)]
    for child in children:
        child.start()
    children[0].join()  # full_queue


def put(results):
    results.put(bytes(10**6))


def slow_child():
    subprocess.run(["sleep", "1000"], capture_output=True, check=True)  # slow_child


def spin():
    any(False for _ in iter(int, 1))  # spin


def busy_thread():
    threading.Thread(target=spin).start()
    sys.stdin.read()


def idle_loop():
    async def handle():
        await asyncio.Event().wait()  # handle

    async def serve():
        await asyncio.start_server(print, "127.0.0.1")
        await asyncio.gather(handle(), handle())

    asyncio.run(serve())  # idle_loop


def blocked_loop():
    async def handle():
        fetch()

    asyncio.run(handle())


def no_exit():
    threading.Thread(target=fetch).start()


def until_interrupted():
    threading.Event().wait()  # until_interrupted


if __name__ == "__main__":
    print(flush=True)
    globals()[sys.argv[1]]()
