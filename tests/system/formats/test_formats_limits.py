"""The limits that docs/formats.md states, in every reader and with little memory."""

import gzip
import resource

import api
import made_files as made
import pytest
from format_tools import write
from harness import report, truestack
from made_files import field, message

MIB = 2**20


def each(makers):
    return pytest.mark.parametrize("make", makers, ids=lambda make: make.__name__)


def refusal(data, memory=2048 * MIB):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))

    return truestack("report", write("input", data), status=2, preexec_fn=cap).stderr


@each(made.WITH_STACKS)
def test_the_deepest_stack(make):
    def deep(frames):
        return make([b"f", b"g"], [(1, [1]), (1, [0] * frames)])

    assert {f["name"] for f in report(write("deep", deep(100_000)))["functions"]} == {"f", "g"}
    assert "more than 100,000 frames in one stack" in refusal(deep(100_001))


@each(made.WITH_NAMES)
def test_the_longest_name(make):
    def named(size):
        return make([b"f" * size], [(1, [0])])

    assert [len(f["name"]) for f in report(write("long", named(MIB)))["functions"]] == [MIB]
    assert "bytes in one line or name" in refusal(named(16 * MIB + 1))


@each([made.pprof, made.otlp, made.mojo, made.tachyon, made.truestack, made.callgrind, made.pstats])
def test_a_long_name_that_is_used_again_and_again(make):
    names = [b"f%d" % i for i in range(5000)]
    data = make(names, [(1, [i]) for i in range(5000)], source=b"x" * MIB + b".py")
    assert "repeated uses of long names" in refusal(data)


def test_names_that_are_too_long_together():
    filler = gzip.compress(b"x" * 15 * MIB + b" 1\n", 1)
    rows = b"".join(gzip.compress(b"a;%d" % i) + filler for i in range(20))
    assert "must be held in memory" in refusal(gzip.compress(b"a;b 1\n") + rows)


def padded_record(number, size=15 * MIB):
    """A .truestack record whose third field is zeros, as a zstd frame."""
    inner = b"\x1a" + made.varint(size)
    return made.zstd_frame(
        made.varint(number << 3 | 2) + made.varint(len(inner) + size) + inner, size
    )


def test_our_own_format_is_bounded_too():
    assert "more than 1 GiB" in refusal(made.truestack_blocks(*[padded_record(99)] * 70))
    assert "must be held in memory" in refusal(made.truestack_blocks(*[padded_record(17)] * 18))
    assert "one line or name" in refusal(made.truestack_blocks(padded_record(17, 17 * MIB)))
    for many in (field(17, b"") * 5_000_002, field(1, field(16, b"") * 5_000_002)):
        assert "more than 5,000,000" in refusal(made.truestack_blocks(made.zstd_frame(many)))
    threads = b"".join(field(7, message(number)) for number in range(1, 1_000_002))
    assert "1,000,000 threads" in refusal(made.truestack_blocks(made.zstd_frame(threads)))


def test_gzip_earns_the_compression_inside_it_no_room():
    # Each block grows less than 200 times.
    block = made.zstd_frame(
        field(99, bytes(100_000)) + b"\x9a\x06" + made.varint(15 * MIB), 15 * MIB
    )
    assert "more than 1 GiB" in refusal(gzip.compress(made.truestack_blocks(*[block] * 80), 1))


def test_a_bomb_is_refused_before_it_is_parsed():
    # The count would be an error of its own.
    rows = gzip.compress(b"a;b 1\n" * 2**20)
    assert "more than 1 GiB" in refusal(rows * 8 + gzip.compress(b"a;b 1,234\n") + rows * 200)


def test_samples_of_very_many_stacks_all_arrive():
    data = "".join(f"root{i}{';f' * 99_000} {i}\n" for i in range(1, 14))
    assert report(write("many", data))["total"] == sum(range(14))


def test_a_table_of_empty_rows():
    data = made.otlp([b"f"], [(1, [0])]) + field(2, field(5, b"") * 5_000_001)
    assert "5,000,000 entries" in refusal(data)


def test_counts_that_would_overflow():
    assert "samples in all" in refusal("a;b 4000000000000000000\n" * 5)


def test_running_out_of_memory_is_said_in_words():
    data = made.truestack_blocks(*[padded_record(17)] * 16)
    assert "ran out of memory. Allow it more" in refusal(data, memory=150 * MIB)
    source = """
        import resource
        with open("/proc/self/statm") as sizes:
            room = int(sizes.read().split()[0]) * resource.getpagesize() + 150 * 2**20
        resource.setrlimit(resource.RLIMIT_AS, (room, room))
        result = failure(lambda: truestack.load("input"))
    """
    assert api.run(source).startswith("Error: truestack ran out of memory. Allow it more")
