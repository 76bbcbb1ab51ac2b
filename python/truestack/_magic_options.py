"""The options of `%%truestack` and `%truestack`."""

from __future__ import annotations

import argparse
import re
import shlex
from typing import Any, Callable, NoReturn

from IPython.core.error import UsageError

# Flags, the name of the value if there is one, and help. Each but the last three is passed to
# `truestack.record` as the argument of its name.
_OPTIONS = (
    ("-r --rate", "HZ", "Samples a second (default: 1000)"),
    ("--mode", "MODE", "Keep only cpu, gil, gil-wait, exception or tasks; or a mode of memory"),
    ("--engine", "NAME", "auto, timer, bpf, peek or pause"),
    ("--memory", None, "Show which lines allocate and hold memory too"),
    ("--native", None, "Show C, C++ and Rust frames too"),
    ("--tasks", None, "Show what tasks and greenlets wait for (default in a cell that awaits)"),
    ("--opcodes", None, "Record the instruction within each line"),
    ("-o --output", "FILE", "Also save the profile, in the format that the extension tells"),
    ("-f --format", "NAME", "The format of that file, if its extension doesn't tell"),
    ("-v --variable", "NAME", "Also keep the Profile in this variable"),
)

_WORD = re.compile(r"""\s*((?:[^\s'"]|'[^']*'|"[^"]*")+)""")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. %truestack? lists the options.")


def _make_parser() -> _Parser:
    parser = _Parser("%%truestack", argparse.SUPPRESS, add_help=False, allow_abbrev=False)
    for flags, value, help in _OPTIONS:
        kind: dict[str, Any] = {"metavar": value} if value else {"action": "store_true"}
        parser.add_argument(*flags.split(), default=argparse.SUPPRESS, help=help, **kind)
    return parser


def describe() -> str:
    return _make_parser().format_help()


def in_flags(notice: str) -> str:
    """With its remedies as options of the magic, where the API has arguments."""
    names = "|".join(flags.rpartition("--")[2] for flags, _, _ in _OPTIONS)
    return re.sub(
        rf"(?<![\w-])({names})=(?:True|'([\w-]*)')?",
        lambda match: f"--{match[1]} {match[2] or ''}".rstrip(),
        notice,
    )


def parse(line: str, expand: Callable[[str], str]) -> tuple[dict[str, Any], str]:
    """The options that begin `line`, with their variables expanded, and the rest as it is."""
    with_value = {flag for flags, value, _ in _OPTIONS if value for flag in flags.split()}
    words: list[str] = []
    while match := _WORD.match(line):
        is_value = bool(words) and words[-1] in with_value
        if not is_value and not match[1].startswith("-"):
            break
        line = line[match.end() :]
        if match[1] == "--":
            break
        try:
            words += map(expand, shlex.split(match[1]))
        except ValueError as error:
            raise UsageError(f"cannot read {match[1]}: {error}.") from None
    options = vars(_make_parser().parse_args(words))
    if not options.get("variable", "name").isidentifier():
        raise UsageError(f"{options['variable']!r} can't be a variable. Give -v a plain name.")
    return options, line.strip()
