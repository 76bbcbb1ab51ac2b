"""perf's text as people save it, and the corpus."""

import json
import re
from pathlib import Path

import pytest
from harness import report, truestack
from made_profiles import costs

SCRIPT = """\
pool 2 (io)  41/42 [001]   7.000100:     250000 cpu-clock:pppH: 
\tffffffff81000010 do_syscall_64+0x10 ([kernel.kallsyms])
\t            1200 memcpy+0x4 (inlined)
\t            1200 std::map<int, int>::operator()(int) const+0x1f (/opt/my libs/a.so (deleted))
\t    7f0000000010 py::Größe.run:/srv/my app/a.py+0x6 (/tmp/perf-41.map)
\t            1100 main+0x20 (/usr/bin/python3)

dd 41/41 [000]   7.000350:     250000 cpu-clock:pppH: 
\t            abcd [unknown] (/usr/bin/python3)
\t            1100 main+0x20 (/usr/bin/python3)

"""  # noqa: W291

REPORT = """\
# Total Lost Samples: 3
#
# Samples: 2K of event 'cycles:u'
# Event count (approx.): 123456789
#
# Children      Self  Command      Shared Object   Symbol
# ........  ........  ...........  ..............  ......
#
   100.00%     0.00%  Web Content  app             [.] main
            |
            ---main
               |
               |--70.00%--operator new
               |          |
               |          |--40.00%--größe
               |          |
               |           --20.00%--py::f:/srv/a.py
               |                     größe
               |
                --30.00%--clear_page

    70.00%    10.00%  Web Content  libstdc++.so.6  [.] operator new
    60.00%    60.00%  Web Content  app             [.] größe
    30.00%    30.00%  Web Content  [kernel.vmlinux]  [k] clear_page
    20.00%     0.00%  Web Content  [JIT] tid 7     [.] py::f:/srv/a.py
#
# (Tip: none)
"""

SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "blank lines": lambda text: text.replace("\n", "\n\n").encode(),
    "no blank lines": lambda text: re.sub(r"\n+", "\n", text).encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "title": lambda text: f"Slow since 12:30, 50% worse\n```\n{text}```\n".encode(),
    "commas": lambda text: re.sub(r"(\d)\.(\d\d%)", r"\1,\2", text).encode(),
    "pasted": lambda text: "\n".join(" ".join(line.split()) for line in text.split("\n")).encode(),
}


def read(data, *options):
    Path("profile").write_bytes(data)
    return report("profile", *options)


def described(result):
    return {f["name"]: (f["kind"], f["file"], f["self"], f["total"]) for f in result["functions"]}


def test_script():
    result = read(SCRIPT.encode())
    assert described(result) == {
        "do_syscall_64": ("kernel", "[kernel.kallsyms]", 1, 1),
        "memcpy (inlined)": ("native", None, 0, 1),
        "std::map<int, int>::operator()(int) const": (
            "native",
            "/opt/my libs/a.so (deleted)",
            0,
            1,
        ),
        "Größe.run": ("python", "/srv/my app/a.py", 0, 1),
        "0xabcd": ("native", "/usr/bin/python3", 1, 1),
        "main": ("native", "/usr/bin/python3", 0, 2),
    }
    assert [(t["name"], t["tid"]) for t in result["thread_list"]] == [
        ("pool 2 (io)", 42),
        ("dd", 41),
    ]
    assert (result["period_ns"], result["duration_ns"]) == (250_000, 250_000)


def test_cycles_of_both_kinds_of_core_add_up():
    text = "a 1 1.0: 300 cpu_core/cycles/u: 10 f (/a)\na 1 1.1: 100 cpu_atom/cycles/u: 20 g (/a)\n"
    result = read(text.encode())
    assert (result["unit"], costs(result["functions"])) == (
        "cycles",
        {"f": (300, 300), "g": (100, 100)},
    )


def test_report():
    result = read(REPORT.encode(), "--callers")
    assert described(result) == {
        "main": ("native", "app", 0, 100),
        "operator new": ("native", "libstdc++.so.6", 10, 70),
        "größe": ("native", "app", 60, 60),
        "clear_page": ("kernel", "[kernel.vmlinux]", 30, 30),
        "f": ("python", "/srv/a.py", 0, 20),
    }
    callers = {
        row["name"]: [(b["name"], b["total"]) for b in row["branches"]] for row in result["graph"]
    }
    assert callers["größe"] == [("operator new", 40), ("f", 20)]
    assert callers["clear_page"] == [("main", 30)]
    assert (result["unit"], result["samples"], result["quality"]["lost"]) == ("percent", None, 3)


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("text", [SCRIPT, REPORT], ids=["script", "report"])
def test_text_as_people_save_it(text, way):
    assert read(SAVED[way](text), "--graph") == read(text.encode(), "--graph")


def test_a_cut_script_never_gives_part_of_a_sample():
    data = SCRIPT.encode()
    for size in range(data.index(b"dd 41") + 1, data.rindex(b")"), 3):
        result = read(data[:size])
        assert (result["samples"], costs(result["functions"])["main"]) == (1, (0, 1)), size
        assert "cut off" in truestack("report", "profile").stderr, size


def test_a_cut_report_keeps_its_whole_rows():
    result = read(REPORT[: REPORT.index("[k] clear_page") + 8].encode())
    assert set(described(result)) == {"main", "operator new", "größe"}
    assert "cut off" in truestack("report", "profile").stderr


def test_a_report_without_symbols_gets_the_remedy():
    Path("profile").write_text("# Overhead  Shared Object\n   100.00%  python3\n")
    assert "--sort dso,symbol" in truestack("report", "profile", status=2).stderr


def test_corpus(shared):
    corpus = shared / "corpus"
    entries = json.loads((corpus / "expected.json").read_text())
    formats = {"perf-data", "perf-script", "perf-report"}
    entries = {name: entry for name, entry in entries.items() if entry.get("format") in formats}
    assert entries
    for name, expected in entries.items():
        result = report(corpus / name)
        for key in ("format", "samples", "threads"):
            assert result[key] == expected[key], name
        if expected["format"] != "perf-data":  # the interpreter that was recorded isn't here
            top = sorted(
                ([f["name"], f["self"]] for f in result["functions"]),
                key=lambda row: (-row[1], row[0]),
            )
            assert top[:3] == expected["top_self"], name
            assert result["unit"] == expected.get("unit", "samples"), name
        if "row_count" in expected:
            assert len(result["functions"]) == expected["row_count"], name
        for children, own, _, symbol, library in expected.get("rows", []):
            assert described(result)[symbol][1:] == (
                None if library == "[unknown]" else library,
                own,
                children,
            )
        if expected.get("top_python"):
            folded = report(corpus / name, "--fold-libraries")["functions"][:3]
            assert [[f"py::{f['name']}:{f['file']}", f["self"]] for f in folded] == expected[
                "top_python"
            ], name
