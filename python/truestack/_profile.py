"""Profiles of any format, through the readers and writers of the C++ library."""

from __future__ import annotations

import os
import tempfile
import warnings
from functools import cached_property
from typing import IO, Any, Iterable, Iterator, Literal, NoReturn, TypeVar

from . import _capi
from ._capi import AnyPath
from ._errors import Error, ProfileWarning
from ._rows import Call, Entry, Function, Line, Node, Process, Sample, Thread
from ._tables import Tables

_Row = TypeVar("_Row", Entry, Function, Line, Process, Thread)
Table = Literal[
    "functions", "lines", "calls", "entries", "threads", "processes", "memory", "samples"
]


def load(source: AnyPath | IO[bytes], *more: AnyPath, mode: str | None = None) -> Profile:
    """Opens a profile of any format, by its path or as a binary file. Several paths merge.

    With a `mode`, such as "cpu" or "peak", it holds only that.
    """
    if isinstance(source, (str, bytes, os.PathLike)):
        paths = map(_capi.encode_path, (source, *more))
        return Profile(_Handle("profile_open", _capi.strings(paths), _capi.encode(mode or "")))
    content = source.read() if hasattr(source, "read") and not more else None
    if not isinstance(content, bytes):
        raise TypeError("load takes paths, or one file that is open in binary mode")
    whole = Profile(_Handle("profile_parse", content, len(content)))
    if mode is None:
        return whole
    part = whole.filter(mode=mode)
    part.warnings[:0] = whole.warnings
    return part


class _Handle:
    """Owns what a call of the C interface has opened."""

    _as_parameter_ = None  # ctypes passes this in place of the object

    def __init__(self, function: str, *arguments: object) -> None:
        self._close = _capi.library.truestack_profile_close
        self._as_parameter_ = _capi.call(function, *arguments)

    def __del__(self) -> None:
        self._close(self._as_parameter_)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Profile can't be pickled or deeply copied. Save it, and load the file.")


def _seconds_as_text(time: float | str) -> str:
    return time if isinstance(time, str) else f"{time:.9f}".rstrip("0").rstrip(".")


def _as_rows(kind: type[_Row], objects: list[dict[str, Any]]) -> list[_Row]:
    return [kind._make(each[field] for field in kind._fields) for each in objects]


