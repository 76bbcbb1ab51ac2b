import signal

import harness
import pytest
import recording
from browsing import tab, viewer  # noqa: F401
from short_run import leave_out_slow, pytest_addoption  # noqa: F401
from users import open_folder  # noqa: F401

# A shell's `&` leaves SIGINT ignored, and nohup SIGHUP. Every program that a test starts would
# inherit that, but not a handler.
signal.signal(signal.SIGINT, signal.default_int_handler)
if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)


def _attaches(function, depth=3):
    code = getattr(function, "__code__", None)
    if code is None or depth < 0:
        return False
    helpers = [function.__globals__.get(name) for name in code.co_names]
    return "-p" in code.co_consts or any(_attaches(helper, depth - 1) for helper in helpers)


def _attaches_timer(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    engines = map(parameters.get, ["each_engine", "exact_engine"])
    return "timer" in engines and _attaches(item.function)


def pytest_collection_modifyitems(config, items):
    """The timer engine can't attach, so a test that does so runs with the other engines."""
    items[:] = [item for item in items if not _attaches_timer(item)]
    leave_out_slow(config, items)


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("COLUMNS", raising=False)


@pytest.fixture
def shared():
    if not harness.SHARED.is_dir():
        pytest.skip("../shared is absent")
    return harness.SHARED


def _use_engine(name, monkeypatch):
    recording.need_engine(name)
    monkeypatch.setattr(recording, "ENGINE_OPTION", ["--engine", name])
    return name


@pytest.fixture(params=recording.ENGINES)
def each_engine(request, monkeypatch):
    """Runs the test with each engine, which `launch`, `attach` and `profiler` then use."""
    return _use_engine(request.param, monkeypatch)


@pytest.fixture(params=recording.EXACT_ENGINES)
def exact_engine(request, monkeypatch):
    return _use_engine(request.param, monkeypatch)


@pytest.fixture
def with_pause(monkeypatch):
    _use_engine("pause", monkeypatch)


@pytest.fixture
def with_bpf(monkeypatch):
    _use_engine("bpf", monkeypatch)
