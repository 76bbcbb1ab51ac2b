"""Totals and a call tree over vmprof's samples. Each gives the numbers that vmprof gives."""

from __future__ import annotations

import datetime
import json
from typing import Any, Callable, Collection, Iterator

from .._errors import Error
from .addrspace import Occupied
from .reader import AssemblerCode, JittedCode, NativeCode, ReaderState, Trace


class EmptyProfileFile(Error):
    """The profile has no stack."""


class Node:
    """A function at one place in the call tree."""

    def __init__(
        self, addr: int, name: str, count: float = 1, children: dict[int, Node] | None = None
    ) -> None:
        self.addr = addr
        self.name = name
        self.count = count
        self.children = {} if children is None else children
        self.lines: dict[int, float] = {}
        self.meta: dict[str, float] = {}  # how much of self_count was "jit", "native", ...

    @property
    def self_count(self) -> float:
        rest = self.count
        for child in self.children.values():
            rest -= child.count
        return rest

    def get_self_count(self) -> float:
        return self.self_count

    def add_child(self, addr: int, name: str, count: float = 1) -> Node:
        if addr not in self.children:
            self.children[addr] = Node(addr, name, 0)
        child = self.children[addr]
        child.count += count
        return child

    def __getitem__(self, item: int | str) -> Node:
        """The child with this id, or the first whose name contains this text."""
        if isinstance(item, int):
            return self.children[item]
        for child in self.children.values():
            if item in child.name:
                return child
        raise KeyError(item)

    def walk(self, callback: Callable[[Node], object]) -> None:
        """Visits each node from this one down, callers first."""
        pending = [self]
        while pending:
            node = pending.pop()
            callback(node)
            pending.extend(reversed(node.children.values()))

    def cumulative_meta(self) -> dict[str, float]:
        """`meta`, summed from this node down."""
        sums: dict[str, float] = {}

        def add(node: Node) -> None:
            for key, weight in node.meta.items():
                _add(sums, key, weight)

        self.walk(add)
        return sums

    def as_json(self) -> str:
        """Nested [name, id, count, meta, children]. The id is text, for JavaScript's sake."""
        return json.dumps(self._serialize())

    def _serialize(self) -> list[Any]:
        children = list(map(Node._serialize, self.children.values()))
        return [self.name, str(self.addr), self.count, self.meta, children]

    def __eq__(self, other: object) -> bool:
        fields = ("addr", "name", "count", "children")
        return isinstance(other, Node) and all(vars(self)[f] == vars(other)[f] for f in fields)

    def __repr__(self) -> str:
        return f"<Node {self.name}: {self.count:g}, {len(self.children)} children>"


def _add(sums: dict[Any, float], key: object, weight: float) -> None:
    sums[key] = sums.get(key, 0) + weight


def _split_name(name: str) -> tuple[str, str, str, str]:
    """Names from a library's symbols lack the form KIND:FUNCTION:LINE:FILE."""
    parts = name.split(":", 3)
    return (parts[0], parts[1], parts[2], parts[3]) if len(parts) == 4 else ("n", name, "0", "-")


