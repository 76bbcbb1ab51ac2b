"""Tells a test that grew from one that only found its caches colder than in the baseline.

A test pays for the imports and caches that it is first to use, so its count depends on what was
collected and run before it.
"""

from __future__ import annotations

import hashlib
import json
import os
from collections import Counter
from pathlib import Path

from ._errors import Error
from ._profile import Profile

_FILE_NAME = "selection.json"


def _extended(history: str, name: str) -> str:
    text = f"{history} {name}".encode(errors="backslashreplace")
    return hashlib.sha256(text).hexdigest()[:16]


class Selection:
    """The files that a run collected, and for each test a digest of the tests before it."""

    def __init__(self, folder: Path | None = None) -> None:
        self.files: set[str] = set()
        self.histories: dict[str, str] = {}
        if folder is None or not (folder / _FILE_NAME).exists():
            return
        try:
            saved = json.loads((folder / _FILE_NAME).read_bytes())
            self.files, self.histories = set(saved["files"]), dict(saved["histories"])
        except (ValueError, KeyError, TypeError):
            raise Error(
                f"{folder / _FILE_NAME} is damaged. Remove it, and save the counts again."
            ) from None

    def save(self, folder: Path) -> None:
        saved = {"files": sorted(self.files), "histories": self.histories}
        unfinished = folder / f"{_FILE_NAME}.{os.getpid()}"
        unfinished.write_text(json.dumps(saved, indent=0, sort_keys=True) + "\n")
        unfinished.replace(folder / _FILE_NAME)


class History:
    """What this process has collected and run so far."""

    def __init__(self, baseline: Selection) -> None:
        self._baseline = baseline
        self.files: set[str] = set()
        self.digest = ""
        self._digest_of_known = ""  # a new test can't have warmed anything in the baseline

    def add(self, test_id: str) -> None:
        self.digest = _extended(self.digest, test_id)
        if test_id in self._baseline.histories:
            self._digest_of_known = _extended(self._digest_of_known, test_id)

    def differs_for(self, test_id: str) -> bool:
        saved = self._baseline.histories.get(test_id)
        return saved is not None and (
            saved != self._digest_of_known or not self._baseline.files <= self.files
        )


def _selves(profile: Profile) -> Counter[tuple[str, str]]:
    selves: Counter[tuple[str, str]] = Counter()
    for each in profile.functions:
        selves[each.name, os.path.basename(each.file or "")] += int(each.self)
    return selves


def total_with_like_caches(baseline: Profile, first: Profile, second: Profile) -> int:
    """The total that a test would have had with the baseline's caches, from two runs of it.

    Those caches were somewhere between the first run's and the second's. So each function gets the
    count between its two that is nearest to the baseline's, and work that both runs did stays.
    """
    before, cold, warm = _selves(baseline), _selves(first), _selves(second)
    return sum(sorted((before[key], cold[key], warm[key]))[1] for key in {*cold, *warm})
