#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/vmprof/records.h"
#include "model/numbering.h"
#include "model/stacks.h"

namespace truestack::vmprof {

// Turns the words of a sample into a stack, once it has been given all names.
class Symbols {
 public:
  struct Mapping {
    uint64_t start;
    uint64_t offset;
    std::string path;
  };

  explicit Symbols(Stacks& stacks) : stacks_(stacks) {}

  // The first name of an id is the right one.
  void add_python(uint64_t id, const std::string& name) { add_name(python_, id, name); }
  void add_native(uint64_t id, const std::string& name) { add_name(native_, id, name); }

  // The text of /proc/PID/maps.
  void add_maps(std::string_view text);

  // The earliest recordings have their names in a file beside them. Returns a warning if that is
  // missing.
  std::optional<std::string> add_side_file_of(const Input& input);

  // Throws Error if the names are too many or too long.
  void check_limits(std::string_view subject) const;

  const std::map<uint64_t, std::string>& python_names() const { return python_; }
  const std::map<uint64_t, Mapping>& mappings() const { return mappings_; }

  // Whether stacks hold native addresses among the Python ids, as they did in 2015.
  bool is_mixed(const Header& header) const;

  StackId stack_of(const Header& header, const std::vector<uint64_t>& words);

 private:
  void add_name(std::map<uint64_t, std::string>& names, uint64_t id, const std::string& name) {
    if (names.try_emplace(id, name).second) name_bytes_ += name.size();
  }
  void add_side_file(Input& file);
  void decode_plain(const std::vector<uint64_t>& words, bool has_lines);
  void decode_tagged(const std::vector<uint64_t>& words);
  void decode_mixed(const std::vector<uint64_t>& words);
  void add_frame(FrameKind kind, uint64_t id, int32_t line = kUnknown);
  FunctionId python_function(FrameKind kind, uint64_t id);
  Frame native_frame(uint64_t id);

  Stacks& stacks_;
  std::map<uint64_t, std::string> python_;
  std::map<uint64_t, std::string> native_;
  uint64_t name_bytes_ = 0;
  std::map<std::pair<FrameKind, uint64_t>, FunctionId> functions_;
  std::map<uint64_t, Mapping> mappings_;  // by end
  Numbering<FrameKind, uint64_t, int32_t> frame_numbers_;
  std::vector<FrameId> frames_;
  std::vector<FrameId> path_;  // innermost first
  std::vector<uint64_t> last_words_;
  StackId last_stack_{};
};

}  // namespace truestack::vmprof
