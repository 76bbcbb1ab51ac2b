#include "present/dump/stack_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "analysis/code/origin.h"
#include "base/find_last.h"
#include "base/quantity.h"
#include "base/text.h"
#include "present/dump/thread_words.h"
#include "present/text/spelling.h"

namespace truestack {
namespace {

constexpr size_t kShownRepeats = 3;
constexpr size_t kLongValue = 80;
constexpr size_t kMostPackages = 3;

}  // namespace

std::string StackText::write(std::span<const DumpFrame> frames) {
  if (frames.empty()) return terminal_.dim("    no Python frames") + "\n";
  if (shows_all_) {
    add_frames(frames);
    return std::exchange(text_, "");
  }
  if (frames.front().author == Author::Launch) {
    auto job = std::ranges::find_if(
        frames, [](const DumpFrame& each) { return each.author != Author::Launch; });
    // The loop of a pool that calls the job is part of that.
    const auto code = std::find_if(
        job, frames.end(), [](const DumpFrame& each) { return each.author != Author::Standard; });
    if (code != frames.end() && code->author != Author::Unknown) job = code;
    const auto count = static_cast<size_t>(job - frames.begin());
    add_fold(format_count(count, "frame", "frames") + " that started this process");
    frames = frames.subspan(count);
  }
  // A program that is installed has no code but that of its packages.
  const bool has_own = std::ranges::count(frames, Author::Own, &DumpFrame::author) != 0;
  const auto is_library = [&](const DumpFrame& frame) {
    return frame.author == Author::Standard || (has_own && frame.author == Author::Installed);
  };
  const DumpFrame* innermost =
      find_last(frames, [](const DumpFrame& frame) { return frame.author != Author::Unknown; });
  for (auto first = frames.begin(); first != frames.end();) {
    const auto end = std::find_if(first, frames.end(), [&](const DumpFrame& frame) {
      return is_library(frame) != is_library(*first);
    });
    if (is_library(*first)) {
      add_library({first, end}, first != frames.begin(), &*std::prev(end) == innermost);
    } else {
      add_frames({first, end});
    }
    first = end;
  }
  return std::exchange(text_, "");
}

// What says most is the call that led into the library, and where the thread is now.
void StackText::add_library(std::span<const DumpFrame> run, bool is_called, bool is_innermost) {
  const size_t before = is_called ? 1 : 0;
  const size_t after = is_innermost ? 1 : 0;
  if (run.size() <= before + after) {
    add_frames(run);
    return;
  }
  add_frames(run.first(before));
  const std::span folded = run.subspan(before, run.size() - before - after);
  std::vector<std::string> packages;
  for (const DumpFrame& frame : folded) {
    std::string package =
        printable(origin_of(stacks_, stacks_[stacks_[frame.id].function]).package);
    if (std::ranges::count(packages, package) == 0) packages.push_back(std::move(package));
  }
  add_fold(fmt::format("{} in {}", format_count(folded.size(), "frame", "frames"),
                       spell_some(packages, kMostPackages)));
  add_frames(run.last(after));
}

void StackText::add_fold(const std::string& what) {
  has_folded_ = true;
  text_ += terminal_.dim("    [" + what + "]") + "\n";
}

void StackText::add_frames(std::span<const DumpFrame> frames) {
  for (auto frame = frames.begin(); frame != frames.end();) {
    const auto next =
        std::find_if(frame, frames.end(), [&](const DumpFrame& other) { return other != *frame; });
    const auto count = static_cast<size_t>(next - frame);
    const size_t shown = shows_all_ ? count : std::min(count, kShownRepeats);
    for (size_t i = 0; i < shown; ++i)
      add_frame(*frame, frame == frames.begin() ? nullptr : &*std::prev(frame));
    if (count > shown)
      add_fold("the same frame " + format_count(count - shown, "more time", "more times"));
    frame = next;
  }
}

void StackText::add_frame(const DumpFrame& frame, const DumpFrame* caller) {
  Label place = label_of(stacks_, stacks_[frame.id].function, stacks_[frame.id].line);
  if (const StringId file = stacks_[frame.id].source_file; file != StringId::None) {
    place.place = spell_path(stacks_[file], stacks_[frame.id].line);
    place.short_place.clear();
  }
  if (!shows_all_ && !place.short_place.empty()) place.place = place.short_place;
  text_ += "    " + fit(place, terminal_, std::max<size_t>(terminal_.width, 44) - 4) + "\n";
  if (!frame.source.empty()) {
    text_ += "      " + printable(frame.source);
    if (frame.source_may_differ)
      text_ += terminal_.dim("  [the file has changed; this may be another line]");
    text_ += '\n';
  }
  if (!frame.locals) return;
  for (const DumpVariable& each : *frame.locals) {
    // As `self` is, through a chain of methods.
    const bool is_repeat = each.value.size() > kLongValue && caller != nullptr && caller->locals &&
                           std::ranges::find(*caller->locals, each) != caller->locals->end();
    text_ += fmt::format("        {} {}\n", terminal_.dim(printable(each.name) + " ="),
                         is_repeat ? terminal_.dim("(as above)") : printable(each.value));
  }
}

}  // namespace truestack
