#include "native/symbols/binary_symbols.h"

#include <fmt/core.h>

#include "base/text_fields.h"
#include "native/elf/debug_files.h"

namespace truestack {
namespace {

constexpr std::string_view kVdso = "[vdso]";

// perf keeps 20 bytes of an id, and its older versions pad a shorter one with zeros.
bool is_same_build(std::string found, std::string expected) {
  constexpr size_t kDigits = 40;
  found.resize(kDigits, '0');
  expected.resize(kDigits, '0');
  return found == expected;
}

}  // namespace

BinarySymbols::BinarySymbols(const std::string& path, const std::string& build_id,
                             const std::vector<std::string>& folders) {
  std::vector<std::string> places;
  if (path.starts_with('/')) places.push_back(path);
  // Away from its path, only its id proves that a file is the one.
  if (!build_id.empty()) {
    if (path == kVdso && load(ElfFile::own_vdso(), path, build_id)) return;
    for (const std::string& folder : folders)
      places.push_back(fmt::format("{}/{}", folder, base_name(path)));
    places.push_back(perf_cache_entry(build_id) + (path == kVdso ? "/vdso" : "/elf"));
  }
  for (const std::string& place : places) {
    if (load(ElfFile::open(place), place, build_id)) return;
  }
}

bool BinarySymbols::load(const std::optional<ElfFile>& file, const std::string& path,
                         const std::string& build_id) {
  if (!file) return false;
  if (!build_id.empty() && !is_same_build(file->build_id(), build_id)) {
    status_ = Status::OtherBuild;
    return false;
  }
  status_ = Status::Found;
  segments_ = file->loaded_segments();
  if (!file->add_symbols_to(symbols_))
    add_stripped_symbols(*file, DebugSearch().debug_file_of(*file, path), symbols_);
  return true;
}

const std::string* BinarySymbols::find(uint64_t file_offset) const {
  for (const auto& [start, size, address] : segments_) {
    if (file_offset - start < size) return symbols_.find(file_offset - start + address);
  }
  return nullptr;
}

}  // namespace truestack
