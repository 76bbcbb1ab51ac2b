// Why a recording, or a function in it, has less to show than its reader expects.

#include <fmt/core.h>

#include "base/quantity.h"
#include "present/findings/wording.h"

namespace truestack::wording {
namespace {

bool has_python(const Profile& profile) {
  for (uint32_t i = 1; i < profile.processes.size(); ++i) {
    if (profile.processes[ProcessId{i}].python_version != StringId::None) return true;
  }
  return false;
}

std::string why_unsampled(const Profile& profile) {
  constexpr int64_t kFewPeriods = 10;
  const Info& info = profile.info;
  const int64_t period_ns = info.period_ns().value_or(0);
  if (info.duration_ns && *info.duration_ns / kFewPeriods < period_ns) {
    return fmt::format(
        "No sample was taken: the recording lasted {}, and one was due every {}. Record for "
        "longer, or at a higher rate.",
        spell_time(*info.duration_ns), spell_time(period_ns));
  }
  return has_python(profile) ? "No sample was taken: no thread was found in Python code."
                             : "No sample was taken: no running Python interpreter was found.";
}

}  // namespace

void add_emptiness(const Wording& words, const Overview& overview, std::vector<Finding>& result) {
  const Info& info = words.profile.info;
  const Selection& active = overview.active;
  if (info.engine.empty() || !info.quality.observations || words.measure.is_task_time()) return;
  std::string reason;
  if (*info.quality.observations == 0) {
    reason = why_unsampled(words.profile);
  } else if (active.total == 0 && words.measure.mode != Mode::Wall && !active.is_narrowed) {
    reason = fmt::format("Threads were sampled, but never in the state that the mode '{}' keeps.",
                         name_of(words.measure.mode));
  }
  if (reason.empty()) return;
  result.push_back({.kind = "empty",
                    .title = "Nothing to show",
                    .headline = reason,
                    .leads = true,
                    .adds_nothing = true});
}

void add_lineless_code(const Wording& words, const Overview& overview,
                       std::vector<Finding>& result) {
  double lineless = 0;
  for (const OwnLine& line : overview.lines) {
    const Frame& frame = words.stacks[line.frame];
    if (frame.line == kUnknown && words.stacks[frame.function].kind == FrameKind::Python)
      lineless += line.spent.total;
  }
  const double total = overview.active.total;
  if (words.profile.info.engine.empty() || !words.matters(lineless, total) ||
      lineless < 2 * kNotableShare * total)
    return;
  const std::string share = spell_share(lineless, total);
  result.push_back(
      {.kind = "no_lines",
       .title = fmt::format("Without a line: {} of the total", share),
       .headline = fmt::format("{} has a function but no line, because machine code doesn't note "
                               "its place. Run it with PYTHON_JIT=0, or from its source if it is "
                               "compiled, to see the lines.",
                               share),
       .adds_nothing = true});
}

}  // namespace truestack::wording
