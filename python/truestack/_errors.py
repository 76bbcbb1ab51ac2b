"""What the package raises and warns."""


class Error(Exception):
    """A failure of truestack. The message gives the cause and, where there is one, the remedy."""

    __module__ = "truestack"


class ProfileWarning(UserWarning):
    """A profile is usable, but is not all that was asked for."""

    __module__ = "truestack"


# Remedy::Action in src/base/error.h
_NAME, _GIVE, _LEAVE_OUT, _CHOOSE, _LIST, _BE_ROOT = map(str, range(6))

# The arguments that are not just a setting's name.
_ARGUMENTS = {
    "from": "start",
    "to": "end",
    "output": "path",
    "memory": "memory=True",
    "memory-gap": "memory_gap",
    "native": "native=True",
    "tasks": "tasks=True",
    "no-source": "source=False",
}


def _as_argument(action: str, setting: str, value: str) -> str:
    if action == _CHOOSE:
        return f"choose {value}"
    if action == _LIST:
        return f"its {'processes' if setting == 'process' else setting + 's'} attribute"
    if action == _BE_ROOT:
        return "run the program as root"
    if action == _LEAVE_OUT and setting == "lines":
        return "use its functions"
    argument = _ARGUMENTS.get(setting, setting) + (f"={value!r}" if value else "")
    if action == _GIVE:
        return f"pass {argument}" if "=" in argument else f"pass {argument}="
    return f"leave out {argument}" if action == _LEAVE_OUT else argument


def worded(notice: str) -> str:
    """A notice as src/app/wire.h spells it, with its remedies in terms of our arguments."""
    text, *fields = notice.rstrip("\n").split("\t")
    while len(fields) >= 4:
        action, setting, value, after, *fields = fields
        words = _as_argument(action, setting, value)
        if text.endswith(". ") and action != _NAME:
            words = words[0].upper() + words[1:]
        text += words + after
    return text
