#include "formats/merge.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "analysis/function_totals.h"
#include "base/error.h"
#include "formats/graph_builder.h"
#include "formats/sample_log.h"
#include "formats/units.h"

namespace truestack {
namespace {

struct Part {
  std::string name;
  std::string format;
  Info info;
  std::optional<CallGraph> graph;
  uint64_t events = 0;  // how many it has in the log
  int64_t length_ns = 0;
  int64_t offset_ns = 0;
  double scale = 1;
};

class Recorder final : public Sink {
 public:
  Recorder(Part& part, SampleLog& log) : part_(part), log_(log) {}

  void add_sample(const Sample& sample) override {
    ++part_.events;
    part_.length_ns = std::max(part_.length_ns, later(sample.time_ns, sample.duration_ns));
    log_.add_sample(sample);
  }
  void add_memory(const MemoryReading& reading) override {
    ++part_.events;
    log_.add_memory(reading);
  }
  void add_loss(const Loss& loss) override {
    ++part_.events;
    log_.add_loss(loss);
  }

 private:
  Part& part_;
  SampleLog& log_;
};

// Moves and scales each logged event as its part requires.
class Adjuster final : public ForwardingSink {
 public:
  Adjuster(const std::vector<Part>& parts, Sink& next) : ForwardingSink({&next}), parts_(parts) {}

  void add_sample(const Sample& sample) override {
    Sample adjusted = moved(sample);
    adjusted.weight *= parts_[part_].scale;
    ForwardingSink::add_sample(adjusted);
  }
  void add_memory(const MemoryReading& reading) override {
    ForwardingSink::add_memory(moved(reading));
  }
  void add_loss(const Loss& loss) override { ForwardingSink::add_loss(moved(loss)); }

 private:
  template <typename Event>
  Event moved(Event event) {
    for (; seen_ == parts_[part_].events; seen_ = 0) ++part_;
    ++seen_;
    event.time_ns = later(event.time_ns, parts_[part_].offset_ns);
    return event;
  }

