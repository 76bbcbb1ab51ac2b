"""Runs a command under a seccomp filter: filtered.py CALL=ACTION... -- COMMAND..."""

import ctypes
import errno
import os
import platform
import struct
import sys

# On x86-64 and on aarch64.
NUMBERS = {
    "bpf": (321, 280),
    "clone3": (435, 435),
    "get_mempolicy": (239, 236),
    "io_uring_setup": (425, 425),
    "kcmp": (312, 272),
    "keyctl": (250, 219),
    "mbind": (237, 235),
    "mount": (165, 40),
    "move_pages": (279, 239),
    "open_by_handle_at": (304, 265),
    "perf_event_open": (298, 241),
    "personality": (135, 92),
    "pidfd_getfd": (438, 438),
    "process_madvise": (440, 440),
    "process_vm_readv": (310, 270),
    "process_vm_writev": (311, 271),
    "ptrace": (101, 117),
    "setns": (308, 268),
    "syslog": (103, 116),
    "unshare": (272, 97),
    "userfaultfd": (323, 282),
}
LOAD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
KILL, FAIL, ALLOW = 0x80000000, 0x50000, 0x7FFF0000
NO_NEW_PRIVS, SET_SECCOMP, FILTER = 38, 22, 2
FIRST_ARGUMENT = 16
# Docker allows these. None of them turns address randomisation off.
PERSONAS = [0, 8, 0x20000, 0x20008, 0xFFFFFFFF]


def steps_for(rule):
    call, action = rule.split("=")
    body = [(RETURN, 0, 0, KILL if action == "KILL" else FAIL | getattr(errno, action))]
    if call == "personality":
        tests = [(JUMP_IF_EQUAL, len(PERSONAS) - i, 0, each) for i, each in enumerate(PERSONAS)]
        body = [(LOAD, 0, 0, FIRST_ARGUMENT), *tests, *body, (RETURN, 0, 0, ALLOW)]
    return [(JUMP_IF_EQUAL, 0, len(body), NUMBERS[call][platform.machine() == "aarch64"]), *body]


end = sys.argv.index("--")
steps = [(LOAD, 0, 0, 0), *(step for rule in sys.argv[1:end] for step in steps_for(rule))]
steps.append((RETURN, 0, 0, ALLOW))
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
program = struct.pack("HP", len(steps), ctypes.addressof(code))
prctl, zero = ctypes.CDLL(None).prctl, ctypes.c_long(0)
# Root needs no such promise, and Docker makes none.
if prctl(SET_SECCOMP, FILTER, program) != 0:
    assert prctl(NO_NEW_PRIVS, ctypes.c_long(1), zero, zero, zero) == 0
    assert prctl(SET_SECCOMP, FILTER, program) == 0
os.execvp(sys.argv[end + 1], sys.argv[end + 1 :])
