"""truestack.record, inside real programs."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import api
import harness
import pytest
import recording
import truestack
from format_tools import program, run
from truestack._files import find


@pytest.mark.parametrize("version", harness.VERSIONS)
def test_a_block_is_recorded_and_nothing_else(version):
    source = """
    def before(): spin(0.02)
    def inside(): spin()
    def after(): spin(0.02)
    before()
    with truestack.record("out.truestack", rate=2000) as recording:
        inside()
    after()
    profile = recording.profile
    result = {
        "names": names(profile),
        "files": sorted({os.path.basename(f.file) for f in profile.functions if f.file}),
        "share": profile.function("inside").total / profile.total,
        "pids": [process.pid - os.getpid() for process in profile.processes],
        "threads": sum(thread.tid is not None for thread in profile.threads),
        "period_ns": profile.period_ns,
        "engine": profile.quality["engine"],
        "summary": recording.summary,
    }
    """
    result = api.run(source, harness.python(version))
    assert {"<module>", "inside", "spin"} == {n for n in result["names"] if n[0] != "["}
    assert result["files"] == ["app.py"]
    assert result["share"] > 0.5
    assert (result["pids"], result["threads"], result["period_ns"]) == ([0], 1, 500_000)
    assert result["engine"] == "timer"
    assert "spin" in result["summary"]
    assert recording.totals()["inside"] > 0


def test_each_engine_leaves_out_the_profilers_own_time(each_engine):
    source = f"""
    import warnings
    warnings.filterwarnings("ignore", "the pause engine has a risk")
    recording = truestack.record(engine={each_engine!r}, rate=5000)
    recording(spin)()
    profile = recording.profile
    result = profile.quality["engine"], [name for name in names(profile) if name[0] != "["]
    """
    assert api.run(source) == [each_engine, ["<module>", "spin"]]


def test_importing_loads_nothing():
    code = "import sys; had = set(sys.modules); import truestack; print(*set(sys.modules) - had)"
    assert run(recording.python(), "-Sc", code, env=api.ENVIRONMENT).stdout == "truestack\n"
    assert all(getattr(truestack, name) for name in truestack.__all__)


def test_start_returns_with_the_first_sample_taken():
    source = """
    def is_asleep(thread):
        with open(f"/proc/self/task/{thread.native_id}/stat") as stat:
            return stat.read().rpartition(") ")[2][0] == "S"
    stop = threading.Event()
    waiter = threading.Thread(target=stop.wait, name="waiter")
    waiter.start()
    while not (sys._current_frames()[waiter.ident].f_code.co_name == "wait" and is_asleep(waiter)):
        time.sleep(0.001)
    recording = truestack.record(rate=0.01).start()
    was_running = recording.is_running
    recording.stop()
    recording.stop()
    stop.set()
    threads = [thread.name for thread in recording.profile.threads]
    result = was_running, recording.is_running, "waiter" in threads, os.listdir("scratch")
    """
    Path("scratch").mkdir()
    environment = {**api.ENVIRONMENT, "TMPDIR": "scratch"}
    assert api.run(source, env=environment) == [True, False, True, []]


def test_a_decorator_records_whole_calls_of_every_kind():
    source = """
    import asyncio
    recording = truestack.record("out.truestack")

    @recording
    def nested(depth):
        "Its text."
        return nested(depth - 1) + 1 if depth else spin() or 0

    @recording
    def generator():
        yield 1
        spin()

    @recording
    async def coroutine():
        await asyncio.sleep(0)
        spin()
        return 3

    def path():
        stacks = (sample.stack for sample in recording.profile.filter(focus="spin").samples())
        return [frame.name for frame in next(stacks) if frame.name[0] != "["]

    result = [
        (nested(2), nested.__doc__, path()),
        (list(generator()), path()),
        (asyncio.run(coroutine()), path()[-2:]),
        failure(lambda: nested("deep")).split(":")[0],
        recording.is_running,
    ]
    """
    assert api.run(source) == [
        [2, "Its text.", ["<module>", "nested", "nested", "nested", "spin"]],
        [[1], ["<module>", "generator", "spin"]],
        [3, ["coroutine", "spin"]],
        "TypeError",
        False,
    ]


def test_errors_carry_their_remedy_and_lose_nothing():
    Path("old.truestack").write_text("precious")
    source = """
    def start(*path, **options):
        return failure(lambda: truestack.record(*path, **options).start())
    result = [
        start("absent/out.truestack"), start("out.what"), start("old.truestack", rate=0),
        start(engine="steam"), start(mode="fast"), start("/dev/stdout"), start(spin),
        failure(lambda: truestack.record().profile),
    ]
    with truestack.record() as recording:
        result.append(start())
        spin()
    assert "spin" in names(recording.profile)
    """
    remedies = [
        *("Create its folder", "Pass format= with one of: truestack", "is not a rate"),
        *("Choose auto", "wall", "Name a file", "give the decorator a file"),
        *("started and stopped", "Stop that recording first"),
    ]
    for message, remedy in zip(api.run(source), remedies):
        assert message.startswith(("Error: ", "TypeError: "))
        assert remedy in message
    assert Path("old.truestack").read_text() == "precious"


def test_remedies_name_arguments_and_leave_the_users_own_words_alone():
    source = """
    import warnings
    warnings.simplefilter("ignore")
    def start(*path, **options):
        return failure(lambda: truestack.record(*path, **options).start())
    with truestack.record("out.html", tasks=True, mode="cpu") as recording:
        spin()
    result = [
        start(duration=0), start("app.py", format="pstats"),
        start("Add -f with\\n.what"), recording.warnings, recording.summary.splitlines()[-1],
    ]
    """
    brief, program, odd_name, warnings, note = api.run(source)
    assert brief.endswith("Leave out duration to record until the target ends.")
    assert f"path='{Path.cwd()}/app.py' would replace a program" in program
    assert "/Add -f with\\x0a.what' doesn't tell the format. Pass format= with" in odd_name
    assert any(each.startswith("mode='cpu' discards the tasks") for each in warnings)
    assert note == "The page holds source code from 1 file. source=False leaves it out."


def test_options_reach_the_sampler():
    source = """
    import asyncio
    async def sleeper():
        await asyncio.sleep(1000)
    async def main():
        task = asyncio.create_task(sleeper())
        await asyncio.sleep(0)
        with truestack.record(tasks=True, native=True) as recording:
            spin(0.2)
        return recording.profile
    profile = asyncio.run(main())
    with truestack.record("out.txt", format="collapsed", engine="peek", mode="cpu") as peeked:
        spin()
    result = (
        "sleeper" in names(profile.filter(mode="tasks")),
        "native" in {function.kind for function in profile.functions},
        peeked.profile.format,
        "peek" in peeked.summary,
    )
    """
    assert api.run(source) == [True, True, "collapsed", True]


SAMPLER = """
    def sampler():
        for pid in filter(str.isdigit, os.listdir("/proc")):
            try:
                with open(f"/proc/{pid}/cmdline", "rb") as file:
                    if b"\\0--pid=%d\\0" % os.getpid() in file.read():
                        return int(pid)
            except OSError:
                pass