class Profile:
    """What `load` returns. It never changes: `filter` gives another.

    What its format doesn't know is None.
    """

    __module__ = "truestack"

    def __init__(self, handle: _Handle) -> None:
        if not isinstance(handle, _Handle):
            raise TypeError("open a profile with truestack.load")
        self._handle = handle
        self.warnings: list[str] = _capi.call_for_notices("profile_warnings", handle)
        for warning in self.warnings:
            warnings.warn(warning, ProfileWarning, stacklevel=3)

        self._report: dict[str, Any] = self._ask("report")
        self.format: str | None = self._report["format"]
        self.unit: str = self._report["unit"]
        self.total: float = self._report["total"]
        self.observations: int | None = self._report["samples"]
        self.period_ns: int | None = self._report["period_ns"]
        self.duration_ns: int | None = self._report["duration_ns"]
        self.mode: str = self._report["mode"]
        self.modes: list[str] = self._report["modes"]
        self.moment_ns: int | None = self._report["moment_ns"]  # of the modes peak and held
        self.command: str | None = self._report["command"]
        self.quality: dict[str, Any] = self._report["quality"]
        self.omissions: list[str] = self._report["omissions"]

    def _ask(self, question: str) -> Any:
        return _capi.call_for_json(f"profile_{question}", self._handle)

    @cached_property
    def _tables(self) -> Tables:
        return Tables(self._ask("tables"))

    @cached_property
    def functions(self) -> list[Function]:
        """Largest `self` first."""
        return _as_rows(Function, self._report["functions"])

    def function(self, name: str) -> Function:
        """The function of that name. Of several, the one with the largest total."""
        named = [each for each in self.functions if each.name == name]
        if not named:
            raise KeyError(name)
        return max(named, key=lambda each: each.total)

    @cached_property
    def lines(self) -> list[Line]:
        """The cost of each source line. Raises Error if the profile has no line numbers."""
        return _as_rows(Line, self._ask("lines")["lines"])

    @cached_property
    def calls(self) -> list[Call]:
        """Caller-callee pairs, largest total first."""
        calls = [self._tables.call(*edge) for edge in self._ask("calls")["calls"]]
        return sorted(calls, key=lambda call: -call.total)

    @cached_property
    def entries(self) -> list[Entry]:
        """What `report --by entry` lists, largest total first."""
        return _as_rows(Entry, self._with_stacks()._ask("entries")["groups"])

    def _with_stacks(self) -> Profile:
        if self._tables.has_stacks:
            return self
        return Profile(_Handle("profile_filter", self._handle, _capi.strings([]), True))

    @cached_property
    def threads(self) -> list[Thread]:
        return _as_rows(Thread, self._report["thread_list"])

    @cached_property
    def processes(self) -> list[Process]:
        return _as_rows(Process, self._report["process_list"])

    def tree(self) -> Node:
        """The call tree, under a root called `[all]`.

        From caller-callee totals it is an estimate, and all under a node called `[estimated]`.
        """
        return self._with_stacks()._tables.tree()

    def samples(self) -> Iterator[Sample]:
        """Streams the samples, in order per thread. Raises Error if the profile has only totals."""
        if not self._tables.has_stacks:
            raise Error("this profile has only caller-callee totals. Use its functions and calls.")
        return self._stream_samples()

    def _stream_samples(self) -> Iterator[Sample]:
        with tempfile.TemporaryFile() as packed:
            _capi.call("profile_samples", self._handle, packed.fileno())
            packed.seek(0)
            yield from self._tables.samples(packed)

    def rows(self, table: Table = "functions") -> list[dict[str, Any]]:
        """One table as dictionaries of plain values, for `pandas.DataFrame` or `csv.DictWriter`."""
        if table == "memory":
            return [dict(reading) for reading in self._report["memory"]]
        if table == "samples":
            return [_flatten(sample) for sample in self.samples()]
        if table not in ("functions", "lines", "calls", "entries", "threads", "processes"):
            raise ValueError(
                f"{table!r} is not a table. Choose functions, lines, calls, entries, threads, "
                "processes, memory or samples."
            )
        return [row._asdict() for row in getattr(self, table)]

    def filter(
        self,
        *,
        mode: str | None = None,
        thread: int | str | Iterable[int | str] = (),
        process: int | Iterable[int] = (),
        start: float | str | None = None,
        end: float | str | None = None,
        focus: str | Iterable[str] = (),
        hide: str | Iterable[str] = (),
        fold_libraries: bool = False,
        show_plumbing: bool = False,
    ) -> Profile:
        """The part that `truestack report` shows with the same options. Times are in seconds."""
        options = []
        lists = {"thread": thread, "process": process, "focus": focus, "hide": hide}
        for option, values in lists.items():
            for value in [values] if isinstance(values, (int, str)) else values:
                options += [option, str(value)]
        for option, time in (("from", start), ("to", end)):
            if time is not None:
                options += [option, _seconds_as_text(time)]
        if mode is not None:
            options += ["mode", mode]
        if fold_libraries:
            options += ["fold-libraries", ""]
        if show_plumbing:
            options += ["show-plumbing", ""]
        return Profile(_Handle("profile_filter", self._handle, _capi.strings(options), False))

    def save(self, path: AnyPath, format: str | None = None, *, source: bool = True) -> list[str]:
        """Writes it in `format`, or in the one that the extension tells.

        Returns notes on what that format could not hold.
        """
        return self._save(path, format, source, is_own_count=False)

    def _save(
        self, path: AnyPath, format: str | None, source: bool, is_own_count: bool
    ) -> list[str]:
        arguments = (self._handle, _capi.encode_path(path), _capi.encode(format or ""))
        return _capi.call_for_notices("profile_save", *arguments, source, is_own_count)

    def __repr__(self) -> str:
        return f"<Profile: {self.total:g} {self.unit} in {len(self.functions)} functions>"

    def __str__(self) -> str:
        """What `truestack report` prints."""
        from ._display import columns

        return _capi.take_text(_capi.call("profile_text", self._handle, columns())).rstrip("\n")

    def _repr_pretty_(self, printer: Any, _is_cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        from ._display import as_html

        return as_html(str(self), self)


def _flatten(sample: Sample) -> dict[str, Any]:
    row = sample._asdict()
    innermost = sample.stack[-1][:3] if sample.stack else (None, None, None)
    row.update(zip(("function", "file", "line"), innermost))
    row["stack"] = tuple(frame.name for frame in sample.stack)
    return row
