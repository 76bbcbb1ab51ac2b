"""Finds what the C++ build made: the program, libraries and headers."""

import os
import sys

from ._errors import Error

PACKAGE = os.path.dirname(os.path.abspath(__file__))


def find(name: str) -> str:
    """The path of `name`, such as "truestack" or "lib/libtruestack.so".

    An installed package has these in its own folder, and a checkout in its build folder.
    """
    # An editable install has two folders.
    folders = list(sys.modules[__name__.rpartition(".")[0]].__path__)
    checkout = os.path.dirname(os.path.dirname(PACKAGE))
    is_checkout = os.path.exists(os.path.join(checkout, "cmake/package.cmake"))
    if is_checkout:
        folders.append(os.path.join(checkout, "build/release"))
    for folder in folders:
        path = os.path.abspath(os.path.join(folder, name))
        if os.path.exists(path):
            return path
    remedy = f"Run make in {checkout}." if is_checkout else "Reinstall it."
    raise Error(f"{name} is missing from this installation of truestack. {remedy}")
