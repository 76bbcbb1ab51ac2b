"""A profiler for Python programs on Linux. Run `truestack --help`, or see `record` and `load`."""

# Importing this package loads nothing else, not even `typing`: each name comes on first use.
TYPE_CHECKING = False

_MODULES = {
    "_count": ("Counts", "count", "exclude"),
    "_errors": ("Error", "ProfileWarning"),
    "_profile": ("Profile", "load"),
    "_recording": ("Recording", "record"),
    "_rows": ("Call", "Entry", "Frame", "Function", "Line", "Node", "Process", "Sample", "Thread"),
}

__all__ = [
    "Call",
    "Counts",
    "Entry",
    "Error",
    "Frame",
    "Function",
    "Line",
    "Node",
    "Process",
    "Profile",
    "ProfileWarning",
    "Recording",
    "Sample",
    "Thread",
    "count",
    "exclude",
    "load",
    "record",
]


def load_ipython_extension(shell: object) -> None:
    """For `%load_ext truestack`, which adds `%%truestack` and `%truestack`."""
    from ._magic import load

    load(shell)


def unload_ipython_extension(shell: object) -> None:
    from ._magic import unload

    unload(shell)


if TYPE_CHECKING:
    from ._count import Counts, count, exclude
    from ._errors import Error, ProfileWarning
    from ._profile import Profile, load
    from ._recording import Recording, record
    from ._rows import Call, Entry, Frame, Function, Line, Node, Process, Sample, Thread
else:

    def __getattr__(name):
        for module, names in _MODULES.items():
            if name in names:
                value = getattr(__import__(f"{__name__}.{module}", fromlist=[name]), name)
                globals()[name] = value
                return value
        if name in ("perfmap", "vmprof"):
            return __import__(f"{__name__}.{name}", fromlist=["__all__"])
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})