class Stats:
    """`profiles` holds (stack, weight, thread, KiB) for each sample.

    A stack is outermost first. With lines, each id in it is followed by its negated line.
    """

    def __init__(
        self,
        profiles: list[Trace],
        adr_dict: dict[int, str] | None = None,
        jit_frames: Collection[int] | None = None,
        interp: str | None = None,
        meta: dict[str, str] | None = None,
        start_time: datetime.datetime | None = None,
        end_time: datetime.datetime | None = None,
        state: ReaderState | None = None,
    ) -> None:
        self.profiles = profiles
        self.adr_dict = adr_dict
        self.jit_frames = set() if jit_frames is None else jit_frames
        self.interp = interp
        self.meta = meta or {}
        self.start_time = start_time
        self.end_time = end_time
        self.profile_lines = state.profile_lines if state else False
        self.profile_memory = state.profile_memory if state else False
        self.lost_time = state.lost_time if state else 0.0
        self.n_samples = len(profiles)
        self.expected_samples: float = sum(trace[1] for trace in profiles)
        self.functions: dict[int, float] = {}  # the weight of the samples that contain each id
        for stack, weight, *_ in profiles:
            for addr in dict.fromkeys(stack[::2] if self.profile_lines else stack):
                _add(self.functions, addr, weight)

    def _full_name(self, addr: int) -> Any:
        return addr if self.adr_dict is None else self.adr_dict.get(addr, "<unknown code>")

    def get_addr_info(self, addr: int) -> tuple[str, str, str, str] | None:
        """The kind, function, line and file."""
        name = self.adr_dict.get(addr) if self.adr_dict else None
        return _split_name(name) if name else None

    def get_name(self, addr: int) -> str:
        name = self.adr_dict.get(addr) if self.adr_dict else None
        return "unknown" if name is None else name.split(":")[":" in name]

    def find_addrs_containing_name(self, part: str) -> Iterator[int]:
        return (addr for addr in self.adr_dict or () if part in self.get_name(addr))

    def display(self, no: int) -> list[str]:
        """The names in one sample."""
        return list(map(self._full_name, self.profiles[no][0]))

    def get_runtime_in_microseconds(self) -> float:
        if self.start_time is None or self.end_time is None:
            return 0
        return (self.end_time - self.start_time).total_seconds() * 1e6

    def get_lost_fraction(self) -> float:
        """The share of timer signals that made no sample. Only version 7 can tell."""
        return 1 - self.n_samples / self.expected_samples if self.expected_samples else 0.0

    def getargv(self) -> str:
        return self.meta.get("argv", "")

    def getmeta(self, key: str, default: Any) -> Any:
        return self.meta.get(key, default)

    def top_profile(self) -> list[tuple[str, float]]:
        """Each function's name and weight, callees included, in no order."""
        return [(self._full_name(addr), weight) for addr, weight in self.functions.items()]

    def function_profile(self, top_function: int) -> tuple[list[tuple[int, float]], float]:
        """The (id, weight) of all that runs under a function, ascending, and its own weight."""
        below: dict[int, float] = {}
        total: float = 0
        for stack, weight, *_ in self.profiles:
            if top_function in stack:
                total += weight
                for addr in dict.fromkeys(stack[stack.index(top_function) + 1 :]):
                    _add(below, addr, weight)
        return sorted(below.items(), key=lambda pair: pair[1]), total

    def get_tree(self) -> Node:
        """The tree from the program's `<module>` down. Direct recursion is one node.

        As in vmprof, the first stack gives the root, and other roots hang under that one.
        """
        first = next((trace[0][0] for trace in self.profiles if trace[0]), None)
        if first is None:
            raise EmptyProfileFile("the profile has no samples. Profile a longer run.")
        root = Node(first, self._full_name(first), self.expected_samples)
        for stack, weight, *_ in self.profiles:
            self._add_stack(root, stack, weight)
        node = root
        while not _is_program(str(node.name)):
            if not node.children:
                return root
            node = max(node.children.values(), key=lambda child: child.count)
        return node

    def _add_stack(self, node: Node, stack: list[int], weight: float) -> None:
        addr = None
        for addr in (each for each in stack if not isinstance(each, AssemblerCode)):
            if addr <= 0:
                _add(node.lines, -addr, weight)
            elif addr != node.addr:
                node = node.add_child(addr, self._full_name(addr), weight)
            if isinstance(addr, Occupied):
                _add(node.meta, addr.activity, weight)
        if isinstance(addr, (JittedCode, NativeCode)):
            _add(node.meta, "jit" if isinstance(addr, JittedCode) else "native", weight)


def _is_program(name: str) -> bool:
    return name.startswith("py:<module>") and "vmprof/__main__.py" not in name
