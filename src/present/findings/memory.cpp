#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "analysis/memory/memory_use.h"
#include "base/text.h"
#include "present/findings/wording.h"

namespace truestack {
namespace {

using MemoryColumn = MemoryUse::Column;
using enum MemoryUse::Column;

// Less is within the samples' error for a small heap, and no help to a reader in a large one.
constexpr double kLeastShareOfBytes = 0.02;

bool is_notable(const MemoryUse& use, const MemoryUse::Bytes& bytes, MemoryColumn column) {
  return bytes.at(column) > 0 && bytes.at(column) >= kLeastShareOfBytes * use.totals.at(column);
}

std::string spell_growth_rate(double bytes, const SteadyGrowth& span, bool is_brief) {
  const double rate = SteadyGrowth{span.from_ns, span.to_ns, bytes}.bytes_per_second();
  if (span.bytes_per_second() >= 1e6) return format_bytes(rate) + (is_brief ? "/s" : " a second");
  if (span.bytes_per_second() >= 1e6 / 60)
    return format_bytes(60 * rate) + (is_brief ? "/min" : " a minute");
  return format_bytes(3600 * rate) + (is_brief ? "/h" : " an hour");
}

// "by 25 MB a second (150 MB in 6 s)"
std::string spell_growth(const SteadyGrowth& span) {
  return fmt::format("by {} ({} in {})", spell_growth_rate(span.bytes, span, false),
                     format_bytes(span.bytes), spell_time(span.to_ns - span.from_ns));
}

// ", 88% of it from merge (etl.py:17)", if one line stands out.
std::string name_largest(const Stacks& stacks, const MemoryUse& use, MemoryColumn column,
                         double whole) {
  constexpr double kLeastShare = 0.25;
  const MemoryUse::Line* largest = use.largest(column);
  if (largest == nullptr || largest->bytes.at(column) < kLeastShare * whole) return "";
  const double share = std::min(largest->bytes.at(column) / whole, 1.0);
  return fmt::format(", {:.0f}% of it from {}", 100 * share,
                     spell_own_line(stacks, largest->line.frame));
}

std::string word_resident_growth(const wording::Wording& words, const MemoryUse& use) {
  const ResidentGrowth& largest = use.resident_growth.front();
  const std::string text = "grows steadily, " + spell_growth(largest.span);
  const int64_t pid = words.profile.processes[largest.process].pid;
  if (!words.has_several_processes || pid == 0) return fmt::format("Resident memory {}.", text);
  const size_t others = use.resident_growth.size() - 1;
  return fmt::format(
      "The resident memory of process {} {}{}.", pid, text,
      others == 0 ? "" : ", as does that of " + format_count(others, "other", "others"));
}

// For growth that no blocks explain.
std::string lead_to_lines(const Info& info, const MemoryUse& use) {
  if (!info.heap) return "To see which lines keep it, record with --memory.";
  return fmt::format("The {} has the lines that used the new pages.",
                     use.totals[kTouched] > 0 ? "column 'touched'" : "mode 'growth'");
}

std::string word_mode(const Overview& overview, const MemoryUse& use, MemoryColumn column) {
  const double total = use.totals.at(column);
  const std::string size = format_bytes(total);
  const std::string line = name_largest(overview.places.stacks(), use, column, total);
  if (column == kPeak)
    return fmt::format("Peak: {} at {}{}.", size, spell_time(use.peak_ns.value_or(0)), line);
  if (column == kHeld) return fmt::format("Still held at the end: {}{}.", size, line);
  if (column == kAllocated) return fmt::format("Allocated, freed or not: {}{}.", size, line);
  return fmt::format("Pages touched for the first time: {}{}.", size, line);
}

// Those that have any bytes, with the one that leads first.
std::vector<MemoryColumn> columns_of(const MemoryUse& use, MemoryColumn lead) {
  std::vector<MemoryColumn> columns{lead};
  for (const MemoryColumn column : {kPeak, kHeld, kGained, kAllocated, kTouched}) {
    if (column != lead && use.totals.at(column) > 0) columns.push_back(column);
  }
  return columns;
}

// The largest of each column, then the second largest of each, and so on.
std::vector<const MemoryUse::Line*> choose_lines(const MemoryUse& use,
                                                 const std::vector<MemoryColumn>& columns,
                                                 size_t rows) {
  std::vector<std::pair<size_t, const MemoryUse::Line*>> ranked;
  for (const MemoryColumn column : columns) {
    std::vector<const MemoryUse::Line*> notable;
    for (const MemoryUse::Line& line : use.lines) {
      if (is_notable(use, line.bytes, column)) notable.push_back(&line);
    }
    std::ranges::stable_sort(notable, std::greater{},
                             [&](const auto* line) { return line->bytes.at(column); });
    for (size_t rank = 0; rank < notable.size(); ++rank) ranked.emplace_back(rank, notable[rank]);
  }
  std::ranges::stable_sort(ranked, {}, [](const auto& entry) { return entry.first; });
  std::vector<const MemoryUse::Line*> lines;
  for (const auto& [rank, line] : ranked) {
    if (lines.size() < rows && std::ranges::count(lines, line) == 0) lines.push_back(line);
  }
  std::ranges::stable_sort(lines, std::greater{},
                           [&](const auto* line) { return line->bytes.at(columns.front()); });
  return lines;
}

// Each column adds up to its total, but for what is too small to matter.
class MemoryTable {
 public:
  MemoryTable(const Overview& overview, const MemoryUse& use, std::vector<MemoryColumn> columns)
      : overview_(overview), use_(use), columns_(std::move(columns)), rest_(use.totals) {}

