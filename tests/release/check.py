"""Uses every command of an installed truestack, with only the standard library.

test_platforms.py runs it. HAS_BPF=1 says that it has the rights for the bpf engine.
"""

import base64
import contextlib
import gzip
import importlib.metadata
import json
import os
import pstats
import pty
import re
import select
import subprocess
import tempfile
import termios
import threading
import time
import unittest
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import truestack
from truestack import perfmap, vmprof

import target

GIVEN = Path(__file__).parent
LAUNCH = ["--", "python", target.__file__, "0.4"]
HAS_BPF = os.environ.get("HAS_BPF") == "1"
USED = set()


def run(*arguments, status=0, **variables):
    USED.add(arguments[0])
    done = subprocess.run(
        ["truestack", *map(str, arguments)],
        env={**os.environ, **variables},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def functions(*arguments):
    report = json.loads(run("report", "--json", *arguments).stdout)
    return {each["name"]: each for each in report["functions"]}


def count_calls(number, path):
    program = f"def step(): pass\nfor _ in range({number}): step()"
    run("count", "-o", path, "--", "python", "-c", program)
    return path


@contextlib.contextmanager
def running():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["python", target.__file__], **pipes) as process:
        process.stdout.readline()
        yield process.pid


@contextlib.contextmanager
def receiver(scheme, port=0):
    """Gives its URL, and the list of the messages that it has taken."""
    messages = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            messages.append(gzip.decompress(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", port), Handler) as server:
        if scheme == "https":
            import ssl  # the Python for musl has none

            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(GIVEN / "cert.pem", GIVEN / "key.pem")
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"{scheme}://127.0.0.1:{server.server_port}", messages
        finally:
            server.shutdown()


class Installed(unittest.TestCase):
    def setUp(self):
        folder = self.enterContext(tempfile.TemporaryDirectory())
        self.enterContext(contextlib.chdir(folder))

    def check_launch(self, engine):
        # peek rests for many times as long as a reading takes, which under emulation is long.
        launch = [*LAUNCH[:-1], 3] if engine == "peek" else LAUNCH
        said = run("record", "--engine", engine, "-o", "plain", *launch).stderr
        assert f"engine {engine}" in said
        assert "peek engine" not in said, said
        found = functions("plain", "--mode", "cpu")
        assert found["squeeze"]["total"] > 0.8 * found["spin"]["total"] > 0

    def check_engine(self, engine):
        self.check_launch(engine)
        with running() as pid:
            run("record", "--engine", engine, "-p", pid, "-d", "1s", "--tasks", "-o", "tasks")
        assert "await_forever" in functions("tasks", "--mode", "tasks")

    def check_native(self, engine):
        run("record", "--engine", engine, "--native", "-o", "native", *LAUNCH)
        found = functions("native", "--mode", "cpu", "--focus", "squeeze")
        assert found["deflate"]["kind"] == "native"
        assert found["deflate"]["total"] > 0.5 * found["squeeze"]["total"]

    def test_the_system_has_none_of_the_libraries_inside(self):
        for name in ("dw", "fmt", "minizip", "utf8proc"):
            assert not list(Path("/usr/lib").glob(f"*/lib{name}[.-]*")), name

    def test_a_command_gets_its_own_home_and_ignored_signals(self):
        probe = "sh -c 'echo $PYTHONHOME; grep SigIgn /proc/self/status'"

        def probed(prefix):
            script = f"trap '' PIPE HUP; PYTHONHOME=/nowhere exec {prefix} {probe}"
            return subprocess.run(["sh", "-c", script], capture_output=True).stdout

        assert probed("truestack record --") == probed("") != b""

    def test_version(self):
        assert run("--version").stdout == f"truestack {importlib.metadata.version('truestack')}\n"

    def test_doctor(self):
        with running() as pid:
            assert f"yes  process {pid} runs Python" in run("doctor", "-p", pid).stdout

    def test_completion(self):
        Path("script").write_text(run("completion", "bash").stdout)
        ask = '. ./script; COMP_WORDS=(truestack rec) COMP_CWORD=1; _truestack; echo "$COMPREPLY"'
        assert subprocess.check_output(["bash", "-c", ask], text=True) == "record\n"

    def test_pause(self):
        self.check_engine("pause")
        self.check_native("pause")

    def test_timer(self):
        self.check_launch("timer")
        self.check_native("timer")

    def test_memory(self):
        program = "def keep(): return b'x' * 30_000_000\nkept = keep()\n"
        program += "import ctypes\ndef in_c(): ctypes.CDLL(None).malloc(20_000_000)\nin_c()"
        run("record", "--memory", "-o", "heap", "--", "python", "-c", program)
        found = functions("heap", "--mode", "allocated")
        assert abs(found["keep"]["total"] - 30e6) < 1e6
        assert abs(found["in_c"]["total"] - 20e6) < 1e6

    def test_peek(self):
        self.check_engine("peek")

    def test_bpf(self):
        if not HAS_BPF:
            refusal = run("record", "--engine", "bpf", *LAUNCH, status=2).stderr
            assert re.search("CAP_BPF|Use Linux 6", refusal), refusal
            return
        self.check_engine("bpf")
        self.check_native("bpf")

    def test_rolling(self):
        with running() as pid:
            run("record", "-p", pid, "-d", "1500ms", "--every", "500ms", "-o", "rolled")
        files = list(Path("rolled").glob("*.truestack"))
        assert len(files) == 3
        assert "squeeze" in functions(*files)

    def test_otlp(self):
        if not list(Path("/usr/lib").glob("*/libcurl.so.4")):
            with receiver("http") as (url, _):
                assert "Install libcurl" in run("record", "--otlp", url, *LAUNCH, status=2).stderr
            return
        for scheme in ("http", "https"):
            with receiver(scheme) as (url, messages):
                if scheme == "https":
                    refusal = run("record", "--otlp", url, *LAUNCH, status=2).stderr
                    assert "OTEL_EXPORTER_OTLP_CERTIFICATE" in refusal
                trusted = str(GIVEN / "cert.pem")
                run("record", "--otlp", url, *LAUNCH, OTEL_EXPORTER_OTLP_CERTIFICATE=trusted)
            (message,) = messages
            Path("sent").write_bytes(message)
            assert "squeeze" in functions("sent")

    def test_count_and_diff(self):
        before, after = count_calls(1000, "before"), count_calls(1100, "after")
        assert functions(after)["step"]["calls"] == 1100
        run("diff", before, count_calls(1000, "again"), "--fail-above", "0")
        assert "step" in run("diff", before, after, "--fail-above", "1%", status=1).stdout

    def test_dump(self):
        options = ["--stop", "--native", "--show-plumbing", "--tasks", "--locals", "--json"]
        with running() as pid:
            for _ in range(10):
                time.sleep(0.5)
                (process,) = json.loads(run("dump", "-p", pid, *options).stdout)["processes"]
                main = next(thread for thread in process["threads"] if thread["tid"] == pid)
                if "ld-musl" not in str(main["frames"][-1]):  # its callers would be a gap
                    break
        kinds = {frame["name"]: frame["kind"] for frame in main["frames"]}
        assert (kinds.get("Py_RunMain"), kinds.get("spin")) == ("native", "python"), kinds
        assert process["tasks"][0]["frames"][0]["name"] == "await_forever"

    def test_top(self):
        USED.add("top")
        ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (30, 100))
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
        with running() as pid:
            top = subprocess.Popen(["truestack", "top", "-p", str(pid)], **streams)
            screen, deadline = b"", time.monotonic() + 30
            while top.poll() is None:
                assert time.monotonic() < deadline, screen
                if select.select([ours], [], [], 0.1)[0]:
                    screen += os.read(ours, 65536)
                if b"squeeze" in screen:
                    os.write(ours, b"q")
        assert (top.returncode, b"squeeze" in screen) == (0, True), screen

    def test_report_view_and_convert(self):
        run("record", *LAUNCH)
        assert "zlib.compress(DATA)" in run("report", "target.truestack", "--lines").stdout
        run("view", "target.truestack")
        data = max(re.findall(r">([\w+/=]+)</script>", Path("target.html").read_text()), key=len)
        assert b"zlib.compress(DATA)" in gzip.decompress(base64.b64decode(data))
        total = functions("target.truestack")["squeeze"]["total"]
        for name in ("pprof", "tachyon", "collapsed", "otlp"):
            run("convert", "target.truestack", "-f", name, "-o", name)
            assert functions(name)["squeeze"]["total"] == total, name
        run("convert", "target.truestack", "-o", "out.pstats")
        assert "squeeze" in pstats.Stats("out.pstats").get_stats_profile().func_profiles

    def test_python_api(self):
        def work():
            end = time.thread_time() + 0.2
            target.spin(lambda: time.thread_time() > end)

        with truestack.record("block.truestack", engine="timer"):
            work()
        assert truestack.load("block.truestack").function("squeeze").total > 0
        with truestack.count() as counts:
            target.squeeze()
        assert counts.profile.function("squeeze").calls == 1
        with open("out.prof", "w+b") as file:
            vmprof.enable(file.fileno())
            work()
            vmprof.disable()
        assert any("squeeze" in name for name, _ in vmprof.read_profile("out.prof").top_profile())
        perfmap.write(0x1000, 0x20, "generated")
        assert Path(perfmap.path()).read_text() == "1000 20 generated\n"
        os.unlink(perfmap.path())
        assert "curl" not in Path("/proc/self/maps").read_text()

    def test_zz_no_command_was_left_out(self):
        offered = set(run("completion", "bash", "--", "").stdout.split())
        assert offered - USED == {"--help"}


if __name__ == "__main__":
    unittest.main()
