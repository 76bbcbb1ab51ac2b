#pragma once

#include <map>
#include <memory>
#include <unordered_map>

#include "native/elf/target_root.h"
#include "native/symbols/code_source.h"
#include "native/symbols/cython_lines.h"
#include "native/symbols/source_lines.h"
#include "native/unwind/unwind_table.h"

namespace truestack {

// What unwinding has learned about one instruction.
struct Site {
  std::optional<UnwindRule> rule;
  std::optional<uint64_t> function_start;
  bool is_in_fragment = false;   // a part of a function that lies apart, such as its `.cold` one
  bool calls_evaluator = false;  // it has been seen to
};

// A program, a library or a JIT's object file, shared by all processes that run it. Addresses are
// the file's own, wherever it is loaded.
class Binary final : public CodeSource {
 public:
  struct Description {
    std::string path;  // as the target sees it
    FrameKind kind = FrameKind::Native;
    std::shared_ptr<const TargetRoot> root;
    bool uses_debuginfod = false;
  };

  // Without a file, it names code by its offset.
  Binary(std::optional<ElfFile> file, Description description);

  uint64_t address_of(uint64_t file_offset) const;

  // Lasts until the next call.
  Site& site_at(uint64_t address);

  // Also one that is not exported.
  std::optional<uint64_t> find_symbol(std::string_view name);

  std::vector<NativeName> names_at(uint64_t address, uint64_t function_start) override;

 private:
  void load_names();
  void map_to_cython(SourceLines::Place& place);

  Description description_;

  // For unwinding.
  std::optional<ElfFile> file_;
  std::vector<ElfFile::Segment> segments_;
  std::optional<UnwindTable> table_;
  std::unordered_map<uint64_t, Site> sites_;
  std::map<std::string, std::optional<uint64_t>, std::less<>> found_symbols_;

  // For naming, which has its own handle because libelf's are for one thread.
  std::optional<ElfFile> unread_file_;
  Symbols symbols_;
  std::optional<SourceLines> lines_;
  std::map<std::string, std::pair<std::string, CythonLines>> cython_;  // and where it was found
};

}  // namespace truestack
