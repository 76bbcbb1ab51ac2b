#include "present/findings/first_screen.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/memory/memory_use.h"
#include "base/quantity.h"
#include "base/text.h"
#include "base/text_fields.h"
#include "model/function_names.h"
#include "present/findings/wording.h"

namespace truestack {
namespace {

using wording::kNotableShare;
using wording::kSmallestShare;

// "create_app.<locals>.index" says no more than "index".
std::string short_name(const Stacks& stacks, FunctionId id) {
  constexpr std::string_view kLocals = "<locals>.";
  const std::string name = label_of(stacks, id).name;
  const size_t at = name.rfind(kLocals);
  return at == std::string::npos || is_anonymous(name) ? name : name.substr(at + kLocals.size());
}

class Tables {
 public:
  Tables(const Overview& overview, SourceFiles& sources)
      : overview_(overview),
        active_(overview.active),
        stacks_(active_.profile.stacks),
        sources_(sources) {}

  Finding entries(size_t count) const {
    const bool of_tests = overview_.has_tests;
    Finding finding{"entries",
                    of_tests ? "Tests and fixtures" : "Entries: your views, handlers and tasks",
                    {{{"share"},
                      {title_of_amounts(active_.measure), 2},
                      {"on CPU", 1},
                      {"waiting"},
                      {"awaiting"}},
                     fmt::format("{}, and its {} line",
                                 of_tests ? "test or fixture" : "entry (view, handler, task)",
                                 active_.measure.is_memory() ? "largest" : "hottest")}};
    Measure of_tasks = active_.measure;
    of_tasks.mode = Mode::Tasks;
    for (const Overview::Entry& entry : first_of(overview_.entries, count)) {
      const bool is_function = entry.function != kCollection;
      const Spent& spent = entry.spent;
      const bool shows_cpu = overview_.spent.waiting > 0 && overview_.spent.on_cpu > 0;
      TextTable::Row& row = finding.table.add_row(
          {share(spent), number(spent.total), shows_cpu ? number(spent.on_cpu) : "",
           spell_waiting(active_.measure, spent),
           entry.awaiting > 0 ? spell_number(of_tasks, entry.awaiting) : ""},
          {is_function ? short_name(stacks_, entry.function) : std::string(kCollectionName)},
          is_function ? entry.function : FunctionId::None);
      if (!entry.hottest) continue;
      const FunctionId function = stacks_[entry.hottest->frame].function;
      row.label.place = spell_line(stacks_, entry.hottest->frame);
      if (function != entry.function && has_own_name(function))
        row.label.place = fmt::format("{} ({})", short_name(stacks_, function), row.label.place);
      row.function = function;
      add_code(row, *entry.hottest);
    }
    return finding;
  }

  // Those of the first `entries` are left out.
  Finding lines(size_t count, size_t entries) const {
    const bool has_own_code = overview_.places.own().exists();
    const char* title = entries > 0 ? "the rest" : "your line, and what it calls";
    Finding finding{"own_lines",
                    has_own_code ? "Your lines" : "Lines",
                    {{{"share"}, {title_of_amounts(active_.measure), 1}, {"waiting"}},
                     has_own_code ? title : "line"}};
    const double least = (entries > 0 ? 2 : 1) * kSmallestShare * active_.total;
    for (const OwnLine& line : overview_.lines) {
      if (finding.table.rows.size() == count || line.spent.total < least) break;
      const Frame& frame = stacks_[line.frame];
      if (is_hottest_of_entry(frame, entries)) continue;
      add_line(finding.table, cells(line.spent, &frame), line);
    }
    add_outside(finding);
    return finding;
  }

  void add_line(TextTable& table, std::vector<std::string> amounts, const OwnLine& line) const {
    const Frame& frame = stacks_[line.frame];
    Label label{spell_line(stacks_, line.frame)};
    if (has_own_name(frame.function)) label.place = short_name(stacks_, frame.function);
    if (frame.line < 1 || !overview_.places.own().exists())
      label = label_of(stacks_, frame.function, frame.line);
    add_code(table.add_row(std::move(amounts), label, frame.function), line);
  }

 private:
  std::string share(const Spent& spent) const { return spell_share(spent.total, active_.total); }
  std::string number(double weight) const { return spell_number(active_.measure, weight); }

  std::vector<std::string> cells(const Spent& spent, const Frame* frame = nullptr) const {
    std::string waiting = spell_waiting(active_.measure, spent);
    if (frame != nullptr && !waiting.empty() &&
        cause_of_wait(stacks_, active_.findings, *frame, spent.main_reason()) == "native")
      waiting = number(spent.waiting) + " native";
    return {share(spent), number(spent.total), waiting};
  }

