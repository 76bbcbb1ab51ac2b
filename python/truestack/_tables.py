"""Turns the ids that the C interface deals in into frames, samples, calls and trees."""

from __future__ import annotations

import struct
from typing import IO, Any, Iterator

from ._rows import Call, Frame, Node, Sample

# PackedSample in src/capi/tables.cpp.
_PACKED_SAMPLE = struct.Struct("=qqQdIIIIII")
_STATE_BITS = 5


class Tables:
    def __init__(self, tables: dict[str, Any]) -> None:
        self.has_stacks: bool = tables["has_stacks"]
        self._tables = tables
        self._functions = [
            (each["name"], each["file"], each["line"], each["kind"]) for each in tables["functions"]
        ]
        self._frames = []
        for function, line, source_file in tables["frames"]:
            name, file, _, kind = self._functions[function]
            self._frames.append(Frame(name, source_file or file, None if line < 0 else line, kind))

    def _unfold(self, stack: int) -> tuple[Frame, ...]:
        frames = []
        while stack:
            stack, frame = self._tables["stacks"][stack]
            frames.append(self._frames[frame])
        return tuple(reversed(frames))

    def call(self, site: int, callee: int, total: float, calls: int | None) -> Call:
        caller = self._frames[site]
        name, file, line, _ = self._functions[callee]
        return Call(caller.name, caller.file, caller.line, name, file, line, total, calls)

    def samples(self, packed: IO[bytes]) -> Iterator[Sample]:
        tables = self._tables
        threads = [tuple(part or None for part in thread) for thread in tables["threads"]]
        tasks = [name or None for name in tables["tasks"]]
        waits = [None, *tables["waits"][1:]]
        stacks: dict[int, tuple[Frame, ...]] = {}
        states: dict[tuple[int, int], list[bool | None]] = {}
        while block := packed.read(1024 * _PACKED_SAMPLE.size):
            for row in _PACKED_SAMPLE.iter_unpack(block):
                time, duration, count, weight, thread, stack, task, wait, bits, known = row
                if stack not in stacks:
                    stacks[stack] = self._unfold(stack)
                if (bits, known) not in states:
                    states[bits, known] = [
                        bool(bits >> bit & 1) if known >> bit & 1 else None
                        for bit in range(_STATE_BITS)
                    ]
                times = (time, duration) if tables["has_times"] else (None, None)
                place = (*threads[thread], tasks[task], waits[wait])
                yield Sample._make(
                    (*times, count, weight, *place, *states[bits, known], stacks[stack])
                )

    def tree(self) -> Node:
        stacks, own = self._tables["stacks"], self._tables["weights"]
        # A stack's caller always has the smaller id.
        totals = own + [0] * (len(stacks) - len(own))
        for stack in range(len(stacks) - 1, 0, -1):
            totals[stacks[stack][0]] += totals[stack]

        root = Node("[all]", None, None, "marker")
        root.self, root.total = own[0] if own else 0, totals[0]
        nodes = {0: root}
        callees: dict[tuple[Node, int], Node] = {}
        for stack, (caller, frame) in enumerate(stacks):
            if stack == 0 or not totals[stack] or caller not in nodes:
                continue
            parent, function = nodes[caller], self._tables["frames"][frame][0]
            if (parent, function) not in callees:
                callees[parent, function] = Node(*self._functions[function])
                parent.children.append(callees[parent, function])
            node = nodes[stack] = callees[parent, function]
            node.self += own[stack] if stack < len(own) else 0
            node.total += totals[stack]
        for node in (root, *callees.values()):
            node.children.sort(key=lambda child: (-child.total, child.name))
        return root
