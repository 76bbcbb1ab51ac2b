"""Names generated code for perf, truestack and other profilers, in /tmp/perf-PID.map.

Failures are OSError. `python -m truestack.perfmap --help` tells a build where the C library is.
"""

from __future__ import annotations

import ctypes
import errno
import functools
import operator
import os

from ._files import find

__all__ = [
    "close",
    "copy",
    "get_cmake_dir",
    "get_include",
    "get_library",
    "get_library_dir",
    "get_pkgconfig_dir",
    "inherit_on_fork",
    "init",
    "path",
    "write",
]

_NOT_TRUSTED = "It must be a regular file of this user, and not a link"
_REMEDIES = {
    errno.ELOOP: _NOT_TRUSTED,
    errno.EPERM: _NOT_TRUSTED,
    errno.EACCES: _NOT_TRUSTED,
    errno.ENOSPC: "Free some space in /tmp",
}


@functools.lru_cache(maxsize=None)
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(get_library())
    address, size, text = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_char_p
    library.truestack_perfmap_write_n.argtypes = [address, size, text, size]
    library.truestack_perfmap_copy.argtypes = [text]
    library.truestack_perfmap_inherit_on_fork.restype = None
    return library


def _check(result: int, file: str | None = None) -> None:
    if result < 0:
        message = ". ".join(filter(None, (os.strerror(-result), _REMEDIES.get(-result))))
        raise OSError(-result, message, file or path())


def path() -> str:
    """The map of this process."""
    return f"/tmp/perf-{os.getpid()}.map"


def init() -> None:
    """Opens the map. Writing does this too, so call it only to learn of a failure early."""
    _check(_library().truestack_perfmap_init())


def write(address: int, size: int, name: str | bytes) -> None:
    """Names `size` bytes of code. A control character in the name, such as a newline, becomes ?."""
    address, size = operator.index(address), operator.index(size)
    if address < 0 or size < 0 or (address | size) >> 64:
        raise ValueError("the address and the size must be unsigned 64-bit numbers")
    if not isinstance(name, (str, bytes)):
        raise TypeError(f"the name must be str or bytes, not {type(name).__name__}")
    if not name:
        raise ValueError("the name is empty")
    encoded = name.encode(errors="backslashreplace") if isinstance(name, str) else name
    _check(_library().truestack_perfmap_write_n(address, size, encoded, len(encoded)))


def copy(other: str | os.PathLike[str]) -> None:
    """Appends the entries of another map."""
    source = os.fsencode(other)
    if b"\0" in source:
        raise ValueError(f"{other!r} holds a null character")
    init()  # so that each failure names the right file
    _check(_library().truestack_perfmap_copy(source), os.fspath(other))


def inherit_on_fork(inherit: bool = True) -> None:
    """Whether each child of a fork starts with the entries that its parent had. Off at first."""
    _library().truestack_perfmap_inherit_on_fork(bool(inherit))


def close() -> None:
    """Closes the descriptor. The file stays, and the next write opens it again."""
    _check(_library().truestack_perfmap_close())


def get_include() -> str:
    """The folder that holds truestack/perfmap.h and truestack/perfmap.hpp."""
    return find("include")


def get_library(static: bool = False) -> str:
    return find("lib/libtruestack_perfmap" + (".a" if static else ".so"))


def get_library_dir() -> str:
    return os.path.dirname(get_library())


def get_cmake_dir() -> str:
    """The value for TruestackPerfmap_DIR."""
    return find("lib/cmake/TruestackPerfmap")


def get_pkgconfig_dir() -> str:
    """The value for PKG_CONFIG_PATH."""
    return find("lib/pkgconfig")


def _main() -> None:
    import argparse

    folder = get_library_dir()
    answers = {
        "--cflags": (f"-I{get_include()}", "flags for the compiler"),
        "--libs": (
            f"-L{folder} -Wl,-rpath,{folder} -ltruestack_perfmap",
            "flags that link the shared library",
        ),
        "--static-libs": (f"{get_library(static=True)} -pthread", "flags that link a private copy"),
        "--cmake-dir": (get_cmake_dir(), "the value for TruestackPerfmap_DIR"),
        "--pkgconfig-dir": (get_pkgconfig_dir(), "the value for PKG_CONFIG_PATH"),
    }
    parser = argparse.ArgumentParser(
        prog="python -m truestack.perfmap", description="Prints where the perf map library is."
    )
    for option, (answer, meaning) in answers.items():
        parser.add_argument(option, dest="asked", action="append_const", const=answer, help=meaning)
    print(*parser.parse_args().asked or parser.error("choose what to print"))


if __name__ == "__main__":
    _main()
