"""Files in each format, written here byte by byte, so that they can hold what no writer would.

Each maker takes the names of functions, and samples as (thread id, indexes of names, outermost
first). All functions are in the one file `source`.
"""

import json
import marshal
import struct
from itertools import pairwise


def varint(number):
    data = bytearray()
    while number >= 0x80:
        data.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*data, number])


def varints(numbers):
    return b"".join(map(varint, numbers))


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def message(*values):
    """Fields numbered from 1."""
    return b"".join(field(n, value) for n, value in enumerate(values, 1) if value is not None)


def repeated(number, values):
    return b"".join(field(number, value) for value in values)


def words(*numbers):
    return struct.pack(f"<{len(numbers)}Q", *(number % 2**64 for number in numbers))


def collapsed(names, samples, source=b"a.py"):
    rows = (
        b"tid:%d;%s 1\n" % (tid, b";".join(b"%s (%s)" % (names[i], source) for i in stack))
        for tid, stack in samples
    )
    return b"".join(rows)


def perf_script(names, samples, source=b"a.py"):
    return b"".join(
        b"app %d 1.0: cycles:\n%s\n"
        % (tid, b"".join(b"\t1 %s (%s)\n" % (names[i], source) for i in reversed(stack)))
        for tid, stack in samples
    )


def perf_report(names, samples, source=b"a.py"):
    rows = (
        b"  1.00%%  1.00%%  %s  [.] %s\n ---%s\n"
        % (source, names[stack[-1]], b"\n".join(names[i] for i in stack))
        for _, stack in samples
    )
    return b"# Children  Self  Shared Object  Symbol\n" + b"".join(rows)


def callgrind(names, samples, source=b"a.py"):
    rows = (b"thread: %d\nfn=%s\n1 1\n" % (tid, names[stack[-1]]) for tid, stack in samples)
    return b"# callgrind format\nevents: Ir\nfl=%s\n%s" % (source, b"".join(rows))


def pstats(names, samples, source=b"a.py"):
    file = source.decode()
    keys = ((file, 1, names[stack[-1]].decode()) for _, stack in samples)
    return marshal.dumps(dict.fromkeys(keys, (1, 1, 1.0, 1.0, {})))


def speedscope(names, samples, source=b"a.py"):
    frames = [{"name": name.decode(), "file": source.decode()} for name in names]
    profiles = [
        {"type": "sampled", "name": str(tid), "samples": [list(stack)], "weights": [1]}
        for tid, stack in samples
    ]
    return json.dumps({"shared": {"frames": frames}, "profiles": profiles}).encode()


def pprof(names, samples, source=b"a.py", columns=((b"samples", b"count", 1),)):
    """Every sample has the same value in a column: (type, unit, value)."""
    strings = [b"", b"tid", source, *names, *(text for column in columns for text in column[:2])]
    first = 3 + len(names)
    values = varints(column[2] for column in columns)
    rows = (
        message(varints(i + 1 for i in reversed(stack)), values, message(1, None, tid))
        for tid, stack in samples
    )
    ids = range(1, len(names) + 1)
    return (
        repeated(1, (message(first + 2 * i, first + 2 * i + 1) for i in range(len(columns))))
        + repeated(2, rows)
        + repeated(4, (message(i, None, None, message(i)) for i in ids))
        + repeated(5, (message(i, i + 2, None, 2) for i in ids))
        + repeated(6, strings)
    )


def otlp(names, samples, source=b"a.py", columns=((b"samples", b"count", 1),)):
    strings = [b"", b"thread.id", source, *names]
    profiles = []
    for kind, unit, value in columns:
        rows = (message(i, i, None, value) for i in range(len(samples)))
        profiles.append(message(message(len(strings), len(strings) + 1)) + repeated(2, rows))
        strings += [kind, unit]
    dictionary = (
        repeated(2, (message(None, None, message(i)) for i in range(len(names))))
        + repeated(3, (message(i + 3, None, 2) for i in range(len(names))))
        + repeated(5, strings)
        + repeated(6, (message(1, field(3, tid)) for tid, _ in samples))
        + repeated(7, (message(varints(reversed(stack))) for _, stack in samples))
    )
    return message(field(2, repeated(2, profiles)), dictionary)


def mojo(names, samples, source=b"a.py"):
    def number(n):
        return bytes([n]) if n < 64 else bytes([n & 63 | 0x80]) + varint(n >> 6)

    def start(tid):
        return b"\x02\x01%x\0" % tid

    data = [b"MOJ\x01", start(1), b"\x0b\x02%s\0" % source]
    for i, name in enumerate(names):
        data += [
            b"\x0b%s%s\0" % (number(i + 3), name),
            b"\x03%s\x02%s\1" % (number(i), number(i + 3)),
        ]
    for tid, stack in samples:
        data += [start(tid), *(b"\x05" + number(i) for i in stack), b"\x09\x01"]
    return b"".join(data)


