"""Finds what the C++ build made: the program, libraries and headers."""

from __future__ import annotations

import csv
import glob
import os
import sys
from collections.abc import Iterator

from ._errors import Error

PACKAGE = os.path.dirname(os.path.abspath(__file__))


def _installed_programs(site: str) -> Iterator[str]:
    """The installer has put the program among its scripts, and says where in its RECORD."""
    for record in glob.glob(os.path.join(glob.escape(site), "truestack-*.dist-info", "RECORD")):
        yield os.path.join(site, "bin/truestack")  # after --target, pip's RECORD is wrong
        with open(record, encoding="utf-8", newline="") as file:
            paths = [row[0] for row in csv.reader(file) if row]
        yield from (os.path.join(site, path) for path in paths if path.endswith("/truestack"))


def _candidates(name: str, checkout: str | None) -> Iterator[str]:
    # An editable install has two folders.
    for folder in sys.modules[__name__.rpartition(".")[0]].__path__:
        if name == "truestack":
            yield from _installed_programs(os.path.dirname(os.path.realpath(folder)))
        else:
            yield os.path.join(folder, name)
    if checkout:
        yield os.path.join(checkout, "build/release", name)


def find(name: str) -> str:
    """The path of `name`, such as "truestack" or "lib/libtruestack.so"."""
    checkout = os.path.dirname(os.path.dirname(PACKAGE))
    is_checkout = os.path.exists(os.path.join(checkout, "cmake/package.cmake"))
    for path in _candidates(name, checkout if is_checkout else None):
        if os.path.exists(path):
            return os.path.abspath(path)
    remedy = "Reinstall it, and if you copy the installation, copy its bin folder too."
    if is_checkout:
        remedy = f"Run make in {checkout}."
    raise Error(f"{name} is missing from this installation of truestack. {remedy}")
