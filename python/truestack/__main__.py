"""`python -m truestack`, for an environment whose scripts are not on PATH."""

import os
import signal
import sys

from ._errors import Error
from ._files import find


def main() -> None:
    # Python ignores these, and a launched command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(find("truestack"), ["truestack", *sys.argv[1:]])
    except (Error, OSError) as error:
        print(f"truestack: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
