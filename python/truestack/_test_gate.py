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
import warnings
from collections import Counter
from pathlib import Path
from typing import Any, Callable, Generator

import pytest

from ._count import Counts, exclude
from ._errors import Error, ProfileWarning
from ._files import find
from ._profile import Profile, load
from ._test_selection import History, Selection, total_with_like_caches
from .pytest_plugin import marked

_ADDR_NO_RANDOMIZE = 0x40000
_LONGEST_NAME = 150
_ROWS = 5
_CHANNEL = "truestack_channel"
_COLDER = "dearer only because the selection changed"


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


def _quietly(read: Callable[[], Profile]) -> Profile:
    """The gate tells of omissions itself, and the tests' settings may turn warnings into errors."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ProfileWarning)
        return read()


def _profile_of(counts: Counts) -> Profile:
    return _quietly(lambda: counts.profile)


class _NeedsSecondRunError(Exception):
    pass


def _require_whole(profile: Profile, which: str) -> None:
    if profile.omissions:
        raise Error(
            f"{which} is incomplete: {' '.join(profile.omissions)}\n"
            "@pytest.mark.truestack(count=False) leaves a test out."
        )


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
            self._history = History(Selection(self._baseline))
            self._saved_selection = Selection(self._save)
            with Counts():
                pass
        except (Error, OSError) as error:
            raise pytest.UsageError(f"truestack: {error}") from None
        self._counts: dict[str, Counts] = {}
        self._verdicts: Counter[str] = Counter()
        self._is_worker = hasattr(config, "workerinput")
        channel = getattr(config, "workerinput", {}).get(_CHANNEL)
        if channel is not None:
            channel.setcallback(lambda _: exclude().__enter__())

    # A worker of pytest-xdist has a thread that receives orders, also while a test runs. Only that
    # thread can exclude itself, so it is sent a message whose callback does, before any test.
    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[_CHANNEL] = node.gateway.newchannel()

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, node: Any) -> None:
        node.workerinput[_CHANNEL].send(None)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._history.files.add(item.nodeid.partition("::")[0])

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, None]:
        if not marked(item, "count", True):
            yield
            return
        counts = self._counts[item.nodeid] = Counts()
        part = _part_to_count(item)
        original = getattr(item, part)
        setattr(item, part, _counted(counts, original))
        gc.collect()  # or the finalizers of earlier tests would run in this one
        yield
        setattr(item, part, original)

    def take_counts(self, item: pytest.Item) -> Counts | None:
        counts = self._counts.get(item.nodeid)
        if counts is None or counts.is_counting:  # a subtest reports while its test runs
            return None
        return self._counts.pop(item.nodeid)

    def note_end(self, item: pytest.Item, report: Any) -> None:
        # Only the report reaches the main process under pytest-xdist.
        report.truestack_history = self._history.digest
        self._history.add(item.nodeid)

    def settle(
        self, item: pytest.Item, report: Any, counts: Counts, *repeats: Counts | None
    ) -> bool:
        """Puts the verdict in the report, or returns False if that takes a second run.

        Among `repeats`, None is a run that failed.
        """
        try:
            again = [None if each is None else _profile_of(each) for each in repeats]
            verdict, failure, report.truestack_saved = self._judge(
                item, _profile_of(counts), *again
            )
        except _NeedsSecondRunError:
            return False
        except (Error, pytest.UsageError) as error:
            verdict, failure = "could not be judged", f"truestack: {error}"
        report.truestack_verdict = verdict
        if failure:
            report.outcome, report.longrepr = "failed", failure
        return True

    def _judge(
        self, item: pytest.Item, profile: Profile, *repeats: Profile | None
    ) -> tuple[str, str, bool]:
        """The verdict, why the test fails if it does, and whether its count was saved."""
        name = file_name(item.nodeid)
        verdict, failure = "saved, but incomplete" if profile.omissions else "saved", ""
        if self._baseline is not None:
            _require_whole(profile, "this test's count")
            verdict, failure = self._compare(item, self._baseline / name, profile, *repeats)
        # A dearer count must not become the baseline that the next run passes.
        if self._save is None or (
            (failure or verdict == _COLDER) and self._is_baseline(self._save)
        ):
            return verdict, failure, False
        profile.save(self._save / name)
        return verdict, failure, True

    def _is_baseline(self, folder: Path) -> bool:
        return self._baseline is not None and folder.samefile(self._baseline)

    def _compare(
        self, item: pytest.Item, path: Path, profile: Profile, *repeats: Profile | None
    ) -> tuple[str, str]:
        if not path.exists():
            return "without a baseline", ""
        own_limit = marked(item, "fail_above")
        limit = self._limit if own_limit is None else parse_limit(own_limit, "fail_above")
        before = _quietly(lambda: load(path))
        _require_whole(before, "its baseline")
        if _versions(before) != _versions(profile):
            raise Error(
                f"the baseline is from Python {_versions(before)}, not {_versions(profile)}, and "
                "versions run different bytecode. Save it again with this one."
            )

        def is_within_limit(total: float) -> bool:
            return 100 * (total - before.total) <= limit * before.total * (1 + 1e-12)

        if is_within_limit(profile.total):
            return "within the limit", ""
        share = f" ({profile.total / before.total - 1:+.1%})" if before.total else ""
        failure = (
            f"Grew from {before.total:,.0f} to {profile.total:,.0f} opcodes{share}, above the "
            f"limit of {limit:g}%."
        )
        if self._history.differs_for(item.nodeid):
            if not repeats:
                raise _NeedsSecondRunError
            [again] = repeats
            if again is None:
                raise Error(
                    f"{failure} The selection of tests differs from the baseline's, and this one "
                    "failed when it was run again to rule out cold caches. Run the same tests in "
                    "the same order as for the baseline."
                )
            _require_whole(again, "this test's count")
            total = total_with_like_caches(before, profile, again)
            if is_within_limit(total):
                return _COLDER, ""
            failure += (
                " The selection of tests differs from the baseline's, but a second run shows "
                f"that it takes {total:,} opcodes without the cost of cold caches."
            )
        return "grew", f"{failure}\n\n{_explain(path, profile)}"

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        verdict = getattr(report, "truestack_verdict", None)
        if verdict is not None:
            self._verdicts[verdict] += 1
        histories = self._saved_selection.histories
        if getattr(report, "truestack_saved", False):
            histories.pop(report.nodeid, None)
        history = getattr(report, "truestack_history", None)
        if history is not None:
            histories.setdefault(report.nodeid, history)
            self._saved_selection.files.add(report.nodeid.partition("::")[0])

    def pytest_sessionfinish(self) -> None:
        if self._save is not None and not self._is_worker:
            self._saved_selection.files |= self._history.files
            self._saved_selection.save(self._save)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        parts = [f"{number} {verdict}" for verdict, number in sorted(self._verdicts.items())]
        terminalreporter.write_line(f"truestack: {', '.join(parts) or 'no test was counted'}")
        if self._verdicts[_COLDER]:
            terminalreporter.write_line(
                "truestack: the dearer tests came after other tests than in the baseline, and paid "
                "for imports and caches that were warm there. A second run showed that.",
                yellow=True,
            )
        if not is_repeatable():
            terminalreporter.write_line(
                "truestack: counts may differ between runs. For the same counts each time, run: "
                "PYTHONHASHSEED=0 setarch -R pytest ...",
                yellow=True,
            )
