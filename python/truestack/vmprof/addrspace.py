"""Names the bare addresses that vmprof's stacks held in 2015."""

from __future__ import annotations

import bisect
from typing import Iterable, Iterator, Sequence

from .reader import JittedCode, LibraryData, NativeCode, Trace

# PyPy puts the frames that it compiled between the words 2 and 3, which a profile holds less one.
_COMPILED_BEGIN, _COMPILED_END = 1, 2

_PYPY_ACTIVITIES = {
    "pypy_g_IncrementalMiniMarkGC_minor_collection": "gc:minor",
    "pypy_g_IncrementalMiniMarkGC_major_collection_step": "gc:major",
    "pypy_g_MetaInterp__compile_and_run_once": "tracing",
    "pypy_g_ResumeGuardDescr__trace_and_compile_from_bridge": "tracing",
    "pypy_g_resume_in_blackhole": "blackhole",
}


class Occupied(int):
    """The id of an innermost frame, for which PyPy was busy with `activity`."""

    activity: str


class AddressSpace:
    def __init__(self, libs: Iterable[LibraryData]) -> None:
        self.libs = sorted(libs, key=lambda library: library.start)
        self._starts = [library.start for library in self.libs]

    def lookup(self, arg: int) -> tuple[str, int, bool, LibraryData | None]:
        """Gives (name, start, is_virtual, library) for `arg` + 1, since a profile holds one less.

        An address outside all symbols is its own name and start, and has no library.
        """
        address = arg + 1
        index = bisect.bisect_right(self._starts, address)
        if index and address < self.libs[index - 1].end:
            library = self.libs[index - 1]
            index = bisect.bisect_left(library.symbols, (address + 1,))
            if index:
                start, name = library.symbols[index - 1]
                if start not in library.sizes or address < start + library.sizes[start]:
                    return name, start, library.is_virtual, library
        return f"{address:#018x}", address, False, None

    def reverse_lookup(self, name: str) -> list[int]:
        """The addresses of the symbols that contain `name`."""
        return [start for library in self.libs for start, full in library.symbols if name in full]

    def filter(self, profiles: Iterable[Trace]) -> list[tuple[list[str], int]]:
        """The names of the Python frames, outermost first. Samples that have none are dropped."""
        named = []
        for stack, weight, *_ in profiles:
            found = map(self.lookup, reversed(stack))
            if names := [name for name, _, is_virtual, _ in found if is_virtual]:
                named.append((names, weight))
        return named

    def filter_addr(
        self,
        profiles: Iterable[Trace],
        only_virtual: bool = True,
        interp_name: str | None = None,
        *,
        extra_info: bool = False,
    ) -> tuple[list[Trace], set[int], set[int]]:
        """As `filter`, with each function's start in place of its name.

        Also gives all those starts, and the addresses of the machine code that PyPy generated.
        """
        filtered = []
        starts: set[int] = set()
        machine_code: set[int] = set()
        for stack, *rest in profiles:
            if interp_name != "cpython":
                pairs = zip(stack, stack[1:])
                machine_code.update(self.lookup(a)[1] for a, b in pairs if b == _COMPILED_BEGIN)
            if frames := list(self._frames(stack, only_virtual, extra_info)):
                filtered.append((frames[::-1], *rest))
                starts.update(map(int, frames))
        return filtered, starts, machine_code

    def _frames(self, stack: Sequence[int], only_virtual: bool, extra_info: bool) -> Iterator[int]:
        is_compiled, is_innermost, activity = False, True, None
        for index, word in enumerate(stack):
            if word <= _COMPILED_END:
                is_compiled = word == _COMPILED_BEGIN
                continue
            name, start, is_virtual, _ = self.lookup(word)
            if not is_virtual:
                if extra_info and is_innermost:
                    activity = activity or _PYPY_ACTIVITIES.get(name.partition(".")[0])
                # The innermost address is often there twice.
                if not only_virtual and (index, word + 1) != (1, stack[0]):
                    yield NativeCode(start)
                continue
            if activity and is_innermost:
                occupied = Occupied(start)
                occupied.activity = activity
                yield occupied
            else:
                yield JittedCode(start) if is_compiled else start
            is_innermost = False
