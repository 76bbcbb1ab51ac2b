#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/quantity.h"
#include "present/findings/wording.h"

namespace truestack::wording {
namespace {

// "a", "a and b", "a, b and c"
std::string spell_list(std::vector<std::string> names) {
  const std::string last = std::move(names.back());
  names.pop_back();
  return names.empty() ? last : join(names, ", ") + " and " + last;
}

std::string blame(const Wording& words, const Findings::GilThread& waiter) {
  const Place& top = waiter.holders.front();
  std::set<ThreadId> holders;
  double in_function = 0;
  for (const Place& place : waiter.holders) {
    if (words.stacks[place.frame].function != words.stacks[top.frame].function) continue;
    in_function += place.weight;
    holders.insert(place.thread);
  }
  return fmt::format("{} held it for {} of that, in {}.",
                     holders.size() == 1 ? "Thread " + words.spell(top.thread)
                                         : format_count(holders.size(), "thread", "threads"),
                     spell_share(in_function, waiter.waiting), words.spell(top.frame));
}

void add_gil_holders(const Wording& words, double waiting, std::vector<Finding>& result) {
  if (words.findings.gil_holders.empty()) return;
  Finding finding{"gil_holders",
                  "Holding the GIL while others waited",
                  {{{"share"}, {"waited", 1}, {"thread"}}, "in"}};
  for (const Place& place : words.shown(words.findings.gil_holders)) {
    TextTable::Row& row =
        words.add_row(finding, place.frame,
                      {spell_share(place.weight, waiting), words.number(place.weight),
                       cut_end(words.spell(place.thread), 28)});
    std::string stack = words.spell_stack(place.stack);
    if (stack != words.spell(place.frame)) row.details.push_back(std::move(stack));
  }
  result.push_back(std::move(finding));
}

}  // namespace

void add_gil(const Wording& words, std::vector<Finding>& result) {
  constexpr size_t kMostNamed = 4;
  const auto& threads = words.findings.gil;
  const auto waited = [&](const Findings::GilThread& thread) {
    return words.matters(thread.waiting, thread.total);
  };
  const auto waited_long = [&](const Findings::GilThread& thread) {
    return waited(thread) && thread.waiting >= kNotableShare * thread.total;
  };
  auto waiter = std::ranges::find_if(threads, waited_long);
  if (waiter == threads.end()) waiter = std::ranges::find_if(threads, waited);
  if (waiter == threads.end()) return;
  Finding finding{
      "gil", "", {{{"waiting", 1}, {"waiting%"}, {"holding", 2}, {"holding%"}}, "thread"}};
  double total = 0;
  std::vector<std::string> bystanders;
  for (const Findings::GilThread& thread : threads) {
    total += thread.waiting;
    if (!waited(thread) && !words.matters(thread.holding, thread.total)) {
      bystanders.push_back(words.spell(thread.thread));
    } else if (finding.table.rows.size() < words.rows) {
      finding.table.add_row(
          {words.number(thread.waiting), spell_share(thread.waiting, thread.total),
           words.number(thread.holding), spell_share(thread.holding, thread.total)},
          {words.spell(thread.thread)});
    }
  }
  finding.title = fmt::format("The GIL: threads waited {} for it", words.amount(total));
  const std::string name = words.spell(waiter->thread);
  const std::string share = spell_share(waiter->waiting, waiter->total);
  finding.sentences = {
      "Only the thread that holds the GIL can run Python code.",
      fmt::format("Thread {} waited for the GIL for {} of its time.", name, share)};
  finding.headline = finding.sentences.back();
  finding.leads =
      4 * waiter->waiting > waiter->total && words.lasts(waiter->waiting, kNoticeableNs);
  if (!waiter->holders.empty())
    finding.headline += " " + finding.sentences.emplace_back(blame(words, *waiter));
  if (!waited_long(*waiter)) finding.headline.clear();
  if (!waiter->holders.empty() && waited_long(*waiter)) {
    finding.sentences.emplace_back(
        "Move that work to another process, or into code that releases the GIL.");
  }
  if (!bystanders.empty()) {
    const bool share_a_name =
        std::set(bystanders.begin(), bystanders.end()).size() < bystanders.size();
    finding.sentences.push_back(fmt::format(
        "{} hardly held it or waited for it.",
        bystanders.size() > kMostNamed || share_a_name
            ? format_count(bystanders.size()) + " other threads"
            : (bystanders.size() == 1 ? "Thread " : "Threads ") + spell_list(bystanders)));
  }
  result.push_back(std::move(finding));
  add_gil_holders(words, total, result);
}

}  // namespace truestack::wording
