#include "present/page/waits.h"

#include <bit>

#include "analysis/selection/stack_filter.h"
#include "analysis/waits/places.h"

namespace truestack {
namespace {

// Why no code is to blame for a wait; empty if some is.
std::string_view excuse_for(const Stacks& stacks, StackId stack, WaitReason wait) {
  if (wait == WaitReason::Cpu) return "any code: it was ready, but had no CPU";
  const bool is_idle = wait == WaitReason::Poll && is_in_idle_loop(stacks, stack);
  return is_idle ? "an event loop with nothing ready to run" : "";
}

}  // namespace

bool is_waiting(ThreadState state, WaitReason wait) {
  const bool knows_cpu = state.knows(StateBit::OnCpu);
  if (state.is(StateBit::TaskTime) && !knows_cpu) return false;
  return state.is(StateBit::WaitsForGil) || wait == WaitReason::Cpu ||
         (knows_cpu && !state.is(StateBit::OnCpu));
}

void write_waits(const std::vector<Sample>& samples, const std::vector<StackId>& order,
                 CodeTables& code, Payload& payload) {
  Stacks& stacks = code.stacks();
  std::vector<uint32_t> reasons(stacks.stack_count());  // a bit for each
  for (const Sample& sample : samples) {
    if (is_waiting(sample.state, sample.wait))
      reasons[index_of(sample.stack)] |= 1U << static_cast<unsigned>(sample.wait);
  }
  std::vector<Tally::Row> waits;
  std::vector<uint64_t> steps;  // in `order`, from the row before
  for (size_t i = 0, last = 0; i < order.size(); ++i) {
    for (uint32_t rest = reasons[index_of(order[i])]; rest != 0; rest &= rest - 1) {
      waits.push_back({.stack = order[i], .wait = static_cast<WaitReason>(std::countr_zero(rest))});
      steps.push_back(i - std::exchange(last, i));
    }
  }
  payload.add_integers("waitStackStep", steps);

  PlaceFinder finder(stacks);
  Numbering<FunctionId, int32_t, WaitReason, bool> places;
  uint32_t written = 0;
  JsonWriter& json = payload.json().key("waitPlaces").begin_array();
  const auto place_of = [&](const Tally::Row& row) {
    const std::string_view excuse = excuse_for(stacks, row.stack, row.wait);
    const FrameId id = excuse.empty() ? finder.frame_of(row.stack) : FrameId::None;
    const uint32_t place =
        places.number(stacks[id].function, stacks[id].line, row.wait, excuse.empty());
    if (place < written) return place;
    json.begin_object().field("wait", name_of(row.wait)).field("frame", code.number(id));
    json.field("excuse", excuse).end_object();
    return written++;
  };
  payload.add_integers("waitPlace", waits, place_of);
  if (!waits.empty()) StackFilter{.fold_libraries = true}.apply(stacks, waits);
  payload.add_integers("waitFoldedPlace", waits, place_of);
  json.end_array();
}

}  // namespace truestack
