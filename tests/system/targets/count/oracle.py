"""oracle.py FILE...: runs each file's main() under CPython's own events, then under the counter.

Prints, as JSON, how much was compared and every difference.
"""

import functools
import gc
import json
import runpy
import sys
import types
from collections import Counter

import truestack


@functools.cache
def generated_names():
    """The code of a method that a class was given doesn't name the class, but its function does."""
    return {
        id(each.__code__): each.__qualname__
        for each in gc.get_objects()
        if isinstance(each, types.FunctionType)
        and each.__code__.co_filename == "<string>"
        and each.__name__.startswith("__")
    }


def identity(code):
    name = generated_names().get(id(code), getattr(code, "co_qualname", code.co_name))
    return name, code.co_filename, code.co_firstlineno


def run(main):
    return main()


def watch_instructions(main, on_instruction):
    if sys.version_info < (3, 12):

        def trace(frame, event, _):
            frame.f_trace_opcodes = True
            if event == "opcode":
                on_instruction(frame)
            return trace

        sys.settrace(trace)
        run(main)
        sys.settrace(None)
    else:
        watch(main, "INSTRUCTION", lambda *_: on_instruction(sys._getframe(1)))


def watch(main, name, callback):
    monitoring = sys.monitoring
    event = getattr(monitoring.events, name)
    monitoring.use_tool_id(3, "oracle")
    monitoring.register_callback(3, event, callback)
    monitoring.set_events(3, event)
    run(main)
    monitoring.set_events(3, 0)
    monitoring.free_tool_id(3)


def expected(main):
    steps = Counter()

    def on_instruction(frame):
        line, stack = frame.f_lineno, []
        while frame is not None and frame.f_code.co_filename != __file__:
            code = frame.f_code
            stack.append(id(code))
            codes[id(code)] = code
            frame = frame.f_back
        if stack:
            steps[line or None, tuple(stack)] += 1

    codes = {}
    watch_instructions(main, on_instruction)
    truth = {kind: Counter() for kind in ("self", "total", "line", "edge")}
    for (line, ids), opcodes in steps.items():
        stack = [identity(codes[each]) for each in ids]
        truth["self"][stack[0]] += opcodes
        truth["line"][stack[0], line] += opcodes
        truth["total"].update(dict.fromkeys(stack, opcodes))
        truth["edge"].update({(a[:2], b): opcodes for a, b in zip(stack[1:], stack)})
    if sys.version_info >= (3, 12):
        truth["calls"] = calls = Counter()
        watch(main, "PY_START", lambda code, _: calls.update([identity(code)]))
        del calls[identity(run.__code__)]
    return truth


def counted(main):
    with truestack.count() as counts:
        run(main)
    profile = counts.profile
    found = {kind: Counter() for kind in ("self", "total", "line", "edge", "calls")}
    for each in profile.functions:
        if each.kind == "python" and each.file != __file__:
            for kind in ("self", "total", "calls"):
                found[kind][each[:3]] = getattr(each, kind)
    for each in profile.lines:
        if each.file != __file__:
            found["line"][(each.function, each.file, each.function_line), each.line] += each.self
    for each in profile.calls:
        if each.caller_file != __file__ and each.callee_file != "<built-in>":
            found["edge"][each[:2], each[3:6]] += each.total
    return found, profile.warnings


def compare(main):
    generated_names.cache_clear()
    generated_names()
    gc.collect()
    truth = expected(main)
    gc.collect()
    found, warnings = counted(main)
    # The oracle sees no C functions, and the API names a caller without its line.
    behind_c = {callee for caller, callee in found["edge"] if caller[1] == "<built-in>"}
    namesakes = Counter(function[:2] for function in truth["total"])
    differences = [
        f"{kind} of {key}: {found[kind][key]:g}, not {truth[kind][key]}"
        for kind in truth
        for key in {*truth[kind], *found[kind]}
        if found[kind][key] != truth[kind][key]
        and not (kind == "edge" and (key[1] in behind_c or namesakes[key[0]] > 1))
    ]
    return sum(truth["self"].values()), warnings + sorted(differences)


if __name__ == "__main__":
    gc.disable()
    results = {"opcodes": 0, "differences": []}
    for path in sys.argv[1:]:
        main = runpy.run_path(path)["main"]
        main()  # fills caches, and finishes imports
        opcodes, differences = compare(main)
        results["opcodes"] += opcodes
        results["differences"] += differences[:10]
    print(json.dumps(results))
