#include "present/top/dashboard_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/quantity.h"
#include "base/text.h"
#include "base/text_fields.h"
#include "present/text/quality.h"
#include "present/text/text_table.h"

namespace truestack {
namespace {

using Lines = std::vector<std::string>;

constexpr auto kHelp = std::to_array<std::array<std::string_view, 2>>({
    {"↑ ↓ PgUp PgDn", "Move"},
    {"Enter", "The lines that call this function; for a thread, only that thread"},
    {"Esc", "Go back, then clear the filter, then the thread"},
    {"l", "Lines or functions"},
    {"t", "All threads"},
    {"o", "Sort by CPU, self, total or name"},
    {"/", "Filter by part of a name or file"},
    {"f", "Give the time of libraries to your code that called them"},
    {"m", "Next mode: wall, cpu, gil, gil-wait, exception; and memory, with --memory"},
    {"w", "The recent window, or all since the start"},
    {"Space", "Pause the view. Sampling goes on"},
    {"s", "Save all samples since the start"},
    {"q", "Quit. A launched command is interrupted, as by Ctrl-C"},
    {"d", "Quit, and let a launched command run on"},
    {"", ""},
    {"cpu", "The function's own share of all time on a CPU"},
    {"self, total", "Time in its own code, and with its callees, waiting included"},
    {"", "In a mode of memory: what it allocated itself, and with its callees"},
    {"CPU, GIL, wait", "Shares of a thread's time: running, holding the GIL, waiting for it"},
});

std::string without_styles(std::string line) {
  for (size_t at = 0; (at = line.find('\x1b', at)) != std::string::npos;)
    line.erase(at, line.find('m', at) + 1 - at);
  return line;
}

// Cells keep their width, so that columns stand still while figures change.
std::string share_cell(double part, double whole) {
  return fmt::format("{:>6}", part == 0 ? "·" : spell_share(part, whole));
}

std::string meter(double share) {
  constexpr int kCells = 10;
  const auto full = static_cast<int>(std::lround(share * kCells));
  std::string bar;
  for (int cell = 0; cell < kCells; ++cell) bar += cell < full ? "█" : "░";
  return bar;
}

class Painter {
 public:
  Painter(const Dashboard& dashboard, const Terminal& terminal)
      : dashboard_(dashboard),
        profile_(dashboard.profile()),
        question_(dashboard.question()),
        figures_(dashboard.figures()),
        terminal_(terminal),
        info_(profile_.info) {
    if (is_of_memory(question_.mode)) info_.shown = info_.add_memory_measure(question_.mode);
  }

  Lines render(size_t height) && {
    constexpr size_t kRoomForThreads = 14;
    lines_ = {title(), status()};
    const size_t body_end = height > 3 ? height - 1 : height;
    if (height > kRoomForThreads / 2) lines_.emplace_back();
    if (dashboard_.pane() == Pane::Help) {
      for (const auto& [keys, job] : kHelp)
        lines_.push_back("  " + terminal_.bold(fmt::format("{:<16}", keys)) + std::string(job));
    } else if (dashboard_.pane() == Pane::Threads) {
      add_threads(room_until(body_end), true);
    } else {
      if (height >= kRoomForThreads && !figures_.threads.empty()) add_busiest_threads(height / 5);
      add_code(body_end);
    }
    lines_.resize(body_end);
    lines_.resize(height, footer());
    for (std::string& line : lines_) {
      if (const std::string plain = without_styles(line); display_width(plain) > terminal_.width)
        line = cut_end(plain, terminal_.width);
    }
    return std::move(lines_);
  }

 private:
  // For the rows of a table, below its heading.
  size_t room_until(size_t end) const {
    return std::max(end, lines_.size() + 2) - lines_.size() - 1;
  }

  std::string inverse(const std::string& text) const {
    return terminal_.colour ? "\x1b[7m" + text + "\x1b[0m" : text;
  }

  static std::string padded(const std::string& text, size_t width) {
    return text + std::string(width - std::min(width, display_width(text)), ' ');
  }