"""


def test_the_program_gets_no_child_signal_thread_or_held_descriptor():
    source = """
    import signal
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    reader, writer = os.pipe()
    os.set_inheritable(writer, True)
    descriptors = len(os.listdir("/proc/self/fd"))
    with truestack.record("out.truestack"):
        os.close(writer)
        result = {
            "end of pipe": os.read(reader, 1).decode(),
            "wait": failure(os.wait).split(":")[0],
            "threads": len(os.listdir("/proc/self/task")),
            "shares our terminal": os.getsid(sampler()) == os.getsid(0),
        }
        spin()
    while sampler():
        time.sleep(0.005)
    result["signals"] = list(signal.sigpending())
    result["leaked"] = len(os.listdir("/proc/self/fd")) - (descriptors - 1)
    """
    assert api.run(SAMPLER + source) == {
        "end of pipe": "",
        "wait": "ChildProcessError",
        "threads": 1,
        "shares our terminal": False,
        "signals": [],
        "leaked": 0,
    }


def test_a_subreaper_is_left_no_zombie():
    source = """
    import ctypes
    assert ctypes.CDLL(None).prctl(36, 1, 0, 0, 0) == 0  # PR_SET_CHILD_SUBREAPER
    with truestack.record() as recording:
        spin()
    result = failure(os.wait).split(":")[0], len(recording.profile.processes)
    """
    assert api.run(source) == ["ChildProcessError", 1]


def test_it_works_with_closed_streams_and_ignored_signals():
    source = """
    import signal
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    os.close(0)
    with truestack.record() as recording:
        assert failure(lambda: os.fstat(0))
        spin()
    result = "spin" in names(recording.profile)
    """
    assert api.run(source)


FORKING = """
    def in_child(): spin(0.3)
    def after_child(): spin()
    with truestack.record("out.truestack") as recording:
        pid = os.fork()
        if pid == 0:
            in_child()
            sys.exit(7)
        assert os.wait() == (pid, 7 << 8)
        after_child()
    result = names(recording.profile), recording.profile.quality["engine"], os.getuid()
