#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "formats/perf/data_records.h"
#include "model/stacks.h"
#include "native/elf/range_map.h"
#include "native/symbols/binary_symbols.h"

namespace truestack::perf {

// Follows what each process had mapped, and names addresses from the files on this machine.
class AddressSpaces {
 public:
  // Binaries and maps are also looked for in `folder`, the recording's own, unless it is empty.
  AddressSpaces(const Recording& recording, Stacks& stacks, std::string folder)
      : recording_(recording), stacks_(stacks), folder_(std::move(folder)) {}

  void map(const Record& mapping);
  void fork(int32_t parent_pid, int32_t pid);
  void exec(int32_t pid);

  FrameId frame_at(int32_t pid, const Record::Address& address);

  // Which names are missing or in doubt, and the remedy.
  std::vector<std::string> warnings() const;

 private:
  struct Binary {
    std::string path;
    std::string build_id;
    std::optional<BinarySymbols> symbols;                         // read when a sample needs them
    std::array<std::unordered_map<uint64_t, FrameId>, 2> frames;  // by is_return and file offset
  };

  struct Mapping {
    Binary* binary;  // null for generated code
    uint64_t bias;   // from an address to its file offset
    int32_t mapped_by;
  };

  using Space = RangeMap<Mapping>;

  Space& own_space(int32_t pid);
  FrameId frame_in_binary(Binary& binary, uint64_t offset, bool is_return);
  FrameId frame_in_kernel(const Record::Address& address);
  FrameId frame_in_generated_code(int32_t pid, const Mapping* mapping,
                                  const Record::Address& address);
  FrameId named_frame(std::string_view symbol, std::string_view object, bool in_kernel);
  const Symbols& generated_symbols(int32_t pid);
  std::optional<std::string> read_companion(const std::string& path) const;

  const Recording& recording_;
  Stacks& stacks_;
  std::string folder_;
  std::map<std::pair<std::string, std::string>, Binary> binaries_;
  std::map<int32_t, std::shared_ptr<Space>> spaces_;  // shared after a fork, until one changes
  size_t copied_mappings_ = 0;
  size_t live_mappings_ = 0;
  size_t held_bytes_ = 0;  // by paths
  std::map<int32_t, std::string> jit_dumps_;
  std::map<int32_t, Symbols> generated_;
  std::set<int32_t> lacking_maps_;
  std::string kernel_anchor_;
  uint64_t kernel_anchor_address_ = 0;
  std::string kernel_build_id_;
  RangeMap<std::string> kernel_modules_;
  std::optional<Symbols> kernel_;
};

}  // namespace truestack::perf
