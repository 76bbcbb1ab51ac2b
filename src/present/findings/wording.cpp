#include "present/findings/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "base/quantity.h"
#include "base/text.h"

namespace truestack::wording {

double sum_of(const std::vector<Place>& places) {
  return std::accumulate(places.begin(), places.end(), 0.0,
                         [](double sum, const Place& place) { return sum + place.weight; });
}

bool Wording::matters(double weight, double whole) const {
  return weight > 0 && weight >= kSmallestShare * whole && lasts(weight, 10 * kMillisecond);
}

bool Wording::lasts(double weight, int64_t shortest_ns) const {
  return !measure.nanoseconds() ||
         weight * *measure.nanoseconds() >= static_cast<double>(shortest_ns);
}

std::span<const Place> Wording::shown(const std::vector<Place>& all) const {
  const double total = sum_of(all);
  const auto count = static_cast<size_t>(std::ranges::count_if(
      all, [&](const Place& place) { return place.weight >= kSmallestShare * total; }));
  return first_of(all, std::clamp<size_t>(count, 1, rows));
}

TextTable::Row& Wording::add_row(Finding& finding, FrameId id,
                                 std::vector<std::string> cells) const {
  const Frame& frame = stacks[id];
  return finding.table.add_row(std::move(cells), label_of(stacks, frame.function, frame.line),
                               frame.function);
}

std::string Wording::spell(FrameId id) const { return spell_frame(stacks, id); }

std::string Wording::spell(ThreadId id) const {
  const Thread& thread = profile.threads[id];
  const std::string name =
      thread.name == StringId::None ? std::to_string(thread.tid) : printable(stacks[thread.name]);
  const int64_t pid = profile.processes[thread.process].pid;
  return has_several_processes && pid != 0 ? fmt::format("{} (pid {})", name, pid) : name;
}

std::string Wording::spell_stack(StackId stack) const {
  constexpr size_t kMostFrames = 6;
  const FrameId telling = places.frame_of(stack);
  std::vector<std::string> parts;
  for (StackId at = stack; at != StackId::None; at = stacks[at].caller) {
    const Function& function = stacks[stacks.innermost_function(at)];
    if (at != stack && calls_callbacks(stacks, function)) break;
    const bool is_shown =
        parts.size() < kMostFrames &&
        (at == stack || stacks[at].frame == telling || !places.own().origin(function).is_library());
    if (is_shown) parts.push_back(spell(stacks[at].frame));
    if (!is_shown && parts.back() != "…") parts.emplace_back("…");
  }
  if (parts.size() > 1 && parts.back() == "…") parts.pop_back();
  std::ranges::reverse(parts);
  return join(parts, " > ");
}

}  // namespace truestack::wording

namespace truestack {
namespace {

wording::Wording wording_of(const Profile& profile, const Measure& measure,
                            const Findings& findings, const PlaceFinder& places, size_t rows) {
  std::set<int64_t> pids;
  for (uint32_t i = 1; i < profile.threads.size(); ++i)
    pids.insert(profile.processes[profile.threads[ThreadId{i}].process].pid);
  return {profile,        profile.stacks, measure, findings, places, std::max<size_t>(rows, 1),
          pids.size() > 1};
}

void add_findings(const wording::Wording& words, std::vector<Finding>& result) {
  using namespace wording;
  for (const auto add : {add_losses, add_native_threads, add_frameless_time, add_tasks, add_stalls,
                         add_blocking_calls, add_gil, add_cpu_waits, add_collections})
    add(words, result);
}

}  // namespace

std::vector<Finding> word_findings(const Profile& profile, const Measure& measure,
                                   const Findings& findings, size_t rows) {
  const PlaceFinder places(profile);
  std::vector<Finding> result;
  add_findings(wording_of(profile, measure, findings, places, rows), result);
  return result;
}

std::vector<Finding> word_all_findings(const Overview& overview, size_t rows) {
  using namespace wording;
  const Selection& active = overview.active;
  const Wording words =
      wording_of(active.profile, active.measure, active.findings, overview.places, rows);
  std::vector<Finding> result;
  if (!active.measure.is_memory()) {
    add_findings(words, result);
    for (const auto add :
         {add_emptiness, add_idle_loop, add_long_waits, add_imports, add_lineless_code})
      add(words, overview, result);
  }
  add_memory_growth(words, overview, result);
  return result;
}

}  // namespace truestack