  bool has_own_name(FunctionId function) const {
    const std::string& name = stacks_[stacks_[function].name];
    return !is_module_body(name) && !is_anonymous(name);
  }

  bool is_hottest_of_entry(const Frame& frame, size_t entries) const {
    return std::ranges::any_of(first_of(overview_.entries, entries), [&](const auto& entry) {
      return entry.hottest && stacks_[entry.hottest->frame].function == frame.function &&
             stacks_[entry.hottest->frame].line == frame.line;
    });
  }

  void add_code(TextTable::Row& row, const OwnLine& line) const {
    row.code = source_of(sources_, stacks_, line.frame);
    if (line.callee == FunctionId::None) return;
    const bool says_so = is_module_body(stacks_[stacks_[line.callee].name]) &&
                         row.code.find("import") != std::string::npos;
    if (!says_so) row.callee = short_name(stacks_, line.callee);
  }

  // Markers have rows of their own, and all libraries share one.
  void add_outside(Finding& finding) const {
    constexpr size_t kMostPackages = 3;
    const double least =
        (active_.measure.is_memory() ? kSmallestShare : kNotableShare) * active_.total;
    Spent in_packages;
    std::vector<std::string> packages;
    std::vector<std::pair<Spent, Label>> rows;
    for (const Overview::Outside& part : overview_.outside) {
      if (part.marker != FunctionId::None) {
        rows.emplace_back(part.spent, label_of(stacks_, part.marker));
      } else if (part.package.empty()) {
        rows.emplace_back(part.spent, Label{"[an event loop with nothing ready to run]"});
      } else {
        in_packages.add(part.spent);
        if (packages.size() < kMostPackages && part.spent.total >= 0.1 * in_packages.total)
          packages.push_back(printable(part.package));
      }
    }
    rows.emplace_back(in_packages, Label{"[outside your code]", "in " + join(packages, ", ")});
    std::ranges::stable_sort(rows, std::greater{}, [](const auto& row) { return row.first.total; });
    for (const auto& [spent, label] : rows) {
      if (spent.total > 0 && spent.total >= least)
        finding.table.add_row(cells(spent),
                              {label.place.empty() ? label.name : label.name + "  " + label.place});
    }
  }

