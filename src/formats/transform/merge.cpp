#include "formats/transform/merge.h"

#include <algorithm>
#include <set>
#include <utility>

#include "analysis/totals/function_totals.h"
#include "base/hash.h"
#include "base/quantity.h"
#include "formats/common/units.h"
#include "formats/io/limits.h"
#include "formats/transform/graph_builder.h"
#include "formats/transform/merge_heaps.h"
#include "formats/transform/merge_measures.h"
#include "formats/transform/merge_rows.h"
#include "formats/transform/sample_log.h"

namespace truestack {
namespace {

struct Part {
  std::string name;
  std::string format;
  Info info;
  InputRows rows;
  std::map<MeasureId, CallGraph> graphs;
  std::vector<std::string> modes;
  MeasureMap measures;
  uint64_t log_begin = 0;
  uint64_t log_end = 0;
  HeapPart heap;
  int64_t length_ns = 0;
  int64_t offset_ns = 0;
  uint64_t pid_space = 0;  // for its processes that state none
};

// Changes of the heap are held apart, because they must be merged in order of time.
struct Logs {
  SampleLog events;
  SampleLog heap;
};

// Holds a part for later, and finds its length.
class PartLogger final : public ForwardingSink {
 public:
  PartLogger(Part& part, Logs& logs) : ForwardingSink({&logs.events}), part_(part), logs_(logs) {}

  void add_sample(const Sample& sample) override {
    part_.length_ns = std::max(part_.length_ns, later(sample.time_ns, sample.duration_ns));
    ForwardingSink::add_sample(sample);
  }
  void add_heap(const HeapChange& change) override { logs_.heap.add_heap(change); }

 private:
  Part& part_;
  Logs& logs_;
};

// Moves, scales and renumbers the events of one part.
class Adjuster final : public ForwardingSink {
 public:
  Adjuster(const Part& part, MergedIds ids, Sink& next)
      : ForwardingSink({&next}), part_(part), ids_(std::move(ids)) {}

  void add_sample(const Sample& original) override {
    const auto target = part_.measures.find(original.measure);
    if (target == part_.measures.end()) return;
    Sample sample = moved(original);
    sample.measure = target->second.measure;
    sample.weight *= target->second.scale;
    ForwardingSink::add_sample(sample);
  }
  void add_memory(const MemoryReading& reading) override {
    ForwardingSink::add_memory(moved(reading));
  }
  void add_loss(const Loss& loss) override { ForwardingSink::add_loss(moved(loss)); }

 private:
  template <typename Event>
  Event moved(Event event) const {
    event.time_ns = later(event.time_ns, part_.offset_ns);
    return renumbered(event, ids_);
  }

