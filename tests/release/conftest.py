import os
import shutil
import tempfile
from pathlib import Path

import harness
import pytest


@pytest.fixture
def root():
    """An empty folder beside the cached roots, whose files it can then share."""
    if os.geteuid() != 0:
        pytest.fail("Making roots and containers takes root. Use sudo.")
    (harness.CACHE / "roots").mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="trial-", dir=harness.CACHE / "roots"))
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder)
