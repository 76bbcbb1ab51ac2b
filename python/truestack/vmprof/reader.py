"""The records of a vmprof file, as our C++ reader splits them, in the shapes that vmprof gave."""

from __future__ import annotations

import datetime
import os
import warnings
from typing import IO, Any, Callable, List, Literal, Optional, Tuple, Union, overload

from .. import _capi
from .._errors import Error, ProfileWarning

Source = Union[_capi.AnyPath, IO[bytes]]
Symbol = Tuple[int, str]
# A stack and its weight, then perhaps the thread and the resident memory in KiB.
Trace = Tuple[Any, ...]

DEFAULT_MAX_SAMPLE_GAP = 1.0


class FileReadError(Error):
    """The file can't be read as vmprof's."""


class NativeCode(int):
    """The id of a native frame."""


class JittedCode(int):
    """The id of a Python function, where PyPy ran it compiled."""


class AssemblerCode(int):
    """The address of the machine code that runs the JittedCode frames beside it."""


_BY_TAG: dict[int, Callable[[int], int]] = {
    1: lambda word: word,
    3: JittedCode,
    6: AssemblerCode,
    7: NativeCode,
}


class LibraryData:
    """A range of addresses, with (address, name) symbols in ascending order."""

    def __init__(
        self,
        name: str,
        start: int,
        end: int,
        is_virtual: bool = False,
        symbols: list[Symbol] | None = None,
    ) -> None:
        self.name = name
        self.start = start
        self.end = end
        self.is_virtual = is_virtual
        self.symbols = [] if symbols is None else symbols
        # By address, where known. They keep a stripped function from getting its neighbour's name.
        self.sizes: dict[int, int] = {}

    def read_object_data(
        self, executable: bool = False, reader: Callable[[str], str] | None = None
    ) -> list[Symbol] | None:
        """Takes the symbols from the file `name`, or from what `reader(name)` gives as `nm` would.

        They count from `start`, except in an `executable` that is loaded at a fixed address.
        """
        if self.is_virtual:
            return None
        base = 0 if executable is True else self.start
        for path in (self.name, "/usr/lib/debug" + self.name):
            found = _functions_in_file(path) if reader is None else _functions_in_nm(reader(path))
            if found:
                break
        self.symbols = sorted((base + start, name) for start, _, name in found)
        self.sizes = {base + start: end - start for start, end, _ in found if end}
        return self.symbols

    def get_symbols_from(self, cached_lib: LibraryData, executable: bool = False) -> list[Symbol]:
        """Takes the symbols of the same file, as it was loaded at another address."""
        shift = 0 if executable else self.start - cached_lib.start
        self.symbols = [(address + shift, name) for address, name in cached_lib.symbols]
        self.sizes = {address + shift: size for address, size in cached_lib.sizes.items()}
        return self.symbols

    def __repr__(self) -> str:
        return f"<LibraryData {self.name} {self.start:#x}-{self.end:#x}>"


def _functions_in_file(path: str) -> list[tuple[int, int, str]]:
    return [] if "\0" in path else _capi.call_for_json("elf_functions", _capi.encode(path))


def _functions_in_nm(text: str) -> list[tuple[int, int, str]]:
    rows = (line.split() for line in text.splitlines())
    return [(int(row[0], 16), 0, row[2]) for row in rows if len(row) == 3 and row[1] in ("t", "T")]


