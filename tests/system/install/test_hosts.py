"""Compilers and servers that bring their own way of running Python. `make host-tools` gets them."""

import os
import re
import shutil
import socket
import subprocess
import urllib.request
from pathlib import Path

import harness
import pytest
from dumping import dump_all
from harness import report, truestack
from native_code import run
from recording import (
    ENGINES,
    OUT,
    launch,
    need_engine,
    profiler,
    script,
    stacks,
    totals,
    wait_until,
)

WORK = """
    import time
    def spin(seconds):
        end = time.thread_time() + seconds
        while time.thread_time() < end:
            sum(range(1000))
"""
PROGRAM = WORK + "    def main():\n        spin(0.6)\n    main()\n"
APPLICATION = (
    WORK
    + """
    def application(environ, start_response):
        spin(0.4)
        start_response("200 OK", [])
        return [b"done"]
"""
)


@pytest.fixture(autouse=True)
def _whole_lines(monkeypatch):
    monkeypatch.setenv("COLUMNS", "1000")


def tool(name):
    found = shutil.which(name, path=f"{harness.CACHE}/tools/hosts/bin:{os.defpath}:/usr/sbin")
    return found or harness.missing(f"{name} (make host-tools)")


def recordings(*command, options=(), engines=ENGINES):
    for engine in engines:
        need_engine(engine)
        yield launch(*command, options=["--engine", engine, *options])


@pytest.mark.parametrize("linking", ["--static-libpython=no", "--mode=standalone"])
def test_nuitka(linking, monkeypatch):
    run(tool("nuitka"), "--quiet", "--static-libpython=no", linking, script(PROGRAM))
    program = "app.dist/app.bin" if "standalone" in linking else "./app.bin"
    monkeypatch.setenv("PYTHONHOME", str(harness.CACHE / "pythons/3.12"))
    for done in recordings(program):
        assert totals()["spin"] > 200
        lines = report(OUT, "--lines")["lines"]
        assert {line["line"] for line in lines if line["function"] == "spin"} == {None}
        assert "no line" in done.stderr
    assert re.search(r"without a line\n.* spin ", truestack("report", OUT, "--lines").stdout)
    assert "compiled by Nuitka" in truestack("count", "-o", OUT, "--", program, status=2).stderr
    for _ in recordings(program, options=["--native"], engines=["bpf", "timer"]):
        in_spin = [";".join(stack) for stack in stacks() if "spin (" in ";".join(stack)]
        assert in_spin
        assert not [stack for stack in in_spin if re.search(r"spin \(.*;(_start|main) ", stack)]


@pytest.mark.parametrize("kind", ["--onedir", "--onefile"])
def test_pyinstaller(kind):
    run(tool("pyinstaller"), "--log-level=WARN", kind, script(PROGRAM))
    program = "dist/app/app" if kind == "--onedir" else "dist/app"
    for _ in recordings(program):
        assert totals()["spin"] > 200
    refusal = truestack("count", "-o", OUT, "--", program, status=2).stderr
    assert "made by PyInstaller" in refusal
    assert "sudo" not in refusal


def test_pypy():
    command = [tool("pypy3"), script(PROGRAM)]
    for engine in ENGINES:
        need_engine(engine)
        assert "this is PyPy" in launch(*command, options=["--engine", engine], status=2).stderr
    assert "is PyPy" in truestack("count", "-o", OUT, "--", *command, status=2).stderr


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def check_server(port, *command):
    def answers():
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            return opener.open(f"http://127.0.0.1:{port}/").read() == b"done"
        except urllib.error.URLError:
            return False

    # A server may signal its whole process group.
    with profiler("--", *command, start_new_session=True) as recorder:
        try:
            wait_until(answers)
            assert answers()
            assert dump_all("--pid", recorder.pid)["processes"]
        finally:
            recorder.terminate()
            recorder.communicate()
    assert totals("--mode", "cpu")["application"] > 300


@pytest.mark.usefixtures("each_engine")
def test_uwsgi():
    port = free_port()
    options = f"--plugin python3 --http-socket 127.0.0.1:{port} --master --processes 2 --threads 2"
    check_server(
        port,
        tool("uwsgi-core"),
        *options.split(),
        "-L",
        "--die-on-term",
        "--wsgi-file",
        script(APPLICATION),
    )


@pytest.mark.usefixtures("each_engine", "open_folder")
@pytest.mark.parametrize("mode", ["embedded", "daemon"])
def test_mod_wsgi(mode):
    port, folder = free_port(), Path(script(APPLICATION)).parent
    modules = "".join(
        f"LoadModule {name}_module /usr/lib/apache2/modules/mod_{name}.so\n"
        for name in ("mpm_event", "authz_core", "wsgi")
    )
    daemon = f"WSGISocketPrefix {folder}/wsgi\nWSGIDaemonProcess app\nWSGIProcessGroup app\n"
    Path("site.conf").write_text(
        f"{modules}ServerName localhost\nListen 127.0.0.1:{port}\nUser nobody\nGroup nogroup\n"
        f"ErrorLog {folder}/log\nPidFile {folder}/pid\nStartServers 1\n"
        f"WSGIPythonHome /usr\nWSGIScriptAlias / {folder}/app.py\n"
        + (daemon if mode == "daemon" else "")
    )
    check_server(port, tool("apache2"), "-DFOREGROUND", "-f", Path("site.conf").resolve())


def test_celerys_workers_have_their_titles():
    script(
        WORK
        + """
    import celery, celery.signals
    app = celery.Celery("app", broker="memory://")
    @app.task
    def job():
        spin(0.5)
        open("done", "w").close()
    @celery.signals.worker_ready.connect
    def begin(**_): job.delay()
    """
    )
    command = [tool("celery"), "-q", "-A", "app", "worker", "-c", "2"]
    with profiler("--", *command, stdout=subprocess.DEVNULL) as recorder:
        try:
            wait_until(Path("done").exists)
        finally:
            recorder.terminate()
            recorder.communicate()
    (worker,) = report(OUT, "--by", "process", "--focus", "spin")["groups"]
    assert "ForkPoolWorker" in worker["name"]
