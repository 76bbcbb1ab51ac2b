"""Records this process, by running `truestack record` beside it.

The time that a thread spends in this file is ours, and is left out of the recording.
"""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import os
import threading
import warnings
from typing import TYPE_CHECKING, Any, Sequence

from . import _capi
from ._capi import AnyPath
from ._errors import Error, ProfileWarning
from ._files import find

if TYPE_CHECKING:
    from ._decorator import Decorated
    from ._profile import Profile

# HostSignal in src/app/wire.h. One of these begins each line from the sampler.
_WARNING, _FAILURE, _SUMMARY, _HAS_SAVED = _SIGNALS = tuple("\x03\x04\x05\x06")

# Yama lets a process name only one other that may read it.
_running: Recording | None = None
_lock = threading.RLock()


def record(
    path: AnyPath | None = None,
    *,
    format: str | None = None,
    rate: float | str = 1000,
    duration: float | str | None = None,
    engine: str = "auto",
    mode: str = "wall",
    memory: bool = False,
    memory_gap: int | str | None = None,
    native: bool = False,
    tasks: bool = False,
    opcodes: bool = False,
    source: bool = True,
) -> Recording:
    """Makes a recording of all threads and child processes, for `with`, `@` or `start`.

    The arguments are the options of `truestack record`. Without a path no file is kept, and the
    result is in `profile` alone.
    """
    if callable(path):
        raise TypeError('give the decorator a file, as in @truestack.record("out.truestack")')
    if path is None and format is not None:
        raise ValueError("a format needs a path to be saved to")
    values = {"format": format, "rate": rate, "duration": duration, "engine": engine, "mode": mode}
    flags = {"native": native, "tasks": tasks, "opcodes": opcodes, "no-source": not source}
    values["memory-gap"] = memory_gap
    flags["memory"] = memory
    options = [f"--{name}={value}" for name, value in values.items() if value not in (None, "")]
    return Recording(path, [*options, *(f"--{name}" for name, is_on in flags.items() if is_on)])


