"""The perf map library, from C, C++ and Python, and under a real JIT compiler."""

import errno
import os
import re
import shlex
import subprocess
from collections import Counter
from pathlib import Path

import api
import harness
import pytest
import recording
from format_tools import program, run
from truestack import perfmap

# Each program removes the maps that it made.
MAPS = """
    import atexit, ctypes
    from truestack import perfmap

    def take(pid=None):
        path = f"/tmp/perf-{pid or os.getpid()}.map"
        if not os.path.exists(path):
            return None
        with open(path, errors="surrogateescape", newline="") as file:
            os.unlink(path)
            return file.read()

    def code_of(job, *arguments):
        try:
            job(*arguments)
        except OSError as error:
            return error.errno

    def in_child(job):
        pid = os.fork()
        if pid == 0:
            job()
            os._exit(0)
        assert os.waitpid(pid, 0)[1] == 0
        return take(pid)

    if not sys._xoptions:
        take()  # an earlier process had this pid
    atexit.register(take)
"""

LOAD_JIT = """
    def load_jit(path):
        jit = ctypes.CDLL(path)
        jit.jit_start.restype = ctypes.c_void_p
        jit.jit_compile.restype = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_long)
        return jit
"""


def ask(source, *arguments, **options):
    return api.run(MAPS + source, *arguments, **options)


def flags(*options):
    command = [recording.python(), "-m", "truestack.perfmap", *options]
    return shlex.split(run(*command, env=api.ENVIRONMENT).stdout)


def build_jit(path, *options):
    source = recording.TARGETS / "tiny_jit.c"
    run(program("gcc"), "-shared", "-fPIC", "-O1", "-pthread", source, "-o", path, *options)
    return str(Path(path).resolve())


@pytest.fixture(scope="module")
def jits(tmp_path_factory):
    """One with the shared library, and one with a copy of its own."""
    folder = tmp_path_factory.mktemp("jits")
    shared = build_jit(folder / "shared.so", *flags("--cflags", "--libs"))
    return shared, build_jit(folder / "static.so", *flags("--cflags", "--static-libs"))


@pytest.mark.parametrize("version", ["3.8", "3.14t"])
def test_entries_are_appended_to_a_private_file(version):
    source = """
    perfmap.init()
    mode = os.stat(perfmap.path()).st_mode & 0o777
    perfmap.write(0x7F00, 0x20, "größe of x")
    perfmap.close()
    with open(perfmap.path(), "a") as other:
        other.write("1 2 from another writer\\n3 4 left unfinish")
    perfmap.write(2**64 - 1, 2**40, b"last")
    result = mode, take()
    """
    assert ask(source, harness.python(version)) == [
        0o600,
        "7f00 20 größe of x\n1 2 from another writer\n3 4 left unfinish\n"
        "ffffffffffffffff 10000000000 last\n",
    ]


def test_a_name_cannot_forge_an_entry():
    source = r"""
    perfmap.write(16, 1, "a\n20 1 forged\r\0\x1b[2J")
    bad = [(1, 1, ""), (-1, 1, "x"), (1, 2**64, "x"), (1.0, 1, "x"), (1, 1, None)]
    result = take(), [failure(lambda: perfmap.write(*each)).split(":")[0] for each in bad]
    """
    assert ask(source) == ["10 1 a?20 1 forged???[2J\n", 3 * ["ValueError"] + 2 * ["TypeError"]]


@pytest.mark.parametrize(
    ("plant", "code"),
    [
        ("os.symlink(victim, path)", errno.ELOOP),
        ("os.link(victim, path)", errno.EPERM),
        ("os.mkfifo(path)", errno.EPERM),
        ("open(path, 'w').close(); os.chmod(path, 0o666); os.chown(path, 65534, 65534)", None),
    ],
)
def test_what_is_not_our_own_file_is_refused(plant, code):
    if code is None and os.geteuid() != 0:
        pytest.skip("only root can make another user's file")
    source = f"""
    import tempfile
    path = perfmap.path()
    with tempfile.NamedTemporaryFile(dir="/tmp") as file:
        victim = file.name
        {plant}
        codes = code_of(perfmap.init), code_of(perfmap.write, 1, 1, "x")
        result = codes, os.stat(path).st_size
        os.unlink(path)
    perfmap.write(1, 1, "x")
    assert take() == "1 1 x\\n"
    """
    (first, second), size = ask(source)
    # With fs.protected_regular, the kernel refuses another user's file before we can.
    assert first == second in ([code] if code else [errno.EPERM, errno.EACCES])
    assert size == 0


def test_a_failed_write_is_reported_and_leaves_no_torn_line():
    source = """
    import resource
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    perfmap.write(1, 1, "first")
    resource.setrlimit(resource.RLIMIT_FSIZE, (18, limits[1]))
    codes = [code_of(perfmap.write, 2, 2, "doesn't fit") for _ in range(2)]
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    perfmap.write(3, 3, "third")
    os.closerange(3, 100)
    codes += [code_of(perfmap.write, 4, 4, "fourth") for _ in range(2)]
    result = codes, take()
    """
    codes, text = ask(source)
    assert codes == [errno.EFBIG, errno.EFBIG, errno.EBADF, None]
    assert text == "1 1 first\n       \n3 3 third\n4 4 fourth\n"


