"""A profiler for Python programs on Linux. Run `truestack --help` or `python -m truestack`."""
