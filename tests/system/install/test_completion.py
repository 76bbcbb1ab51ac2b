"""Completion in real shells."""

import os
import shutil
import subprocess
from pathlib import Path

import harness
import pytest
from harness import truestack

LINES = {
    "re": {"record", "report"},
    "record --en": {"--engine"},
    "record --engine p": {"pause", "peek"},
    "report --mode gil": {"gil", "gil-wait"},
    "convert x -f spe": {"speedscope"},
    "diff a b -f p": set(),
    "diff a b -f h": {"html"},
    "report --by p": {"process", "package"},
    "record --host": set(),
    "record -- python --en": set(),
}

# Each prints the candidates for the line in $LINE, as its completion system would ask for them.
ASKERS = {
    "bash": """
        source <(truestack completion bash)
        COMP_WORDS=(truestack $LINE); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _truestack; echo "${COMPREPLY[@]}"
    """,
    "zsh": """
        compdef() { :; }; _files() { :; }; compadd() { print -l -- ${(P)2}; }
        source <(truestack completion zsh)
        words=(truestack ${=LINE}); CURRENT=$#words; _truestack
    """,
    "fish": 'truestack completion fish | source; complete -C "truestack $LINE"',
}


@pytest.mark.parametrize("shell", ASKERS)
def test_a_shell_completes_commands_options_and_values(shell):
    if not shutil.which(shell):
        harness.missing(shell)
    path = f"{Path(harness.TRUESTACK).parent}:{os.environ['PATH']}"
    for line, expected in LINES.items():
        environment = {"PATH": path, "LINE": line, "HOME": os.getcwd()}
        printed = subprocess.check_output([shell, "-c", ASKERS[shell]], env=environment, text=True)
        assert set(printed.split()) == expected, line


def test_an_unknown_shell_is_named():
    assert "Choose bash, zsh or fish" in truestack("completion", "csh", status=2).stderr
