"""What the package raises and warns."""


class Error(Exception):
    """A failure of truestack. The message gives the cause and, where there is one, the remedy."""

    __module__ = "truestack"


class ProfileWarning(UserWarning):
    """A profile is usable, but is not all that was asked for."""

    __module__ = "truestack"


# The C++ code words its remedies for the command line.
_IN_PYTHON = (
    ("Add -f with", "Pass format= with"),
    (" with -o.", "."),
    ("Leave out --from and --to", "Leave out start and end"),
    ("Leave out --lines", "Use its functions"),
    ("'report --by thread' lists", "Its threads attribute lists"),
    ("'report --by process' lists", "Its processes attribute lists"),
    ("'report -n 0' lists the functions", "Its functions attribute lists them"),
    ("Run truestack with sudo", "Run the program as root"),
    ("--from ", "start="),
    ("--to ", "end="),
    ("--focus ", "focus="),
    ("--engine ", "engine="),
    ("Leave --mode out", "Leave mode out"),
    ("Leave -d out", "Leave duration out"),
    ("--mode ", "mode="),
    ("out --", "out "),
)


def reworded(message: str) -> str:
    """The message, with arguments in place of options."""
    for option, argument in _IN_PYTHON:
        message = message.replace(option, argument)
    return message
