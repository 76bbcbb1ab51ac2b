"""Leaves threads in unusual stacks, with values of every kind.

The arguments are the folder with the two builds of jit.c, and the address of the program.
"""

import collections
import ctypes
import gc
import importlib
import mmap
import os
import signal
import struct
import sys
import threading
import time

libc = ctypes.CDLL(None)


def thread(job):
    threading.Thread(target=job, name=job.__name__, daemon=True).start()


def rest():
    time.sleep(1000)


class Slotted:
    __slots__ = ("first", "second")


class Plain:
    def __init__(self):
        self.name, self.next = "näme", self


@thread
def scalars(small=-7, large=3**99, huge=9**999, real=1e-9, flag=True, none=None):
    (lambda ascii, wide, wider, raw, array: rest())(
        "it's\n" * 30, "€", "🐍", b"\0\xff" * 60, bytearray(b"ab")
    )


@thread
def containers():
    ring = [(1,), {2}, frozenset("ab"), set(), {"key": [[[0]]], 3: ()}, list(range(20))]
    ring.append(ring)
    slotted = Slotted()
    slotted.first = collections.Counter("aab")
    (lambda *_, a, b, c, d: (ring, rest()))(os, Plain, rest, a=slotted, b=Plain(), c=ring, d={1})


def descend(depth):
    descend(depth - 1) if depth else rest()


@thread
def spans_chunks():
    descend(200)


def nest(depth):
    yield from nest(depth - 1) if depth else (rest() for _ in [0])


@thread
def in_generators():
    try:
        raise KeyError("key", 1)
    except KeyError as error:
        list(nest(len(error.args) + 1))


@thread
def in_signal_handler():
    libc.signal(signal.SIGUSR1, libc.pause)
    libc["raise"](signal.SIGUSR1)


def run_copy(image, address):
    """The program is linked so that its addresses follow its offsets."""
    libc.mmap.restype = ctypes.c_void_p
    everything = mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
    start = libc.mmap(ctypes.c_void_p(address), len(image), everything, flags, -1, 0)
    ctypes.memmove(start, image, len(image))
    entry = start + struct.unpack_from("Q", image, 24)[0] - JIT_ADDRESS
    ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(entry)(ctypes.CFUNCTYPE(None)(rest))


JIT_ADDRESS = int(sys.argv[2], 0)
with open(f"{sys.argv[1]}/jit", "rb") as file:
    jit_image = file.read()
jit_entry = (ctypes.c_void_p * 4)(0, 0, ctypes.cast(jit_image, ctypes.c_void_p), len(jit_image))
descriptor = (ctypes.c_void_p * 3).in_dll(
    ctypes.CDLL(f"{sys.argv[1]}/jit.so"), "__jit_debug_descriptor"
)
descriptor[:] = 1, ctypes.addressof(jit_entry), ctypes.addressof(jit_entry)


@thread
def in_registered_code():
    run_copy(jit_image, JIT_ADDRESS)


@thread
def in_unknown_code():
    run_copy(jit_image, 2 * JIT_ADDRESS)


name = "_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters"
interpreters = importlib.import_module(name)
inner = interpreters.create()


@thread
def in_subinterpreter():
    interpreters.run_string(inner, "import time; time.sleep(1000)")


gc.disable()  # or another thread might be the one to stay in the finalizer


class Cycle:
    def __del__(self):
        rest()


@thread
def in_collector():
    cycle = Cycle()
    cycle.itself = cycle
    del cycle
    gc.collect()


@thread
def wants_gil():
    while True:
        time.sleep(0.01)


time.sleep(0.5)
print(flush=True)
ctypes.PyDLL(None).pause()
