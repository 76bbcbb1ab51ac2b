"""From `enable` to `disable`: one of our recordings, written out as vmprof's at the end.

The time that a thread spends in this file is ours, and is left out of the recording.
"""

from __future__ import annotations

import atexit
import ctypes
import fcntl
import os
import shutil
import tempfile
import threading
import time
from typing import IO

from .. import _capi
from .._errors import Error
from .._recording import Recording

# Not a round number, so that it doesn't fall in step with a program's own timers.
DEFAULT_PERIOD = 0.00099

_EVERY_THREAD = 0
_FOREVER = 2**63 - 1


# src/capi/vmprof_writing.cpp has the same layouts.
class _ThreadSpan(ctypes.Structure):
    _fields_ = (("tid", ctypes.c_uint64), ("start", ctypes.c_int64), ("end", ctypes.c_int64))


class _Choices(ctypes.Structure):
    _fields_ = (
        ("pid", ctypes.c_int64),
        ("spans", ctypes.POINTER(_ThreadSpan)),
        ("span_count", ctypes.c_size_t),
        ("lines", ctypes.c_bool),
        ("memory", ctypes.c_bool),
    )


class _Session:
    def __init__(
        self, fileno: int, recording: Recording, memory: bool, lines: bool, real_time: bool
    ) -> None:
        self.pid = os.getpid()
        self.real_time = real_time
        self._recording, self._memory, self._lines = recording, memory, lines
        first = _ThreadSpan(threading.get_native_id() if real_time else _EVERY_THREAD, 0, _FOREVER)
        self.spans = [first]
        self.open_spans = {threading.get_ident(): first}
        # The caller's own descriptor may be closed, and its number reused, before we write.
        self.fd = os.dup(fileno)
        try:
            recording.start()
        except BaseException:
            os.close(self.fd)
            raise

    def finish(self) -> None:
        try:
            with open(self.fd, "wb") as file:
                self._recording.stop()
                spans = (_ThreadSpan * len(self.spans))(*self.spans)
                choices = _Choices(self.pid, spans, len(spans), self._lines, self._memory)
                profile = self._recording.profile
                with tempfile.TemporaryDirectory() as folder:
                    path = os.path.join(folder, "profile")
                    arguments = (profile._handle, ctypes.byref(choices), _capi.encode(path))
                    _capi.call("vmprof_write", *arguments)
                    with open(path, "rb") as written:
                        shutil.copyfileobj(written, file)
        except OSError as error:
            raise Error(f"cannot write the profile: {error}. Give enable another file.") from error


_session: _Session | None = None


def _current() -> _Session | None:
    """As in vmprof, the child of a fork isn't profiled."""
    return _session if _session is not None and _session.pid == os.getpid() else None


def enable(
    fileno: int,
    period: float = DEFAULT_PERIOD,
    memory: bool = False,
    lines: bool = False,
    native: bool | None = None,
    real_time: bool = False,
) -> None:
    """Starts sampling every `period` seconds: threads on the CPU or, with `real_time`, this one."""
    global _session
    if not isinstance(period, float):
        raise ValueError(f"the period must be a float of seconds, not {type(period).__name__}")
    if not 1e-6 <= period < 1:
        raise ValueError("the period must be at least a microsecond, and less than a second")
    if _current():
        raise ValueError("vmprof is already enabled. Call disable() first.")
    try:
        is_writable = fcntl.fcntl(fileno, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
    except OSError:
        is_writable = False
    if not is_writable:
        raise ValueError("the file descriptor must be open for writing")
    options = [f"--rate={1 / period}", f"--mode={'wall' if real_time else 'cpu'}"]
    if native is None or native:
        options.append("--native")
    recording = Recording(None, options, [enable.__code__.co_filename])
    _session = _Session(fileno, recording, bool(memory), bool(lines), bool(real_time))


@atexit.register
def disable() -> None:
    """Stops sampling and writes the file, whose descriptor stays open."""
    global _session
    session, _session = _current(), None
    if session:
        session.finish()


def is_enabled() -> bool:
    return _current() is not None


def get_profile_path() -> str | None:
    session = _current()
    return os.readlink(f"/proc/self/fd/{session.fd}") if session else None


def insert_real_time_thread(thread_id: int = 0) -> int:
    """With `real_time`, also samples the thread with this `ident`, or else the calling one.

    Returns how many are sampled, or -1.
    """
    session, ident = _current(), thread_id or threading.get_ident()
    tids = {thread.ident: thread.native_id for thread in threading.enumerate()}
    tids[threading.get_ident()] = threading.get_native_id()
    if not session or not session.real_time or not tids.get(ident):
        return -1
    # A new thread may have the ident of one that has ended.
    if ident in session.open_spans and session.open_spans[ident].tid == tids[ident]:
        return -1
    span = session.open_spans[ident] = _ThreadSpan(tids[ident], time.time_ns(), _FOREVER)
    session.spans.append(span)
    return len(session.open_spans)


def remove_real_time_thread(thread_id: int = 0) -> int:
    """Undoes `insert_real_time_thread`. Returns how many are still sampled, or -1."""
    session, ident = _current(), thread_id or threading.get_ident()
    if not session or not session.real_time or ident not in session.open_spans:
        return -1
    session.open_spans.pop(ident).end = time.time_ns()
    return len(session.open_spans)


class ProfilerContext:
    """What `Profiler.measure` returns."""

    def __init__(
        self, name: _capi.AnyPath | None, period: float, memory: bool, native: bool, real_time: bool
    ) -> None:
        self.tmpfile: IO[bytes]
        if name is None:
            self.tmpfile = tempfile.NamedTemporaryFile()  # noqa: SIM115 - it lasts as long as we do
        else:
            self.tmpfile = open(name, "w+b")  # noqa: SIM115 - the end of the block closes it
        self.filename = self.tmpfile.name
        self.done = False
        self._is_temporary = name is None
        self.path = os.path.abspath(self.filename)
        self._settings = (period, memory, False, native, real_time)

    def __enter__(self) -> ProfilerContext:
        enable(self.tmpfile.fileno(), *self._settings)
        return self

    def __exit__(self, *_exception: object) -> None:
        try:
            disable()
        finally:
            if not self._is_temporary:
                self.tmpfile.close()
        self.done = True
