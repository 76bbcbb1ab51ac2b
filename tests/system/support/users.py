"""For tests that, as root, involve another user."""

import os
import shutil
import tempfile

import harness
import pytest

NOBODY = 65534
AS_NOBODY = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
# The other interpreters are in root's home.
SYSTEM_PYTHON = "/usr/bin/python3"


@pytest.fixture
def open_folder(monkeypatch):
    """Works in a folder that everyone may write in. Gives a truestack that everyone may run."""
    if os.geteuid() != 0:
        pytest.skip("only root can become another user")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        monkeypatch.chdir(folder)
        yield shutil.copy(harness.TRUESTACK, folder)