  TextTable make(SourceFiles& sources, size_t rows) && {
    constexpr std::array kTitles{"at peak", "at end", "allocated", "touched", "growing"};
    for (const MemoryColumn column : columns_) table_.columns.push_back({kTitles.at(column)});
    table_.label_title = overview_.places.own().exists() ? "your line, and what it calls" : "line";
    for (const MemoryUse::Line* line : choose_lines(use_, columns_, rows))
      add_own_line(table_, take(line->bytes), overview_, sources, line->line);
    add_outside();
    std::vector<MemoryUse::Marker> markers = use_.markers;
    std::ranges::stable_sort(markers, std::greater{},
                             [&](const auto& marker) { return marker.bytes.at(columns_.front()); });
    for (const MemoryUse::Marker& marker : markers)
      add_if_notable(marker.bytes, label_of(overview_.places.stacks(), marker.function));
    add_if_notable(MemoryUse::Bytes(rest_), {"(smaller ones)"});
    return std::move(table_);
  }

 private:
  std::vector<std::string> take(const MemoryUse::Bytes& bytes) {
    std::vector<std::string> cells;
    for (const MemoryColumn column : columns_) {
      const double amount = bytes.at(column);
      rest_.at(column) -= amount;
      if (column == kGained) {
        const bool is_shown = use_.heap_growth && is_notable(use_, bytes, column);
        cells.push_back(is_shown ? spell_growth_rate(amount, *use_.heap_growth, true) : "");
      } else {
        cells.push_back(amount >= 1 ? format_bytes(amount) : "");
      }
    }
    return cells;
  }

  void add_if_notable(const MemoryUse::Bytes& bytes, const Label& label) {
    const auto is_worth_it = [&](MemoryColumn column) { return is_notable(use_, bytes, column); };
    if (std::ranges::any_of(columns_, is_worth_it))
      table_.add_row(take(bytes), {label.name + (label.place.empty() ? "" : "  ") + label.place});
  }

  void add_outside() {
    const std::string packages = printable(join(use_.packages, ", "));
    add_if_notable(use_.outside, {"[outside your code]", packages.empty() ? "" : "in " + packages});
  }

