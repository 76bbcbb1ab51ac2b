"""What other tools really write, where that is not what their format's reference shows."""

import json
import marshal
import struct

import api
import made_files as made
import pytest
from format_tools import by_name, rows, write
from harness import truestack


def read(data):
    done = truestack("report", "--json", write("input", data))
    return json.loads(done.stdout), done.stderr


# As lsprofcalltree has it. Costs are rounded down, and the summary is the largest total.
LSPROF = """\
events: Ticks
summary: 52
fi=/srv/app.py
fn=serve /srv/app.py:2
2 10
cfn=parse /srv/wire.py:7
cfi=/srv/wire.py
calls=4 7
2 41

fi=/srv/wire.py
fn=parse /srv/wire.py:7
7 40

"""


def test_callgrind_that_names_files_as_if_inlined():
    result, warnings = read(LSPROF)
    assert [(f["file"], f["self"], f["calls"]) for f in result["functions"]] == [
        ("/srv/wire.py", 40, 4),
        ("/srv/app.py", 10, None),
    ]
    assert warnings == ""


def test_inlined_lines_do_not_move_the_next_function():
    result, _ = read("events: Ir\nfl=a.c\nfn=f\n1 1\nfi=b.h\n2 2\nfn=g\n3 5\n")
    assert {f["name"]: f["file"] for f in result["functions"]} == {"f": "a.c", "g": "a.c"}


XDEBUG = "creator: xdebug 3.2.0\nevents: Time\nfl=a.php\nfn=f\n1 50\n"


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (LSPROF[: LSPROF.rindex("fi=/srv/wire.py\nfn")], "is cut off"),
        ("events: Ir\nsummary: 1000\nfn=f\n1 400\n", "only 40% of the total"),
        (XDEBUG, "is cut off"),
        (XDEBUG + "\nsummary: 53\n", None),
        ("creator: yappi\nevents: Ticks\nfl=a.py\nfn=f\n1 5", None),
    ],
)
def test_when_callgrind_is_whole(text, warning):
    _, warnings = read(text)
    assert warning in warnings if warning else warnings == ""


@pytest.mark.parametrize(
    ("costs", "unit", "expected"),
    [("0 0 2", "b", {"f": 7}), ("1.5", "a", {"g": 1.5})],
)
def test_callgrinds_first_event_with_any_cost(costs, unit, expected):
    result, _ = read(f"events: a b c\nfn=e\n1 0 0 9\nfn=f\n1 0 7\nfn=g\n1 {costs}\n")
    assert (result["unit"], by_name(result)) == (unit, expected)


@pytest.mark.parametrize(
    ("make", "columns"),
    [
        (made.pprof, [(b"alloc", b"bytes", 64), (b"samples", b"count", 2), (b"lock", b"ns", 0)]),
        (made.otlp, [(b"lock", b"nanoseconds", 0), (b"alloc", b"bytes", 64)]),
    ],
)
def test_an_empty_sample_type_gives_way(make, columns):
    result, warnings = read(make([b"f"], [(1, [0])], columns=columns))
    assert (result["unit"], by_name(result)) == ("bytes", {"f": 64})
    assert "was read" in warnings


def test_an_event_without_samples_gives_way():
    clock, faults = 0, 2
    result, _ = read(made.perf_file([clock, faults], made.perf_sample(1, 5, 0x10, event=1)))
    assert (result["unit"], by_name(result)) == ("page-faults", {"0x10": 1000})


def test_pyinstruments_uncounted_calls_are_not_zero():
    result, _ = read(marshal.dumps({("a.py", 1, "f"): (-1, -1, 0.5, 0.5, {})}))
    assert [f["calls"] for f in result["functions"]] == [None]


def test_two_counts_in_a_row():
    text = "main 0 4\nmain;parse 30 50\nmain;step 2 7 8\nmain;gone 10 0\n"
    result, warnings = read(text)
    assert by_name(result) == {"main": 4, "parse": 50, "step 2": 8}
    assert "two counts" in warnings
    result, warnings = read(text + "main;more 1")
    assert ("more" in by_name(result), "cut off" in warnings) == (False, True)
    refused = truestack("report", write("three", "a;b 1 2 3\na;c 4 5 6\n"), status=2)
    assert "three or more numbers" in refused.stderr


@pytest.mark.parametrize("other", ["step 2", "rest"])
def test_a_name_may_end_in_a_number(other):
    result, warnings = read(f"main;step 1 5\nmain;{other} 7\n")
    assert (by_name(result), warnings) == ({"step 1": 5, other: 7}, "")


