"""Tells when counted code starts another Python process, whose work its counts then lack.

The counter knows this file by its name, and counts nothing in it or called from it.
"""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._profile import Profile

STARTING_EVENTS = frozenset(
    {"os.fork", "os.forkpty", "os.system", "os.posix_spawn", "subprocess.Popen"}
)
_LAUNCHERS = ("sh", "bash", "dash", "env")


def _is_python(program: str) -> bool:
    """An interpreter, or a script that names one."""
    if os.path.basename(program).rstrip("0123456789.dt") in ("python", "pypy"):
        return True
    folders = [""] if "/" in program else os.environ.get("PATH", os.defpath).split(":")
    for path in (os.path.join(folder, program) for folder in folders):
        if os.path.isfile(path) and os.access(path, os.R_OK | os.X_OK):
            with open(path, "rb") as file:
                first_line = file.readline(256)
            return first_line.startswith(b"#!") and b"python" in first_line
    return False


def starts_python(event: str, arguments: tuple[Any, ...]) -> bool:
    """For an audit event among STARTING_EVENTS. An exception here would be the program's."""
    if event in ("os.fork", "os.forkpty"):
        return True
    try:
        command = ["sh", *arguments] if event == "os.system" else [arguments[0], *arguments[1]]
        words = [os.fsdecode(word) for word in command]
        if os.path.basename(words[0]) in _LAUNCHERS:
            return any(_is_python(word.strip("'\";&|()")) for word in " ".join(words).split())
        return sys.executable in words or _is_python(words[0])
    except (OSError, TypeError, ValueError):
        return False


def used_multiprocessing(profile: Profile) -> bool:
    """Its ways other than fork raise no audit event."""
    return any(
        each.name in ("start", "BaseProcess.start")
        and (each.file or "").endswith("/multiprocessing/process.py")
        for each in profile.functions
    )