  const Overview& overview_;
  const MemoryUse& use_;
  std::vector<MemoryColumn> columns_;
  MemoryUse::Bytes rest_;
  TextTable table_;
};

bool exceeds_peak(const MemoryUse& use) {
  const auto unsampled = [&](MemoryColumn column) {
    return std::accumulate(
        use.markers.begin(), use.markers.end(), 0.0,
        [&](double sum, const auto& marker) { return sum + marker.bytes.at(column); });
  };
  return use.totals[kHeld] > use.totals[kPeak] && unsampled(kHeld) > unsampled(kPeak) &&
         format_bytes(use.totals[kHeld]) != format_bytes(use.totals[kPeak]);
}

bool exceeds_resident(const Selection& selection, double peak_bytes) {
  constexpr double kLargestRatio = 1.25;
  double resident = 0;
  for (const auto& process : selection.census.processes)
    resident += static_cast<double>(process.peak_resident_bytes.value_or(0));
  return resident > 0 && peak_bytes > kLargestRatio * resident;
}

}  // namespace

void wording::add_memory_growth(const Wording& words, const Overview& overview,
                                std::vector<Finding>& result) {
  const MemoryUse* use = overview.active.memory_use.get();
  if (use == nullptr || (!use->heap_growth && use->resident_growth.empty())) return;
  Finding finding{.kind = "memory_growth", .title = "Memory grows steadily", .adds_nothing = true};
  if (use->heap_growth) {
    const double whole = std::max(use->heap_growth->bytes, use->totals[kGained]);
    finding.headline = fmt::format("Memory grows steadily, {}{}.", spell_growth(*use->heap_growth),
                                   name_largest(words.stacks, *use, kGained, whole));
    finding.sentences = {
        finding.headline,
        "If it shouldn't, look for the list, dict or cache that keeps those objects."};
    finding.table = {{{"growing"}, {"gained"}}, "line"};
    for (const MemoryUse::Line* line : choose_lines(*use, {kGained}, words.rows)) {
      const double bytes = line->bytes[kGained];
      words.add_row(finding, line->line.frame,
                    {spell_growth_rate(bytes, *use->heap_growth, true), format_bytes(bytes)});
    }
  } else {
    finding.sentences = {word_resident_growth(words, *use),
                         lead_to_lines(words.profile.info, *use)};
  }
  finding.headline = join(finding.sentences, " ");
  result.push_back(std::move(finding));
}

std::optional<Finding> word_memory(const Overview& overview, SourceFiles& sources, size_t rows) {
  const MemoryUse* use = overview.active.memory_use.get();
  if (use == nullptr || !use->lead) return std::nullopt;
  const std::vector<MemoryColumn> columns = columns_of(*use, MemoryUse::column_of(*use->lead));
  Finding finding{"memory", "Memory", MemoryTable(overview, *use, columns).make(sources, rows)};
  for (const MemoryColumn column : columns) {
    if (column == kGained || (column == kTouched && column != columns.front())) continue;
    finding.sentences.push_back(word_mode(overview, *use, column));
    if (column == kPeak && exceeds_resident(overview.active, use->totals[kPeak]))
      finding.sentences.back() += " Less was seen resident: blocks count even if never written.";
    if (column == kHeld && exceeds_peak(*use))
      finding.sentences.back() += " The rows in brackets grew after your blocks had their peak.";
  }
  if (overview.active.is_narrowed)
    finding.sentences.emplace_back("These sizes are only of the stacks in focus.");
  if (!use->heap_growth && use->resident_growth.empty()) {
    const bool is_short = overview.active.profile.info.duration_ns < 2 * kSecond;
    finding.sentences.emplace_back(is_short ? "The run is too short to tell whether memory leaks."
                                            : "No steady growth was seen.");
  }
  return finding;
}

std::optional<NextStep> next_step_in_memory(const MemoryUse& use) {
  if (!use.lead) return std::nullopt;
  // What grew may have been freed before the end.
  const MemoryUse::Line* growing = use.largest(kGained);
  const bool leaks = growing != nullptr && 2 * growing->bytes[kHeld] >= growing->bytes[kGained];
  const Mode mode = use.lead == Mode::Peak && leaks ? Mode::Held : *use.lead;
  return NextStep{
      false, {"--mode", std::string(name_of(mode)), "--tree"}, "what calls those lines"};
}

}  // namespace truestack
