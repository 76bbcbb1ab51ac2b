#include "analysis/memory/memory_use.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "analysis/overview/overview.h"

namespace truestack {
namespace {

std::optional<Mode> leading_mode(const Info& info, const MemoryFindings& findings) {
  if (!info.heap || info.measure().is_memory()) return std::nullopt;
  if (!findings.peak)
    return findings.touched.total() > 0 ? std::optional(Mode::Growth) : std::nullopt;
  if (!info.heap->has_blocks) return Mode::Growth;
  return info.opens_in && is_of_memory(*info.opens_in) ? *info.opens_in : Mode::Peak;
}

// Each column goes through an Overview, so that it has the lines that a report of its mode has.
class ColumnJoiner {
 public:
  ColumnJoiner(Profile& profile, const StackFilter& filter, MemoryUse& use)
      : profile_(profile), filter_{.stacks = filter}, use_(use) {}

  void add(MemoryUse::Column column, const StackWeights& weights) {
    Tally tally(Apart::Stacks);
    for (uint32_t i = 0; i < weights.by_stack().size(); ++i) {
      const double bytes = weights.by_stack()[i];
      if (bytes > 0) tally.add({.weight = bytes, .stack = StackId{i}});
    }
    Selection selection(profile_, tally, filter_);
    selection.measure = {.unit = Unit("bytes"), .mode = Mode::Allocated};
    const Overview overview(selection);
    use_.totals.at(column) = selection.total;
    for (const OwnLine& line : overview.lines) add_line(column, line);
    for (const Overview::Outside& part : overview.outside) add_outside(column, part);
  }

 private:
  void add_line(MemoryUse::Column column, const OwnLine& line) {
    const Stacks& stacks = profile_.stacks;
    const Frame& frame = stacks[line.frame];
    if (stacks[frame.function].kind == FrameKind::Marker) {
      marker(frame.function).bytes.at(column) += line.spent.total;
      return;
    }
    const Key key{stacks.file_of(frame), frame.line,
                  frame.line > 0 ? FunctionId::None : frame.function};
    const auto [entry, is_new] = seen_.try_emplace(key, Seen{use_.lines.size()});
    if (is_new) use_.lines.emplace_back();
    MemoryUse::Line& row = use_.lines[entry->second.index];
    row.bytes.at(column) += line.spent.total;
    if (const double share = line.spent.total / use_.totals.at(column);
        share > entry->second.share) {
      entry->second.share = share;
      row.line = line;
    }
  }

  void add_outside(MemoryUse::Column column, const Overview::Outside& part) {
    constexpr size_t kMostPackages = 3;
    constexpr double kLeastShare = 0.02;
    if (part.marker != FunctionId::None) {
      marker(part.marker).bytes.at(column) += part.spent.total;
      return;
    }
    use_.outside.at(column) += part.spent.total;
    if (use_.packages.size() < kMostPackages &&
        part.spent.total >= kLeastShare * use_.totals.at(column) &&
        std::ranges::count(use_.packages, part.package) == 0)
      use_.packages.push_back(part.package);
  }

  MemoryUse::Marker& marker(FunctionId function) {
    const auto found = std::ranges::find(use_.markers, function, &MemoryUse::Marker::function);
    return found != use_.markers.end() ? *found
                                       : use_.markers.emplace_back(MemoryUse::Marker{function});
  }

  using Key = std::tuple<StringId, int32_t, FunctionId>;
  struct Seen {
    size_t index = 0;
    double share = 0;
  };

  Profile& profile_;
  Filter filter_;
  MemoryUse& use_;
  std::map<Key, Seen> seen_;
};

}  // namespace

const MemoryUse::Line* MemoryUse::largest(Column column) const {
  const auto found =
      std::ranges::max_element(lines, {}, [&](const Line& line) { return line.bytes.at(column); });
  return found != lines.end() && found->bytes.at(column) > 0 ? &*found : nullptr;
}

std::shared_ptr<const MemoryUse> sum_up_memory(Profile& profile, const MemoryFindings& findings,
                                               const StackFilter& filter, bool may_lead) {
  auto use = std::make_shared<MemoryUse>();
  use->resident_growth = findings.resident_growth;
  if (may_lead) use->lead = leading_mode(profile.info, findings);
  ColumnJoiner columns(profile, filter, *use);
  if (use->lead && findings.peak && profile.info.heap->has_blocks) {
    use->peak_ns = findings.peak->time_ns;
    columns.add(MemoryUse::kPeak, findings.peak->alive);
    if (findings.held) columns.add(MemoryUse::kHeld, findings.held->alive);
    columns.add(MemoryUse::kAllocated, findings.allocated);
  }
  // Where blocks don't explain why the process grows, its new pages may.
  const bool needs_pages = use->lead && !findings.heap_growth && !use->resident_growth.empty();
  if (use->lead == Mode::Growth || needs_pages) columns.add(MemoryUse::kTouched, findings.touched);
  if (findings.heap_growth) {
    use->heap_growth = findings.heap_growth->span;
    columns.add(MemoryUse::kGained, findings.heap_growth->stacks);
  }
  return use;
}

}  // namespace truestack
