"""vmprof's API on truestack's sampler and readers: `from truestack import vmprof`."""

from ._session import (
    DEFAULT_PERIOD,
    disable,
    enable,
    get_profile_path,
    insert_real_time_thread,
    is_enabled,
    remove_real_time_thread,
)
from .addrspace import AddressSpace
from .profiler import Profiler, VMProfError, read_profile
from .reader import LibraryData, read_prof
from .stats import EmptyProfileFile, Node, Stats

__all__ = [
    "DEFAULT_PERIOD",
    "AddressSpace",
    "EmptyProfileFile",
    "LibraryData",
    "Node",
    "Profiler",
    "Stats",
    "VMProfError",
    "disable",
    "enable",
    "get_profile_path",
    "insert_real_time_thread",
    "is_enabled",
    "read_prof",
    "read_profile",
    "remove_real_time_thread",
]
