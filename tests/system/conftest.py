import signal

import harness
import pytest
import recording
from short_run import pytest_addoption, pytest_collection_modifyitems  # noqa: F401
from users import open_folder  # noqa: F401

# A shell's `&` leaves SIGINT ignored, which every program that a test starts would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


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
