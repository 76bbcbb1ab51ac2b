#include "source/excerpt.h"

#include <algorithm>

#include "analysis/code/origin.h"
#include "base/text.h"
#include "base/text_fields.h"
#include "model/function_names.h"
#include "source/masking.h"

namespace truestack {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

// How many lines of a function are taken on each side of one that has a cost.
constexpr int32_t kReachInOwnCode = 100;
constexpr int32_t kReachInLibraries = 5;
constexpr int32_t kReachInCompiledCode = 2;

// "run", of "Job.run", "ns::Job<T>::run(int)" or another profiler's "run app.py:12". Empty for
// "<module>", "Job.run.<locals>.<lambda>" and others that no definition spells.
std::string_view plain_name(std::string_view name, bool is_python) {
  if (is_module_body(name)) return "";
  name = name.substr(0, name.find_first_of(is_python ? " (:" : "("));
  if (!is_python && name.ends_with('>')) name = name.substr(0, name.find('<'));
  name.remove_prefix(name.find_last_of(".: ") + 1);
  return name.find_first_of("<>[]") != kNowhere || name == "__annotate__" ? "" : name;
}

bool has_code(const SourceText& text, int32_t number) {
  const std::string_view line = trim(text.line(number).value_or(""));
  return !line.empty() && !(text.is_python() && line.starts_with('#'));
}

// The innermost of the definitions that hold `line` and pass the test.
template <typename Test>
const Definition* find_around(const SourceText& text, int32_t line, Test test) {
  const std::vector<Definition>& all = text.definitions();
  auto index = std::ranges::upper_bound(all, line, {}, &Definition::first) - all.begin() - 1;
  while (index >= 0) {
    const Definition& each = all[static_cast<size_t>(index)];
    if (each.last >= line && test(each)) return &each;
    index = each.outer;
  }
  return nullptr;
}

const Definition* definition_of(const SourceText& text, const Stacks& stacks, const Frame& frame) {
  const Function& function = stacks[frame.function];
  const std::string_view name = plain_name(stacks[function.name], true);
  return find_around(
      text, frame.line > 0 ? frame.line : function.line, [&](const Definition& each) {
        return each.name == name &&
               (function.line < 1 || (function.line >= each.first && function.line <= each.header));
      });
}

}  // namespace

Fit fit_of(const SourceText& text, const Stacks& stacks, const Frame& frame) {
  const Function& function = stacks[frame.function];
  const std::string& full_name = stacks[function.name];
  const std::string_view name = plain_name(full_name, text.is_python());
  if (frame.line > text.line_count()) return Fit::Contradicted;
  if (frame.line < 1 && function.line < 1) return Fit::Possible;
  if (!text.is_python())
    return !name.empty() && text.all().find(name) != kNowhere ? Fit::Confirmed : Fit::Possible;
  if (!name.empty())
    return definition_of(text, stacks, frame) != nullptr ? Fit::Confirmed : Fit::Contradicted;
  // A module begins at line 1, whatever is there.
  if (frame.line <= 1) return Fit::Possible;
  const auto has_it_in_body = [&](const Definition& each) {
    return !each.is_class && frame.line > each.header_end;
  };
  const bool is_misplaced =
      is_module_body(full_name) && find_around(text, frame.line, has_it_in_body) != nullptr;
  return is_misplaced || !has_code(text, frame.line) ? Fit::Contradicted : Fit::Possible;
}

std::map<StringId, std::vector<Frame>> frames_by_file(const Stacks& stacks) {
  std::map<StringId, std::vector<Frame>> frames;
  for (uint32_t i = 1; i < stacks.frame_count(); ++i) {
    const Frame& frame = stacks[FrameId{i}];
    if (frame.line > 0) frames[stacks.file_of(frame)].push_back(frame);
  }
  return frames;
}

bool is_in_function(const SourceText& text, const Stacks& stacks, const Frame& frame) {
  const Definition* definition = definition_of(text, stacks, frame);
  return definition != nullptr && !definition->is_class;
}

std::string line_to_show(std::string_view line) {
  constexpr size_t kLongest = 1000;
  const std::string masked = mask_source_line(line.substr(0, 2 * kLongest));
  return valid_utf8(masked.substr(0, kLongest)) + (line.size() > kLongest ? "…" : "");
}

void Excerpts::add(const std::shared_ptr<const SourceText>& text, const Frame& frame) {
  const StringId file = stacks_.file_of(frame);
  const auto [entry, is_new] = taken_.try_emplace({file, text});
  Taken& taken = entry->second;
  if (is_new) {
    taken = {origin_of(stacks_, {.file = file}).is_library(),
             std::vector<bool>(static_cast<size_t>(text->line_count()) + 1)};
  }
  const auto take = [&](int32_t from, int32_t to) {
    for (int32_t line = std::max(from, 1); line <= std::min(to, text->line_count()); ++line) {
      if (taken.lines[static_cast<size_t>(line)]) continue;
      taken.lines[static_cast<size_t>(line)] = true;
      lines_.push_back({file, line, line_to_show(*text->line(line))});
    }
  };
  if (const Definition* own = definition_of(*text, stacks_, frame);
      own != nullptr && !own->is_class) {
    const int32_t line = frame.line > 0 ? frame.line : own->header;
    const int32_t reach = taken.is_library ? kReachInLibraries : kReachInOwnCode;
    take(own->first, own->header);
    take(std::max(own->first, line - reach), std::min(own->last, line + reach));
  } else if (frame.line > 0 && frame.line <= text->line_count()) {
    take(frame.line - (text->is_python() ? 0 : kReachInCompiledCode), frame.line);
  }
}

}  // namespace truestack
