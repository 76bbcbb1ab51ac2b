"""How a profile looks in IPython: text, and in a notebook the page below it."""

from __future__ import annotations

import html
import os
import shutil
import sys
import tempfile
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._profile import Profile

_NOTEBOOK_COLUMNS = 100

# The page may run its scripts, but as a stranger to the notebook, whose origin can run code.
_FRAME = (
    '<iframe sandbox="allow-scripts allow-downloads" title="Flame graph" srcdoc="{}" '
    'style="box-sizing:border-box;width:100%;height:560px;border:1px solid #8886"></iframe>'
)


def columns() -> int:
    """For text. A kernel may have the terminal of its server, which the reader doesn't see."""
    is_terminal = sys.stdout is not None and sys.stdout is sys.__stdout__ and sys.stdout.isatty()
    return max(shutil.get_terminal_size().columns, 40) if is_terminal else _NOTEBOOK_COLUMNS


def as_html(summary: str, profile: Profile | None) -> str:
    text = f'<pre style="white-space:pre;overflow-x:auto">{html.escape(summary)}</pre>'
    if profile is None or not profile.total:
        return text
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "page.html")
        profile.save(path)
        with open(path, encoding="utf-8") as file:
            return f"{text}\n{_FRAME.format(html.escape(file.read()))}"
