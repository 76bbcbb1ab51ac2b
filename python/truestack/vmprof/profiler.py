"""Gives Stats for a file, or for a block of code."""

from __future__ import annotations

from typing import Iterable

from .._capi import AnyPath
from .._errors import Error
from ._session import ProfilerContext
from .addrspace import AddressSpace
from .reader import DEFAULT_MAX_SAMPLE_GAP, LibraryData, NativeCode, ReaderState, Source
from .stats import Stats

_FIRST_VIRTUAL_ID = 0x7000_0000_0000_0000


class VMProfError(Error):
    """A Profiler was asked for what it doesn't have yet."""


def read_profile(
    prof_file: Source,
    lib_cache: dict[str, LibraryData] | float | None = None,
    extra_libs: Iterable[LibraryData] | None = None,
    virtual_only: bool | None = None,
    include_extra_info: bool = True,
    max_sample_gap: float = DEFAULT_MAX_SAMPLE_GAP,
) -> Stats:
    """Reads a file of any version, by its path or as a binary file.

    `virtual_only` drops native frames; by default it does for files from 2015 alone. Those name no
    native code: the symbols come from `lib_cache`, which this fills, or from the files at the
    recorded paths. `extra_libs` name further addresses. `include_extra_info` puts PyPy's time in
    the collector and the JIT compiler into each node's `meta`.
    """
    if isinstance(lib_cache, (int, float)):  # where today's vmprof has the gap
        max_sample_gap = lib_cache
    state = ReaderState(prof_file, max_sample_gap)
    extra = list(extra_libs or ())
    if state.is_mixed:
        only_python = virtual_only is None or virtual_only
        if include_extra_info or not only_python:
            _read_symbols(state.ranges, lib_cache if isinstance(lib_cache, dict) else {})
        return _mixed_stats(state, extra, only_python, include_extra_info)

    names = dict(state.virtual_ips)  # of two names for an id, `py:` sorts after the placeholder
    profiles = state.profiles
    if extra:
        _name_from(AddressSpace(extra), state, names)
    if virtual_only:
        step = 2 if state.profile_lines else 1
        profiles = [(_python_frames(stack, step), *rest) for stack, *rest in profiles]
    times = (state.start_time, state.end_time)
    return Stats(profiles, names, set(), state.interp_name, state.meta, *times, state)


def _read_symbols(ranges: list[LibraryData], cache: dict[str, LibraryData]) -> None:
    """For the first range of each file, which holds its code. The first file is the program."""
    seen = set()
    for library in ranges:
        if library.name in seen:
            continue
        seen.add(library.name)
        if library.name in cache:
            library.get_symbols_from(cache[library.name], library is ranges[0])
        else:
            library.read_object_data(library is ranges[0])
            cache[library.name] = library


def _mixed_stats(
    state: ReaderState, extra: list[LibraryData], only_python: bool, extra_info: bool
) -> Stats:
    # An id that is defined twice means what it meant first.
    symbols = sorted(dict(reversed(state.definitions)).items())
    virtual = LibraryData("<virtual>", _FIRST_VIRTUAL_ID, 2**64, True, symbols)
    space = AddressSpace([*state.ranges, virtual, *extra])
    profiles, starts, machine_code = space.filter_addr(
        state.profiles, only_python, state.interp_name, extra_info=extra_info
    )
    names = {start: space.lookup(start - 1)[0] for start in starts}
    names.update((start, f"jit:{start:#018x}") for start in machine_code)
    return Stats(profiles, names, machine_code, state.interp_name, state=state)


def _name_from(space: AddressSpace, state: ReaderState, names: dict[int, str]) -> None:
    for addr in {addr for trace in state.profiles for addr in trace[0] if addr > 0}:
        name, _, is_virtual, library = space.lookup(addr - 1)
        if library and (addr not in names or names[addr].startswith("n:<native symbol")):
            names[addr] = name if is_virtual else f"n:{name}:0:{library.name}"


def _python_frames(stack: list[int], step: int) -> list[int]:
    frames = (stack[start : start + step] for start in range(0, len(stack), step))
    return [word for frame in frames if not isinstance(frame[0], NativeCode) for word in frame]


class Profiler:
    def __init__(self) -> None:
        self.ctx: ProfilerContext | None = None

    def measure(
        self,
        name: AnyPath | None = None,
        period: float = 0.001,
        memory: bool = False,
        native: bool = False,
        real_time: bool = False,
    ) -> ProfilerContext:
        """Profiles a `with` block, into the file `name` or a temporary one."""
        self.ctx = ProfilerContext(name, period, memory, native, real_time)
        return self.ctx

    def get_stats(self) -> Stats:
        """Gives the result of the last `measure`, once."""
        if self.ctx is None:
            raise VMProfError("no profiling done. Run code in `with profiler.measure():` first.")
        if not self.ctx.done:
            raise VMProfError("profiling in process. Ask after the `with` block has ended.")
        context, self.ctx = self.ctx, None
        with context.tmpfile:
            return read_profile(context.path)