class ReaderState:
    """All that a file holds."""

    def __init__(self, source: Source, max_sample_gap: float = DEFAULT_MAX_SAMPLE_GAP) -> None:
        raw = _read_records(source)
        if raw["warning"]:
            warnings.warn(raw["warning"], ProfileWarning, stacklevel=3)
        self.period: int = raw["period"]  # in microseconds
        self.version: int = raw["version"]
        self.interp_name: str | None = raw["interpreter"]
        self.is_mixed: bool = raw["mixed"]  # as in 2015, when stacks held bare addresses
        self.profile_memory: bool = raw["memory"]
        self.profile_lines: bool = raw["lines"]
        self.profile_real_time: bool = raw["real_time"]
        self.meta: dict[str, str] = raw["meta"]
        self.start_time = _local_time(raw["start_ns"])
        self.end_time = _local_time(raw["end_ns"])
        self.ranges = [LibraryData(*mapping) for mapping in raw["ranges"]]
        self.definitions: list[Symbol] = [(id, name) for id, name in raw["names"]]
        self.virtual_ips = sorted(self.definitions)
        self.max_sample_gap = max_sample_gap
        self.lost_time = 0.0  # the seconds that max_sample_gap cut off
        self._latest: dict[int | None, int] = {}

        stacks = {number: self._trace(words, raw["tagged"]) for number, words in raw["stacks"]}
        fields = 4 if not self.is_mixed else 3 if self.version else 2
        self.profiles: list[Trace] = [
            (stacks[stack][:], self._weigh(count, thread, time), thread, kib)[:fields]
            for stack, count, thread, kib, time in raw["samples"]
        ]

    def _trace(self, words: list[int], is_tagged: bool) -> list[int]:
        if self.is_mixed:
            # One less than a return address is inside the call.
            return words[:1] + [max(word - 1, 0) for word in words[1:]]
        trace = [NativeCode(word) if word > 0 and word & 1 else word for word in words]
        if is_tagged:
            pairs = zip(trace[::2], trace[1::2])
            trace = [_BY_TAG[tag](word) for tag, word in pairs if tag in _BY_TAG]
        elif self.profile_lines:
            trace[::2] = [-line for line in trace[::2]]
        return trace[::-1]

    def _weigh(self, count: int, thread: int, time_ns: int | None) -> float:
        """From version 7, a sample also stands for the timer signals that were lost before it."""
        if time_ns is None or self.period <= 0:
            return count
        clock = thread if self.profile_real_time else None
        latest = self._latest.get(clock, time_ns)
        self._latest[clock] = max(latest, time_ns)
        counted = min(time_ns - latest, self.max_sample_gap * 1e9)
        self.lost_time += (time_ns - latest - counted) / 1e9
        return max(1.0, counted / (self.period * 1e3))


def _local_time(unix_ns: int | None) -> datetime.datetime | None:
    return None if unix_ns is None else datetime.datetime.fromtimestamp(unix_ns // 1000 / 1e6)


def _read_records(source: Source) -> Any:
    path, content = None, b""
    if isinstance(source, (str, bytes, os.PathLike)):
        os.stat(source)  # vmprof's callers expect FileNotFoundError
        path = _capi.encode_path(source)
    else:
        if getattr(source, "seekable", lambda: False)():
            source.seek(0)
        content = source.read()
        if not isinstance(content, bytes):
            raise TypeError("open the profile in binary mode")
    try:
        return _capi.call_for_json("vmprof_read", path, content, len(content))
    except Error as error:
        raise FileReadError(*error.args) from None


_Contents = Tuple[int, List[Trace], List[Symbol], List[LibraryData], Optional[str]]


@overload
def read_prof(fileobj: Source, virtual_ips_only: Literal[False] = False) -> _Contents: ...
@overload
def read_prof(fileobj: Source, virtual_ips_only: Literal[True]) -> list[Symbol]: ...
def read_prof(fileobj: Source, virtual_ips_only: bool = False) -> _Contents | list[Symbol]:
    """Gives (period, profiles, symbols, ranges, interp_name), or only the symbols.

    The profiles of a file from 2015 are innermost first, for an AddressSpace. Later files have no
    ranges, and their profiles are those of Stats.
    """
    state = ReaderState(fileobj)
    if virtual_ips_only:
        return state.virtual_ips
    return state.period, state.profiles, state.virtual_ips, state.ranges, state.interp_name
