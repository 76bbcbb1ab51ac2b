#include "dump/source_lines.h"

#include "base/text_fields.h"
#include "source/source_files.h"

namespace truestack {
namespace {

class LineFinder {
 public:
  LineFinder(const Loader& loader, const std::vector<std::string>& folders, bool is_core,
             const Stacks& stacks)
      : loader_(loader), folders_(folders), is_core_(is_core), stacks_(stacks) {}

  void add_to(DumpFrame& shown) {
    const Frame& frame = stacks_[shown.id];
    if (stacks_[frame.function].kind != FrameKind::Python) return;
    const auto& [own, copies] = candidates(stacks_[frame.function].file);
    const FoundSource* found = choose_source(own, stacks_, frame);
    for (const FoundSource& copy : copies) {
      if (found != nullptr && (!found->may_differ || found->text->all() == copy.text->all())) break;
      if (fit_of(*copy.text, stacks_, frame) != Fit::Contradicted) found = &copy;
    }
    if (found == nullptr) return;
    shown.source = line_to_show(trim(found->text->line(frame.line).value_or("")));
    shown.source_may_differ = found->may_differ;
  }

 private:
  struct Candidates {
    std::vector<FoundSource> own;
    std::vector<FoundSource> copies;
  };

  const Candidates& candidates(StringId file) {
    const auto [entry, is_new] = files_.try_emplace(file);
    auto& [own, copies] = entry->second;
    if (!is_new) return entry->second;
    own = find_source(loader_, {stacks_[file]}, cache_);
    // A copy has the time of its copying, which says nothing.
    for (const std::string& path : paths_in(folders_, stacks_, file)) {
      for (FoundSource& copy : find_source({.began_unix_ns = INT64_MAX}, {path}, cache_))
        copies.push_back(std::move(copy));
    }
    const auto is_other_text = [](const FoundSource& each) { return !each.is_named_as_source; };
    std::erase_if(copies, is_other_text);
    if (is_core_) std::erase_if(own, is_other_text);
    return entry->second;
  }

  const Loader& loader_;
  const std::vector<std::string>& folders_;
  bool is_core_;
  const Stacks& stacks_;
  TextCache cache_;
  std::map<StringId, Candidates> files_;
};

}  // namespace

void add_source_lines(const Loader& loader, const std::vector<std::string>& folders, bool is_core,
                      const Stacks& stacks, DumpProcess& process) {
  LineFinder finder(loader, folders, is_core, stacks);
  for (DumpThread& thread : process.threads) {
    for (DumpFrame& frame : thread.frames) finder.add_to(frame);
  }
  for (DumpTask& task : process.tasks) {
    for (DumpFrame& frame : task.frames) finder.add_to(frame);
  }
  if (!process.signal) return;
  for (DumpFrame& frame : process.signal->frames) finder.add_to(frame);
}

}  // namespace truestack
