"""Prints src/analysis/code/opcode_tables.h, given one interpreter of each minor version."""

import subprocess
import sys
import textwrap

# `_all_opname` also has the specialised instructions, which a sample may catch.
PROBE = """
import dis, sys
names = getattr(dis, "_all_opname", dis.opname)[:256]
print("%d.%d" % sys.version_info[:2], *("-" if name[0] == "<" else name for name in names))
"""

HEADER = """\
// Written by scripts/generate_opcode_tables.py. Do not edit.
#pragma once

#include <array>
#include <string_view>

namespace truestack {

struct OpcodeTable {
  std::string_view version;
  std::string_view names;  // from opcode 0, each followed by a space; "-" where there is none
};

// clang-format off
constexpr std::array kOpcodeTables{"""


def main(interpreters: "list[str]") -> None:
    print(HEADER)
    for interpreter in interpreters:
        version, names = subprocess.check_output([interpreter, "-c", PROBE], text=True).split(
            maxsplit=1
        )
        print(f'  OpcodeTable{{"{version}",')
        for line in textwrap.wrap(names.rstrip("- \n"), 92):
            print(f'    "{line} "')
        print("  },")
    print("};\n// clang-format on\n\n}  // namespace truestack")


if __name__ == "__main__":
    main(sys.argv[1:])
