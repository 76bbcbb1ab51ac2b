"""Hands each run of a test to the gate, and makes a second one if the gate needs it.

This can't be in the gate's own file, because the counter hides all that is called from there.
"""

from __future__ import annotations

from typing import Any, Generator

import pytest
from _pytest.runner import call_and_report

from ._count import Counts
from ._test_gate import Gate


class Runs:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._is_repeating = False

    # Outermost, where the outcomes of unittest and xfail are settled.
    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if self._is_repeating:
            return
        if report.when == "teardown":
            self._gate.note_end(item, report)
        counts = self._gate.take_counts(item)
        if counts is None or report.when != "call" or not report.passed:
            return
        if not self._gate.settle(item, report, counts):
            self._gate.settle(item, report, counts, self._repeat(item))

    def _repeat(self, item: pytest.Item) -> Counts | None:
        """With new fixtures of its own, and the shared ones as they are. None if it fails then."""
        self._is_repeating = True
        try:
            has_passed = call_and_report(item, "teardown", False, nextitem=item.parent).passed
            if hasattr(item, "_initrequest"):
                item._initrequest()
            has_passed = (
                has_passed
                and call_and_report(item, "setup", False).passed
                and call_and_report(item, "call", False).passed
            )
        finally:
            self._is_repeating = False
        counts = self._gate.take_counts(item)
        return counts if has_passed else None
