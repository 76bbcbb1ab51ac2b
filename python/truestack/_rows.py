"""The records that a profile is read as. What a format doesn't know is None.

Weights (`self`, `total`, `weight`) are in the profile's unit.
"""

from __future__ import annotations

from typing import Iterator, NamedTuple


class Function(NamedTuple):
    name: str
    file: str | None  # for native code, its library
    line: int | None  # where it is defined
    kind: str  # python, native, kernel, jit or marker
    self: float
    total: float  # counts recursion once
    calls: int | None


class Line(NamedTuple):
    function: str
    function_line: int | None
    file: str | None
    line: int | None
    self: float
    total: float | None
    source: str | None


class Call(NamedTuple):
    """What one function costs when it is called from one place."""

    caller: str
    caller_file: str | None
    line: int | None  # of the call
    callee: str
    callee_file: str | None
    callee_line: int | None  # where it is defined
    total: float
    calls: int | None


class Entry(NamedTuple):
    """A function that a framework calls to do one job: a view, a task, a test, a fixture."""

    name: str
    file: str | None
    line: int | None  # where it is defined
    total: float
    on_cpu: float | None


class Thread(NamedTuple):
    pid: int | None
    tid: int | None
    name: str | None
    total: float


class Process(NamedTuple):
    pid: int | None
    parent_pid: int | None
    command: str | None
    python_version: str | None
    peak_resident_bytes: int | None
    total: float | None


class Frame(NamedTuple):
    name: str
    file: str | None
    line: int | None  # that was running
    kind: str


class Sample(NamedTuple):
    """One observation of a thread, or several equal ones spread evenly over `duration_ns`."""

    time_ns: int | None  # from the start of the profile
    duration_ns: int | None
    observations: int
    weight: float
    pid: int | None
    tid: int | None
    thread: str | None
    task: str | None
    wait: str | None  # why the thread was off the CPU
    on_cpu: bool | None
    holds_gil: bool | None
    waits_for_gil: bool | None
    in_gc: bool | None
    handles_exception: bool | None
    stack: tuple[Frame, ...]  # outermost first


class Node:
    """A function at one place in the call tree. `node["name"]` is its callee of that name."""

    __slots__ = ("children", "file", "kind", "line", "name", "self", "total")

    def __init__(self, name: str, file: str | None, line: int | None, kind: str) -> None:
        self.name = name
        self.file = file
        self.line = line
        self.kind = kind
        self.self: float = 0
        self.total: float = 0
        self.children: list[Node] = []  # largest total first

    def __getitem__(self, name: str) -> Node:
        for child in self.children:
            if child.name == name:
                return child
        raise KeyError(name)

    def __iter__(self) -> Iterator[Node]:
        return iter(self.children)

    def walk(self) -> Iterator[tuple[int, Node]]:
        """Each node from this one down, with its depth: callers first, then largest first."""
        pending = [(0, self)]
        while pending:
            depth, node = pending.pop()
            yield depth, node
            pending.extend((depth + 1, child) for child in reversed(node.children))

    def __repr__(self) -> str:
        return f"<Node {self.name}: self {self.self:g}, total {self.total:g}>"