def test_the_map_never_takes_the_place_of_a_closed_stream():
    source = """
    os.close(0)
    perfmap.write(1, 1, "x")
    result = code_of(os.fstat, 0)
    """
    assert ask(source) == errno.EBADF


def test_another_map_is_copied_whole():
    lines = [f"{i:x} 1 {'n' * (200_000 if i == 900 else i % 90 + 1)}" for i in range(5000)]
    Path("other.map").write_text("\n".join(lines))
    Path("link.map").symlink_to("other.map")
    source = """
    perfmap.write(1, 1, "own")
    perfmap.copy("other.map")
    perfmap.copy(perfmap.path())
    result = [code_of(perfmap.copy, name) for name in ("absent", "link.map", ".")], take()
    """
    codes, text = ask(source)
    assert codes == [errno.ENOENT, errno.ELOOP, errno.EPERM]
    assert text == "\n".join(["1 1 own", *lines, ""])


def test_a_child_has_its_own_map_and_may_inherit():
    source = """
    perfmap.write(1, 1, "parent")
    result = [in_child(lambda: None), in_child(lambda: perfmap.write(2, 2, "child"))]
    perfmap.inherit_on_fork()
    result += [in_child(lambda: None), in_child(lambda: perfmap.write(2, 2, "child")), take()]
    """
    parent, child = "1 1 parent\n", "2 2 child\n"
    assert ask(source) == [None, child, parent, parent + child, parent]


def test_forking_while_threads_write_neither_blocks_nor_tears(jits):
    source = f"""
    jit = load_jit({jits[0]!r})
    perfmap.inherit_on_fork()
    for number in range(4):
        jit.jit_start(number, 3000)
    result = []
    while not result or (jit.jit_finished() < 4 and len(result) < 20):
        result.append(in_child(lambda: perfmap.write(1, 1, "child")))
    assert not any(map(jit.jit_join, range(4)))
    result.append(take())
    """
    *children, parent = ask(LOAD_JIT + source, flags=["-Wignore::DeprecationWarning"])
    assert parent.count("\n") == 12_000
    for child in children:
        assert child.endswith("1 1 child\n")
        inherited = child[: -len("1 1 child\n")]
        assert parent.startswith(inherited)
        assert inherited[-2:] in ("", ";\n")


def write_together(libraries, **options):
    """Eight threads in two copies of the library, and CPython's own trampolines."""
    source = f"""
    jits = [load_jit(path) for path in {list(libraries)!r}]
    starts = [jits[number % 2].jit_start(number, 12_500) for number in range(8)]
    made = 0
    while made < 500 or (made < 20_000 and sum(jit.jit_finished() for jit in jits) < 8):
        exec(f"def made_{{made}}(): pass\\nmade_{{made}}()")
        made += 1
    assert not any(jits[number % 2].jit_join(number) for number in range(8))
    sys.deactivate_stack_trampoline()
    result = starts, made, take()
    """
    starts, made, text = ask(LOAD_JIT + source, harness.python("3.13"), flags=["-Xperf"], **options)
    # Whatever an earlier process with this pid left comes before Python's own start.
    lines = text[: text.rindex("\n")].split("\n")
    assert text.endswith("\n")
    ours = Counter(line for line in lines if not re.fullmatch(r"\w+ \w+ py::[^;]+", line))
    assert ours == {
        f"{start + 32 * i:x} 20 jit:{number}:{i}:{' ' * (i % 50 if i % 1000 else 5000)};": 1
        for number, start in enumerate(starts)
        for i in range(12_500)
    }
    theirs = re.findall(r"^[0-9a-f]+ [0-9a-f]+ py::made_(\d+):<string>$", text, re.MULTILINE)
    assert theirs == list(map(str, range(made)))


def test_100_000_entries_beside_cpython_and_a_second_copy(jits):
    write_together(jits)


def test_it_is_clean_under_thread_sanitizer():
    folder = harness.ROOT / "src/perfmap"
    options = ["-fsanitize=thread", "-g1", "-fPIC", f"-I{folder}/include"]
    compiler = [program("g++"), "-std=c++20", "-O1", "-fvisibility=hidden", *options]
    run(*compiler, "-fno-exceptions", "-c", folder / "perfmap.cpp")
    libraries = [build_jit(name, *options, "perfmap.o") for name in ("one.so", "two.so")]
    runtime = run("gcc", "-print-file-name=libtsan.so").stdout.strip()
    # Older sanitizers can't start under the address randomisation of newer kernels.
    fixed = ["setarch", os.uname().machine, "-R"]
    prefix = fixed if subprocess.run([*fixed, "true"], capture_output=True).returncode == 0 else []
    write_together(libraries, prefix=[*prefix, "env", f"LD_PRELOAD={runtime}"])


