#include "source/counted_source.h"

#include "base/text_fields.h"

namespace truestack {

CountedLines::CountedLines(const Profile& profile)
    : stacks_(profile.stacks), is_count_(profile.call_graph && profile.info.unit().is_opcodes()) {
  if (!is_count_) return;
  for (const CallGraph::Edge& edge : profile.call_graph->edges)
    calls_.emplace(stacks_[edge.call_site].function, stacks_[edge.call_site].line);
}

bool CountedLines::may_show(const SourceText& text, const Frame& frame) const {
  if (!is_count_ || calls_.contains({frame.function, frame.line})) return true;
  std::string_view line = text.line(frame.line).value_or("");
  const std::string_view word = take_word(line);
  const std::string& name = stacks_[stacks_[frame.function].name];
  const bool is_expression = name.ends_with('>') && name != "<module>";  // such as <lambda>
  return word == "import" || word == "from" || is_expression ||
         is_in_function(text, stacks_, frame);
}

void add_counted_source(Profile& profile,
                        const std::function<std::vector<Loader>(const std::string&)>& loaders_of) {
  const Stacks& stacks = profile.stacks;
  const CountedLines counted(profile);
  TextCache cache;
  for (const auto& [file, frames] : frames_by_file(stacks)) {
    Excerpts excerpts(stacks, profile.source);
    for (const Loader& loader : loaders_of(stacks[file])) {
      const std::vector<FoundSource> found = find_source(loader, {stacks[file]}, cache);
      for (const Frame& frame : frames) {
        const FoundSource* source = choose_source(found, stacks, frame);
        if (source != nullptr && !source->may_differ && counted.may_show(*source->text, frame))
          excerpts.add(source->text, frame);
      }
    }
  }
  profile.info.has_source = true;
}

}  // namespace truestack
