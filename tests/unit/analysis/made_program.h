#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "analysis/waits/wait_analysis.h"
#include "base/quantity.h"
#include "base/text_fields.h"
#include "present/text/summary.h"
#include "present/text/tree_text.h"

namespace truestack {

// A recording whose stacks are written as text, outermost first: "serve@flask/app.py view:3". A
// frame without a file is in /srv/app.py. A relative file is installed, and `std/` is Python's own.
class MadeProgram : public testing::Test {
 protected:
  MadeProgram() {
    profile.info = {.measures = {{.period_ns = kMillisecond}},
                    .has_times = true,
                    .engine = "timer",
                    .has_source = true};
    main = profile.threads.add({profile.processes.add({.pid = 1}), 1, {}, true});
  }

  ThreadId add_thread() {
    return profile.threads.add({profile.threads[main].process, profile.threads.size()});
  }

  static std::string path_of(std::string_view file) {
    if (file.empty()) return "/srv/app.py";
    if (file == "importlib") return "<frozen importlib._bootstrap>";
    if (file.starts_with('/') || file.starts_with('<')) return std::string(file);
    if (file.starts_with("std/")) return "/env/lib/python3.13" + std::string(file.substr(3));
    return "/env/lib/python3.13/site-packages/" + std::string(file);
  }

  StackId stack(std::string_view frames) {
    Stacks& stacks = profile.stacks;
    StackId id{};
    for (std::string_view line : split_fields(frames, ' ')) {
      std::string_view file = take_until(line, ':');
      const std::string_view name = take_until(file, '@');
      const Function function{
          .name = stacks.intern(name), .file = stacks.intern(path_of(file)), .line = 1};
      id = stacks.push(id, name.starts_with('[')
                               ? stacks.marker(name)
                               : stacks.intern(Frame{stacks.intern(function),
                                                     parse_integer<int32_t>(line).value_or(1)}));
    }
    return id;
  }

  void add_source(int32_t line, std::string text) {
    profile.source.push_back({profile.stacks.intern(path_of("")), line, std::move(text)});
  }

  // A run that follows the thread's last, at another moment of its tick.
  Sample next_run(std::string_view frames, uint64_t ticks, WaitReason wait, ThreadId thread) {
    int64_t& now_ns = clocks_[thread];
    now_ns += kMicrosecond;
    Sample sample{.time_ns = now_ns,
                  .duration_ns = static_cast<int64_t>(ticks - 1) * kMillisecond,
                  .count = ticks,
                  .weight = static_cast<double>(ticks),
                  .thread = thread,
                  .stack = stack(frames),
                  .wait = wait};
    sample.state.set(StateBit::OnCpu, wait == WaitReason::None);
    now_ns += sample.duration_ns + kMillisecond;
    return sample;
  }

  void spend(std::string_view frames, uint64_t ticks, WaitReason wait = {}, ThreadId thread = {}) {
    analysis.add_sample(next_run(frames, ticks, wait, thread == ThreadId::None ? main : thread));
  }

  const Overview& overview(Filter filter = {}) {
    filter.stacks.folds_imports = true;
    Selection selection(profile, tally, filter);
    selection.findings = analysis.conclude(profile, filter);
    return overview_.emplace(selection);
  }

  // With single spaces.
  static std::string squeezed(std::string text) {
    const auto twice = [](char a, char b) { return a == ' ' && b == ' '; };
    text.erase(std::ranges::unique(text, twice).begin(), text.end());
    return text;
  }

  std::string summary(size_t width = Terminal::kUnlimited) {
    const Overview& all = overview();
    SourceFiles sources(profile, {});
    const FirstScreen screen = word_first_screen(all, sources, 6);
    return squeezed(render_summary(all, screen, {width}) +
                    render_next_step(screen, profile, {"my file"}));
  }

  std::string tree(const TreeLimits& limits = {}) {
    const Overview& all = overview();
    SourceFiles sources(profile, {});
    return squeezed(render_tree(all, limits, sources, {}));
  }

  // "name weight"
  std::vector<std::string> entries(const Filter& filter = {}) {
    std::vector<std::string> rows;
    for (const Group& group : group_by(overview(filter).active, Grouping::Entry))
      rows.push_back(group.name + " " + std::to_string(static_cast<int>(group.total)));
    return rows;
  }

  Profile profile;
  ThreadId main{};
  Tally tally;
  WaitAnalysis analysis{profile, {}, {&tally}};

 private:
  std::map<ThreadId, int64_t> clocks_;
  std::optional<Overview> overview_;
};

}  // namespace truestack
