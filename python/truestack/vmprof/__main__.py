"""`python -m truestack.vmprof`: runs a program under `enable`, as `python -m vmprof` does."""

from __future__ import annotations

import argparse
import os
import runpy
import sys
import tempfile

from .._errors import Error
from . import DEFAULT_PERIOD, Stats, disable, enable, read_profile


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m truestack.vmprof")
    parser.add_argument("-o", "--output", metavar="FILE", help="save the profile, and print none")
    parser.add_argument("-p", "--period", type=float, default=DEFAULT_PERIOD, help="in seconds")
    parser.add_argument("--mem", action="store_true", help="also record resident memory")
    parser.add_argument("--lines", action="store_true", help="also record line numbers")
    parser.add_argument("-n", "--no-native", action="store_true", help="only Python frames")
    parser.add_argument("-m", dest="is_module", action="store_true", help="the program is a module")
    parser.add_argument("program")
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if not options.is_module and not os.path.exists(options.program):
        parser.error(f"there is no file {options.program}. For a module, add -m.")
    return options


def show(stats: Stats) -> None:
    if not stats.profiles:
        print("The profile has no samples. Did the program use the CPU for long enough?")
    for addr, weight in sorted(stats.functions.items(), key=lambda pair: -pair[1]):
        _, name, line, file = stats.get_addr_info(addr) or ("", "unknown", "0", "-")
        row = f"{weight / stats.expected_samples:7.1%}  {name}  {file}:{line}"
        print("".join(c if c.isprintable() else ascii(c)[1:-1] for c in row))


def main() -> None:
    options = parse_arguments()
    pid = os.getpid()
    try:
        file = open(options.output, "w+b") if options.output else tempfile.TemporaryFile()  # noqa: SIM115
        enable(file.fileno(), options.period, options.mem, options.lines, not options.no_native)
    except (Error, OSError, ValueError) as error:
        print(f"truestack: {error}", file=sys.stderr)
        sys.exit(2)
    sys.argv[:] = [options.program, *options.arguments]
    with file:
        try:
            if options.is_module:
                runpy.run_module(options.program, run_name="__main__", alter_sys=True)
            else:
                sys.path.insert(0, os.path.dirname(os.path.abspath(options.program)))
                runpy.run_path(options.program, run_name="__main__")
        finally:
            disable()
            if not options.output and os.getpid() == pid:
                show(read_profile(file))


if __name__ == "__main__":
    main()