  const Part& part_;
  MergedIds ids_;
};

template <typename T>
bool all_agree(const std::vector<Part>& parts, T Info::* field) {
  return std::ranges::all_of(
      parts, [&](const Part& part) { return part.info.*field == parts[0].info.*field; });
}

// Those that state their start, earliest first.
std::vector<Part*> by_start(std::vector<Part>& parts) {
  std::vector<Part*> sorted;
  for (Part& part : parts) {
    if (part.info.start_unix_ns >= 0) sorted.push_back(&part);
  }
  std::ranges::stable_sort(sorted, {}, [](const Part* part) { return *part->info.start_unix_ns; });
  return sorted;
}

// The periods of a rolling recording start whole periods apart, to the nanosecond. That is no
// chance unless the times were rounded.
bool is_period_of(const Info& first, const Info& info) {
  return first.duration_ns > 0 && *first.start_unix_ns % kMillisecond != 0 &&
         (*info.start_unix_ns - *first.start_unix_ns) % *first.duration_ns == 0 &&
         first.command == info.command;
}

// Where a file doesn't say whose pids it has, they can be compared only within one recording.
void settle_pid_spaces(std::vector<Part>& parts) {
  for (Part& part : parts) {
    part.pid_space =
        hash_values(std::hash<std::string>{}(part.name), part.info.start_unix_ns.value_or(0));
  }
  std::vector<const Part*> firsts;
  for (Part* part : by_start(parts)) {
    const auto first = std::ranges::find_if(
        firsts, [&](const Part* earlier) { return is_period_of(earlier->info, part->info); });
    if (first == firsts.end()) {
      firsts.push_back(part);
    } else {
      part->pid_space = (*first)->pid_space;
    }
  }
}

// Lines the parts up by the clock, if they were recorded side by side or without a gap.
bool align_by_clock(std::vector<Part>& parts, Info& info) {
  const std::vector<Part*> sorted = by_start(parts);
  if (sorted.size() < parts.size()) return false;
  const int64_t start = *sorted[0]->info.start_unix_ns;
  int64_t end = 0;
  bool overlap = false;
  for (Part* part : sorted) {
    part->offset_ns = *part->info.start_unix_ns - start;
    if (part->offset_ns > end) return false;
    overlap = overlap || part->offset_ns < end;
    end = std::max(end, later(part->offset_ns, part->length_ns));
  }
  info.start_unix_ns = start;
  info.duration_ns = end;
  if (overlap) info.quality.ticks.reset();  // their sum would pass for a higher rate
  return true;
}

void settle_times(std::vector<Part>& parts, Info& info) {
  info.has_times = parts[0].info.has_times && all_agree(parts, &Info::has_times);
  if (!align_by_clock(parts, info)) {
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
        &Quality::truncated, &Quality::stops, &Quality::stopped_ns, &Quality::kernel_cpu_ns}) {
    sum.*field = 0;
    for (const Part& part : parts) {
      const auto& value = part.info.quality.*field;
      sum.*field = sum.*field && value ? std::optional(*(sum.*field) + *value) : std::nullopt;
    }
  }
  return sum;
}

std::vector<std::string> all_sentences(const std::vector<Part>& parts,
                                       std::vector<std::string> Info::* field) {
  std::vector<std::string> sentences;
  std::set<std::string_view> seen;
  for (const Part& part : parts) {
    for (const std::string& sentence : part.info.*field) {
      if (seen.insert(sentence).second) sentences.push_back(sentence);
    }
  }
  return sentences;
}

void settle_heap(const std::vector<Part>& parts, Profile& profile) {
  HeapInfo sum{.has_blocks = true};
  size_t known = 0;
  for (const Part& part : parts) {
    if (!part.info.heap) continue;
    ++known;
    const HeapInfo& own = *part.info.heap;
    sum = {.has_blocks = sum.has_blocks && own.has_blocks,
           .gap_bytes = std::max(sum.gap_bytes, own.gap_bytes),
           .lost_bytes = sum.lost_bytes + own.lost_bytes,
           .is_left_out = sum.is_left_out || own.is_left_out};
  }
  if (known == parts.size()) {
    profile.info.heap = sum;
    if (all_agree(parts, &Info::opens_in)) profile.info.opens_in = parts[0].info.opens_in;
  } else if (known != 0 && !sum.is_left_out) {
    profile.warnings.emplace_back("not all inputs have allocations, so those were left out.");
  }
}

void settle(std::vector<Part>& parts, Profile& profile) {
  Info& info = profile.info;
  info = {.quality = sum_of_qualities(parts),
          .omissions = all_sentences(parts, &Info::omissions),
          .deaths = all_sentences(parts, &Info::deaths),
          .has_source =
              std::ranges::any_of(parts, [](const Part& part) { return part.info.has_source; })};
  std::vector<MergedInput> inputs;
  inputs.reserve(parts.size());
  profile.modes = parts[0].modes;
  for (Part& part : parts) {
    inputs.push_back({part.name, part.info, part.measures});
    std::erase_if(profile.modes, [&](const std::string& mode) {
      return std::ranges::count(part.modes, mode) == 0;
    });
  }
  merge_measures(inputs, profile);
  settle_heap(parts, profile);
  settle_times(parts, info);
  settle_pid_spaces(parts);
  if (all_agree(parts, &Info::engine)) info.engine = parts[0].info.engine;
  if (all_agree(parts, &Info::command)) info.command = parts[0].info.command;
  const auto differs = [&](const Part& part) { return part.format != parts[0].format; };
  if (std::ranges::any_of(parts, differs)) profile.format.clear();
  if (!all_agree(parts, &Info::has_times)) {
    profile.warnings.emplace_back("some inputs have no sample times, so the merged one has none.");
  }
}

// In order of time, so that a thread that is in several parts has its samples in order.
void replay(const std::vector<Part>& parts, const Logs& logs, Profile& profile, Sink& sink) {
  std::multimap<int64_t, const Part*> by_offset;
  for (const Part& part : parts) by_offset.emplace(part.offset_ns, &part);
  RowMerger rows(profile);
  std::vector<HeapPart> heaps;
  for (const auto& [offset_ns, part] : by_offset) {
    const int64_t end_ns = later(offset_ns, part->length_ns);
    const MergedIds ids = rows.add(part->rows, part->pid_space, offset_ns, end_ns);
    Adjuster adjuster(*part, ids, sink);
    kThreadLimit.check(profile.threads.size() - 1, "the merged profile");
    logs.events.replay(adjuster, "Merging", part->log_begin, part->log_end);
    if (part->info.heap)
      heaps.push_back({part->heap.log_begin, part->heap.log_end, offset_ns, end_ns, ids});
  }
  merge_heaps(heaps, logs.heap, sink);
}

void merge_as_graph(const std::vector<Part>& parts, const Logs& logs, Profile& profile) {
  struct Weigher final : Sink {
    void add_sample(const Sample& sample) override { weights[sample.measure].add_sample(sample); }
    std::map<MeasureId, StackWeights> weights;
  } samples;
  replay(parts, logs, profile, samples);
  Info& info = profile.info;
  if (info.has_tasks() && !info.measure().is_task_time())
    info[info.task_measure()].is_left_out = true;
  for (const MeasureId id : info.columns()) {
    GraphBuilder builder;
    for (const Part& part : parts) {
      for (const auto& [own, target] : part.measures) {
        if (target.measure == id && part.graphs.contains(own))
          builder.add(part.graphs.at(own), target.scale);
      }
    }
    if (samples.weights.contains(id))
      builder.add(call_graph_of(profile.stacks, samples.weights[id]), 1);
    (id == info.shown ? profile.call_graph.emplace() : profile.other_graphs[id]) = builder.take();
  }
  if (samples.weights.contains(info.shown)) {
    profile.warnings.emplace_back(
        "some inputs hold only caller-callee totals, so the merged one has no stacks or threads.");
  }
  profile.info.has_times = false;
}

}  // namespace

