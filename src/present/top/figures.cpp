#include "present/top/figures.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "analysis/code/markers.h"
#include "analysis/selection/sieve.h"
#include "analysis/totals/stack_tree.h"
#include "base/text.h"
#include "model/numbering.h"

namespace truestack {
namespace {

std::vector<Figures::ThreadUse> thread_uses(const Profile& profile,
                                            const std::vector<Tally::Row>& rows) {
  const Stacks& stacks = profile.stacks;
  std::map<ThreadId, Figures::ThreadUse> uses;
  std::map<std::pair<ThreadId, FunctionId>, double> selves;
  for (const Tally::Row& row : rows) {
    if (!profile.info.is_in(Mode::Wall, row)) continue;
    Figures::ThreadUse& use = uses[row.thread];
    use.thread = row.thread;
    use.total += row.weight;
    use.has_stacks = use.has_stacks || !is_unexplained(stacks, row.stack);
    if (row.state.is(StateBit::OnCpu)) use.on_cpu += row.weight;
    if (row.state.is(StateBit::HoldsGil)) use.holding_gil += row.weight;
    if (row.state.is(StateBit::WaitsForGil)) use.awaiting_gil += row.weight;
    const FunctionId function = stacks.innermost_function(row.stack);
    const double self = selves[{row.thread, function}] += row.weight;
    if (self > selves[{row.thread, use.mostly_in}]) use.mostly_in = function;
  }
  std::vector<Figures::ThreadUse> sorted;
  sorted.reserve(uses.size());
  for (const auto& [thread, use] : uses) sorted.push_back(use);
  std::ranges::stable_sort(sorted, std::greater{}, [](const Figures::ThreadUse& use) {
    return std::pair(use.on_cpu, use.awaiting_gil);
  });
  return sorted;
}

// `frame_of(stack)` gives the frame that a stack counts for, or None.
template <typename FrameOf>
std::vector<Figures::Code> sum_code(const Stacks& stacks, const StackWeights& all,
                                    const StackWeights& on_cpu, bool by_line, FrameOf frame_of) {
  Numbering<FunctionId, int32_t> numbers;
  std::vector<Figures::Code> code;
  const auto key_of = [&](StackId stack) {
    const Frame& frame = stacks[frame_of(stack)];
    const int32_t line = by_line ? frame.line : kUnknown;
    const uint32_t key = numbers.number(frame.function, line);
    if (key == code.size()) code.push_back({frame.function, line});
    return key;
  };
  const StackTree tree(stacks, all);
  tree.walk(key_of, [&](StackId stack, uint32_t key, bool is_outermost) {
    code[key].self += tree.self(stack);
    if (is_outermost) code[key].total += tree.total(stack);
    if (index_of(stack) < on_cpu.by_stack().size())
      code[key].on_cpu += on_cpu.by_stack()[index_of(stack)];
  });
  std::erase_if(code, [](const Figures::Code& row) { return row.function == FunctionId::None; });
  return code;
}

void arrange(const Stacks& stacks, const Question& question, std::vector<Figures::Code>& code) {
  const std::string part = question.trail.empty() ? lower_case(question.filter) : "";
  const auto fits = [&](StringId text) {
    return lower_case(stacks[text]).find(part) != std::string::npos;
  };
  std::erase_if(code, [&](const Figures::Code& row) {
    return !part.empty() && !fits(stacks[row.function].name) && !fits(stacks[row.function].file);
  });
  std::ranges::sort(code, {}, [&](const Figures::Code& row) {
    const bool is_by_name = question.sort == SortKey::Name;
    const std::string_view name = stacks[stacks[row.function].name];
    const double on_cpu = question.sort == SortKey::Cpu ? row.on_cpu : 0;
    const double self = question.sort == SortKey::Total ? 0 : row.self;
    return std::tuple(is_by_name ? name : "", -on_cpu, -self, -row.total, row.function, row.line);
  });
}

}  // namespace

Figures work_out(Profile& profile, const Stretch& stretch, const Question& question) {
  std::vector<Tally::Row> rows = stretch.rows;
  std::vector<Tally::Row> bytes;
  if (stretch.bytes.contains(question.mode)) bytes = stretch.bytes.at(question.mode);
  Sieve sieve(profile.stacks, {.fold_libraries = question.folds_libraries});
  sieve.sift(rows);
  sieve.sift(bytes);
  const bool is_memory = is_of_memory(question.mode);
  const Stacks& stacks = profile.stacks;
  StackWeights all;
  StackWeights on_cpu;
  for (const Tally::Row& row : is_memory ? bytes : rows) {
    if (!is_memory && !profile.info.is_in(question.mode, row)) continue;
    if (question.thread != ThreadId::None && row.thread != question.thread) continue;
    all.add_sample(row);
    if (row.state.is(StateBit::OnCpu)) on_cpu.add_sample(row);
  }

  const auto frame_of = [&](StackId stack) {
    if (question.trail.empty()) return stacks[stack].frame;
    const bool is_called = stacks.innermost_function(stack) == question.trail.back();
    return is_called ? stacks[stacks[stack].caller].frame : FrameId::None;
  };
  const bool by_line = question.by_line || !question.trail.empty();
  Figures figures{all.total(), on_cpu.total(), sum_code(stacks, all, on_cpu, by_line, frame_of),
                  thread_uses(profile, rows)};
  arrange(stacks, question, figures.code);
  return figures;
}

}  // namespace truestack
