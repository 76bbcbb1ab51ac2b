#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "analysis/selection/tally.h"
#include "base/text.h"
#include "formats/collapsed/collapsed.h"
#include "formats/common/naming.h"
#include "formats/common/units.h"
#include "formats/io/progress.h"
#include "model/numbering.h"

namespace truestack {
namespace {

std::string as_item(std::string text) {
  std::ranges::replace(text, ';', ',');
  return printable(text);
}

bool knows_lines(const Stacks& stacks) {
  for (uint32_t i = 1; i < stacks.frame_count(); ++i) {
    if (stacks[FrameId{i}].line != kUnknown) return true;
  }
  return false;
}

std::string format_weight(double weight) {
  if (const int64_t whole = nearest_integer(weight); static_cast<double>(whole) == weight)
    return std::to_string(whole);
  // Never with an exponent, which flamegraph.pl doesn't read.
  std::string text = fmt::format("{:.9f}", weight);
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

class Writer final : public Tally {
 public:
  Writer(Profile& profile, OutputFile& output, RowPrefix prefix)
      : Tally(prefix.process || prefix.thread ? Apart::Threads : Apart::Stacks),
        profile_(profile),
        stacks_(profile.stacks),
        output_(output),
        prefix_(prefix) {}

  void add_sample(const Sample& sample) override { add(sample); }

  void finish() override {
    knows_lines_ = knows_lines(stacks_);
    const std::vector<StackId> row_of = merge_equal_labels();
    std::map<ThreadId, StringId> prefixes;
    Numbering<StringId, StackId> numbers;
    std::vector<Line> lines;
    for (const Row& row : rows()) {
      const auto [prefix, is_new] = prefixes.try_emplace(row.thread);
      if (is_new) prefix->second = labels_.intern(prefix_of(row.thread));
      const StackId stack = row_of[index_of(row.stack)];
      const uint32_t number = numbers.number(prefix->second, stack);
      if (number == lines.size()) lines.push_back({prefix->second, stack});
      lines[number].weight += row.weight;
    }
    write(lines);
  }

 private:
  struct Line {
    StringId prefix{};
    StackId stack{};
    double weight = 0;
  };

  // Frames that differ only in what a label leaves out, such as columns, must share a row.
  std::vector<StackId> merge_equal_labels() {
    std::vector<FrameId> labels(stacks_.frame_count());
    std::vector<StackId> row_of(stacks_.stack_count());
    row_of[0] = placeholder(labels_);
    for (uint32_t i = 1; i < row_of.size(); ++i) {
      const Stack& stack = stacks_[StackId{i}];
      FrameId& label = labels[index_of(stack.frame)];
      if (label == FrameId::None) label = labels_.marker(label_of(stacks_[stack.frame]));
      const bool is_root = stack.caller == StackId::None;
      row_of[i] = labels_.push(is_root ? StackId::None : row_of[index_of(stack.caller)], label);
    }
    return row_of;
  }

  std::string label_of(const Frame& frame) const {
    const Function& function = stacks_[frame.function];
    std::string label = function.name == StringId::None ? "[unknown]" : stacks_[function.name];
    const int32_t line = knows_lines_ ? frame.line : function.line;
    const bool has_source = function.kind == FrameKind::Python || function.kind == FrameKind::Jit;
    if (has_source && line != kUnknown) {
      label += fmt::format(" ({}:{})", stacks_[function.file], line);
    } else if (function.file != StringId::None) {
      label += fmt::format(" ({})", stacks_[function.file]);
    }
    return as_item(label);
  }

  // In py-spy's spelling, which our reader knows too.
  std::string prefix_of(ThreadId id) const {
    const Thread& thread = profile_.threads[id];
    const Process& process = profile_.processes[thread.process];
    std::string prefix;
    if (prefix_.process && process.pid != 0) {
      prefix += as_item(fmt::format("process {}:\"{}\"", process.pid, stacks_[process.command]));
      prefix += ';';
    }
    if (prefix_.thread && (thread.tid != 0 || thread.name != StringId::None)) {
      const std::string_view separator = thread.name == StringId::None ? "" : ": ";
      prefix +=
          as_item(fmt::format("thread ({}){}{}", thread.tid, separator, stacks_[thread.name]));
      prefix += ';';
    }
    return prefix;
  }

  // Neighbouring rows mostly start alike, so the last one's text is kept as far as it fits.
  std::string_view text_of(StackId stack) {
    std::vector<StackId> missing;
    StackId kept = stack;
    for (; kept != StackId::None && ends_[index_of(kept)] == 0; kept = labels_[kept].caller) {
      missing.push_back(kept);
    }
    for (; shown_ != kept; shown_ = labels_[shown_].caller) ends_[index_of(shown_)] = 0;
    text_.resize(ends_[index_of(kept)]);
    for (; !missing.empty(); missing.pop_back()) {
      text_ += labels_[labels_[labels_.innermost_function(missing.back())].name];
      text_ += ';';
      ends_[index_of(missing.back())] = text_.size();
    }
    shown_ = stack;
    return std::string_view(text_).substr(0, text_.size() - 1);
  }

  void write(const std::vector<Line>& lines) {
    // Consumers expect counts, and seconds are mostly fractions.
    const double nanoseconds = profile_.info.unit().nanoseconds().value_or(0);
    const bool rescales = nanoseconds >= 1e3;
    RunningRounder rounder;
    Progress progress("Writing", lines.size());
    ends_.resize(labels_.stack_count());
    for (size_t i = 0; i < lines.size(); ++i) {
      if (i % 1024 == 0) progress.advance(1024);
      double weight = lines[i].weight;
      if (rescales) weight = static_cast<double>(rounder.round(weight * nanoseconds / 1e3));
      if (weight == 0) continue;
      const std::string_view text = text_of(lines[i].stack);
      const std::string& prefix = labels_[lines[i].prefix];
      output_.write(prefix.empty() && text.starts_with('#') ? " " : prefix);  // not a comment
      output_.write(text);
      output_.write(fmt::format(" {}\n", format_weight(weight)));
    }
    if (!profile_.info.unit().is_samples()) {
      profile_.warnings.emplace_back(
          fmt::format("collapsed has no unit: its numbers are {}, and will be read as samples.",
                      rescales ? "microseconds" : profile_.info.unit().name()));
    }
  }

  Profile& profile_;
  const Stacks& stacks_;
  OutputFile& output_;
  RowPrefix prefix_;
  Stacks labels_;
  StackId shown_{};
  std::string text_;          // of shown_
  std::vector<size_t> ends_;  // where each of its callers ends in text_; 0 for other stacks
  bool knows_lines_ = false;  // otherwise a label has the line where its function is defined
};

}  // namespace

std::unique_ptr<Sink> make_collapsed_writer(Profile& profile, OutputFile& output,
                                            RowPrefix prefix) {
  return std::make_unique<Writer>(profile, output, prefix);
}

}  // namespace truestack