class Recording:
    """What `record` returns. Each start replaces the file and the results of the last one."""

    __module__ = "truestack"

    def __init__(
        self, path: AnyPath | None, options: list[str], own_files: Sequence[str] = ()
    ) -> None:
        self.path: str | None = None if path is None else os.path.abspath(os.fsdecode(path))
        if self.path and self.path.startswith(("/dev/std", "/dev/fd/", "/proc/self/")):
            raise Error(f"the sampler is another process, and lacks {self.path}. Name a file.")
        self._asked_path = self.path  # they differ if something else wrote there meanwhile
        self.summary = ""  # what `truestack record` prints
        self.warnings: list[str] = []
        # Compiled files can be moved, and a frame's file is the one in its code.
        this_file = record.__code__.co_filename
        wrapper = os.path.join(os.path.dirname(this_file), "_decorator.py")
        self._options = [*options, "--hosted", f"--host-wrapper={wrapper}"]
        self._options += [f"--host-file={file}" for file in (this_file, *own_files)]
        self._calls = _Calls(self)
        self._pid = 0
        self._sampler = ctypes.c_void_p()
        self._output = ""
        self._is_saved = False
        self._profile: Profile | None = None

    @property
    def is_running(self) -> bool:
        return _running is self and self._pid == os.getpid()

    @property
    def profile(self) -> Profile:
        if not self._is_saved:
            raise Error("there is no profile until the recording has been started and stopped.")
        if self._profile is None:
            from ._profile import load

            self._profile = load(self._output)
        return self._profile

    def start(self) -> Recording:
        """Returns once the first sample has been taken."""
        global _running
        with _lock:
            if _running is not None and _running.is_running:
                raise Error("this process is being recorded already. Stop that recording first.")
            program, self._pid = find("truestack"), os.getpid()
            self._is_saved, self._profile, self.summary, self.warnings = False, None, "", []
            self.path = self._asked_path
            self._output = self.path or _make_temporary_file()
            command = [program, "record", f"--pid={self._pid}", f"--output={self._output}"]
            command += self._options
            # The agent follows into the children of only those libraries that are loaded now.
            with contextlib.suppress(ImportError, OSError):
                import _posixsubprocess  # noqa: F401
            try:
                _capi.call("sampler_launch", _capi.strings(command), ctypes.byref(self._sampler))
                _running = self
                if not self._wait_for("start"):
                    self._conclude()
            except BaseException:
                self._release()
                raise
        return self

    def stop(self) -> None:
        """Returns once the file is complete. Does nothing unless the recording is running."""
        self._stop()

    def _stop(self) -> None:
        with _lock:
            if not self.is_running:
                return
            try:
                self._conclude()
                if self.path is None:
                    self._profile = self.profile
            finally:
                self._release()
        for warning in self.warnings:
            warnings.warn(warning, ProfileWarning, stacklevel=3)

    def __enter__(self) -> Recording:
        return self.start()

    def __exit__(self, *_exception: object) -> None:
        self._stop()

    def __call__(self, function: Decorated) -> Decorated:
        """Records each call. Calls that overlap, as in recursion or threads, share a recording."""
        from ._decorator import wrap

        return wrap(function, self._calls)

    def __repr__(self) -> str:
        state = "running" if self.is_running else "stopped" if self._is_saved else "not started"
        return f"<Recording to {self.path}: {state}>" if self.path else f"<Recording: {state}>"

    def __str__(self) -> str:
        return self.summary or repr(self)

    def _repr_pretty_(self, printer: Any, _is_cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str | None:
        from ._display import as_html

        if not self._is_saved:
            return None
        try:
            return as_html(self.summary, self.profile)
        except Error:  # its format can't be read, or its file is gone
            return as_html(self.summary, None)

    def _wait_for(self, event: str) -> bool:
        # The wait ends early for a signal, so that Python can run its handler.
        while (outcome := _capi.call(f"sampler_await_{event}", self._sampler)) < 0:
            pass
        return bool(outcome)

    def _conclude(self) -> None:
        self._wait_for("end")
        said: dict[str, list[str]] = {signal: [] for signal in _SIGNALS}
        for line in _capi.call_for_notices("sampler_output", self._sampler):
            if line[:1] in said:
                said[line[0]].append(line[1:])
            elif line:  # such as the dynamic loader's
                said[_FAILURE].append(line)
        self.warnings = said[_WARNING]
        if not said[_HAS_SAVED]:
            raise Error(
                " ".join(said[_FAILURE])
                or "the sampler was killed. What it recorded until then is in a .truestack file."
            )
        self._output = os.fsdecode(bytes.fromhex(said[_HAS_SAVED][0]))
        self.path = self._asked_path and self._output
        self.summary = "\n".join(said[_SUMMARY]).strip("\n")
        self._is_saved = True

    def _release(self) -> None:
        self._disown()
        if self.path is None:
            with contextlib.suppress(OSError):
                os.unlink(self._output)

    def _disown(self) -> None:
        global _running
        sampler, self._sampler, _running = self._sampler, ctypes.c_void_p(), None
        _capi.library.truestack_sampler_close(sampler)


class _Calls:
    """Keeps a recording running for as long as any decorated call is."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._count = 0
        self._has_started_it = False

    def __enter__(self) -> None:
        with _lock:
            if self._count == 0:
                self._has_started_it = not self._recording.is_running
                if self._has_started_it:
                    self._recording.start()
            self._count += 1

    def __exit__(self, *_exception: object) -> None:
        with _lock:
            self._count -= 1
            if self._count == 0 and self._has_started_it:
                self._recording.stop()


def _make_temporary_file() -> str:
    import tempfile

    try:
        descriptor, path = tempfile.mkstemp(suffix=".truestack")
    except OSError as error:
        raise Error(f"cannot make a temporary file: {error}. Set TMPDIR to a folder.") from None
    os.close(descriptor)
    return path


def _stop_at_exit() -> None:
    if _running is not None:
        _running.stop()


def _in_forked_child() -> None:
    """The parent's sampler records the child too, and is the parent's to stop."""
    global _lock
    _lock = threading.RLock()
    if _running is not None:
        _capi.library.truestack_sampler_admit(_running._sampler)
        _running._disown()


atexit.register(_stop_at_exit)
os.register_at_fork(after_in_child=_in_forked_child)
