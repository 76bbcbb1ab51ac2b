"""Fails the tests that grew, or hold too much memory.

It does nothing without one of its options, or a marker with `max_memory`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import argparse

    import pytest

_SEEDING = "truestack-seeding"
_MEMORY = "truestack-memory"


def marked(item: pytest.Item, argument: str, default: object = None) -> Any:
    """From the closest of the test's markers that has it."""
    given = (each.kwargs for each in item.iter_markers("truestack") if argument in each.kwargs)
    return next(given, {}).get(argument, default)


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


def _is_asked_for(options: argparse.Namespace) -> bool:
    names = ("truestack_save", "truestack_baseline", "truestack_fail_above")
    return any(getattr(options, name, None) is not None for name in names)


def _start_seeding(config: pytest.Config) -> None:
    from ._test_random import Seeding

    if not config.pluginmanager.has_plugin(_SEEDING):
        config.pluginmanager.register(Seeding(config), _SEEDING)


# Before the first conftest.py, which may choose a seed.
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    if _is_asked_for(early_config.known_args_namespace):
        _start_seeding(early_config)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "truestack(fail_above='5%', count=True, max_memory='50MB'): a test's own limit of growth; "
        "don't count it; fail it if it holds more memory.",
    )
    if _is_asked_for(config.option):
        from ._test_gate import Gate
        from ._test_runs import Runs

        _start_seeding(config)
        gate = Gate(config)
        config.pluginmanager.register(gate, "truestack-gate")
        config.pluginmanager.register(Runs(gate), "truestack-runs")


def pytest_collection_finish(session: pytest.Session) -> None:
    plugins = session.config.pluginmanager
    is_needed = any(marked(item, "max_memory") is not None for item in session.items)
    if is_needed and not plugins.has_plugin(_MEMORY):
        from ._test_memory import MemoryLimits

        plugins.register(MemoryLimits(), _MEMORY)