def vmprof(names, samples, source=b"a.py"):
    data = [words(0, 3, 0, 1000, 0), b"\x05\x00\x01\x07cpython"]
    for tid, stack in samples:
        data += [b"\x01", words(1, len(stack), *(8 * i + 8 for i in reversed(stack)), tid)]
    for i, name in enumerate(names):
        symbol = b"py:%s:1:%s" % (name, source)
        data += [b"\x02", words(8 * i + 8, len(symbol)), symbol]
    return b"".join(data) + b"\x03"


def tachyon(names, samples, source=b"a.py"):
    records = b"".join(
        struct.pack("<QI3B", tid, 0, 1, 1, 0) + varints([len(stack), *reversed(stack)])
        for tid, stack in samples
    )
    strings = b"".join(varint(len(text)) + text for text in (source, *names))
    frames = b"".join(varints([0, i + 1, 2, 0, 0, 0, 0]) for i in range(len(names)))
    offsets = (64 + len(records), 64 + len(records) + len(strings))
    header = struct.pack("<II4xQQQIQQII", 0x54414348, 1, 0, 1000, len(samples), 1, *offsets, 0, 0)
    return header + records + strings + frames + struct.pack("<II24x", len(names) + 1, len(names))


def zstd_frame(data, zeros=0):
    """`data` as it is, then that many zero bytes, which take next to no room."""
    most = 2**17
    blocks = [
        (0, len(data[at : at + most]), data[at : at + most]) for at in range(0, len(data), most)
    ]
    blocks += [(1, min(most, zeros - at), b"\0") for at in range(0, zeros, most)]
    return struct.pack("<IBBQ", 0xFD2FB528, 0xC0, 0x38, len(data) + zeros) + b"".join(
        (size << 3 | kind << 1 | (i == len(blocks) - 1)).to_bytes(3, "little") + content
        for i, (kind, size, content) in enumerate(blocks)
    )


def truestack_blocks(*frames):
    info = zstd_frame(field(1, field(1, b"samples") + field(5, b"wall")))
    blocks = (info, *frames, zstd_frame(field(16, b"")))
    return b"\x89TSTACK\n\1\0\0\0" + b"".join(struct.pack("<I", len(b)) + b for b in blocks)


def truestack(names, samples, source=b"a.py"):
    records = [field(2, source)]
    for i, name in enumerate(names, 1):
        records += [field(2, name), field(3, message(None, i + 1, 1)), field(4, message(i))]
    stacks = 0
    for number, (tid, stack) in enumerate(samples, 1):
        ids = [0, *range(stacks + 1, stacks + len(stack) + 1)]
        stacks += len(stack)
        records += [
            field(5, message(caller, i + 1))
            for (caller, _), i in zip(pairwise(ids), stack, strict=True)
        ]
        weight = b"\x21" + struct.pack("<d", 1)
        records += [field(7, message(number, None, tid))]
        records += [field(9, message(None, None, 1, None, number, None, stacks) + weight)]
    step = 3 if max(map(len, names)) > 1000 else 100_000
    parts = (b"".join(records[at : at + step]) for at in range(0, len(records), step))
    return truestack_blocks(*map(zstd_frame, parts))


def perf_record(kind, body, misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def perf_event(config):
    """A software event whose samples have IP, TID, TIME, CALLCHAIN and ID."""
    return struct.pack("<II5Q16x", 1, 64, config, 1000, 0x67, 0, 1 << 18)


def perf_sample(tid, time, address, *chain, event=0):
    body = words(address, tid << 32 | 1, time, event, len(chain), *chain)
    return perf_record(9, body, misc=1 if address >> 63 else 2)


def perf_pipe(*records):
    return b"PERFILE2" + words(16) + perf_record(64, perf_event(0) + words(0)) + b"".join(records)


def perf_file(configs, *records):
    """Each event's id is its place in `configs`."""
    ids = words(*range(len(configs)))
    events = b"".join(perf_event(c) + words(104 + 8 * i, 8) for i, c in enumerate(configs))
    data = b"".join(records)
    at = 104 + len(ids)
    header = b"PERFILE2" + words(104, 80, at, len(events), at + len(events), len(data), *[0] * 6)
    return header + ids + events + data


WITH_STACKS = [
    *(collapsed, perf_script, perf_report, speedscope, pprof),
    *(otlp, mojo, vmprof, tachyon, truestack),
]
WITH_NAMES = [*WITH_STACKS, callgrind, pstats]
