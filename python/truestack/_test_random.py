"""Seeds `random` for each test, except where the tests have chosen a seed themselves.

The counter knows this file by its name, and counts nothing in it or called from it.
"""

from __future__ import annotations

import functools
import random
from typing import Any, Generator

import pytest


class Seeding:
    def __init__(self, config: pytest.Config) -> None:
        self._seed = random.seed
        self._is_in_test = False
        # A seed from outside a test may be meant for several, whose numbers then follow each other.
        self._has_own_seed = False
        self._seeding_fixtures = 0
        self._seeds_chosen = 0

        @functools.wraps(self._seed)
        def seed(a: Any = None, version: int = 2) -> None:
            self._seed(a, version)
            if a is not None:
                self._seeds_chosen += 1
                self._has_own_seed |= not self._is_in_test

        random.seed = seed
        config.add_cleanup(lambda: setattr(random, "seed", self._seed))
        self._seed("collection")

    def _reseed(self, name: str) -> None:
        if not self._has_own_seed and not self._seeding_fixtures:
            self._seed(name.encode(errors="backslashreplace"))

    # pytest-randomly sets the seeds and the order, by default anew for each run.
    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        if getattr(config.option, "randomly_seed", None) == "default":
            config.option.randomly_seed = 0

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, Any, None]:
        self._is_in_test = True
        self._reseed(item.nodeid)
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self) -> Generator[None, Any, None]:
        yield
        self._is_in_test = False

    # A shared fixture is set up for whichever test comes first, and must not take its numbers.
    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Generator[None, Any, None]:
        if request.scope == "function":
            yield
            return
        state, seeds_chosen = random.getstate(), self._seeds_chosen
        self._reseed(f"{fixturedef.argname} {request.node.nodeid}")
        yield
        if self._seeds_chosen != seeds_chosen:
            self._seeding_fixtures += 1
            request.addfinalizer(self._end_seeding_fixture)
        elif not self._has_own_seed and not self._seeding_fixtures:
            random.setstate(state)

    def _end_seeding_fixture(self) -> None:
        self._seeding_fixtures -= 1
