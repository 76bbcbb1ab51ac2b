"""Fails the tests that hold more memory than their marker allows."""

from __future__ import annotations

import contextlib
import math
import os
import re
import warnings
from typing import Any, Generator, Iterator

import pytest

from ._errors import Error, ProfileWarning
from ._profile import Profile
from ._recording import Recording, record
from .pytest_plugin import marked

# src/model/books.h has these. They hold what is resident, and was not allocated by the test.
_UNSAMPLED = ("[program files]", "[freed, not returned]", "[before the recording]", "[inherited]")
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_UNITS.update({"ki": 2**10, "mi": 2**20, "gi": 2**30})

# So many samples at the limit put their error at 1.4% of it.
_SAMPLES_AT_LIMIT = 5000
_SMALLEST_GAP = 200
_LARGEST_GAP = 50_000
# A peak is the highest of many estimates, so it strays further up than one does.
_DEVIATIONS = 4
_ROWS = 5


def parse_size(text: object) -> float:
    """Bytes, as in "50MB", "1.5GiB" or 50_000_000."""
    found = re.fullmatch(r"(\d+\.?\d*(?:e\+?\d+)?) *([a-z]*?)b?", str(text).strip().lower())
    if found is None or found[2] not in _UNITS or not 0 < float(found[1]) < 1e18:
        raise Error(f"max_memory takes a size such as '50MB', not {text!r}.")
    return float(found[1]) * _UNITS[found[2]]


def _spell(size: float) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= scale:
            return f"{size / scale:.4g} {unit}"
    return f"{size:.0f} B"


@contextlib.contextmanager
def _without_warnings() -> Iterator[None]:
    """The verdict tells of omissions itself, and the tests may turn warnings into errors."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ProfileWarning)
        yield


def _name_lines(peak: Profile) -> list[str]:
    own = peak.filter(fold_libraries=True).lines
    lines = [line for line in own if line.self > 0 and line.function not in _UNSAMPLED]
    lines.sort(key=lambda line: -line.self)
    rows = []
    for line in lines[:_ROWS]:
        if line.self < lines[0].self / 100:
            break
        if line.file is None:
            place = "outside your code" if line.function == "[hidden]" else line.function
        else:
            file = line.file.replace(os.getcwd() + os.sep, "", 1)
            place = f"{file}:{line.line} in {line.function}  {(line.source or '').strip()}"
        printable = "".join(each if each.isprintable() else repr(each)[1:-1] for each in place)
        rows.append(f"{_spell(line.self):>10}  {printable.rstrip()}")
    return rows


def _judge(recording: Recording, limit: float) -> str:
    """Why the test fails, if it does."""
    peak = recording.profile.filter(mode="peak")
    size = peak.total - sum(each.self for each in peak.functions if each.name in _UNSAMPLED)
    error = _DEVIATIONS * peak.quality["gap_bytes"] * math.sqrt(peak.observations or 0)
    if size - error > limit:
        about = f" (±{_spell(float(f'{error:.2g}'))})" if error >= size / 1000 else ""
        headline = f"Held {_spell(size)}{about} at its peak, above max_memory of {_spell(limit)}."
        return "\n".join([headline, "", *_name_lines(peak)])
    if peak.omissions:
        raise Error(f"the recording of this test is incomplete: {' '.join(peak.omissions)}")
    return ""


class MemoryLimits:
    def __init__(self) -> None:
        self._failures: dict[str, str] = {}

    # Inside the hooks that capture output and logs, whose memory is not the test's.
    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, None]:
        size = marked(item, "max_memory")
        if size is None:
            yield
            return
        try:
            limit = parse_size(size)
            gap = min(max(round(limit / _SAMPLES_AT_LIMIT), _SMALLEST_GAP), _LARGEST_GAP)
            recording = record(memory=True, memory_gap=gap).start()
        except Error as error:
            self._failures[item.nodeid] = f"truestack: {error}"
            yield
            return
        yield
        try:
            with _without_warnings():
                recording.stop()
                self._failures[item.nodeid] = _judge(recording, limit)
        except Error as error:
            self._failures[item.nodeid] = f"truestack: {error}"

    # Outermost, where the outcomes of unittest and xfail are settled.
    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        report = (yield).get_result()
        failure = self._failures.pop(item.nodeid, "") if report.when == "call" else ""
        if failure and report.passed:
            report.outcome, report.longrepr = "failed", failure
