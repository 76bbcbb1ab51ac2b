#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/stacks.h"

namespace truestack {

// One function at an address.
struct NativeName {
  FrameKind kind = FrameKind::Native;
  std::string name;
  std::string library;
  std::string source_file;
  int32_t line = kUnknown;
  uint64_t start = 0;  // of the function in its library; 0 if it was inlined

  FrameId intern(Stacks& stacks) const {
    const Function function{kind, stacks.intern(name), stacks.intern(library)};
    return stacks.intern(Frame{.function = stacks.intern(function),
                               .line = line,
                               .source_file = stacks.intern(source_file),
                               .address = start});
  }
};

// What holds code, and knows its names: a file, a JIT or the kernel.
class CodeSource {
 public:
  CodeSource() = default;
  CodeSource(const CodeSource&) = delete;
  CodeSource& operator=(const CodeSource&) = delete;
  virtual ~CodeSource() = default;

  // The function at `address`, then those inlined into it there. Never empty. `function_start` is
  // what the unwind tables say, and else the address again.
  // This can take seconds. One thread may call it on all sources while another unwinds.
  virtual std::vector<NativeName> names_at(uint64_t address, uint64_t function_start) = 0;

  // Whether an address may have another name later.
  virtual bool changes() const { return false; }
};

}  // namespace truestack
