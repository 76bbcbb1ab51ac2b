#!python
"""The `truestack` command of a manylinux wheel, whose program must stay beside its libraries."""

from truestack.__main__ import main

main()
