"""`python -m truestack`, for an environment whose scripts are not on PATH."""

import os
import signal
import sys
from importlib.metadata import files


def main() -> None:
    for file in files("truestack") or []:
        if file.parts[-2:] == ("bin", "truestack"):
            # Python ignores these, and a launched command would inherit that.
            for number in (signal.SIGPIPE, signal.SIGXFSZ):
                signal.signal(number, signal.SIG_DFL)
            os.execv(str(file.locate()), ["truestack", *sys.argv[1:]])
    print(
        "truestack: the program is missing from this installation. Reinstall it.", file=sys.stderr
    )
    sys.exit(2)


if __name__ == "__main__":
    main()
