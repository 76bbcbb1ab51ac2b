"""Exact counts of a part of the running program.

The counter knows this file by its name, and counts nothing in it or called from it.
"""

from __future__ import annotations

import ctypes
import functools
import inspect
import io
import os
import sys
import threading
from typing import TYPE_CHECKING, Any, Callable, TypeVar, cast

from ._children import STARTING_EVENTS, starts_python, used_multiprocessing
from ._errors import Error
from ._files import find

if TYPE_CHECKING:
    from typing import AsyncIterator, Generator

    from ._capi import AnyPath
    from ._profile import Profile

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _Counter:
    """The process's one counter, which runs while any Counts does, or under `truestack count`."""

    def __init__(self, library: ctypes.PyDLL) -> None:
        library.truestack_counter_is_launched.restype = ctypes.c_bool
        library.truestack_counter_image_number.restype = ctypes.c_uint64
        library.truestack_counter_snapshot.restype = ctypes.py_object
        library.truestack_counter_nothing.restype = ctypes.py_object
        library.truestack_counter_is_excluded.restype = ctypes.c_bool
        library.truestack_counter_nothing.argtypes = [ctypes.c_bool]
        library.truestack_counter_start.argtypes = [ctypes.c_bool]
        library.truestack_counter_exclude.argtypes = [ctypes.c_bool]
        self._library = library
        self.is_launched: bool = self.call("is_launched")
        self.has_counted = self.is_launched
        self.users = 0
        # Stands for the Counts that stopped it, until another one starts it.
        self.stopped_by: object = None
        self.children = 0  # Python processes that were started while a Counts counted
        self._is_watching = False

    def watch_for_children(self) -> None:
        def on_audit(event: str, arguments: tuple[Any, ...]) -> None:
            if event in STARTING_EVENTS and self.users and not self.call("is_excluded"):
                self.children += starts_python(event, arguments)

        if not self._is_watching:
            self._is_watching = True
            sys.addaudithook(on_audit)

    def call(self, name: str, *arguments: object) -> Any:
        try:
            return getattr(self._library, f"truestack_counter_{name}")(*arguments)
        except RuntimeError as error:
            raise Error(str(error)) from None


def _preloaded() -> _Counter | None:
    process = ctypes.PyDLL(None)
    return _Counter(process) if hasattr(process, "truestack_counter_start") else None


_counter = _preloaded()
_lock = threading.RLock()


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_lock)


def _load() -> _Counter:
    global _counter
    if _counter is None:
        try:
            _counter = _Counter(ctypes.PyDLL(find("lib/libtruestack_counter.so")))
        except OSError as error:
            raise Error(f"cannot load the counter: {error}. Reinstall truestack.") from None
    return _counter


class Counts:
    """Calls and opcodes of all threads, added up over the times between `start` and `stop`."""

    __module__ = "truestack"

    def __init__(self) -> None:
        # Images of the counter's memory. Those from the start of a period count negatively.
        self._images: list[bytes] = []
        self._baseline = b""
        self._image_number: int | None = None
        self._children_at_start = 0
        self._lacks_child = False
        self._token = object()
        self._profile: Profile | None = None

    @property
    def is_counting(self) -> bool:
        return self._image_number is not None

    def start(self) -> Counts:
        """Starts counting, or goes on from where `stop` left off."""
        with _lock:
            if self.is_counting:
                raise Error("these counts have been started already. Call stop() first.")
            counter = _load()
            counter.watch_for_children()
            self._children_at_start = counter.children
            if counter.users or counter.is_launched:
                self._baseline = counter.call("snapshot", -1)
            elif counter.stopped_by is self._token:
                counter.call("start", False)
                self._images.pop()
            else:
                counter.call("start", True)
                self._baseline = b""
            counter.users += 1
            counter.has_counted = True
            counter.stopped_by = None
            self._image_number = counter.call("image_number")
            self._profile = None
        return self

    def stop(self) -> None:
        """Stops counting, if it has not stopped."""
        with _lock:
            if not self.is_counting:
                return
            counter = _load()
            counter.users -= 1
            if not counter.users and not counter.is_launched:
                counter.call("stop")
                counter.stopped_by = self._token
            self._images.append(self._period())
            self._image_number = None

    def clear(self) -> None:
        """Forgets what was counted so far. Counting goes on, if it has not stopped."""
        with _lock:
            self._images = []
            self._lacks_child = False
            self._token = object()
            self._profile = None
            if self.is_counting:
                self._baseline = _load().call("snapshot", -1)
                self._image_number = _load().call("image_number")
                self._children_at_start = _load().children

    def _period(self) -> bytes:
        counter = _load()
        self._lacks_child |= counter.children != self._children_at_start
        now: bytes = counter.call("snapshot", 1)
        # A child that `truestack count` follows begins an image of its own.
        is_same = counter.call("image_number") == self._image_number
        return self._baseline + now if is_same else now

    def _read(self, images: list[bytes]) -> Profile:
        from ._profile import load

        if self._lacks_child or not images:
            images = [*images, _load().call("nothing", self._lacks_child)]
        profile = load(io.BytesIO(b"".join(images)))
        if self._lacks_child or not used_multiprocessing(profile):
            return profile
        self._lacks_child = True
        return self._read(images)

    @property
    def profile(self) -> Profile:
        """What has been counted so far, as `truestack.load` would give it."""
        with _lock:
            if self.is_counting:
                return self._read([*self._images, self._period()])
            if self._profile is None:
                self._profile = self._read(self._images)
            return self._profile

    @property
    def total(self) -> int:
        """The opcodes so far."""
        return int(self.profile.total)

    def save(self, path: AnyPath, format: str | None = None, *, source: bool = True) -> list[str]:
        """Writes what has been counted so far, in `format` or in the one that the extension tells.

        Returns notes on what that format could not hold.
        """
        has_extension = bool(os.path.splitext(os.fsdecode(path))[1])
        chosen = format or (None if has_extension else "truestack")
        return self.profile._save(path, chosen, source, is_own_count=True)

    def __enter__(self) -> Counts:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"<Counts: {'counting' if self.is_counting else 'stopped'}>"


def count() -> Counts:
    """Counts that begin with a `with` block, or with `start()`."""
    return Counts()


class Exclusion:
    """What `exclude` returns."""

    __module__ = "truestack"

    def __enter__(self) -> None:
        # Where nothing has ever counted, there is nothing to load or tell.
        if _counter is not None and _counter.has_counted:
            _counter.call("exclude", True)

    def __exit__(self, *exception: object) -> None:
        if _counter is not None and _counter.has_counted:
            _counter.call("exclude", False)

    def __call__(self, function: _Function) -> _Function:
        return cast(_Function, functools.wraps(function)(_hidden(function)))


def _hidden(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function of the same kind, whose frame in this file hides all under it."""

    def plain(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        return (yield from function(*args, **kwargs))

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        return await function(*args, **kwargs)

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        inner = function(*args, **kwargs)
        step = inner.asend(None)
        while True:
            try:
                value = await step
            except StopAsyncIteration:
                return
            try:
                step = inner.asend((yield value))
            except GeneratorExit:
                await inner.aclose()
                raise
            except BaseException as error:
                step = inner.athrow(error)

    if inspect.isasyncgenfunction(function):
        return async_generator
    if inspect.iscoroutinefunction(function):
        return coroutine
    return generator if inspect.isgeneratorfunction(function) else plain


def exclude() -> Exclusion:
    """Leaves a `with` block, or a function that it decorates, out of all counts.

    Other threads and other asyncio tasks go on counting.
    """
    return Exclusion()
