"""Finding CPython however it was built and wherever it runs."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import harness
import pytest
from harness import report
from recording import OUT, TARGETS, attach, launch, ready, script, totals, wait_until

PROGRAM = """
    import _thread, os, time
    def other(): time.sleep(1000)
    def spin():
        os.write(1, b"\\n")
        start = time.monotonic()
        while time.monotonic() - start < float(os.environ.get("SECONDS_TO_SPIN", 1000)): pass
    _thread.start_new_thread(other, ())
    time.sleep(0.02)
    spin()
"""
DEBIAN_PYTHON = "/usr/bin/python3"


def assert_recorded(*command, **options):
    with ready(*command, script(PROGRAM), **options) as target:
        attach(target.pid)
    assert {"spin", "other"} <= set(totals())


def prefix(version):
    return Path(harness.python(version)).parents[1]


def compile_embedder(*flags):
    subprocess.run(["gcc", "-s", "-o", "host", TARGETS / "embed.c", *flags], check=True)
    return "./host"


def test_the_systems_stripped_python():
    assert_recorded(DEBIAN_PYTHON)


def test_in_a_virtual_environment():
    subprocess.run(
        [harness.python("3.12"), "-m", "venv", "--without-pip", "--copies", "env"], check=True
    )
    assert_recorded("env/bin/python")


@pytest.mark.parametrize("version", ["3.8", "3.10", "3.12", "3.14"])
@pytest.mark.parametrize("hash_style", ["gnu", "sysv"])
def test_embedded_as_a_renamed_library_that_is_then_deleted(version, hash_style):
    library = (prefix(version) / f"lib/libpython{version}.so.1.0").resolve()
    shutil.copy(library, "engine.bin")
    host = compile_embedder('-DLATE="./engine.bin"', f"-Wl,--hash-style={hash_style}")
    environment = {**os.environ, "PYTHONHOME": str(prefix(version))}
    with ready(host, script(PROGRAM), env=environment) as target:
        os.remove("engine.bin")
        os.remove(host)
        attach(target.pid)
    assert {"spin", "other"} <= set(totals())
    assert report(OUT)["process_list"][0]["python_version"].startswith(version + ".")


def test_loaded_long_after_the_launch():
    host = compile_embedder(f'-DLATE="{prefix("3.11")}/lib/libpython3.11.so.1.0"')
    environment = {**os.environ, "PYTHONHOME": str(prefix("3.11")), "SECONDS_TO_SPIN": "0.2"}
    launch(host, script(PROGRAM), env=environment)
    assert {"spin", "other"} <= set(totals())


@pytest.mark.parametrize("exports", [[], ["-rdynamic", "-Wl,--hash-style=sysv"]])
def test_linked_statically_and_stripped(exports):
    ask = "import sysconfig as s; print(*map(s.get_config_var, ('LIBPL', 'LIBRARY')), sep='/')"
    archive = subprocess.check_output([DEBIAN_PYTHON, "-c", ask], text=True).strip()
    if not os.path.exists(archive):
        harness.missing("python3-dev")
    host = compile_embedder("-no-pie", archive, "-lm", "-lz", "-lexpat", *exports)
    assert_recorded(host, env={**os.environ, "PYTHONHOME": "/usr"})


def test_with_a_second_copy_that_was_never_started():
    library = prefix("3.12") / "lib/libpython3.12.so.1.0"
    code = f"import ctypes, runpy, sys; ctypes.CDLL('{library}'); runpy.run_path(sys.argv[1])"
    assert_recorded(harness.python("3.12"), "-c", code)


@pytest.mark.parametrize("version", ["3.8", "3.11", "3.14"])
def test_in_other_pid_and_mount_namespaces(version):
    unshare = ["unshare", "--user", "--map-root-user", "--pid", "--mount", "--fork", "--kill-child"]
    if subprocess.run([*unshare, "true"]).returncode != 0:
        pytest.skip("this machine allows no namespaces")
    os.mkdir("private")
    # The interpreter's file exists only inside the namespace.
    inside = f"""mount -t tmpfs none private && cp -L {harness.python(version)} private/python &&
        PYTHONHOME={prefix(version)} LD_LIBRARY_PATH={prefix(version)}/lib exec private/python $0"""
    with ready(*unshare, "sh", "-c", inside, script(PROGRAM)) as target:
        attach(target.pid)
        (process,) = report(OUT)["process_list"]
        tids = {int(name) for name in os.listdir(f"/proc/{process['pid']}/task")}
    assert {thread["tid"] for thread in report(OUT)["thread_list"]} == tids
    assert {"spin", "other"} <= set(totals())


def test_after_the_main_thread_has_exited():
    program = script("""
        import ctypes, threading, time
        def survivor():
            time.sleep(0.1)
            afterwards()
        def afterwards():
            time.sleep(0.1)
            ctypes.CDLL(None)._exit(0)
        threading.Thread(target=survivor).start()
        time.sleep(0.05)
        ctypes.CDLL(None).pthread_exit(None)
    """)
    launch(harness.python("3.13"), program)
    assert totals()["afterwards"] > 0


def test_attaching_to_a_python_that_is_still_starting():
    command = ["sh", "-c", f"sleep 0.1; exec {harness.python('3.9')} $0 >started", script(PROGRAM)]
    with subprocess.Popen(command) as target:
        try:
            attach(target.pid, duration="1")
            wait_until(lambda: os.path.getsize("started"))
        finally:
            target.kill()
    assert totals()["spin"] > 0


@pytest.mark.usefixtures("each_engine")
@pytest.mark.parametrize("version", ["3.9", "3.12", "3.14"])
def test_a_program_with_its_own_copy_of_the_runtime(version):
    """Nuitka's have one: the linker copies what a program refers to in a library."""
    Path("host.c").write_text("""
        extern char _PyRuntime[];
        int Py_BytesMain(int, char**);
        int main(int count, char** words) {
          volatile char first = _PyRuntime[0];
          return Py_BytesMain(count, words);
        }
    """)
    folder = prefix(version) / "lib"
    flags = [f"-L{folder}", f"-lpython{version}", f"-Wl,-rpath,{folder}"]
    subprocess.run(["gcc", "host.c", "-o", "host", *flags], check=True)
    environment = {**os.environ, "PYTHONHOME": str(prefix(version)), "SECONDS_TO_SPIN": "0.3"}
    launch("./host", script(PROGRAM), env=environment)
    assert totals()["spin"] > 0


def lookalike(*symbols):
    """A program that waits, and exports these."""
    source = "".join(f"int {symbol};\n" for symbol in symbols)
    Path("host.c").write_text(source + "int usleep(int);\nint main() { usleep(700000); }\n")
    subprocess.run(["gcc", "-rdynamic", "host.c", "-o", "host"], check=True)
    return "./host"


def test_pypy_is_refused_by_its_name():
    host = lookalike("pypy_main_startup")
    assert re.search("PyPy.*vmprof", launch(host, status=2).stderr, re.DOTALL)
    counted = harness.truestack("count", "-o", OUT, "--", host, status=2).stderr
    assert re.search("PyPy.*vmprof", counted, re.DOTALL)
    assert "sudo" not in counted


def test_a_python_that_never_starts_is_an_error():
    assert "no running interpreter" in launch(lookalike("_PyRuntime"), status=2).stderr