  const std::vector<Part>& parts_;
  size_t part_ = 0;
  uint64_t seen_ = 0;
};

template <typename T>
bool all_agree(const std::vector<Part>& parts, T Info::* field) {
  return std::ranges::all_of(
      parts, [&](const Part& part) { return part.info.*field == parts[0].info.*field; });
}

std::string describe_unit(const Part& part) {
  const bool lacks_rate = part.info.unit == "samples" && !nanoseconds_per_weight(part.info);
  return fmt::format("{} (in {}{})", part.name, part.info.unit,
                     lacks_rate ? " at an unknown rate" : "");
}

size_t known_rates(const std::vector<Part>& parts) {
  std::set<int64_t> periods;
  for (const Part& part : parts) {
    if (part.info.period_ns) periods.insert(*part.info.period_ns);
  }
  return periods.size();
}

void settle_unit(std::vector<Part>& parts, Profile& profile) {
  Info& info = profile.info;
  const auto is_time = [](const Part& part) {
    return nanoseconds_per_weight(part.info).has_value();
  };
  const bool same_unit = all_agree(parts, &Info::unit);
  const bool same_rate = all_agree(parts, &Info::period_ns);
  info.unit = parts[0].info.unit;
  if (same_rate) info.period_ns = parts[0].info.period_ns;
  if (same_unit && info.unit == "percent") {
    throw Error(fmt::format(
        "cannot merge {} with {}: percentages of unknown totals don't add up. Merge the "
        "recordings that they were made from.",
        parts[0].name, parts[1].name));
  }
  if (same_unit && (same_rate || info.unit != "samples")) return;
  if (!std::ranges::all_of(parts, is_time)) {
    const Part& odd = *std::ranges::find_if_not(parts, is_time);
    if (same_unit && known_rates(parts) < 2) {
      profile.warnings.push_back(fmt::format(
          "{} doesn't state its rate, so the samples were added as if all had one rate.",
          odd.name));
      return;
    }
    const Part& other = *std::ranges::find_if(
        parts, [&](const Part& part) { return part.info.unit != odd.info.unit || is_time(part); });
    throw Error(fmt::format("cannot merge {} with {}: their units don't add up. Open them apart.",
                            describe_unit(odd), describe_unit(other)));
  }
  info.unit = "microseconds";
  for (Part& part : parts) part.scale = *nanoseconds_per_weight(part.info) / 1000;
}

void settle_mode(const std::vector<Part>& parts, Profile& profile) {
  const Mode mode = parts[0].info.mode;
  const auto other =
      std::ranges::find_if(parts, [&](const Part& part) { return part.info.mode != mode; });
  if (other == parts.end()) {
    profile.info.mode = mode;
    return;
  }
  const auto is_of_tasks = [](const Part& part) { return part.info.mode == Mode::Tasks; };
  if (const auto tasks = std::ranges::find_if(parts, is_of_tasks); tasks != parts.end()) {
    throw Error(fmt::format(
        "cannot merge {} with {}: task time and thread time don't add up. Add --mode tasks, or "
        "open them apart.",
        tasks->name, std::ranges::find_if_not(parts, is_of_tasks)->name));
  }
  profile.warnings.push_back(fmt::format(
      "{} was recorded in mode {} and {} in mode {}, so their sum mixes two kinds of time.",
      parts[0].name, name_of(mode), other->name, name_of(other->info.mode)));
}

// Lines the parts up by the clock, if they were recorded side by side.
bool align_by_clock(std::vector<Part>& parts, Info& info) {
  std::vector<Part*> by_start;
  for (Part& part : parts) {
    if (part.info.start_unix_ns.value_or(-1) < 0) return false;
    by_start.push_back(&part);
  }
  std::ranges::sort(by_start, {}, [](const Part* part) { return *part->info.start_unix_ns; });
  const int64_t start = *by_start[0]->info.start_unix_ns;
  int64_t end = 0;
  for (Part* part : by_start) {
    part->offset_ns = *part->info.start_unix_ns - start;
    if (part->offset_ns > end) return false;
    end = std::max(end, later(part->offset_ns, part->length_ns));
  }
  info.start_unix_ns = start;
  info.duration_ns = end;
  return true;
}

void settle_times(std::vector<Part>& parts, Info& info) {
  info.has_times = parts[0].info.has_times && all_agree(parts, &Info::has_times);
  if (align_by_clock(parts, info)) {
    info.quality.ticks.reset();  // they overlap
  } else {
    int64_t end = 0;
    for (Part& part : parts) part.offset_ns = std::exchange(end, later(end, part.length_ns));
    info.duration_ns = end;
  }
  if (std::ranges::any_of(parts, [](const Part& part) { return !part.info.duration_ns; })) {
    info.duration_ns.reset();
  }
}

Quality sum_of_qualities(const std::vector<Part>& parts) {
  Quality sum;
  for (const auto field :
       {&Quality::ticks, &Quality::observations, &Quality::lost, &Quality::unsure,
        &Quality::truncated, &Quality::stops, &Quality::stopped_ns}) {
    sum.*field = 0;
    for (const Part& part : parts) {
      const auto& value = part.info.quality.*field;
      sum.*field = sum.*field && value ? std::optional(*(sum.*field) + *value) : std::nullopt;
    }
  }
  return sum;
}

void settle(std::vector<Part>& parts, Profile& profile) {
  Info& info = profile.info;
  info = {.quality = sum_of_qualities(parts)};
  settle_unit(parts, profile);
  settle_mode(parts, profile);
  settle_times(parts, info);
  if (all_agree(parts, &Info::engine)) info.engine = parts[0].info.engine;
  if (all_agree(parts, &Info::command)) info.command = parts[0].info.command;
  const auto differs = [&](const Part& part) { return part.format != parts[0].format; };
  if (std::ranges::any_of(parts, differs)) profile.format.clear();
  if (!all_agree(parts, &Info::has_times)) {
    profile.warnings.emplace_back("some inputs have no sample times, so the merged one has none.");
  }
}

void merge_as_graph(const std::vector<Part>& parts, const SampleLog& log, Profile& profile) {
  StackWeights weights;
  ModeFilter threads_only(Mode::Wall, {&weights});
  Adjuster adjuster(parts,
                    profile.info.mode == Mode::Tasks ? static_cast<Sink&>(weights) : threads_only);
  log.replay(adjuster, "Merging");
  GraphBuilder builder;
  for (const Part& part : parts) {
    if (part.graph) builder.add(*part.graph, part.scale);
  }
  if (!weights.by_stack().empty()) {
    builder.add(call_graph_of(profile.stacks, weights), 1);
    profile.warnings.emplace_back(
        "some inputs hold only caller-callee totals, so the merged one has no stacks or threads.");
  }
  profile.call_graph = builder.take();
  profile.info.has_times = false;
}

}  // namespace

void merge_profiles(const std::vector<std::string>& names,
                    const std::function<void(const std::string&, Profile&, Sink&)>& read,
                    Profile& profile, Sink& sink) {
  // The unit must be settled before the first sample, and a pipe can be read only once.
  SampleLog log;
  std::vector<Part> parts;
  for (const std::string& name : names) {
    Part& part = parts.emplace_back(Part{.name = name});
    const auto first_thread = static_cast<uint32_t>(profile.threads.size());
    Recorder recorder(part, log);
    read(name, profile, recorder);
    part.format = profile.format;
    part.info = std::exchange(profile.info, {});
    part.graph = std::exchange(profile.call_graph, {});
    part.length_ns = std::max(part.length_ns, part.info.duration_ns.value_or(0));

    // Equal thread ids in two files are different threads, even if neither names its process.
    const ProcessId unnamed = profile.processes.add({});
    for (uint32_t i = first_thread; i < profile.threads.size(); ++i) {
      Thread& thread = profile.threads[ThreadId{i}];
      if (thread.process == ProcessId::None) thread.process = unnamed;
    }
  }
  settle(parts, profile);
  if (std::ranges::any_of(parts, [](const Part& part) { return part.graph.has_value(); })) {
    merge_as_graph(parts, log, profile);
    return;
  }
  Adjuster adjuster(parts, sink);
  log.replay(adjuster, "Merging");
}

}  // namespace truestack
