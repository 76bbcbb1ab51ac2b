"""Counts each test, and fails those that grew. It does nothing without one of its options."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("truestack", "exact opcode counts of each test")
    group.addoption(
        "--truestack-save", metavar="FOLDER", help="Save the counts of each passing test there."
    )
    group.addoption(
        "--truestack-baseline",
        metavar="FOLDER",
        help="Fail the tests that run more opcodes than they did when saved there.",
    )
    group.addoption(
        "--truestack-fail-above",
        metavar="PERCENT",
        help="The growth that a test may have (default: 1%%).",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "truestack(fail_above='5%', count=True): a test's own limit of growth; or don't count it.",
    )
    options = ("truestack_save", "truestack_baseline", "truestack_fail_above")
    if any(config.getoption(option) is not None for option in options):
        from ._test_gate import Gate

        config.pluginmanager.register(Gate(config), "truestack-gate")
