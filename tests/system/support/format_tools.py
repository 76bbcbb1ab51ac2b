"""What the format tests share: other projects' tools, and small profiles of known content."""

import json
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import harness

TOOLS = harness.CACHE / "tools"
READ_AND_WRITTEN = [
    *("truestack", "tachyon", "vmprof", "callgrind"),
    *("pstats", "collapsed", "pprof", "otlp", "speedscope"),
]
WRITTEN = [*READ_AND_WRITTEN, "firefox", "chrome"]

# Two threads, direct and mutual recursion, and names that are hard on a text format.
ROWS = """\
thread (11): Main;<module> (app.py:30);main (app.py:20);größe (app.py:5) 40
thread (11): Main;<module> (app.py:30);main (app.py:21);fib (app.py:9);fib (app.py:9) 25
thread (11): Main;<module> (app.py:30);main (app.py:21);fib (app.py:9) 5
thread (12): 工人 1;run (my lib/a b.py:3);even (app.py:12);odd (app.py:15);even (app.py:12) 17
thread (12): 工人 1;run (my lib/a b.py:4);größe (app.py:6);memcpy (libc.so.6) 13
"""
SELF = {"größe": 40, "fib": 30, "even": 17, "memcpy": 13}
TOTAL = {
    **{"<module>": 70, "main": 70, "größe": 53, "fib": 30},
    **{"run": 30, "even": 17, "odd": 17, "memcpy": 13},
}

PROGRAM = """\
import gc, threading, time

def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)

def größe(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        fib(12)

worker = threading.Thread(target=time.sleep, args=(0.3,))
worker.start()
größe(0.3)
gc.collect()
worker.join()
"""


def write(name, text):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def convert(source, format_name, *options):
    name = f"out.{format_name}"
    harness.truestack("convert", source, "-f", format_name, "-o", name, *options)
    return name


def rows(*arguments, **options):
    """The collapsed rows of a profile, as {frames: weight}."""
    text = harness.truestack("convert", "-f", "collapsed", *arguments, **options).stdout
    pairs = (line.rsplit(" ", 1) for line in text.splitlines())
    return {tuple(stack.split(";")): float(weight) for stack, weight in pairs}


def by_name(report, column="self"):
    sums = Counter()
    for function in report["functions"]:
        sums[function["name"]] += function[column]
    return dict(+sums)


def run(*command, **options):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=120, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def program(name):
    return shutil.which(name) or harness.missing(name)


def tool(path):
    if not (TOOLS / path).exists():
        harness.missing(f"{path} (tests/tools.sh)")
    return TOOLS / path


def node():
    if int(run(program("node"), "-p", "parseInt(process.versions.node)").stdout) < 20:
        harness.missing("Node.js 20")
    return program("node")


def ask(interpreter, code, *arguments):
    """Runs Python code that leaves its answer in `result`."""
    script = f"import json, sys\n{code}\nprint(json.dumps(result))"
    return json.loads(run(interpreter, "-c", script, *arguments).stdout)


def ask_tools(code, *arguments):
    return ask(tool("python/bin/python"), code, *arguments)


def tachyon(*arguments):
    return run(harness.python("3.15"), "-m", "profiling.sampling", *arguments)


def replay(path):
    """Tachyon's own reading: its header, and each thread's samples."""
    code = """
import _remote_debugging
threads = {}
class Collector:
    def collect(self, interpreters, times):
        thread = interpreters[0].threads[0]
        frames = [[f.filename, f.funcname, list(f.location or []), f.opcode]
                  for f in thread.frame_info]
        threads.setdefault(f"{thread.thread_id}/{interpreters[0].interpreter_id}", []).extend(
            [time - info["start_time_us"], thread.status, frames] for time in times)
reader = _remote_debugging.BinaryReader(sys.argv[1])
info = reader.get_info()
reader.replay(Collector())
result = info, threads
"""
    return ask(harness.python("3.15"), code, path)


def assert_tachyon_round_trip(original):
    """Both directly and through .truestack, every sample comes back, in a file no larger."""
    their_info, their_samples = replay(original)
    for source in (original, convert(original, "truestack")):
        ours = convert(source, "tachyon")
        info, samples = replay(ours)
        assert samples == their_samples
        for key in ("python_version", "sample_interval_us", "sample_count", "thread_count"):
            assert info[key] == their_info[key]
        assert Path(ours).stat().st_size <= Path(original).stat().st_size
    return their_info, info
