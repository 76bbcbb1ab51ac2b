"""`%%truestack` and `%truestack`, for IPython and Jupyter.

A cell magic gets its cell as a string and can't await. So an input transformer turns the magic's
line into a call that only starts the recording. IPython then runs the rest as any other cell, and
the recording stops when it is done.

Recordings leave out this file's frames and all outside them.
"""

from __future__ import annotations

import ast
import contextlib
import linecache
import os
import re
import sys
import threading
import warnings
from types import FrameType
from typing import Any, Iterator

from IPython.core.error import UsageError
from IPython.core.magic import no_var_expand

from . import _capi, _display, _magic_options
from ._errors import Error, ProfileWarning
from ._recording import record

_HEADER = re.compile(r"\s*%%truestack(?:\s+(.*?))?\s*")

_HELP = """\
Profiles a cell or a statement, and shows where its time went.

    %%truestack [options]
    the rest of the cell

    %truestack [options] statement

"""


def load(shell: Any) -> None:
    magics = _Magics(shell)
    shell.input_transformers_cleanup.insert(0, magics)
    for kind, method in (("cell", _Magics.cell), ("line", _Magics.line)):
        method.__doc__ = _HELP + _magic_options.describe()
        no_var_expand(method)  # braces in a statement are Python's
        shell.register_magic_function(method.__get__(magics), kind, "truestack")


def unload(shell: Any) -> None:
    transformers = shell.input_transformers_cleanup
    transformers[:] = [each for each in transformers if not isinstance(each, _Magics)]
    for table in shell.magics_manager.magics.values():
        table.pop("truestack", None)


class _Magics:
    # So a terminal still sees a cell magic, and asks for more lines until one is empty.
    has_side_effects = True

    def __init__(self, shell: Any) -> None:
        self._shell = shell

    def __call__(self, lines: list[str]) -> list[str]:
        """The input transformer. Each line keeps its number."""
        filled = [number for number, line in enumerate(lines) if line.strip()]
        header = _HEADER.fullmatch(lines[filled[0]]) if len(filled) > 1 else None
        if not header:
            return lines
        start = f"get_ipython().run_cell_magic('truestack', {header[1] or ''!r}, None)\n"
        # The rest may be indented, or begin with another cell magic.
        body = self._shell.input_transformer_manager.transform_cell("".join(lines[filled[1] :]))
        return [start, *["\n"] * (filled[1] - 1), *body.splitlines(keepends=True)]

    def cell(self, line: str, cell: str | None) -> Any:
        __tracebackhide__ = True
        shell, caller = self._shell, _find_caller()
        options, rest = _magic_options.parse(line, self._expand)
        if rest and not rest.startswith("#"):
            raise UsageError(f"{rest!r} is not an option. Put the code on the next line.")
        if cell is not None:  # from a program, such as a notebook that was exported as a script
            source = shell.transform_cell(cell)
            file = shell.compile.cache(source, _running_number(shell))
            return _Run(shell, options).execute(source, file, 1, shell.user_ns)

        source = "".join(linecache.getlines(caller.f_code.co_filename))
        # Without its task, a cell that awaits has no line to show.
        may_have_tasks = sys.version_info >= (3, 11) and options.get("mode", "wall") == "wall"
        if may_have_tasks and _awaits(shell, source):
            options["tasks"] = True
        _Run(shell, options).last_until_cell_ends()
        return None

    def line(self, line: str) -> Any:
        __tracebackhide__ = True
        shell, caller = self._shell, _find_caller()
        options, statement = _magic_options.parse(line, self._expand)
        if not statement:
            raise UsageError("give %truestack a statement, or begin the cell with %%truestack.")
        source = shell.transform_cell(statement)
        file, number = caller.f_code.co_filename, caller.f_lineno
        with _shown_as_typed(file, number, f"%truestack {line}"):
            return _Run(shell, options).execute(source, file, number, caller.f_locals)

    def _expand(self, _word: str) -> str:
        """IPython lets its caller's variables hide the user's, so this one has next to none."""
        return str(self._shell.var_expand(_word))