  const Overview& overview_;
  const Selection& active_;
  const Stacks& stacks_;
  SourceFiles& sources_;
};

// How many entries are worth a row.
size_t notable_entries(const Overview& overview, size_t rows) {
  const auto count = static_cast<size_t>(
      std::ranges::count_if(overview.entries, [&](const Overview::Entry& entry) {
        return entry.spent.total + entry.awaiting >= kSmallestShare * overview.active.total;
      }));
  // A table of one would add nothing to the table of lines, which names the function.
  const bool is_plain = count == 1 && overview.entries[0].awaiting == 0 &&
                        overview.entries[0].function != kCollection &&
                        (!overview.entries[0].hottest ||
                         overview.places.stacks()[overview.entries[0].hottest->frame].function ==
                             overview.entries[0].function);
  return is_plain ? 0 : std::min(count, rows);
}

std::optional<NextStep> choose_next_step(const Overview& overview, const FirstScreen& screen) {
  const auto has = [&](std::string_view kind, bool must_lead) {
    return std::ranges::any_of(screen.findings, [&](const Finding& finding) {
      return finding.kind == kind && !finding.headline.empty() && (finding.leads || !must_lead);
    });
  };
  const Selection& active = overview.active;
  const Stacks& stacks = active.profile.stacks;
  if (active.memory_use && active.memory_use->lead) return next_step_in_memory(*active.memory_use);
  if (!(active.total > 0)) return std::nullopt;
  if (active.graph() != nullptr) return NextStep{false, {"--graph"}, "what calls what"};
  if (has("idle_loop", true)) return NextStep{true, {"--tasks"}, "what the tasks await"};
  if (has("native_threads", true) && !active.findings.native_threads->has_frames)
    return NextStep{true, {"--native"}, "what those threads run"};
  if (has("tasks", true) && !active.measure.is_task_time())
    return NextStep{false, {"--mode", "tasks", "--tree"}, "who awaits what"};
  if (has("gil", true)) return NextStep{false, {"--by", "thread"}, "what each thread did"};
  if (!active.is_narrowed && has("imports", true))
    return NextStep{false, {"--tree", "--focus", "importlib"}, "what imports what"};
  const auto entry = std::ranges::find_if(
      overview.entries, [](const Overview::Entry& each) { return each.function != kCollection; });
  if (!active.is_narrowed && screen.entries && entry != overview.entries.end()) {
    return NextStep{
        false, {"--tree", "--focus", short_name(stacks, entry->function)}, "what that calls"};
  }
  return NextStep{false, {"--tree"}, "what calls what"};
}

}  // namespace

std::string title_of_amounts(const Measure& measure) {
  if (measure.is_memory()) return "size";
  return measure.nanoseconds() ? "time" : printable(measure.unit.name());
}

std::string spell_waiting(const Measure& measure, const Spent& spent) {
  if (!(spent.waiting > 0) || spent.waiting < 2 * kNotableShare * spent.total) return "";
  const WaitReason reason = spent.main_reason();
  std::string_view cause = reason == WaitReason::Cpu ? "no CPU" : name_of(reason);
  if (spent.waiting_for(reason) < 0.6 * spent.waiting) cause = "mixed";
  return spell_number(measure, spent.waiting) + (cause.empty() ? "" : " ") + std::string(cause);
}

std::string spell_line(const Stacks& stacks, FrameId frame) {
  return last_of_path(spell_path(stacks[stacks.file_of(stacks[frame])], stacks[frame].line));
}

std::string source_of(SourceFiles& sources, const Stacks& stacks, FrameId frame) {
  const SourceFile* file =
      stacks[frame].line > 0 ? sources.find(stacks.file_of(stacks[frame])) : nullptr;
  return printable(trim(file != nullptr ? file->line(stacks[frame].line).value_or("") : ""));
}

std::string word_idle_waits(const Selection& selection) {
  const IdleWaits& idle = selection.idle;
  if (idle.weight == 0) return "";
  const Stacks& stacks = selection.profile.stacks;
  std::vector<std::string> parts;
  if (idle.threads != 0) parts.push_back(format_count(idle.threads, "idle thread", "idle threads"));
  if (idle.has_other_waits) parts.emplace_back("waits outside your code");
  const FunctionId most = stacks.innermost_function(idle.most);
  const Origin origin = origin_of(stacks, stacks[most]);
  const std::string place = origin.is_library() ? fmt::format("{} ({})", short_name(stacks, most),
                                                              printable(origin.package))
                                                : spell_frame(stacks, stacks[idle.most].frame);
  return fmt::format("Left out: {} ({}), most in {}.", join(parts, " and "),
                     spell_amount(selection.measure, idle.weight),
                     idle.is_event_loop ? "an event loop" : place);
}

void add_own_line(TextTable& table, std::vector<std::string> cells, const Overview& overview,
                  SourceFiles& sources, const OwnLine& line) {
  Tables(overview, sources).add_line(table, std::move(cells), line);
}

std::string spell_own_line(const Stacks& stacks, FrameId frame) {
  const FunctionId function = stacks[frame].function;
  const std::string& name = stacks[stacks[function].name];
  if (is_module_body(name) || is_anonymous(name)) return spell_line(stacks, frame);
  return fmt::format("{} ({})", short_name(stacks, function), spell_line(stacks, frame));
}

Finding word_entries(const Overview& overview, SourceFiles& sources, size_t rows) {
  return Tables(overview, sources).entries(rows);
}

FirstScreen word_first_screen(const Overview& overview, SourceFiles& sources, size_t rows) {
  const Tables tables(overview, sources);
  FirstScreen screen{word_all_findings(overview, rows)};
  if (std::optional<Finding> memory = word_memory(overview, sources, rows)) {
    constexpr size_t kRowsAfterMemory = 3;
    screen.findings.insert(screen.findings.begin(), std::move(*memory));
    rows = std::min(rows, kRowsAfterMemory);
  }
  const size_t entries = notable_entries(overview, rows);
  if (entries > 0) screen.entries = tables.entries(entries);
  const bool has_lines = std::ranges::any_of(overview.lines, [&](const OwnLine& line) {
    return overview.places.stacks()[line.frame].line > 0;
  });
  // In task time, the finding about tasks has the lines.
  if (has_lines && !(overview.active.measure.is_task_time() && overview.active.findings.tasks)) {
    screen.lines = tables.lines(entries > 0 ? rows / 2 : rows, entries);
    if (screen.lines->table.rows.empty()) screen.lines.reset();
  }
  screen.next = choose_next_step(overview, screen);
  return screen;
}

}  // namespace truestack
