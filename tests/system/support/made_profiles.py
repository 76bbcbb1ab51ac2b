"""Writes small profiles whose answers are known."""

from pathlib import Path


def collapsed(name, rows):
    """`rows` maps a stack to its count; a frame without a file is in app.py."""
    lines = (
        ";".join(
            frame if frame[-1] in ")]" else f"{frame} (app.py:1)" for frame in stack.split(";")
        )
        + f" {count}\n"
        for stack, count in rows.items()
    )
    Path(name).write_text("".join(lines), encoding="utf-8")
    return name


def perf_script(name, samples, period=1_000_000):
    """Each sample is (thread name, pid, tid, milliseconds, functions from the outermost)."""
    with open(name, "w", encoding="utf-8") as file:
        for thread, pid, tid, time, stack in samples:
            file.write(f"{thread} {pid}/{tid} {50 + time / 1000:.6f}: {period} cpu-clock:u: \n")
            for function in reversed(stack.split(";")):
                file.write(f"\t7f01 py::{function}:/srv/app.py+0x6 (/tmp/perf-{pid}.map)\n")
            file.write("\n")
    return name


def callgrind(name, functions, event="opcodes"):
    """Each function is (file, name, line, own cost, {callee in the same file: cost})."""
    text = f"# callgrind format\nevents: {event}\n"
    for file, function, line, own, calls in functions:
        text += f"\nfl={file}\nfn={function}\n{line} {own}\n"
        for callee, cost in calls.items():
            text += f"cfn={callee}\ncalls=1 0\n{line + 1} {cost}\n"
    Path(name).write_text(text, encoding="utf-8")
    return name


def costs(rows, key="name"):
    return {row[key]: (row["self"], row["total"]) for row in rows}
