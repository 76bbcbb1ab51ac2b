"""The work of the pytest plugin, once it has been asked for.

The counter knows this file by its name, and counts nothing in it or called from it, except what
`run_counted` calls.
"""

from __future__ import annotations

import functools
import gc
import hashlib
import inspect
import math
import os
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any, Callable, Generator

import pytest

from ._count import Counts, exclude
from ._errors import Error
from ._files import find
from ._profile import Profile, load

_ADDR_NO_RANDOMIZE = 0x40000
_LONGEST_NAME = 150
_ROWS = 5
_CHANNEL = "truestack_channel"


def parse_limit(text: object, where: str) -> float:
    """A percentage, as in "2%" or 2."""
    try:
        limit = float(str(text).strip().rstrip("%"))
    except ValueError:
        limit = math.nan
    if not 0 <= limit < math.inf:
        raise pytest.UsageError(f"{where} takes a percentage such as 2% or 0.5%, not {text!r}.")
    return limit


def file_name(test_id: str) -> str:
    """Readable, and with a hash because different tests may read the same."""
    digest = hashlib.sha256(test_id.encode(errors="backslashreplace")).hexdigest()[:8]
    readable = re.sub(r"[^A-Za-z0-9_.]+", "-", test_id)[-_LONGEST_NAME:].strip("-.")
    return f"{readable}-{digest}.truestack"


def is_repeatable() -> bool:
    try:
        persona = int(Path("/proc/self/personality").read_text(), 16)
    except OSError:
        persona = 0
    return os.environ.get("PYTHONHASHSEED", "").isdigit() and bool(persona & _ADDR_NO_RANDOMIZE)


def _counted(counts: Counts, function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def run_counted(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        with counts:
            return function(*args, **kwargs)

    return run_counted


def _part_to_count(item: pytest.Item) -> str:
    """The test function alone where pytest just calls it, and otherwise all that runs the test."""
    is_plain = (
        isinstance(item, pytest.Function)
        and type(item).runtest is pytest.Function.runtest
        and not inspect.iscoroutinefunction(item.obj)
        and not inspect.isasyncgenfunction(item.obj)
    )
    return "obj" if is_plain else "runtest"


def _versions(profile: Profile) -> str:
    return " and ".join(sorted({str(each.python_version) for each in profile.processes}))


def _explain(baseline: Path, profile: Profile) -> str:
    with tempfile.NamedTemporaryFile(suffix=".truestack") as now:
        profile.save(now.name)
        command = [find("truestack"), "diff", "-n", str(_ROWS), "--", str(baseline), now.name]
        text = subprocess.run(command, capture_output=True, encoding="utf-8").stdout
    return text[max(text.find("Grew"), 0) :]


class Gate:
    def __init__(self, config: pytest.Config) -> None:
        def folder(option: str) -> Path | None:
            name = config.getoption(option)
            return None if name is None else config.invocation_params.dir / name

        self._save = folder("truestack_save")
        self._baseline = folder("truestack_baseline")
        limit = config.getoption("truestack_fail_above")
        self._limit = parse_limit("1%" if limit is None else limit, "--truestack-fail-above")
        if self._baseline is None and limit is not None:
            raise pytest.UsageError("--truestack-fail-above needs --truestack-baseline=FOLDER.")
        if self._baseline is not None and not any(self._baseline.glob("*.truestack")):
            raise pytest.UsageError(
                f"{self._baseline} holds no counts. Make them with --truestack-save."
            )
        try:
            if self._save is not None:
                self._save.mkdir(parents=True, exist_ok=True)
            with Counts():
                pass
        except (Error, OSError) as error:
            raise pytest.UsageError(f"truestack: {error}") from None
        self._counts: dict[str, Counts] = {}
        self._verdicts: Counter[str] = Counter()
        self._has_workers = False
        channel = getattr(config, "workerinput", {}).get(_CHANNEL)
        if channel is not None:
            channel.setcallback(lambda _: exclude().__enter__())

    # A worker of pytest-xdist has a thread that receives orders, also while a test runs. Only that
    # thread can exclude itself, so it is sent a message whose callback does, before any test.
    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[_CHANNEL] = node.gateway.newchannel()
        self._has_workers = True

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, node: Any) -> None:
        node.workerinput[_CHANNEL].send(None)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, None]:
        marker = item.get_closest_marker("truestack")
        if marker is not None and not marker.kwargs.get("count", True):
            yield
            return
        counts = self._counts[item.nodeid] = Counts()
        part = _part_to_count(item)
        original = getattr(item, part)
        setattr(item, part, _counted(counts, original))
        gc.collect()  # or the finalizers of earlier tests would run in this one
        yield
        setattr(item, part, original)

    # Outermost, where the outcomes of unittest and xfail are settled.
    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        report = (yield).get_result()
        counts = self._counts.get(item.nodeid)
        if counts is None or counts.is_counting:  # a subtest reports while its test runs
            return
        del self._counts[item.nodeid]
        if report.when != "call" or not report.passed:
            return
        try:
            verdict, failure = self._judge(item, counts.profile)
        except (Error, pytest.UsageError) as error:
            verdict, failure = "could not be judged", f"truestack: {error}"
        # Only the report reaches the main process under pytest-xdist.
        report.truestack_verdict = verdict
        if failure:
            report.outcome, report.longrepr = "failed", failure

    def _judge(self, item: pytest.Item, profile: Profile) -> tuple[str, str]:
        name = file_name(item.nodeid)
        verdict, failure = "saved", ""
        if self._baseline is not None:
            verdict, failure = self._compare(item, self._baseline / name, profile)
        # A failure must not become the baseline that the next run passes.
        if self._save is not None and not (failure and self._is_baseline(self._save)):
            profile.save(self._save / name)
        return verdict, failure

    def _is_baseline(self, folder: Path) -> bool:
        return self._baseline is not None and folder.samefile(self._baseline)

    def _compare(self, item: pytest.Item, path: Path, profile: Profile) -> tuple[str, str]:
        if not path.exists():
            return "without a baseline", ""
        marker = item.get_closest_marker("truestack")
        own_limit = None if marker is None else marker.kwargs.get("fail_above")
        limit = self._limit if own_limit is None else parse_limit(own_limit, "fail_above")
        before = load(path)
        if _versions(before) != _versions(profile):
            raise Error(
                f"the baseline is from Python {_versions(before)}, not {_versions(profile)}, and "
                "versions run different bytecode. Save it again with this one."
            )
        growth = profile.total - before.total
        if 100 * growth <= limit * before.total * (1 + 1e-12):
            return "within the limit", ""
        share = f" ({growth / before.total:+.1%})" if before.total else ""
        return "grew", (
            f"Grew from {before.total:,.0f} to {profile.total:,.0f} opcodes{share}, above the "
            f"limit of {limit:g}%.\n\n{_explain(path, profile)}"
        )

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        verdict = getattr(report, "truestack_verdict", None)
        if verdict is not None:
            self._verdicts[verdict] += 1

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        parts = [f"{number} {verdict}" for verdict, number in sorted(self._verdicts.items())]
        terminalreporter.write_line(f"truestack: {', '.join(parts) or 'no test was counted'}")
        if self._has_workers and self._verdicts["grew"]:
            terminalreporter.write_line(
                "truestack: a test pays for the imports and caches that it is first in its worker "
                "to use. To rule that out, save and compare with -n 0.",
                yellow=True,
            )
        if not is_repeatable():
            terminalreporter.write_line(
                "truestack: counts may differ between runs. For the same counts each time, run: "
                "PYTHONHASHSEED=0 setarch -R pytest ...",
                yellow=True,
            )
