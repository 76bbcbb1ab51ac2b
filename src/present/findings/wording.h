#pragma once

// Puts each kind of finding into words, in a file of its own.

#include <span>
#include <string>
#include <vector>

#include "base/quantity.h"
#include "present/findings/first_screen.h"

namespace truestack::wording {

using Place = Findings::Place;

// Less is noise, or not worth a reader's time.
constexpr double kSmallestShare = 0.01;
constexpr double kNotableShare = 0.05;
constexpr int64_t kNoticeableNs = 50 * kMillisecond;

// What is to be worded, and the spellings that all kinds share.
struct Wording {
  bool matters(double weight, double whole) const;
  // True of any weight that is no time.
  bool lasts(double weight, int64_t shortest_ns) const;

  // The first of them that are worth a row.
  std::span<const Place> shown(const std::vector<Place>& all) const;

  TextTable::Row& add_row(Finding& finding, FrameId id, std::vector<std::string> cells) const;
  std::string number(double weight) const { return spell_number(measure, weight); }
  std::string amount(double weight) const { return spell_amount(measure, weight); }

  std::string spell(FrameId id) const;  // "handle (app.py:12)"
  std::string spell(ThreadId id) const;

  // From the callback inwards, if it is in one, with runs of library frames left out.
  std::string spell_stack(StackId stack) const;

  const Profile& profile;
  const Stacks& stacks;
  const Measure& measure;
  const Findings& findings;
  const PlaceFinder& places;
  size_t rows = 0;
  bool has_several_processes = false;
};

double sum_of(const std::vector<Place>& places);

// Each adds its findings, if they are large enough to matter.
void add_losses(const Wording& words, std::vector<Finding>& result);
void add_native_threads(const Wording& words, std::vector<Finding>& result);
void add_frameless_time(const Wording& words, std::vector<Finding>& result);
void add_emptiness(const Wording& words, const Overview& overview, std::vector<Finding>& result);
void add_lineless_code(const Wording& words, const Overview& overview,
                       std::vector<Finding>& result);
void add_idle_loop(const Wording& words, const Overview& overview, std::vector<Finding>& result);
void add_long_waits(const Wording& words, const Overview& overview, std::vector<Finding>& result);
void add_imports(const Wording& words, const Overview& overview, std::vector<Finding>& result);
void add_memory_growth(const Wording& words, const Overview& overview,
                       std::vector<Finding>& result);
void add_tasks(const Wording& words, std::vector<Finding>& result);
void add_stalls(const Wording& words, std::vector<Finding>& result);
void add_blocking_calls(const Wording& words, std::vector<Finding>& result);
void add_gil(const Wording& words, std::vector<Finding>& result);
void add_cpu_waits(const Wording& words, std::vector<Finding>& result);
void add_collections(const Wording& words, std::vector<Finding>& result);

}  // namespace truestack::wording