"""


def test_a_forked_child_is_recorded_and_leaves_the_recording_running():
    assert {"in_child", "after_child"} <= set(api.run(FORKING)[0])


@pytest.fixture
def under_yama(monkeypatch):
    """Runs a program as an ordinary user, who may read only a process that has named its reader."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.chdir(folder)
        os.chmod(folder, 0o777)
        shutil.copytree(harness.ROOT / "python/truestack", "truestack")
        shutil.copytree(find("lib"), "truestack/lib", dirs_exist_ok=True)
        for made in ("bin", "truestack-0.dist-info"):
            os.mkdir(made)
        Path("truestack-0.dist-info/RECORD").write_text(
            f"{shutil.copy(find('truestack'), 'bin')},,"
        )
        run(program("gcc"), "-shared", "-fPIC", "-w", recording.TARGETS / "yama.c", "-o", "yama.so")
        environment = {"YAMA": folder, "LD_PRELOAD": f"{folder}/yama.so"}
        user = {"user": 65534, "group": 65534} if os.getuid() == 0 else {}
        yield lambda source: api.run(source, "/usr/bin/python3", env=environment, **user)


def test_an_ordinary_user_records_under_yama(under_yama):
    refused = """
    import subprocess
    command = ["bin/truestack", "record", "-p", str(os.getpid()), "-d", "10ms"]
    result = subprocess.run(command, capture_output=True, text=True).stderr
    """
    assert "no permission to read" in under_yama(refused)
    names, engine, uid = under_yama(FORKING)
    assert {"in_child", "after_child"} <= set(names)
    assert engine == "timer"
    assert uid != 0


def test_under_yama_a_child_that_admits_nobody_lacks_only_its_waits(under_yama):
    source = """
    import subprocess, warnings
    warnings.simplefilter("ignore")
    with truestack.record() as recording:
        subprocess.run([sys.executable, "-c", "def child(): sum(range(10**7))\\nchild()"])
    result = names(recording.profile), recording.profile.omissions
    """
    names, (omission,) = under_yama(source)
    assert "child" in names
    assert omission.startswith("waits are missing for process")


def test_a_program_that_admits_everyone_still_does(under_yama):
    source = """
    import ctypes
    ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1), 0, 0, 0)  # PR_SET_PTRACER_ANY
    with truestack.record():
        spin(0.01)
    with open(str(os.getpid())) as named:
        result = int(named.read())
    """
    assert under_yama(source) == -1


@pytest.mark.parametrize("ending", ["sys.exit()", "os.kill(os.getpid(), 9)"])
def test_a_program_that_never_stops_it_still_gets_its_file(ending):
    script = api.program(f"truestack.record('out.pstats').start(); spin(); {ending}")
    done = subprocess.run([recording.python(), script], env=api.ENVIRONMENT, timeout=120)
    if done.returncode == -signal.SIGKILL:
        recording.wait_until(Path("out.pstats").exists)
    assert truestack.load("out.pstats").function("spin").total > 0


def test_a_late_signal_from_the_socket_does_not_end_the_recording():
    source = """
    import signal
    with truestack.record() as recording:
        os.kill(sampler(), signal.SIGIO)
        time.sleep(0.1)
        spin()
    result = names(recording.profile)
    """
    assert "spin" in api.run(SAMPLER + source)


def test_a_killed_sampler_is_an_error_and_harms_nothing():
    source = """
    recording = truestack.record("out.truestack").start()
    os.kill(sampler(), 9)
    spin(0.01)
    result = failure(recording.stop), recording.is_running
    with recording:
        spin()
    assert "spin" in names(recording.profile)
    """
    message, is_running = api.run(SAMPLER + source)
    assert message.startswith("Error: the sampler was killed")
    assert not is_running


def test_a_duration_ends_the_recording_by_itself():
    source = """
    def late(): spin()
    with truestack.record(duration=0.05) as recording:
        while sampler():
            pass
        late()
    result = "late" in names(recording.profile), recording.profile.duration_ns
    """
    assert api.run(SAMPLER + source) == [False, 50_000_000]


def test_ctrl_c_just_as_the_sampler_is_launched_leaves_none_behind():
    source = """
    from truestack import _capi
    launch = _capi.library.truestack_sampler_launch
    def interrupted(*arguments):
        launch(*arguments)
        raise KeyboardInterrupt
    _capi.library.truestack_sampler_launch = interrupted
    try:
        truestack.record("out.truestack").start()
    except KeyboardInterrupt:
        deadline = time.monotonic() + 30
        while sampler() and time.monotonic() < deadline:
            time.sleep(0.005)
        result = "left behind" if sampler() else "gone"
    """
    assert api.run(SAMPLER + source) == "gone"


def test_ctrl_c_interrupts_a_start_that_hangs():
    os.mkfifo("unread.truestack")
    source = """
    import signal
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    recording = truestack.record("unread.truestack")
    def interrupt():
        while not sampler():
            time.sleep(0.005)
        while not result:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGALRM)
            time.sleep(1)
    threading.Thread(target=interrupt, daemon=True).start()
    try:
        recording.start()
    except KeyboardInterrupt:
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        result = "interrupted", recording.is_running
    with open("unread.truestack", "rb") as pipe:
        pipe.read()
    """
    assert api.run(SAMPLER + source) == ["interrupted", False]
