"""Calls our C interface. src/capi/boundary.h has its rules."""

from __future__ import annotations

import ctypes
import os
from ctypes import c_bool, c_char_p, c_int, c_size_t, c_void_p
from typing import Any, Iterable, Union

from ._errors import Error, worded
from ._files import find

AnyPath = Union[str, bytes, "os.PathLike[str]", "os.PathLike[bytes]"]

_STRINGS = ctypes.POINTER(c_char_p)

# The result and the arguments of each function that can fail, without the last argument.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "profile_open": (c_void_p, _STRINGS, c_char_p),
    "profile_parse": (c_void_p, c_char_p, c_size_t),
    "profile_filter": (c_void_p, c_void_p, _STRINGS, c_bool),
    "profile_warnings": (c_void_p, c_void_p),
    "profile_save": (c_void_p, c_void_p, c_char_p, c_char_p, c_bool, c_bool),
    "profile_report": (c_void_p, c_void_p),
    "profile_text": (c_void_p, c_void_p, c_size_t),
    "profile_entries": (c_void_p, c_void_p),
    "profile_lines": (c_void_p, c_void_p),
    "profile_calls": (c_void_p, c_void_p),
    "profile_tables": (c_void_p, c_void_p),
    "profile_samples": (c_bool, c_void_p, c_int),
    "format_check": (c_bool, c_char_p, c_char_p),
    "sampler_launch": (c_bool, _STRINGS, ctypes.POINTER(c_void_p)),
    "sampler_await_start": (c_int, c_void_p),
    "sampler_await_end": (c_int, c_void_p),
    "sampler_output": (c_void_p, c_void_p),
    "vmprof_read": (c_void_p, c_char_p, c_char_p, c_size_t),
    "vmprof_write": (c_bool, c_void_p, c_void_p, c_char_p),
    "elf_functions": (c_void_p, c_char_p),
}


def _load() -> ctypes.CDLL:
    try:
        loaded = ctypes.CDLL(find("lib/libtruestack.so"))
    except OSError as error:
        raise Error(f"cannot load truestack's library: {error}. Reinstall truestack.") from None
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(loaded, f"truestack_{name}")
        function.restype = result
        function.argtypes = [*arguments, ctypes.POINTER(c_void_p)]
    for name in ("free", "profile_close", "sampler_admit", "sampler_close"):
        function = getattr(loaded, f"truestack_{name}")
        function.restype = None
        function.argtypes = [c_void_p]
    return loaded


library = _load()


def take_text(pointer: int) -> str:
    try:
        return ctypes.string_at(pointer).decode(errors="replace")
    finally:
        library.truestack_free(pointer)


def call(name: str, *arguments: object) -> Any:
    error = c_void_p()
    result = getattr(library, f"truestack_{name}")(*arguments, ctypes.byref(error))
    if error.value:
        raise Error(worded(take_text(error.value)))
    return result


def call_for_notices(name: str, *arguments: object) -> list[str]:
    return [worded(line) for line in take_text(call(name, *arguments)).splitlines()]


def call_for_json(name: str, *arguments: object) -> Any:
    import json  # slow to import, and a recording doesn't need it

    return json.loads(take_text(call(name, *arguments)))


def encode(text: AnyPath) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise ValueError(f"{text!r} holds a null character")
    return encoded


def encode_path(path: AnyPath) -> bytes:
    """In Python, "-" is a file like any other."""
    encoded = encode(path)
    return b"./-" if encoded == b"-" else encoded


def strings(words: Iterable[AnyPath]) -> ctypes.Array[c_char_p]:
    encoded = [encode(word) for word in words]
    return (c_char_p * (len(encoded) + 1))(*encoded, None)