  std::string title() const {
    std::string facts = format_duration(static_cast<double>(profile_.info.duration_ns.value_or(0)));
    if (const uint64_t bytes = dashboard_.resident_bytes())
      facts += " · " + format_bytes(static_cast<double>(bytes));
    const size_t reserved = display_width(facts) + 2;
    const std::string command = printable(profile_.info.command);
    if (terminal_.width < 3 * reserved) return terminal_.bold(cut_end(command, terminal_.width));
    const size_t room = terminal_.width - reserved;
    return terminal_.bold(padded(cut_end(command, room), room)) + "  " + terminal_.dim(facts);
  }

  std::string when() const {
    const Stretch& stretch = dashboard_.stretch();
    if (const auto found = stretch.moments_ns.find(question_.mode);
        found != stretch.moments_ns.end())
      return "At " + spell_time(found->second.value_or(0));
    return (dashboard_.shows_whole() ? "All " : "Last ") + spell_time(stretch.length_ns);
  }

  std::string status() const {
    std::vector<std::string> parts;
    if (!dashboard_.ending.empty()) parts.push_back(inverse(" " + dashboard_.ending + " "));
    if (dashboard_.is_paused()) parts.push_back(inverse(" Paused "));
    parts.push_back(when());
    parts.push_back(fmt::format("mode {}", name_of(question_.mode)));
    if (is_of_memory(question_.mode)) parts.push_back(terminal_.bold(format_bytes(figures_.total)));
    if (question_.thread != ThreadId::None) parts.push_back("only " + name(question_.thread));
    if (!question_.filter.empty()) parts.push_back("filter " + printable(question_.filter));
    if (question_.folds_libraries) parts.emplace_back("libraries folded");
    std::string line = join(parts, " · ");
    for (const std::string& part : describe_quality(info_, dashboard_.coverage())) {
      std::string longer = line + terminal_.dim(fmt::format(" · {}", part));
      if (display_width(without_styles(longer)) > terminal_.width) break;
      line = std::move(longer);
    }
    return line;
  }

  std::string footer() const {
    if (dashboard_.is_typing())
      return "Filter: " + printable(question_.filter) + inverse(" ") +
             terminal_.dim("  Enter keeps it");
    if (!dashboard_.message.empty()) return terminal_.bold(printable(dashboard_.message));
    const bool has_threads = dashboard_.pane() == Pane::Threads;
    const bool can_go_back = dashboard_.pane() != Pane::Code || !question_.trail.empty();
    const auto hints = std::to_array<std::array<std::string_view, 2>>({
        {"q", dashboard_.has_running_command ? "end command" : "quit"},
        {"?", "help"},
        {"Esc", can_go_back ? "back" : ""},
        {"s", "save"},
        {"Enter", has_threads ? "only this" : "callers"},
        {"l", question_.by_line ? "functions" : "lines"},
        {"o", "sort"},
        {"/", "filter"},
        {"Space", dashboard_.is_paused() ? "go on" : "pause"},
        {"t", "threads"},
        {"m", "mode"},
        {"f", "fold"},
        {"d", dashboard_.has_running_command ? "detach" : ""},
    });
    std::string line;
    for (const auto& [key, job] : hints) {
      if (job.empty()) continue;
      std::string longer = fmt::format("{}{}{} {}", line, line.empty() ? "" : "  ",
                                       terminal_.bold(key), terminal_.dim(job));
      if (display_width(without_styles(longer)) > terminal_.width) break;
      line = std::move(longer);
    }
    return line;
  }

  std::string name(ThreadId id) const {
    const Thread& thread = profile_.threads[id];
    return thread.name == StringId::None ? fmt::format("thread {}", thread.tid)
                                         : printable(profile_.stacks[thread.name]);
  }

  // Adds the page of `count` rows that has the cursor, or else the first.
  template <typename AddRow>
  void add_table(TextTable table, size_t count, size_t room, bool has_cursor, AddRow add_row) {
    const size_t first = has_cursor ? dashboard_.cursor() / room * room : 0;
    for (size_t row = first; row < std::min(count, first + room); ++row) add_row(table, row);
    const std::string text = table.render(terminal_);
    const size_t marked = has_cursor ? lines_.size() + 1 + dashboard_.cursor() - first : 0;
    for (std::string_view rest = text; !rest.empty();) {
      std::string line(take_until(rest, '\n'));
      if (lines_.size() == marked)
        line = inverse(padded("›" + without_styles(line).substr(1), terminal_.width));
      lines_.push_back(std::move(line));
    }
  }

