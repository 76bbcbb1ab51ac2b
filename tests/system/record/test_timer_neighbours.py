"""A program under the timer engine does what it does alone, whatever else is in its process."""

import os
import subprocess
from pathlib import Path

import harness
import pytest
from native_code import run
from recording import OUT, launch, profiler, python, totals, wait_until
from timing import FALLBACK, WAYS, cpu_ms, neighbours, program, timed

each_way = pytest.mark.parametrize("way", WAYS)

SIGNAL_USERS = {
    "every handler": """
        heard = set()
        for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
            signal.signal(number, lambda number, _: heard.add(number))
        signal.setitimer(signal.ITIMER_PROF, 0.01, 0.01)
        burn(0.15)
        signal.setitimer(signal.ITIMER_PROF, 0)
        print(heard)
    """,
    "every default": """
        for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
            print(number, signal.signal(number, signal.SIG_DFL))
        burn(0.15)
    """,
    "wakeup fd": """
        reader, writer = os.pipe2(os.O_NONBLOCK)
        signal.set_wakeup_fd(writer)
        signal.signal(signal.SIGUSR1, lambda *_: None)
        burn(0.15)
        signal.raise_signal(signal.SIGUSR1)
        print(os.read(reader, 100))
    """,
    "blocked": """
        print(signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals()))
        burn(0.15)
        print(signal.sigpending(), signal.sigtimedwait(signal.valid_signals(), 0))
    """,
    "faulthandler": """
        import faulthandler
        faulthandler.enable()
        faulthandler.register(signal.SIGUSR1, sys.stdout, all_threads=False)
        faulthandler.dump_traceback_later(100)
        burn(0.15)
        signal.raise_signal(signal.SIGUSR1)
    """,
    "setuid in threads": """
        threading.Thread(target=time.sleep, args=(100,), daemon=True).start()
        os.setuid(os.getuid())
        burn(0.15)
    """,
}


