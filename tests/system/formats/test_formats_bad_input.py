"""Files as people really save them, files that were cut off, and files that ask too much."""

import gzip
import json
import struct
import subprocess
import zlib
from pathlib import Path

import harness
import pytest
from format_tools import READ_AND_WRITTEN, ROWS, SELF, by_name, convert, rows, write
from harness import report, truestack

SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "crlf converted twice": lambda text: text.replace("\n", "\r\r\n").encode(),
    "big-endian utf-16": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "big-endian utf-32": lambda text: f"\ufeff{text}".encode("utf-32-be"),
    "blank lines": lambda text: ("\n \n" + text.replace("\n", " \t\n\n")).encode(),
    "title": lambda text: f"Slow import, before the fix:\n\n{text}".encode(),
    "title with a number": lambda text: f"Profile from March 2024\n{text}".encode(),
    "no last line end": lambda text: text.rstrip("\n").encode(),
    "gzipped utf-16": lambda text: gzip.compress(text.encode("utf-16")),
}


@pytest.fixture
def known():
    return write("known.txt", ROWS)


@pytest.mark.parametrize("format_name", ["collapsed", "callgrind", "speedscope"])
def test_text_as_people_save_it(known, format_name):
    clean = convert(known, format_name)
    expected = report(clean)
    assert by_name(expected) == SELF
    for way, save in SAVED_AS.items():
        assert report(write("saved", save(Path(clean).read_bytes().decode()))) == expected, way


@pytest.mark.parametrize("format_name", ["collapsed", "callgrind", "speedscope"])
def test_a_legacy_encoding_is_read_with_a_warning(format_name):
    text = Path(convert(write("new", "a;größe 3\n"), format_name)).read_text(encoding="utf-8")
    done = truestack("report", "--json", write("old", text.encode("cp1252")))
    assert by_name(json.loads(done.stdout)) == {"gr\ufffd\ufffde": 3}
    assert "old is not UTF-8" in done.stderr


def test_a_control_character_at_the_end_is_named():
    done = truestack("convert", write("dos", "a;b 1\r\na;c 2\r\n\x1a"), "-f", "collapsed")
    assert done.stdout == "a;b 1\na;c 2\n"
    assert "line 3 of dos ends in the control character \\x1a" in done.stderr


@pytest.mark.parametrize("format_name", READ_AND_WRITTEN)
def test_gzipped_and_piped(known, format_name):
    data = Path(convert(known, format_name)).read_bytes()
    half = len(data) // 2
    for piped in (
        data,
        gzip.compress(data),
        gzip.compress(data[:half]) + gzip.compress(data[half:]),
    ):
        done = truestack("report", "--json", "-", input=piped, text=False)
        assert json.loads(done.stdout)["format"] == format_name
        assert by_name(json.loads(done.stdout)) == SELF


@pytest.mark.parametrize("gzipped", [False, True])
@pytest.mark.parametrize("format_name", READ_AND_WRITTEN)
def test_a_cut_file_gives_what_is_whole_or_says_why_not(known, format_name, gzipped):
    data = Path(convert(known, format_name)).read_bytes()
    data = gzip.compress(data) if gzipped else data
    recovered = 0
    for size in {*range(len(data) // 3, len(data), len(data) // 17), len(data) - 2}:
        command = [harness.TRUESTACK, "report", "--json", write("cut", data[:size])]
        done = subprocess.run(command, capture_output=True, text=True, timeout=30)
        assert done.returncode in (0, 2), done.stderr
        if not (format_name == "collapsed" and data[:size].endswith(b"\n")):
            assert "cut off" in done.stderr, size
        if done.returncode == 0:
            recovered += 1
            found = by_name(json.loads(done.stdout))
            assert all(0 < amount <= SELF[name] for name, amount in found.items()), size
    # A small .truestack file is a single block, and the names in an otlp file come last.
    assert recovered > 0 or format_name in ("truestack", "otlp")


def vmprof_sample(depth):
    return struct.pack("<5qBBBB7sBqq", 0, 3, 0, 1000, 0, 5, 0, 1, 7, b"cpython", 1, 1, depth)


def tachyon_header(samples):
    return struct.pack("<II4xQQQIQQII", 0x54414348, 1, 0, 1000, samples, 1, 64, 64, 0, 0)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: "f;" * 100_001 + "g 1\n", "100,000 frames in one stack"),
        (lambda: vmprof_sample(2**40), "100,000 frames in one stack"),
        (lambda: tachyon_header(2**50) + bytes(32), "1,000,000,000 separate samples"),
        (lambda: "a;b 1\n" + "x" * 40_000_000, "bytes in one line"),
        (lambda: b"{)\x03" + b")\x01" * 1000, "64 levels of nesting"),
        (lambda: '{"shared": {"frames": ' + "[" * 1000, "64 levels of nesting"),
        (lambda: "a;b 5\na;c 1,234\na;d 6\n", "line 2 of bad has the count '1,234'"),
        (lambda: "a;b 1\n".encode("utf-16") + b"\0\xdc\n\0", "cannot be read as UTF-16"),
        (lambda: gzip.compress(b"a;b 1\n") + bytes(512), "other bytes after the end of its gzip"),
        (lambda: "a;b 1\n".encode("utf-16-le"), "UTF-16 without a byte order mark"),
        (lambda: "", "is empty"),
        (lambda: bytes(100), "unfinished"),
        (lambda: "Dear reader,\nthis is page 1\nof a letter.\n", "not a profile"),
        (lambda: '{"traceEvents": [{"ph": "B"}]}', "not a profile"),
    ],
)
def test_refusals_name_the_cause(make, message):
    assert message in truestack("report", write("bad", make()), status=2).stderr


def test_a_compression_bomb_is_refused():
    # One member, many times over: comment lines, which are valid as far as they go.
    member = zlib.compressobj(9, wbits=31)
    bomb = member.compress((b"#" * 2**20 + b"\n") * 16) + member.flush()
    name = write("bomb.gz", gzip.compress(b"a;b 1\n") + bomb * 1000)
    assert "more than 1 GiB" in truestack("report", name, status=2).stderr


@pytest.mark.parametrize("format_name", ["tachyon", "vmprof"])
def test_a_huge_count_is_not_spelled_out(format_name):
    huge = write("huge.txt", "a;b 1000000000000000\n")
    done = truestack("convert", huge, "-f", format_name, "-o", "out", status=2)
    assert "separate samples" in done.stderr
    assert not Path("out").exists()


def test_lines_that_are_not_rows_are_counted():
    done = truestack("convert", write("a", "a;b 1\nOops!\na;c 2\n"), "-f", "collapsed")
    assert done.stdout == "a;b 1\na;c 2\n"
    assert "1 line" in done.stderr
    assert "line 2" in done.stderr


def test_names_stay_text_in_every_text_format():
    name = "f;g\nfn=(9) x\n1 999\x1b[2J</script>"
    profile = {"type": "sampled", "name": name, "unit": "none", "samples": [[0]], "weights": [4]}
    document = {"shared": {"frames": [{"name": name, "file": name}]}, "profiles": [profile]}
    source = write("hostile.json", json.dumps(document))
    for format_name in ("collapsed", "callgrind", "speedscope", "firefox", "chrome"):
        text = Path(convert(source, format_name)).read_text()
        assert "\x1b" not in text
        if format_name in READ_AND_WRITTEN:
            assert [f["self"] for f in report(f"out.{format_name}")["functions"]] == [4]
    assert [len(stack) for stack in rows(source, "--prefix", "thread")] == [2]
