#!/usr/bin/env python3
"""write_notices.py BUILD_FOLDER UNPACKED_WHEEL: adds the third-party notices to a wheel.

What went into the wheel is read from the build itself, so there is no list to keep. The texts are
this machine's, from the Debian package of each file. A file without one is an error.
"""

from __future__ import annotations

import hashlib
import re
import subprocess
import sys
import textwrap
from collections import defaultdict
from pathlib import Path
from typing import Iterable, NamedTuple

COMMON_LICENCES = Path("/usr/share/common-licenses")

PREFACE = """\
Third-party software in this wheel

truestack itself is under the MIT licence. The wheel also holds the software below, from
{system}. Each notice is that system's for the whole package, so it also
covers files that are not in the wheel. The licences that the notices refer to follow them.

The shared libraries are in truestack.libs. They are changed only in their names and search paths,
and you may replace them with your own builds. To replace what is linked statically, build again
from truestack's source distribution of the same version.

With deb-src among that system's apt sources, this fetches the source of all of them:

  apt-get source {sources}

Debian keeps superseded versions at https://snapshot.debian.org, and Ubuntu at
https://launchpad.net/ubuntu.
"""


class Package(NamedTuple):
    source: str  # as name=version
    notice: Path


def output(*command: object) -> str:
    return subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True).stdout


def outside(build: Path, paths: Iterable[str]) -> set[Path]:
    """Those that are neither ours nor made by the build, which is in build/NAME of the source."""
    resolved = {(build / path).resolve() for path in set(paths)}
    return {path for path in resolved if build.parents[1] not in path.parents}


def included_headers(build: Path) -> set[Path]:
    headers = re.findall(r"^    (.+)", output("ninja", "-C", build, "-t", "deps"), re.MULTILINE)
    if not headers:
        sys.exit(f"ninja knows of no build in {build}.")
    return outside(build, headers)


def static_libraries(build: Path) -> set[Path]:
    commands = output("ninja", "-C", build, "-t", "commands")
    named = re.findall(r"(?<= )/\S+\.a(?=\s)", commands)
    for compiler in set(re.findall(r"&& (\S+) .* -static-libstdc\+\+", commands)):
        named.append(output(compiler, "-print-file-name=libstdc++.a").strip())
    return outside(build, named)


def bundled_libraries(build: Path, wheel: Path) -> set[Path]:
    """The originals. auditwheel puts the start of each one's SHA-256 in the name of its copy."""
    loaded = output("ldd", build / "truestack", *build.glob("lib/*.so"))
    originals = {
        hashlib.sha256(path.read_bytes()).hexdigest()[:8]: path
        for path in outside(build, re.findall(r"=> (/\S+)", loaded))
    }
    found = set()
    for copy in wheel.glob("*.libs/*"):
        digests = originals.keys() & re.split(r"[-.]", copy.name)
        if not digests:
            sys.exit(f"Cannot tell which library {copy.name} is a copy of.")
        found.add(originals[digests.pop()])
    return found


def owners() -> dict[str, str]:
    """The package of each installed file. dpkg may know a file of /usr/lib as one of /lib."""
    rows = (line.partition(": ") for line in output("dpkg-query", "--search", "/*").splitlines())
    return {
        re.sub("^/lib", "/usr/lib", path): names.split(", ")[0]
        for names, _, path in rows
        if " by " not in names  # a diversion
    }


def packages_of(files: Iterable[Path], owner: dict[str, str]) -> set[Package]:
    unknown = sorted(str(file) for file in files if str(file) not in owner)
    if unknown:
        sys.exit(f"{unknown[0]} is in no package, so its licence is unknown. Use the system's own.")
    fields = "${Package} ${source:Package}=${source:Version}\n"
    rows = output("dpkg-query", "--show", "-f", fields, *{owner[str(file)] for file in files})
    return {
        Package(source, Path("/usr/share/doc", name, "copyright"))
        for name, source in map(str.split, rows.splitlines())
    }


def read(path: Path) -> str:
    if not path.exists():
        sys.exit(f"{path} is missing. Reinstall its package, with its documentation.")
    return path.read_text(encoding="utf-8", errors="replace")


def section(title: str, text: str) -> str:
    return f"\n\n{'=' * 100}\n{title}\n{'=' * 100}\n\n{text}"


def notices(files_by_use: dict[str, set[Path]]) -> str:
    owner = owners()
    uses: dict[str, set[str]] = defaultdict(set)
    texts: dict[str, set[str]] = defaultdict(set)
    for use, files in files_by_use.items():
        for package in packages_of(files, owner) if files else ():
            uses[package.source].add(use)
            texts[package.source].add(read(package.notice))

    sources = sorted(uses)
    titles = {source: f"{source}: {', '.join(sorted(uses[source]))}" for source in sources}
    body = "".join(section(titles[each], "\n".join(sorted(texts[each]))) for each in sources)
    for licence in sorted(COMMON_LICENCES.iterdir()):
        # A notice may name one by its version alone, and LGPL-3 is an addition to GPL-3.
        if f"common-licenses/{licence.name}" in body or re.match(r"L?GPL-[23]", licence.name):
            is_alias = licence.is_symlink()
            text = f"See {licence.resolve().name}.\n" if is_alias else read(licence)
            body += section(str(licence), text)

    system = output("sh", "-c", '. /etc/os-release; printf %s "$PRETTY_NAME"')
    wrapped = " \\\n    ".join(textwrap.wrap(" ".join(sources), 78, break_on_hyphens=False))
    contents = "".join(f"\n- {title}" for title in titles.values())
    return PREFACE.format(system=system, sources=wrapped) + contents + body


def main() -> None:
    build, wheel = (Path(argument).resolve() for argument in sys.argv[1:])
    text = notices(
        {
            "headers compiled in": included_headers(build),
            "linked statically": static_libraries(build),
            "shared library": bundled_libraries(build, wheel),
        }
    )
    (licences,) = wheel.glob("*.dist-info/licenses")
    (licences / "THIRD-PARTY-NOTICES.txt").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