  void add_threads(size_t room, bool has_cursor) {
    const auto add_row = [&](TextTable& table, size_t row) {
      const Figures::ThreadUse& use = figures_.threads[row];
      const Thread& thread = profile_.threads[use.thread];
      const bool has_no_place = use.mostly_in == FunctionId::None || thread.tid == 0;
      const double window = static_cast<double>(dashboard_.stretch().length_ns) /
                            profile_.info.measure().nanoseconds().value_or(1);
      const double whole = use.has_stacks || window <= 0 ? use.total : window;
      table.add_row({thread.tid == 0 ? "" : std::to_string(thread.tid), meter(use.on_cpu / whole),
                     share_cell(use.on_cpu, whole), share_cell(use.holding_gil, use.total),
                     share_cell(use.awaiting_gil, use.total)},
                    {name(use.thread),
                     has_no_place ? "" : "in " + label_of(profile_.stacks, use.mostly_in).name});
    };
    add_table({{{"tid", 2}, {"", 3}, {"CPU"}, {"GIL"}, {"wait", 1}}, "thread"},
              figures_.threads.size(), room, has_cursor, add_row);
  }

  void add_busiest_threads(size_t room) {
    add_threads(room, false);
    const size_t count = figures_.threads.size();
    lines_.push_back(count <= room ? ""
                                   : terminal_.dim(fmt::format("  {} more; t shows all",
                                                               format_count(count - room))));
  }

  std::string heading(std::string_view text, SortKey key) const {
    return fmt::format("{}{}", text, question_.shown_sort() == key ? "▾" : "");
  }

  std::string_view explain_emptiness() const {
    if (figures_.threads.empty())
      return dashboard_.ending.empty() ? "Waiting for samples…" : "No samples.";
    if (!question_.trail.empty()) return "No callers in these samples.";
    return figures_.total > 0 && !question_.filter.empty() ? "Nothing fits the filter."
                                                           : "No samples in this mode and time.";
  }

  void add_code(size_t end) {
    std::string_view noun = question_.by_line ? "line" : "function";
    if (!question_.trail.empty()) {
      const Label label = label_of(profile_.stacks, question_.trail.back());
      lines_.push_back(terminal_.bold("Callers of ") +
                       fit(label, terminal_, std::max<size_t>(terminal_.width, 12) - 11));
      noun = "called from";
    }
    if (figures_.code.empty()) lines_.push_back("  " + terminal_.dim(explain_emptiness()));

    const auto add_row = [&](TextTable& table, size_t row) {
      const Figures::Code& code = figures_.code[row];
      const auto amount = [&](double weight) {
        return fmt::format("{:>7}", weight == 0 ? "·" : spell_number(info_.measure(), weight));
      };
      const auto line = code.line == kUnknown ? std::nullopt : std::optional(code.line);
      table.add_row({is_of_memory(question_.mode) ? "" : share_cell(code.on_cpu, figures_.on_cpu),
                     share_cell(code.self, figures_.total), amount(code.self),
                     share_cell(code.total, figures_.total), amount(code.total)},
                    label_of(profile_.stacks, code.function, line));
    };
    // The column that sorts stays, however narrow the terminal.
    const auto column = [&](std::string_view text, SortKey key, int dispensable) {
      return TextTable::Column{heading(text, key), question_.shown_sort() == key ? 0 : dispensable};
    };
    add_table({{column("cpu%", SortKey::Cpu, 2),
                column("self%", SortKey::Self, 0),
                {"self", 3},
                column("total%", SortKey::Total, 1),
                {"total", 3}},
               heading(noun, SortKey::Name)},
              figures_.code.size(), room_until(end), true, add_row);
  }

  const Dashboard& dashboard_;
  const Profile& profile_;
  const Question& question_;
  const Figures& figures_;
  const Terminal& terminal_;
  Info info_;  // that shows the measure of the table
  Lines lines_;
};

}  // namespace

std::vector<std::string> render_dashboard(const Dashboard& dashboard, const Terminal& terminal,
                                          size_t height) {
  return Painter(dashboard, terminal).render(height);
}

}  // namespace truestack
