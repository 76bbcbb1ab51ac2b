#include "present/text/summary.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "analysis/code/plumbing.h"
#include "base/quantity.h"
#include "base/text.h"
#include "present/text/quality.h"

namespace truestack {
namespace {

std::string after_gap(const std::string& text) { return text.empty() ? text : "\n" + text; }

// "1.25 s, 2 threads in 1 process, peak memory 10 MB", as far as that is known.
std::string describe_run(const Selection& selection) {
  const Census& census = selection.census;
  const Info& info = selection.profile.info;
  if (census.thread_count == 0) return "";
  const size_t processes = std::max<size_t>(census.processes.size(), 1);
  std::string text = info.duration_ns ? spell_time(*info.duration_ns) + ", " : "";
  text += fmt::format("{} in {}", format_count(census.thread_count, "thread", "threads"),
                      format_count(processes, "process", "processes"));
  uint64_t peak = 0;
  for (const auto& process : census.processes)
    peak = std::max(peak, process.peak_resident_bytes.value_or(0));
  if (peak != 0) {
    const char* of_one = info.heap ? "peak resident memory" : "peak memory";
    text += fmt::format(", {} {}", processes > 1 ? "largest process" : of_one,
                        format_bytes(static_cast<double>(peak)));
  }
  return text;
}

// The one base of all tables.
std::string describe_base(const Overview& overview) {
  const Selection& active = overview.active;
  const Spent& spent = overview.spent;
  std::string text = describe_amount(active);
  if (active.measure.is_task_time()) {
    text += ", summed over all tasks";
  } else if (active.census.thread_count > 1 && !active.measure.is_memory()) {
    text += ", summed over threads";
  }
  if (active.measure.mode == Mode::Wall && spent.waiting > 0) {
    text += fmt::format(" ({} on CPU, {} waiting)", spell_number(active.measure, spent.on_cpu),
                        spell_number(active.measure, spent.waiting));
  }
  return text;
}

bool leads_with_memory(const FirstScreen& screen) {
  return !screen.findings.empty() && screen.findings.front().kind == "memory";
}

bool is_told_with_memory(const FirstScreen& screen, const Finding& finding) {
  return leads_with_memory(screen) && finding.kind == "memory_growth";
}

std::string render_memory(const FirstScreen& screen, const Terminal& terminal) {
  const Finding& memory = screen.findings.front();
  std::string text;
  for (const std::string& sentence : memory.sentences)
    text += text.empty() ? wrap_bold(sentence, terminal) : wrap(sentence, terminal.width);
  for (const Finding& finding : screen.findings) {
    if (is_told_with_memory(screen, finding)) text += wrap(finding.headline, terminal.width);
  }
  return "\n" + text + after_gap(memory.table.render(terminal)) + "\n";
}

std::string render_top(const Overview& overview, const FirstScreen& screen,
                       const Terminal& terminal) {
  const Selection& active = overview.active;
  std::string text = spell_command(active.profile.info.command, terminal.width);
  if (!text.empty()) text += "\n";
  text += wrap(describe_run(active), terminal.width);
  std::string base = describe_base(overview);
  if (leads_with_memory(screen)) {
    text += render_memory(screen, terminal);
    if (active.measure.mode == Mode::Wall) base.replace(0, base.find(':'), "Time");
  }
  return text + wrap_bold(base, terminal) + render_filters(active, terminal);
}

std::string render_headlines(const FirstScreen& screen, bool leading, const Terminal& terminal) {
  std::string text;
  for (const Finding& finding : screen.findings) {
    if (finding.leads == leading && !is_told_with_memory(screen, finding))
      text += wrap(finding.headline, terminal.width);
  }
  return after_gap(text);
}

std::string render_answer(const FirstScreen& screen, const Terminal& terminal) {
  std::string text = render_headlines(screen, true, terminal);
  for (const auto* table : {&screen.entries, &screen.lines}) {
    if (*table) text += after_gap((*table)->table.render(terminal));
  }
  return text + render_headlines(screen, false, terminal);
}

// What its headline has not said.
std::string render_details(const Finding& finding, const Terminal& terminal) {
  std::vector<std::string> sentences = finding.sentences;
  std::erase_if(sentences, [&](const std::string& sentence) {
    return finding.headline.find(sentence) != std::string::npos;
  });
  if (finding.adds_nothing || (sentences.empty() && finding.table.rows.empty())) return "";
  std::string text = "\n" + terminal.bold(cut_end(finding.title, terminal.width)) + "\n";
  text += finding.table.render(terminal);
  // Without a width to fill, each sentence keeps a line of its own.
  if (terminal.width < Terminal::kUnlimited) sentences = {join(sentences, " ")};
  for (const std::string& paragraph : sentences) text += wrap(paragraph, terminal.width, "  ");
  return text;
}

// Whether lines say too little: there are none, or they don't show the native code that ran.
bool needs_functions(const Overview& overview, const FirstScreen& screen) {
  return !overview.active.measure.is_task_time() &&
         (!(screen.lines || screen.entries) || has_plumbing(overview.active.profile));
}

std::string quoted_for_shell(const std::string& word) {
  const bool is_plain = !word.empty() && std::ranges::all_of(word, [](unsigned char c) {
    return std::isalnum(c) != 0 || c >= 0x80 ||
           std::string_view("-_./:=@%+,").find(static_cast<char>(c)) != std::string_view::npos;
  });
  if (is_plain) return printable(word);
  std::string text = "'";
  for (const char c : word) c == '\'' ? text += "'\\''" : text += c;
  return printable(text + "'");
}

}  // namespace

std::string render_summary(const Overview& overview, const FirstScreen& screen,
                           const Terminal& terminal) {
  constexpr size_t kFunctionRows = 5;
  const Selection& active = overview.active;
  std::string text = render_top(overview, screen, terminal) + render_answer(screen, terminal);
  for (const Finding& finding : screen.findings) {
    if (active.measure.is_task_time() && finding.kind == "tasks")
      text += render_details(finding, terminal);
  }
  if (needs_functions(overview, screen) && !leads_with_memory(screen))
    text +=
        "\n" + render_function_table(active, {.rows = kFunctionRows, .is_brief = true}, terminal);
  text += render_quality(active.profile.info, active.findings.coverage, terminal);
  if (leads_with_memory(screen)) text += render_memory_quality(active.profile.info, terminal);
  return text;
}

std::string render_report(const Overview& overview, SourceFiles& sources,
                          std::optional<size_t> rows, const std::vector<std::string>& arguments,
                          const Terminal& terminal) {
  constexpr size_t kUsualRows = 8;
  const Selection& active = overview.active;
  const FirstScreen screen = word_first_screen(overview, sources, rows.value_or(kUsualRows));
  if (leads_with_memory(screen)) {
    std::string next = render_next_step(screen, active.profile, arguments);
    if (!next.empty())
      next += fmt::format("For the time in full, add --mode {}.\n", name_of(active.measure.mode));
    return render_summary(overview, screen, terminal) + after_gap(next);
  }
  std::string text = render_top(overview, screen, terminal) + render_answer(screen, terminal);
  for (const Finding& finding : screen.findings) text += render_details(finding, terminal);
  Listing functions;
  if (rows || screen.lines || screen.entries) functions.rows = rows.value_or(kUsualRows);
  text += "\n" + render_function_table(active, functions, terminal);
  // A number of samples alone is not worth a paragraph.
  text += render_quality(active.profile.info, active.findings.coverage, terminal, 2);
  return text + after_gap(render_next_step(screen, active.profile, arguments));
}

std::string render_next_step(const FirstScreen& screen, const Profile& profile,
                             const std::vector<std::string>& arguments) {
  constexpr size_t kLongestCommand = 100;
  if (!screen.next || arguments.empty()) return "";
  const auto& [records_again, options, purpose] = *screen.next;
  std::vector<std::string> words = records_again ? std::vector<std::string>() : arguments;
  // A mode may be given only once.
  if (const auto mode = std::ranges::find(words, "--mode");
      words.end() - mode >= 2 && options.front() == "--mode")
    words.erase(mode, mode + 2);
  words.insert(words.end(), options.begin(), options.end());
  std::ranges::transform(words, words.begin(), quoted_for_shell);
  if (!records_again)
    return fmt::format("Next, to see {}: truestack report {}\n", purpose, join(words, " "));
  // A command from a file is nothing to paste, unless it is plain words.
  const std::string& command = profile.info.command;
  std::string one_word = command;
  std::ranges::replace(one_word, ' ', '_');
  const bool is_plain = command.size() <= kLongestCommand && quoted_for_shell(one_word) == one_word;
  return fmt::format("Next, to see {}: truestack record {} -- {}\n", purpose, join(words, " "),
                     is_plain ? command : "COMMAND");
}

}  // namespace truestack
