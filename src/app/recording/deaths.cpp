#include "app/recording/deaths.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include "analysis/waits/places.h"
#include "present/text/dump_text.h"
#include "present/text/spelling.h"

namespace truestack {
namespace {

std::string spell_last_place(const Stacks& stacks, StackId stack) {
  while (stack != StackId::None &&
         stacks[stacks.innermost_function(stack)].kind != FrameKind::Python)
    stack = stacks[stack].caller;
  if (stack == StackId::None) return "";
  const FrameId innermost = stacks[stack].frame;
  const FrameId telling = telling_frame(stacks, stack);
  return spell_frame(stacks, innermost) +
         (telling == innermost ? "" : ", called from " + spell_frame(stacks, telling));
}

}  // namespace

std::optional<std::string> describe_death(int64_t pid, int signal, const std::string& command,
                                          const std::string& last_seen, bool is_launched) {
  constexpr size_t kLongestCommand = 60;
  constexpr std::array kEveryday{0, SIGINT, SIGPIPE};
  // Pools and supervisors end their workers with the other two.
  if (std::ranges::count(kEveryday, signal) != 0 ||
      (!is_launched && (signal == SIGTERM || signal == SIGHUP)))
    return std::nullopt;
  std::string text = is_launched ? "the command" : fmt::format("process {}", pid);
  if (!is_launched && !command.empty())
    text += fmt::format(" ({})", cut_end(command, kLongestCommand));
  text += fmt::format(" was killed by {} ({}).", signal_name(signal), strsignal(signal));
  if (!last_seen.empty()) text += fmt::format(" It was last seen in {}.", last_seen);
  if (signal == SIGKILL) text += " If no one sent that, it may have run out of memory.";
  return text;
}

void add_death(Info& info, std::optional<std::string> sentence, int signal, bool is_launched) {
  constexpr int kMostNamed = 5;
  if (!sentence) return;
  std::vector<std::string>& deaths = info.deaths;
  const std::string cause = "killed by " + signal_name(signal);
  const auto alike = std::ranges::count_if(
      deaths, [&](const std::string& each) { return each.find(cause) != std::string::npos; });
  if (is_launched) {
    deaths.insert(deaths.begin(), std::move(*sentence));
  } else if (alike <= kMostNamed) {
    deaths.push_back(alike < kMostNamed ? *sentence
                                        : fmt::format("more processes were {}.", cause));
  }
}

std::optional<std::string> Obituaries::describe(const Death& death) {
  has_described_child_ = has_described_child_ || is_launched(death);
  return describe_death(death.pid, death.signal, death.command,
                        spell_last_place(profile_.stacks, death.last_seen), is_launched(death));
}

void Obituaries::tell(const Tell& remark) const {
  if (child_ != nullptr && !has_described_child_) {
    if (const auto late = describe_death(child_->pid(), child_->fatal_signal(), "", "", true))
      remark(*late);
  }
  for (const std::string& death : profile_.info.deaths) remark(death);
}

}  // namespace truestack