def alone(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout


@each_way
@pytest.mark.parametrize("name", SIGNAL_USERS)
def test_it_takes_no_signal_from_the_program(way, name):
    setup = "import signal\n"
    expected = alone(python(), program(SIGNAL_USERS[name], setup + "\n" * (way == "api")))
    done = timed(way, SIGNAL_USERS[name], setup)
    assert done.stdout == expected
    assert FALLBACK not in done.stderr
    assert cpu_ms("burn") == pytest.approx(150, abs=30)


@pytest.mark.parametrize("preload", [None, "", "libm.so.6 libz.so.1"])
def test_the_environment_and_descriptors_are_as_they_would_be(preload):
    source = """
        import subprocess
        print(list(os.environ.items()), os.listdir("/proc/self/fd"), flush=True)
        subprocess.run(["env"])
        subprocess.run(["env"], env={"ASAN_OPTIONS": "detect_leaks=0"})
        os.system("env | sort; echo $0")
        if os.fork() == 0:
            print(os.listdir("/proc/self/fd"))
    """
    environment = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
    if preload is not None:
        environment["LD_PRELOAD"] = preload
    expected = alone(python(), program(source), env=environment)
    assert timed("launched", source, env=environment).stdout == expected


@each_way
def test_a_thread_whose_stack_is_full(way):
    timed(way, "native.spin_on_full_stack(); print('done')", neighbours())


@each_way
def test_a_child_that_resets_all_signals_around_the_c_library(way):
    assert timed(way, "print(native.fork_and_reset_all_signals())", neighbours()).stdout == "0\n"


@each_way
def test_a_program_that_cancels_a_thread_is_left_to_peek(way):
    done = timed(way, "print(native.cancel_a_thread()); burn(0.3)", neighbours())
    assert done.stdout == "1\n"
    assert FALLBACK in done.stderr
    assert totals()["burn"] > 100


@each_way
@pytest.mark.parametrize("is_raw", [0, 1])
def test_a_program_that_forbids_our_calls_is_not_killed_for_them(way, is_raw):
    if is_raw and "Seccomp:\t0" not in Path("/proc/self/status").read_text():
        pytest.skip("a second filter that goes around prctl can't be noticed")
    source = f"""
        print(native.forbid_profiling(0x80000000, {is_raw}), flush=True)  # SECCOMP_RET_KILL_PROCESS
        burn(0.1)
        print(os.system(sys.executable + " -c 'sum(range(10**6))'"))
    """
    assert timed(way, source, neighbours()).stdout == "0\n0\n"


def test_a_tick_leaves_it_to_another_signal_to_end_a_blocked_call():
    """When the two come together, ours is first, and decides whether the call is repeated."""
    source = """
        import ctypes, platform
        action = (ctypes.c_ulong * 4)()
        rt_sigaction = {"x86_64": 13, "aarch64": 134}[platform.machine()]
        number = 32 if hasattr(ctypes.CDLL(None), "gnu_get_libc_version") else 33
        ctypes.CDLL(None).syscall(rt_sigaction, number, None, action, 8)
        handler, flags, _, mask = action
        print(handler > 1, flags & 0x10000000, mask)  # SA_RESTART
    """
    assert timed("launched", source).stdout == "True 0 0\n"


def test_greenlets():
    packages = harness.CACHE / "tools/count"
    if not packages.exists():
        harness.missing("greenlet (tests/tools.sh)")
    source = """
        import greenlet
        def down(depth, job): return down(depth - 1, job) if depth else job()
        def ping():
            while time.thread_time() < 0.5: others[1].switch()
        def pong():
            while True: others[0].switch()
        others = [greenlet.greenlet(lambda job=job: down(20, job)) for job in (ping, pong)]
        others[0].switch()
    """
    environment = {**os.environ, "PYTHONPATH": str(packages)}
    timed("launched", source, python=harness.python("3.12"), env=environment)
    assert min(cpu_ms("ping"), cpu_ms("pong")) > 0


def test_a_go_runtime_in_the_process():
    Path("go.mod").write_text("module spin\n")
    Path("spin.go").write_text("""package main
        import "C"
        import "time"
        func down(depth int) { if depth > 0 { down(depth - 1) } }
        //export Spin
        func Spin() {
            for i := 0; i < 4; i++ { go func() { for { down(500) } }() }
            time.Sleep(300 * time.Millisecond)
        }
        func main() {}
    """)
    run("go", "build", "-buildmode=c-shared", "-o", "spin.so")
    done = timed("launched", "import ctypes; ctypes.CDLL('./spin.so').Spin(); burn(0.1); print(1)")
    assert done.stdout == "1\n"
    assert cpu_ms("burn") == pytest.approx(100, abs=30)


@pytest.mark.parametrize("library", ["libasan.so", "libc_malloc_debug.so.0"])
def test_another_preloaded_allocator(library):
    path = run("gcc", f"-print-file-name={library}").strip()
    if not os.path.isabs(path):
        pytest.skip(f"{library} is not installed")
    environment = [
        "env",
        f"LD_PRELOAD={path}",
        "ASAN_OPTIONS=detect_leaks=0",
        "PYTHONMALLOC=malloc",
    ]
    source = """
        threading.stack_size(256 * 1024)
        def churn():
            while time.thread_time() < 0.05: sum(each for each in range(100))
        for _ in range(4):
            thread = threading.Thread(target=churn); thread.start(); thread.join()
    """
    done = launch(*environment, python(), program(source), options=["--engine", "timer"])
    assert FALLBACK not in done.stderr
    assert cpu_ms("churn") == pytest.approx(200, abs=50)


@pytest.mark.parametrize("ending", ["killed", "duration"])
def test_the_program_outlives_the_recording(ending):
    source = """
        import subprocess
        print(flush=True)
        sys.stdin.readline()
        burn(0.05)
        done = subprocess.run([sys.executable, "-c", "print(6 * 7)"], capture_output=True)
        print(done.stdout, done.stderr, len(open("/proc/self/timers").read()), flush=True)
    """
    options = ["--engine", "timer", *(["-d", "100ms"] if ending == "duration" else [])]
    environment = {**os.environ, "TMPDIR": os.getcwd()}
    with profiler(*options, "--", python(), program(source), env=environment) as recorder:
        recorder.stdout.readline()
        if ending == "killed":
            wait_until(Path(OUT).exists)
            recorder.kill()
        else:
            assert "the command goes on" in recorder.stderr.readline()
        print(file=recorder.stdin, flush=True)
        *streams, timers = recorder.stdout.readline().split()
    assert streams == [r"b'42\n'", "b''"]
    assert ending == "killed" or timers == "0"