void merge_profiles(const std::vector<std::string>& names,
                    const std::function<void(const std::string&, Profile&, Sink&)>& read,
                    Profile& profile, Sink& sink) {
  // The unit must be settled before the first sample, and a pipe can be read only once.
  Logs logs;
  std::vector<Part> parts;
  for (const std::string& name : names) {
    Part& part = parts.emplace_back(Part{.name = name, .log_begin = logs.events.mark()});
    part.heap.log_begin = logs.heap.mark();
    PartLogger logger(part, logs);
    read(name, profile, logger);
    part.log_end = logs.events.mark();
    part.heap.log_end = logs.heap.mark();
    part.format = profile.format;
    part.info = std::exchange(profile.info, {});
    part.rows = {std::exchange(profile.processes, {}), std::exchange(profile.threads, {}),
                 std::exchange(profile.tasks, {})};
    part.modes = std::exchange(profile.modes, {});
    part.graphs = std::exchange(profile.other_graphs, {});
    if (profile.call_graph) part.graphs[part.info.shown] = *std::exchange(profile.call_graph, {});
    part.length_ns = std::max(part.length_ns, part.info.duration_ns.value_or(0));
  }
  settle(parts, profile);
  if (std::ranges::any_of(parts, [](const Part& part) { return !part.graphs.empty(); })) {
    merge_as_graph(parts, logs, profile);
    return;
  }
  replay(parts, logs, profile, sink);
}

}  // namespace truestack