class _Run:
    """One recording, from its options to its display."""

    def __init__(self, shell: Any, options: dict[str, Any]) -> None:
        self._shell = shell
        self._variable = options.pop("variable", None)
        self._label = f"In [{_running_number(shell)}]"
        self._format = options.pop("format", "")
        self._output = _checked_output(options.pop("output", None), self._format)
        # Other formats lack what the display needs, and are written afterwards.
        is_own_format = self._output.endswith(".truestack") and not self._format
        with _as_usage_error():
            self._recording = record(self._output if is_own_format else None, **options)
        self._recording._options += [
            f"--host-width={_display.columns()}",
            f"--cell-thread={threading.get_native_id()}",
            f"--cell-title={self._label}",
            f"--cell-runner={load.__code__.co_filename}",
        ]

    def last_until_cell_ends(self) -> None:
        shell = self._shell
        result = shell.displayhook.exec_result

        def finish() -> None:
            # The event also follows each cell that this one runs, and each message from a widget.
            if result is None or shell.last_execution_result is result:
                shell.events.unregister("post_execute", finish)
                self._finish()

        self._start()
        shell.events.register("post_execute", finish)

    def execute(self, source: str, file: str, first_line: int, variables: Any) -> Any:
        """Returns the value of the last statement, if that is an expression."""
        __tracebackhide__ = True
        shell = self._shell
        if _awaits(shell, source):
            raise UsageError("to profile code that awaits, begin its cell with %%truestack.")
        tree = shell.transform_ast(shell.compile.ast_parse(source))
        ast.increment_lineno(tree, first_line - 1)
        last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
        codes = [shell.compile(tree, file, "exec")]
        if last:
            codes.append(shell.compile(ast.Expression(last.value), file, "eval"))
        # Its line may be in a function, where a module's code has no source.
        if variables is not shell.user_ns:
            codes = [_renamed(code, "<statement>") for code in codes]
        value = None
        self._start()
        try:
            for code in codes:
                value = eval(code, shell.user_global_ns, variables)
        finally:
            self._finish()
        return value

    def _start(self) -> None:
        with _as_usage_error():
            self._recording.start()

    def _finish(self) -> None:
        """A failure here is only printed, so that the cell ends as it would have."""
        from IPython.display import display

        recording = self._recording
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ProfileWarning)
                recording.stop()
                profile = recording.profile
            if self._variable:
                self._shell.user_ns[self._variable] = profile
            if profile.quality["observations"]:
                display(recording)
            else:
                _tell(f"{self._label} ended before it was sampled. Repeat its work in a loop.")
            _tell(*recording.warnings)
            if self._output:
                _tell(*([] if recording.path else profile.save(self._output, self._format)))
                print(f"Saved {recording.path or self._output}")
        except Error as error:
            _tell(str(error))


@contextlib.contextmanager
def _as_usage_error() -> Iterator[None]:
    """IPython shows those without a traceback."""
    try:
        yield
    except Error as error:
        raise UsageError(_magic_options.in_flags(str(error))) from None


def _checked_output(output: str | None, format: str) -> str:
    """Its whole path, or nothing. A mistake is better found before a long cell than after it."""
    if not output:
        if format:
            raise UsageError("a format needs a file to be saved to. Add -o FILE.")
        return ""
    path = os.path.abspath(os.path.expanduser(output))
    if not os.path.isdir(os.path.dirname(path)):
        raise UsageError(f"cannot save {output}: there is no such folder. Make it first.")
    with _as_usage_error():
        _capi.call("format_check", _capi.encode(output), _capi.encode(format))
    return path


def _tell(*notices: str) -> None:
    for notice in notices:
        print(f"truestack: {_magic_options.in_flags(notice)}", file=sys.stderr)


def _find_caller() -> FrameType:
    """The frame that has called the magic, through IPython."""
    frame = sys._getframe()
    ours = (f"{__package__}.", "IPython.", "ipykernel.")
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(ours):
        frame = frame.f_back
    return frame


def _running_number(shell: Any) -> int:
    """Of the cell that is running. Versions of IPython differ in when they count it."""
    number = getattr(shell.displayhook.exec_result, "execution_count", None)
    return int(number or shell.execution_count)


def _awaits(shell: Any, source: str) -> bool:
    return bool(shell.should_run_async(source, transformed_cell=source))


def _renamed(code: Any, name: str) -> Any:
    fields = [field for field in ("co_name", "co_qualname") if hasattr(code, field)]
    return code.replace(**dict.fromkeys(fields, name))


@contextlib.contextmanager
def _shown_as_typed(file: str, number: int, typed: str) -> Iterator[None]:
    """The sampler takes source from `linecache`, which has the call that a magic was turned to."""
    lines = linecache.getlines(file)
    kept = lines[number - 1 : number]
    before, found, _ = "".join(kept).partition("get_ipython().run_line_magic('truestack', ")
    if found:
        lines[number - 1] = f"{before}{typed}\n"
    try:
        yield
    finally:
        lines[number - 1 : number] = kept
