#include "present/summary.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "analysis/function_totals.h"
#include "analysis/origin.h"
#include "analysis/plumbing.h"
#include "base/quantity.h"
#include "base/text.h"
#include "present/findings.h"
#include "present/words.h"

namespace truestack {
namespace {

Unit unit_of(const Info& info) {
  const bool is_time = info.unit == "samples" && info.period_ns;
  return {info.unit, is_time ? std::optional<double>(*info.period_ns) : std::nullopt};
}

std::string amount(const Info& info, double weight) { return spell_amount(unit_of(info), weight); }

// Nearly every wait is inside threading.py or selectors.py; the user's line that led there says
// more.
FrameId innermost_own_frame(const Stacks& stacks, StackId stack) {
  for (StackId at = stack; at != StackId::None; at = stacks[at].caller) {
    if (origin_of(stacks, stacks[stacks.innermost_function(at)]).kind == Origin::Kind::Own)
      return stacks[at].frame;
  }
  // Native waits all end in the C library and the kernel.
  for (StackId at = stack; at != StackId::None; at = stacks[at].caller) {
    const Function& function = stacks[stacks.innermost_function(at)];
    if (function.kind != FrameKind::Kernel && !is_c_library(base_name(stacks[function.file])))
      return stacks[at].frame;
  }
  return stacks[stack].frame;
}

// That line is the same for a whole asyncio program, and would pass for the cause of its waits.
bool is_idle_loop(const Stacks& stacks, StackId stack, WaitReason reason) {
  for (StackId at = stack; at != StackId::None && reason == WaitReason::Poll;
       at = stacks[at].caller) {
    const Function& function = stacks[stacks.innermost_function(at)];
    const std::string& file = stacks[function.file];
    if (function.kind != FrameKind::Python || file.ends_with("selectors.py")) continue;
    return file.ends_with("asyncio/base_events.py") || file.ends_with("asyncio/runners.py");
  }
  return false;
}

}  // namespace

void Summary::add_sample(const Sample& sample) {
  const uint32_t thread = index_of(sample.thread);
  if (thread >= thread_seen_.size()) thread_seen_.resize(thread + 1);
  thread_seen_[thread] = true;
  if (sample.state.is(StateBit::TaskTime)) return;
  const bool known = sample.state.knows(StateBit::OnCpu);
  knows_cpu_ = knows_cpu_ || known;
  if (known && !sample.state.is(StateBit::OnCpu)) {
    waits_[{sample.stack, sample.wait}] += sample.weight;
  } else {
    busy_.add_sample(sample);
  }
}

void Summary::add_memory(const MemoryReading& reading) {
  peak_resident_bytes_ = std::max(peak_resident_bytes_, reading.resident_bytes);
}

std::string Summary::render(const Terminal& terminal, size_t rows, const Findings& findings) const {
  return render_with(
      terminal, rows,
      render_findings(word_findings(profile_, unit_of(profile_.info), findings, rows), terminal));
}

std::string Summary::render_briefly(const Terminal& terminal, size_t rows,
                                    const Findings& findings) const {
  constexpr size_t kFewestRows = 3;
  if (profile_.info.mode == Mode::Tasks) return render(terminal, rows, findings);
  const std::string headlines =
      render_headlines(word_findings(profile_, unit_of(profile_.info), findings, rows), terminal);
  // Each of the two tables makes room for half of them.
  const size_t room = (static_cast<size_t>(std::ranges::count(headlines, '\n')) + 1) / 2;
  rows = std::max(rows - std::min(rows, room), kFewestRows);
  return has_plumbing(profile_) ? render_folded(terminal, rows, headlines)
                                : render_with(terminal, rows, headlines);
}

// Folding adds stacks, which must not reach a file that is being written.
std::string Summary::render_folded(const Terminal& terminal, size_t rows,
                                   const std::string& findings) const {
  Profile copy = profile_;
  PlumbingFolder folder(copy.stacks);
  Summary folded(copy);
  const std::vector<double>& busy = busy_.by_stack();
  for (uint32_t i = 0; i < busy.size(); ++i) {
    if (busy[i] != 0)
      folded.busy_.add_sample({.weight = busy[i], .stack = folder.fold(StackId{i})});
  }
  for (const auto& [key, weight] : waits_)
    folded.waits_[{folder.fold(key.first), key.second}] += weight;
  folded.knows_cpu_ = knows_cpu_;
  folded.thread_seen_ = thread_seen_;
  folded.peak_resident_bytes_ = peak_resident_bytes_;
  return folded.render_with(terminal, rows, findings);
}

std::string Summary::render_with(const Terminal& terminal, size_t rows,
                                 const std::string& findings) const {
  std::string text;
  if (!profile_.info.command.empty()) {
    text += terminal.bold(
                cut_end(printable(profile_.info.command), std::min<size_t>(terminal.width, 200))) +
            "\n";
  }
  text += cut_end(heading(), terminal.width) + "\n";
  if (thread_seen_.empty()) text += "\nNo samples.\n";
  text += busy_table(terminal, rows) + wait_table(terminal, rows);
  text += findings;
  std::vector<std::string> quality = describe_quality(profile_.info);
  if (quality.empty()) return text;
  for (size_t i = 0; i + 1 < quality.size(); ++i) quality[i] += ',';
  quality.insert(quality.begin(), "Quality:");
  return text + "\n" + wrap_pieces(quality, terminal.width);
}

std::string Summary::heading() const {
  std::set<ProcessId> programs;
  std::set<int64_t> pids;
  std::set<std::pair<int64_t, uint64_t>> threads;
  for (uint32_t i = 1; i < thread_seen_.size(); ++i) {
    if (!thread_seen_[i]) continue;
    const Thread& thread = profile_.threads[ThreadId{i}];
    const int64_t pid = profile_.processes[thread.process].pid;
    programs.insert(thread.process);
    pids.insert(pid);
    threads.emplace(pid, thread.tid);
  }
  const Info& info = profile_.info;
  std::string text =
      info.duration_ns ? format_duration(static_cast<double>(*info.duration_ns)) + ", " : "";
  text += fmt::format("{} in {}", format_count(threads.size(), "thread", "threads"),
                      format_count(pids.size(), "process", "processes"));
  if (peak_resident_bytes_ != 0) {
    text += fmt::format(", {} {}", programs.size() > 1 ? "largest process" : "peak memory",
                        format_bytes(static_cast<double>(peak_resident_bytes_)));
  }
  if (info.mode != Mode::Wall) text += fmt::format(", {} samples only", name_of(info.mode));
  return text;
}

std::string Summary::busy_table(const Terminal& terminal, size_t rows) const {
  constexpr size_t kIndent = 18;
  if (busy_.total() == 0) return "";
  const Stacks& stacks = profile_.stacks;
  std::string text = "\n" + terminal.bold(fmt::format("{}: {}", knows_cpu_ ? "On CPU" : "Total",
                                                      amount(profile_.info, busy_.total())));
  text += "\n" + terminal.dim("    self   total  function") + "\n";
  for (const auto& node : function_totals(stacks, busy_)) {
    if (rows-- == 0 || node.self == 0) break;

    text += fmt::format("  {:>6}  {:>6}  {}\n", spell_share(node.self, busy_.total()),
                        spell_share(node.total, busy_.total()),
                        fit(label_of(stacks, node.function), terminal, terminal.width - kIndent));
  }
  return text;
}

std::string Summary::wait_table(const Terminal& terminal, size_t rows) const {
  constexpr size_t kIndent = 19;
  if (waits_.empty()) return "";
  const Stacks& stacks = profile_.stacks;
  using Place = std::tuple<FunctionId, int32_t, WaitReason>;
  std::map<Place, double> by_place;
  double total = 0;
  for (const auto& [key, weight] : waits_) {
    const Frame& frame = stacks[is_idle_loop(stacks, key.first, key.second)
                                    ? FrameId::None
                                    : innermost_own_frame(stacks, key.first)];
    // A native function is labelled with its library, which has no lines.
    const int32_t line = frame.source_file == StringId::None ? frame.line : kUnknown;
    by_place[{frame.function, line, key.second}] += weight;
    total += weight;
  }
  std::vector<std::pair<Place, double>> sorted(by_place.begin(), by_place.end());
  std::ranges::stable_sort(sorted, std::greater{}, [](const auto& row) { return row.second; });

  std::string text = "\n" + terminal.bold(fmt::format("Waiting: {} over all threads",
                                                      amount(profile_.info, total)));
  text += "\n" + terminal.dim("   share  for      in") + "\n";
  for (const auto& [key, weight] : sorted) {
    if (rows-- == 0) break;
    const auto& [function, line, reason] = key;
    const Label label = function == FunctionId::None && reason == WaitReason::Poll
                            ? Label{"an event loop with nothing ready to run"}
                            : label_of(stacks, function, line);
    text += fmt::format("  {:>6}  {:<7}  {}\n", spell_share(weight, total), name_of(reason),
                        fit(label, terminal, terminal.width - kIndent));
  }
  return text;
}

std::vector<std::string> describe_quality(const Info& info) {
  const Quality& quality = info.quality;
  std::vector<std::string> parts;
  if (!info.engine.empty()) parts.push_back("engine " + printable(info.engine));
  if (const auto rate = info.reached_rate(); rate && info.period_ns > 0) {
    parts.push_back(fmt::format("{} of {}", format_rate(*rate),
                                format_rate(1e9 / static_cast<double>(*info.period_ns))));
  }
  if (quality.observations) {
    const auto made = static_cast<double>(*quality.observations);
    const auto lost = static_cast<double>(quality.lost.value_or(0));
    parts.push_back(format_count(*quality.observations, "sample", "samples"));
    if (quality.lost) parts.push_back(spell_share(lost, made + lost) + " lost");
    if (quality.unsure)
      parts.push_back(spell_share(static_cast<double>(*quality.unsure), made) + " unsure");
    if (quality.truncated)
      parts.push_back(spell_share(static_cast<double>(*quality.truncated), made) + " truncated");
  }
  if (quality.stops == 0) {
    parts.emplace_back("never stopped");
  } else if (quality.stops && quality.stopped_ns) {
    const auto stopped = static_cast<double>(*quality.stopped_ns);
    parts.push_back(fmt::format("stopped for {} ({} a time)", format_duration(stopped),
                                format_duration(stopped / static_cast<double>(*quality.stops))));
  }
  return parts;
}

}  // namespace truestack