def hot_program(jit):
    """Leaves its map for the profiler, and its pid in a file."""
    return api.program(
        MAPS
        + LOAD_JIT
        + f"""
    atexit.unregister(take)
    with open("pid", "w") as file:
        file.write(str(os.getpid()))
    countdown = load_jit({jit!r}).jit_compile(b"tiny countdown #7", 7)
    def caller():
        assert countdown(1_500_000_000) == 7
    caller()
    """
    )


@pytest.fixture
def _remove_map():
    yield
    if Path("pid").exists():
        Path(f"/tmp/perf-{Path('pid').read_text()}.map").unlink(missing_ok=True)


@pytest.mark.usefixtures("_remove_map")
def test_perf_report_names_the_generated_code(jits):
    record = [program("perf"), "record", "-q", "-N", "-e", "cpu-clock:u", "-o", "perf.data"]
    if subprocess.run([*record, "true"], capture_output=True).returncode != 0:
        pytest.skip("perf may not record here")
    run(*record, recording.python(), hot_program(jits[0]), env=api.ENVIRONMENT)
    report = run("perf", "report", "--stdio", "--sort", "symbol", "-q").stdout
    assert report.split("\n")[0].split("[.]")[1].strip().startswith("tiny countdown #7")


@pytest.mark.usefixtures("_remove_map")
def test_record_native_names_the_generated_code(jits):
    command = (recording.python(), hot_program(jits[1]))
    recording.launch(*command, options=["--native"], env=api.ENVIRONMENT)
    functions = harness.report(recording.OUT, "--focus", "caller")["functions"]
    totals = Counter({(each["name"], each["kind"]): each["total"] for each in functions})
    # On a busy machine, a thread that waits for a CPU has a gap in place of its native frames.
    named, unseen = totals["tiny countdown #7", "jit"], totals["[gap]", "marker"]
    assert named > 0
    assert named + unseen > totals["caller", "python"] / 2


def test_it_exports_only_its_own_functions_and_needs_only_libc(jits):
    def exports(path):
        return run("nm", "-D", "--defined-only", "--format=just-symbols", path).stdout.split()

    header = Path(perfmap.get_include(), "truestack/perfmap.h").read_text()
    assert exports(perfmap.get_library()) == sorted(re.findall(r"(truestack_\w+)\(", header))
    assert all(name.startswith("jit_") for name in exports(jits[1]))
    needed = re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", perfmap.get_library()).stdout)
    assert {name for name in needed if not name.startswith("ld-")} == {"libc.so.6"}


USER_IN_C = """
#include <errno.h>
#include <stdio.h>
#include <truestack/perfmap.h>
#include <unistd.h>
int main(void) {
  printf("%d", (int)getpid());
  if (truestack_perfmap_write(NULL, 1, NULL) != -EINVAL) return 1;
  return truestack_perfmap_write((void*)0xabc, 16, "from a user");
}
"""
USER_IN_CXX = """
#include <cstdio>
#include <truestack/perfmap.hpp>
#include <unistd.h>
int main() {
  namespace perfmap = truestack::perfmap;
  std::printf("%d", getpid());
  perfmap::inherit_on_fork();
  if (perfmap::init() || perfmap::copy("absent") != std::errc::no_such_file_or_directory) return 1;
  const auto name = std::string_view("from a user, and more").substr(0, 11);
  return perfmap::write(reinterpret_cast<void*>(0xabc), 16, name) || perfmap::close();
}
"""
USER_PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(user C CXX)
find_package(TruestackPerfmap 1.0 REQUIRED)
add_executable(in_c user.c)
target_link_libraries(in_c truestack::perfmap_static)
add_executable(in_cxx user.cpp)
target_link_libraries(in_cxx truestack::perfmap)
"""


def test_it_installs_alone_for_cmake_and_pkg_config():
    run("cmake", "-GNinja", "-S", harness.ROOT / "src/perfmap", "-B", "library")
    run("cmake", "--build", "library")
    run("cmake", "--install", "library", "--prefix", "installed")
    prefix = Path("moved").resolve()
    Path("installed").rename(prefix)
    Path("user.c").write_text(USER_IN_C)
    Path("user.cpp").write_text(USER_IN_CXX)
    Path("CMakeLists.txt").write_text(USER_PROJECT)
    run("cmake", "-GNinja", "-B", "user", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "user")
    environment = {**os.environ, "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}
    found = run(program("pkg-config"), "--cflags", "--libs", "truestack-perfmap", env=environment)
    strict = ["-std=c89", "-pedantic", "-Wall", "-Werror", f"-Wl,-rpath,{prefix}/lib"]
    run("gcc", *strict, "user.c", "-o", "user/configured", *found.stdout.split())

    for name in ("in_c", "in_cxx", "configured"):
        written = Path(f"/tmp/perf-{run(f'user/{name}').stdout}.map")
        text = written.read_text()
        written.unlink()
        assert text.endswith("abc 10 from a user\n")
