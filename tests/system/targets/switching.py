"""Greenlets that are suspended in many ways. Prints the stacks that they had as they switched."""

import json
import sys
import threading
import traceback

import greenlet

suspended = []


def note_stack():
    frames = list(traceback.walk_stack(sys._getframe(1)))[::-1]
    greenlet.getcurrent().stack = [f"{frame.f_code.co_name}:{line}" for frame, line in frames]
    return greenlet.getcurrent()


def leaf():
    note_stack().parent.switch()


def nested(depth):
    return nested(depth - 1) if depth else leaf()


def through_c():
    sorted([2], key=nested)


def rows():
    try:
        raise KeyError
    except KeyError:
        yield leaf()


def in_generator():
    for _ in rows():
        pass


def starts_another():
    start(through_c)
    leaf()


def start(job):
    suspended.append(greenlet.greenlet(job))
    suspended[-1].switch()


def on_other_thread(is_ready):
    start(lambda: nested(1))
    is_ready.set()
    threading.Event().wait()


def on_ended_thread():
    start(leaf)
    left_behind.append(suspended.pop())


def tell():
    print(json.dumps([each.stack for each in suspended]), flush=True)
    sys.stdin.read()


left_behind = [greenlet.greenlet(leaf), greenlet.greenlet(int)]
left_behind[1].switch()
for each in (leaf, leaf, through_c, in_generator, starts_another, lambda: nested(300)):
    start(each)
is_ready = threading.Event()
threading.Thread(target=on_other_thread, args=[is_ready], daemon=True).start()
is_ready.wait()
ended = threading.Thread(target=on_ended_thread)
ended.start()
ended.join()
tell()
