#pragma once

#include <map>

#include "native/core/core_binaries.h"
#include "native/core/core_file.h"
#include "os/memory/memory.h"

namespace truestack {

// The memory of a core's process. Pages that a core leaves out because they were never written come
// from the binaries, but only from those that match it.
class CoreMemory final : public Memory {
 public:
  // `places` are files and folders in which to look for the binaries first.
  CoreMemory(const CoreFile& core, const std::vector<std::string>& places);

  void read_all(std::span<Transfer> transfers) override;
  std::vector<Range> heap_mappings() override;

  // Of programs and libraries. Each has its binary's `path`, and its key in binaries() as
  // `file_id`.
  const std::vector<Mapping>& mappings() const { return mappings_; }
  const std::map<std::string, CoreBinary>& binaries() const { return binaries_; }

 private:
  size_t read_some(Range from, char* to);
  void add_binary(const Mapping& header, const std::vector<std::string>& places);
  void settle_permissions();

  const CoreFile& core_;
  std::vector<Mapping> mappings_;
  std::map<std::string, CoreBinary> binaries_;
};

}  // namespace truestack
