"""`python -m truestack`, for an environment whose scripts are not on PATH."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Mapping

from ._errors import Error
from ._files import find


def original_environment() -> Mapping[bytes, bytes]:
    """Python may have added LC_CTYPE since, which a launched command must not inherit."""
    try:
        with open("/proc/self/environ", "rb") as file:
            pairs = [entry.partition(b"=") for entry in file.read().split(b"\0")]
    except OSError:
        return os.environb
    return {name: value for name, _, value in pairs if name}


def main() -> None:
    # Python ignores these, and a launched command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(find("truestack"), ["truestack", *sys.argv[1:]], original_environment())
    except (Error, OSError) as error:
        print(f"truestack: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