def test_perf_script_with_bare_frames_and_other_lines():
    result, warnings = read(
        "app 7 0.000000: PERF_RECORD_COMM: app:7/7\n"
        "app 7 1.0: cycles:\n\t10 work (/bin/app)\n  app.c:12\n\t20 main (/bin/app)\n\n"
        "app 7 1.1: PERF_RECORD_MMAP2 7/7: [0x1000(0x1000) @ 0 00:00 0 0]: r-xp //anon\n"
        "app 7 1.2: cycles:\n\t7f00  ()\n\t7f10 jitted\n\t20 main (/bin/app)\n\n"
    )
    assert rows("input") == {
        ("main (/bin/app)", "work (/bin/app)"): 1,
        ("main (/bin/app)", "jitted", "0x7f00"): 1,
    }
    assert (result["samples"], warnings) == (2, "")


KERNEL, DEFERRED = -128, -640
IN_KERNEL = 0xFFFF_FFFF_0000_0010


def user_chain(tid, time, cookie, *chain):
    body = made.words(cookie, len(chain), *chain, tid << 32 | 1, time, 0)
    return made.perf_record(22, body, misc=2)


def test_deferred_user_stacks_in_perf_data():
    def in_call(tid, time, cookie):
        return made.perf_sample(tid, time, IN_KERNEL, KERNEL, IN_KERNEL, DEFERRED, cookie)

    data = made.perf_pipe(
        in_call(1, 10, 0xC1),
        made.perf_sample(2, 11, 0x30, DEFERRED, 0xC2),
        in_call(1, 12, 0xC1),
        user_chain(2, 13, 0xC2, 0x30, 0x40),
        user_chain(1, 14, 0xC1, 0x10, 0x20),
        in_call(1, 15, 0xC1),  # on its way out, after the chain was taken
        in_call(1, 16, 0xC3),  # its chain is lost
        in_call(1, 17, 0xC4),
        user_chain(1, 18, 0xC4, 0x50),
    )
    result, warnings = read(data)
    kernel = f"{IN_KERNEL:#x} ([kernel.kallsyms])"
    assert rows("input") == {
        ("0x20", "0x10", kernel): 3,
        ("0x40", "0x30"): 1,
        ("[truncated]", kernel): 1,
        ("0x50", kernel): 1,
    }
    assert result["duration_ns"] == 7
    assert "lacks the deferred user stack of 1 sample" in warnings


@pytest.mark.parametrize("library", [" ([unknown])", ""])
def test_deferred_user_stacks_in_perf_script(library):
    result, warnings = read(
        f"a 7 1.0: cycles:\n\t{IN_KERNEL:x} sys_read (vmlinux)\n\tb06 (cookie){library}\n\n"
        f"a 8 1.1: cycles:\n\tb07 (cookie){library}\n\n"
        "a 8 1.2: DEFERRED CALLCHAIN [cookie: b07]\n\t30 spin (a)\n\t20 main (a)\n\n"
        "a 7 1.3: DEFERRED CALLCHAIN [cookie: b06]\n\t10 read (a)\n\t20 main (a)\n\n"
    )
    assert rows("input") == {
        ("main (a)", "read (a)", "sys_read (vmlinux)"): 1,
        ("main (a)", "spin (a)"): 1,
    }
    assert (result["samples"], warnings) == (2, "")


def legacy_cpu_profile(layout, count):
    numbers = [0, 3, 0, 10_000, 0, count, 2, 0x401000, 0x402000, 0, 1, 0]
    return struct.pack(layout, *numbers) + b"00400000-00403000 r-xp 00000000 00:00 1 /bin/app\n"


@pytest.mark.parametrize(
    "data",
    [
        *(legacy_cpu_profile("<12Q", count) for count in (1, 2, 5, 257)),
        *(legacy_cpu_profile(layout, 1) for layout in ("<12I", ">12Q", ">12I")),
        b"heap profile: 1: 64 [ 1: 64] @ heapprofile\n1: 64 [1: 64] @ 0x401000\n",
        b"goroutine profile: total 4\n4 @ 0x401000 0x402000\n",
    ],
)
def test_legacy_pprof_is_refused_by_name(data):
    assert "pprof's legacy" in truestack("report", write("old", data), status=2).stderr


def test_vmprofs_api_refuses_legacy_pprof_too():
    write("old", legacy_cpu_profile("<12Q", 1))
    source = "from truestack import vmprof\nresult = failure(lambda: vmprof.read_profile('old'))"
    assert "pprof's legacy CPU format" in api.run(source)


def test_stray_lines_are_damage_only_among_the_data():
    assert read("A title\nmain;a 3\nmain;b 4\nthe end\n")[0]["omissions"] == []
    assert "from line 2 on" in read("main;a 3\nmain;lost\nmain;b 4\n")[0]["omissions"][0]
