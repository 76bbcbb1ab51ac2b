import harness
import pytest


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def shared():
    if not harness.SHARED.is_dir():
        pytest.skip("../shared is absent")
    return harness.SHARED
